//! The meter: a set of sensors, and measurements with them.

mod hub;
mod lane;
mod mark_watch;
mod ownership;
mod schedule;
#[cfg(test)]
mod trace_tests;

pub use hub::SharedObserver;

use crate::marks::{RegionGuard, process_and_thread};
use crate::sensors::Closers;
use crate::{
    Absent, Accountant, Detail, Device, Edge, Event, Kind, Machine, Mark, MarkFiles, Outcome, Run, Sensor,
    Sensors, Setup, Stop, Subject, Sysroot, clock,
};
use hetcore::units::Seconds;
use hub::{Hub, Ledger, Order, SharedSensor};
use lane::Lane;
use ownership::Ownership;
use rustix::time::{ClockId, clock_gettime};
use schedule::Pace;
use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// The longest that the work is kept waiting for the first readings.
const START_PATIENCE: Duration = Duration::from_millis(20);
/// A fine counter's first reading is made again if the start took longer than this.
const FRESH_S: f64 = 0.001;
/// The longest that the result is kept waiting for the last readings.
const FINISH_PATIENCE: Duration = Duration::from_millis(220);
/// For how long, and how often, a caller tends a measurement.
const TENDED_S: f64 = 0.002;
const TENDING_PERIOD: Duration = Duration::from_micros(250);
/// With this many marks waiting, the thread that marks does the accounting itself.
const MOST_WAITING: usize = 1 << 14;

/// The sensors of a node, ready to measure one piece of work after another.
pub struct Meter {
    root: Sysroot,
    machine: Machine,
    sensors: Vec<SharedSensor>,
    devices: Vec<Device>,
    absent: Vec<Absent>,
    closers: Arc<Closers>,
}

/// The choices for one measurement.
#[derive(Default)]
pub struct Options {
    /// The work that is measured.
    pub subject: Subject,
    /// The time between reads. By default it suits each sensor, and marks shorten either.
    pub period: Option<Seconds>,
    /// How much each status holds.
    pub detail: Detail,
    /// Give only the totals of each region name, and leave [`Run::regions`] empty.
    pub region_totals_only: bool,
    /// Tell only the observers of marks, so that ever new region names take no memory here.
    pub without_regions: bool,
    /// Who is told each event, such as a [`Recorder`](crate::recording::Recorder).
    pub observers: Vec<SharedObserver>,
    /// Where child processes write their marks.
    pub mark_files: Option<MarkFiles>,
    /// The caller calls [`Measurement::tend`], which spares a very short run some threads.
    pub tended: bool,
}

impl Meter {
    /// Opens every sensor that this node has or its machine file names. What it lacks is in
    /// [`absent`](Self::absent), and so is a machine file that cannot be read.
    pub fn open() -> Self {
        Self::new(Sensors::usual())
    }

    /// Takes over a chosen set of sensors.
    pub fn new(found: Sensors) -> Self {
        let (devices, sensors) = found
            .sensors
            .into_iter()
            .map(|(device, sensor): (_, Box<dyn Sensor>)| (device, Arc::new(sensor.into())))
            .unzip();
        Self {
            machine: found.machine,
            root: found.root,
            sensors,
            devices,
            absent: found.absent,
            closers: Arc::new(found.closers),
        }
    }

    /// The devices that are measured.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The sensors that were looked for and cannot be used.
    pub fn absent(&self) -> &[Absent] {
        &self.absent
    }

    /// The node.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Starts a measurement with the default options. One can be under way at a time.
    pub fn start(&mut self) -> Measurement {
        self.start_with(Options::default())
    }

