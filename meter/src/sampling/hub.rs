//! Where the lanes' readings and the marks meet, and where the lanes get their orders.

use super::lane::Lane;
use super::schedule::Part;
use crate::recording::Observer;
use crate::{Accountant, Device, Event, MarkFiles, Sensor, clock};
use hetcore::units::Seconds;
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long after a mark the sensors are read at the faster pace.
pub const ATTENTION_S: f64 = 0.6;
/// Below this, a run is over before the host's figures can have changed.
const SHORTEST_FOR_STATUS_S: f64 = 0.02;

pub type SharedSensor = Arc<Mutex<Box<dyn Sensor>>>;
/// An observer that its owner can still reach, to ask a recorder for its error, say.
pub type SharedObserver = Arc<std::sync::Mutex<dyn Observer>>;

/// What the lanes are to do. Each order is carried out once, and they come in this sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    None,
    ReadAll,
    /// The start was kept waiting, so fine counters are stale.
    ReadFineAgain,
    Finish,
}

struct Control {
    order: Order,
    stopped_at: f64,
    attentive_until: f64,
    /// The last order that each lane has carried out.
    done: Vec<Order>,
}

#[derive(Default)]
pub struct Ledger {
    /// `None` once the run is over.
    pub accountant: Option<Accountant>,
    pub without_regions: bool,
    pub observers: Vec<SharedObserver>,
    pub mark_files: Option<MarkFiles>,
}

pub struct Hub {
    /// Kept apart from the ledger, so that handing in never waits for accounting or a disk.
    inbox: Mutex<Vec<Event>>,
    pub ledger: Mutex<Ledger>,
    control: Mutex<Control>,
    ordered: Condvar,
    answered: Condvar,
}

impl Hub {
    pub fn new(ledger: Ledger, lanes: usize) -> Self {
        let done = vec![Order::None; lanes];
        Self {
            inbox: Mutex::default(),
            ledger: Mutex::new(ledger),
            control: Mutex::new(Control {
                order: Order::ReadAll,
                stopped_at: 0.0,
                attentive_until: 0.0,
                done,
            }),
            ordered: Condvar::new(),
            answered: Condvar::new(),
        }
    }

    /// Hands in events, and tells how many are waiting.
    pub fn hand_in(&self, events: impl IntoIterator<Item = Event>) -> usize {
        let mut inbox = self.inbox.lock();
        inbox.extend(events);
        inbox.len()
    }

    /// Books what is waiting, unless another thread is at it.
    pub fn try_book(&self) {
        if let Some(mut ledger) = self.ledger.try_lock() {
            self.book(&mut ledger, false);
        }
    }

    /// Passes the waiting events to the accountant and the observers, all in the same order.
    pub fn book(&self, ledger: &mut Ledger, last: bool) {
        let Ledger { accountant: Some(accountant), without_regions, observers, mark_files } = ledger else {
            return;
        };
        let mut observers: Vec<_> = observers.iter().filter_map(|observer| observer.lock().ok()).collect();
        let mut post = |event: Event| {
            if !(*without_regions && matches!(event, Event::Mark(_))) {
                accountant.push(&event);
            }
            observers.iter_mut().for_each(|observer| observer.event(&event));
        };
        // Marks come before readings that were made after them, however long the backlog is.
        let mut events = std::mem::take(&mut *self.inbox.lock());
        let opening =
            events.iter().position(|event| matches!(event, Event::Start { .. })).map_or(0, |start| start + 1);
        events.drain(..opening).for_each(&mut post);
        if let Some(files) = mark_files {
            let mut alerted = false;
            files.read(last, &mut |event| {
                if !std::mem::replace(&mut alerted, true) {
                    self.pay_attention(clock::now());
                }
                post(event);
            });
        }
        events.into_iter().chain(last.then_some(Event::End)).for_each(post);
        observers.iter_mut().for_each(|observer| observer.pause());
    }

