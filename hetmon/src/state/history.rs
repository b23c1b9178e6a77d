//! One run of a node: its curves, its regions and its energy.

use super::{Opening, Track};
use hetcore::units::Seconds;
use hetmeter::curve::{Curve, Resolution};
use hetmeter::{Accountant, Event, Mark, Run, Setup};

/// Regions with further names are recorded and not shown, so that memory has a bound.
pub const MOST_REGION_NAMES: usize = 256;
const LANE_VALUES: usize = 1024;

/// The times in which a region of one name was open.
#[derive(Clone)]
pub struct RegionLane {
    pub name: String,
    pub open_since: Option<Seconds>,
    closed: Curve,
}

impl RegionLane {
    /// When it was last open, or infinity if it is now.
    pub fn last_open(&self) -> f64 {
        self.open_since.map_or(self.closed.end().unwrap_or_default().0, |_| f64::INFINITY)
    }

    pub fn overlaps(&self, from: Seconds, to: Seconds) -> bool {
        self.open_since.is_some_and(|since| since < to) || self.closed.steps(from, to).next().is_some()
    }
}

#[derive(Clone)]
pub struct History {
    pub opening: Opening,
    /// In the order of the setup's devices.
    pub tracks: Vec<Track>,
    pub lanes: Vec<RegionLane>,
    pub has_unshown_regions: bool,
    accountant: Accountant,
}

impl History {
    pub fn new(setup: &Setup) -> Self {
        Self {
            opening: Opening::new(setup),
            tracks: setup.devices.iter().map(|device| Track::new(setup, device)).collect(),
            lanes: Vec::new(),
            has_unshown_regions: false,
            accountant: Accountant::new(setup.clone(), false),
        }
    }

    pub fn setup(&self) -> &Setup {
        self.opening.setup()
    }

    /// The time of the latest event, on the node's clock.
    pub fn now(&self) -> Seconds {
        self.opening.now
    }

    pub fn push(&mut self, event: &Event) {
        if let Some(place) = self.opening.push(event) {
            self.tracks[place].push(event);
        }
        if let Event::Mark(mark) = event {
            self.mark(mark);
        }
        self.account(event);
    }

    fn account(&mut self, event: &Event) {
        match event {
            Event::Mark(mark) if self.lane(&mark.name).is_none() => self.has_unshown_regions = true,
            event => self.accountant.push(event),
        }
    }

    fn lane(&self, name: &str) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.name == name)
    }

    fn mark(&mut self, mark: &Mark) {
        if self.lane(&mark.name).is_none() && self.lanes.len() < MOST_REGION_NAMES {
            let closed = Curve::new(LANE_VALUES, Resolution::Recent);
            self.lanes.push(RegionLane { name: mark.name.clone(), open_since: None, closed });
        }
        let Some(lane) = self.lane(&mark.name).map(|index| &mut self.lanes[index]) else { return };
        if self.opening.is_open(&mark.name) {
            lane.open_since.get_or_insert(mark.t_s);
        } else if let Some(since) = lane.open_since.take() {
            lane.closed.push(since, mark.t_s, 1.0);
        }
    }

    /// Counts energy and regions from this moment on. The curves stay.
    pub fn reset_energy(&mut self) {
        self.accountant = Accountant::new(self.setup().clone(), false);
        self.opening.events().collect::<Vec<_>>().iter().for_each(|event| self.account(event));
    }

    /// The figures since the start or the last reset.
    pub fn so_far(&self) -> Option<Run> {
        self.accountant.as_far_as_read()
    }
}