    /// Starts a measurement. One can be under way at a time.
    pub fn start_with(&mut self, options: Options) -> Measurement {
        let began = clock::now();
        let lanes = self.lanes(&options);
        let periods = self
            .devices
            .iter()
            .zip(&lanes)
            .map(|(device, lane)| (device.id.clone(), lane.schedule.longest_period()));
        let setup = Setup {
            machine: self.machine.clone(),
            subject: options.subject,
            devices: self.devices.clone(),
            absent: self.absent.clone(),
            read_periods_s: periods.collect(),
        };
        let accountant = Some(Accountant::new(setup.clone(), !options.region_totals_only));
        let mark_paths =
            options.mark_files.as_ref().map(|files| files.environment().map(|(_, path)| path.to_owned()));
        let ledger = Ledger {
            accountant,
            without_regions: options.without_regions,
            observers: options.observers,
            mark_files: options.mark_files,
        };
        let hub = Arc::new(Hub::new(ledger, lanes.len()));
        hub.hand_in([Event::Setup(Box::new(setup))]);

        let mut background = Background { lanes: Vec::new(), mark_paths };
        let mut awaited = (Vec::new(), Vec::new());
        for (index, (lane, device)) in lanes.into_iter().zip(&self.devices).enumerate() {
            let driver = Driver { index, lane, device: device.clone(), sensor: self.sensors[index].clone() };
            if options.tended && device.kind == Kind::Host {
                background.lanes.push(driver);
            } else {
                awaited.extend(driver.spawn(&hub));
            }
        }
        if !options.tended {
            background.start(&hub);
        }
        let stalled = hub.wait_for(&awaited.0, START_PATIENCE);
        let is_fine = |index: &&usize| self.devices[**index].counter.is_some_and(|counter| counter.is_fine());
        let fine: Vec<usize> =
            awaited.0.iter().filter(is_fine).filter(|index| !stalled.contains(index)).copied().collect();
        if !fine.is_empty() && (clock::now() - began).0 > FRESH_S {
            hub.order(Order::ReadFineAgain, began);
            hub.wait_for(&fine, START_PATIENCE / 4);
        }
        let own_cpu_at_start = own_cpu_time();
        hub.hand_in([Event::Start { unix_s: clock::unix_now(), t_s: clock::now() }]);
        Measurement {
            hub,
            devices: self.devices.clone(),
            awaited,
            background,
            began,
            own_cpu_at_start,
            _closers: self.closers.clone(),
        }
    }

    fn lanes(&self, options: &Options) -> Vec<Lane> {
        let visible = self.devices.iter().filter(|device| device.hidden_by.is_none());
        let counters_cost = visible.filter_map(|device| Some(device.counter?.read_cost_s)).sum();
        let pace = Pace { period: options.period, followed: !options.observers.is_empty(), counters_cost };
        let marks_file = options.mark_files.as_ref().map(|files| files.environment()[0].1);
        let ownership = Ownership::new(&self.root, self.machine.contained, marks_file);
        self.devices
            .iter()
            .map(|device| Lane::new(device, pace, options.detail, ownership.clone(), Box::new(clock::now)))
            .collect()
    }
}

/// A lane, ready to get its thread.
struct Driver {
    index: usize,
    lane: Lane,
    device: Device,
    sensor: SharedSensor,
}

impl Driver {
    /// Starts the thread, and gives it with the lane's index if its readings are to be waited for.
    fn spawn(self, hub: &Arc<Hub>) -> Option<(usize, JoinHandle<()>)> {
        let (own_hub, device) = (hub.clone(), self.device.clone());
        let drive = move || own_hub.drive(self.index, self.lane, &self.device, self.sensor);
        let spawned = std::thread::Builder::new().spawn(drive).inspect_err(|error| {
            hub.hand_in([failure(&device, format!("no thread could be started to read it: {error}"))]);
        });
        spawned.ok().filter(|_| !device.slow).map(|thread| (self.index, thread))
    }
}

/// The threads that a very short run can do without.
struct Background {
    lanes: Vec<Driver>,
    mark_paths: Option<[PathBuf; 2]>,
}

impl Background {
    /// Starts what has not been started, and gives the lanes to be waited for.
    fn start(&mut self, hub: &Arc<Hub>) -> Vec<(usize, JoinHandle<()>)> {
        if let Some(paths) = self.mark_paths.take() {
            let hub = hub.clone();
            // Without the thread, marks are still taken in with each reading.
            let _ = std::thread::Builder::new().spawn(move || mark_watch::watch(&hub, &paths));
        }
        self.lanes.drain(..).filter_map(|driver| driver.spawn(hub)).collect()
    }
}