    /// Raises the pace for a while, because of a mark.
    pub fn pay_attention(&self, now: Seconds) {
        let mut control = self.control.lock();
        if std::mem::replace(&mut control.attentive_until, now.0 + ATTENTION_S) <= now.0 {
            self.ordered.notify_all();
        }
    }

    pub fn is_attentive(&self) -> bool {
        self.control.lock().attentive_until > clock::now().0
    }

    pub fn is_finishing(&self) -> bool {
        self.control.lock().order == Order::Finish
    }

    pub fn order(&self, order: Order, time: Seconds) {
        let mut control = self.control.lock();
        (control.order, control.stopped_at) = (order, time.0);
        self.ordered.notify_all();
    }

    /// Waits until the `awaited` lanes have carried out the last order, and gives those that have not.
    pub fn wait_for(&self, awaited: &[usize], patience: Duration) -> Vec<usize> {
        let mut control = self.control.lock();
        let behind = |control: &Control| -> Vec<usize> {
            awaited.iter().copied().filter(|&lane| control.done[lane] < control.order).collect()
        };
        self.answered.wait_while_until(
            &mut control,
            |control| !behind(control).is_empty(),
            Instant::now() + patience,
        );
        behind(&control)
    }

    pub fn answer(&self, index: usize, order: Order) {
        self.control.lock().done[index] = order;
        self.answered.notify_all();
    }

    /// Sleeps until `lane` has a read due or an order later than `done`.
    fn next_task(&self, lane: &Lane, done: Order) -> (Order, bool, f64) {
        let mut control = self.control.lock();
        loop {
            let now = clock::now().0;
            let attentive = control.attentive_until > now;
            let wait = lane.due(attentive) - now;
            if control.order > done || wait <= 0.0 {
                return (control.order, attentive, control.stopped_at);
            }
            self.ordered.wait_for(&mut control, Duration::from_secs_f64(wait.min(3600.0)));
        }
    }

    /// A lane's whole life.
    pub fn drive(&self, index: usize, mut lane: Lane, device: &Device, shared: SharedSensor) {
        let began = clock::now().0;
        let mut done = Order::None;
        // A read of an earlier measurement may still hang, and then holds the sensor.
        let mut sensor = loop {
            match shared.try_lock_for(Duration::from_millis(100)) {
                Some(sensor) => break sensor,
                None if self.is_finishing() => return,
                None => {}
            }
        };
        let fine = device.counter.filter(|counter| counter.is_fine());
        loop {
            let (order, attentive, stopped_at) = self.next_task(&lane, done);
            let events = match order {
                Order::Finish if device.meters_energy() || stopped_at - began > SHORTEST_FOR_STATUS_S => {
                    sleep_until(stopped_at + lane.schedule.afterglow());
                    let mut events = lane.read_last(&mut **sensor);
                    // A run can be over before a live counter has stepped once.
                    if let Some(counter) =
                        fine.filter(|_| lane.counter_stands && stopped_at - began < SHORTEST_FOR_STATUS_S)
                    {
                        sleep_until(stopped_at + 1.5 * counter.update_period_s.0);
                        events.extend(lane.read(&mut **sensor, &[Part::Energy], false));
                    }
                    events
                }
                Order::Finish => Vec::new(),
                Order::ReadFineAgain if done == Order::ReadAll && fine.is_some() => {
                    lane.read(&mut **sensor, &[Part::Energy], attentive)
                }
                _ => lane.read_due(&mut **sensor, attentive),
            };
            self.hand_in(events);
            if order == Order::Finish {
                break;
            }
            if order > done {
                done = order;
                self.answer(index, order);
            } else {
                self.try_book();
            }
        }
        // Before the answer, so that the meter's owner holds the last reference and closes the sensor.
        drop(sensor);
        drop(shared);
        self.answer(index, Order::Finish);
    }
}

fn sleep_until(time: f64) {
    if let Ok(wait) = Duration::try_from_secs_f64(time - clock::now().0) {
        std::thread::sleep(wait);
    }
}
