//! Lets a recording, a client or a new count of energy join events that are already under way.

use hetcore::units::Seconds;
use hetmeter::{Edge, Event, Mark, Setup};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The most open regions that are handed on.
const MOST_OPEN: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    Energy,
    Power,
    Status,
}

/// The events with which a run would begin now.
#[derive(Clone)]
pub struct Opening {
    setup: Arc<Setup>,
    /// The time of the latest event.
    pub now: Seconds,
    /// What turns the node's clock into seconds since 1970. `None` before the start.
    pub unix_offset: Option<Seconds>,
    /// The latest of each kind, by the device's place in the setup.
    readings: BTreeMap<(usize, Reading), Event>,
    open: Vec<Mark>,
}

impl Opening {
    pub fn new(setup: &Setup) -> Self {
        let (readings, open) = Default::default();
        Self { setup: Arc::new(setup.clone()), now: Seconds(0.0), unix_offset: None, readings, open }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Takes the next event. If it is a device's reading, gives that device's place in the setup.
    pub fn push(&mut self, event: &Event) -> Option<usize> {
        self.now = event.time().filter(|&time| time > self.now).unwrap_or(self.now);
        let (id, reading) = match event {
            Event::Energy(reading) => (&reading.device, Reading::Energy),
            Event::Power(readings) => (&readings.device, Reading::Power),
            Event::Status(reading) => (&reading.device, Reading::Status),
            Event::Start { t_s, unix_s } => {
                self.unix_offset = Some(*unix_s - *t_s);
                return None;
            }
            Event::Mark(mark) => {
                self.mark(mark);
                return None;
            }
            _ => return None,
        };
        let place = self.setup.devices.iter().position(|device| *device.id == **id)?;
        // A counter beside a power log is read so seldom that its last value is of another time.
        let has_log = self.setup.devices[place].gauge.is_some_and(|gauge| gauge.history_s.is_some());
        if !(has_log && reading == Reading::Energy) {
            self.readings.insert((place, reading), event.clone());
        }
        Some(place)
    }

    fn mark(&mut self, mark: &Mark) {
        match (mark.edge, self.open.iter().rposition(|open| open.name == mark.name)) {
            (Edge::Begin, _) if self.open.len() < MOST_OPEN => self.open.push(mark.clone()),
            (Edge::End, Some(index)) => _ = self.open.remove(index),
            _ => {}
        }
    }

    pub fn is_open(&self, region: &str) -> bool {
        self.open.iter().any(|open| open.name == region)
    }

    /// This edge, now, of each region that is open.
    pub fn edges(&self, edge: Edge) -> impl Iterator<Item = Event> {
        self.open.iter().map(move |open| Event::Mark(Mark { t_s: self.now, edge, ..open.clone() }))
    }

    /// The setup, the latest readings, a start at this moment, and the regions that are open.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        let start = self.unix_offset.map(|offset| Event::Start { t_s: self.now, unix_s: self.now + offset });
        let setup = Event::Setup(Box::new(self.setup().clone()));
        [setup].into_iter().chain(self.readings.values().cloned()).chain(start).chain(self.edges(Edge::Begin))
    }
}