fn failure(device: &Device, reason: String) -> Event {
    Event::Failure { t_s: clock::now(), device: device.id.as_str().into(), reason }
}

fn own_cpu_time() -> Seconds {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Seconds(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

/// A measurement that is under way. Any thread may mark regions in it.
pub struct Measurement {
    hub: Arc<Hub>,
    devices: Vec<Device>,
    /// The lanes that the end waits for, and their threads.
    awaited: (Vec<usize>, Vec<JoinHandle<()>>),
    background: Background,
    began: Seconds,
    own_cpu_at_start: Seconds,
    /// It may outlive its meter, and the sensors' sessions must last as long.
    _closers: Arc<Closers>,
}

impl Measurement {
    /// Marks a region until the guard is dropped. Regions may nest, repeat and overlap.
    pub fn region<'a>(&'a self, name: impl Into<Cow<'a, str>>) -> RegionGuard<'a> {
        let name = name.into();
        self.mark(Edge::Begin, &name);
        RegionGuard { name, measurement: Some(self) }
    }

    /// Marks one edge of a region.
    pub fn mark(&self, edge: Edge, name: &str) {
        let (pid, tid) = process_and_thread();
        let t_s = clock::now();
        self.hub.pay_attention(t_s);
        let mark = Mark { t_s, edge, name: name.to_owned(), pid: Some(pid), tid: Some(tid) };
        if self.hub.hand_in([Event::Mark(mark)]) >= MOST_WAITING {
            self.hub.book(&mut self.hub.ledger.lock(), false);
        }
    }

    /// Under [`Options::tended`], does the work of the threads that have not been started yet, or
    /// starts them. Call it again after the time that it gives, until it gives none.
    pub fn tend(&mut self) -> Option<Duration> {
        if (clock::now() - self.began).0 < TENDED_S {
            self.hub.try_book();
            return Some(TENDING_PERIOD);
        }
        self.awaited.extend(self.background.start(&self.hub));
        None
    }

    /// The figures so far, without single occurrences of regions. The last moments are
    /// extrapolated, within the error bound, until the sensors have reported them.
    pub fn so_far(&self) -> Run {
        let mut ledger = self.hub.ledger.lock();
        self.hub.book(&mut ledger, false);
        ledger
            .accountant
            .as_ref()
            .and_then(Accountant::so_far)
            .expect("a measurement has started and not ended")
    }

    /// Ends the measurement of work that this process did. A lagging sensor adds up to 220 ms.
    pub fn finish(self) -> Run {
        self.end(clock::now(), Outcome::default())
    }

    /// Ends the measurement of a child process, which was seen to end at `t_s`.
    pub fn finish_child(self, t_s: Seconds, outcome: Outcome) -> Run {
        self.end(t_s, outcome)
    }

    fn end(mut self, t_s: Seconds, outcome: Outcome) -> Run {
        let own_cpu_s = own_cpu_time() - self.own_cpu_at_start;
        self.hub.hand_in([Event::Stop(Stop { t_s, outcome, own_cpu_s: Some(own_cpu_s) })]);
        self.hub.order(Order::Finish, t_s);
        let stalled = self.hub.wait_for(&self.awaited.0, FINISH_PATIENCE);
        let (lanes, threads) = std::mem::take(&mut self.awaited);
        for (_, thread) in lanes.iter().zip(threads).filter(|(lane, _)| !stalled.contains(lane)) {
            // It has answered, so it has ended well.
            let _ = thread.join();
        }
        self.hub.hand_in(
            stalled
                .into_iter()
                .map(|index| failure(&self.devices[index], "the sensor stopped answering".into())),
        );
        let mut ledger = self.hub.ledger.lock();
        self.hub.book(&mut ledger, true);
        ledger
            .accountant
            .take()
            .and_then(Accountant::finish)
            .expect("a measurement has started and ends once")
    }
}

impl Drop for Measurement {
    fn drop(&mut self) {
        self.hub.order(Order::Finish, Seconds(0.0));
        // A stalled lane keeps the hub alive, and must not keep the files with it.
        *self.hub.ledger.lock() = Ledger::default();
    }
}
