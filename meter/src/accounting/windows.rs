//! The windows of time that one device's readings are still being added to.

use super::filter::{Filter, Share};
use super::tally::{SETTLING_S, Tally};
use std::collections::{BTreeMap, VecDeque};

/// A window of time. All but a `Region` may open again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Window {
    Run,
    /// The time outside all regions.
    Unmarked,
    /// The time inside any region of the name with this index.
    Name(u32),
    /// The occurrence with this number.
    Region(u64),
}

/// A window opens or closes.
#[derive(Debug, Clone, Copy)]
pub struct Cut {
    pub time: f64,
    pub window: Window,
    pub opens: bool,
}

#[derive(Debug, Clone)]
pub struct Held {
    pub tally: Tally,
    pub share: Share,
    pub open: bool,
    /// When it last opened or closed.
    pub cut_at: f64,
    /// Its open time is counted up to here.
    counted_to: f64,
    /// Its open time since the last reading of energy or power.
    pub since_reading: f64,
    /// Its open time since the last reading of the counter.
    pub since_count: f64,
    /// The readings since it closed.
    pub later_readings: u32,
}

impl Held {
    /// Counts its open time up to `time`.
    pub fn count_to(&mut self, time: f64) {
        if self.open && time > self.counted_to {
            let elapsed = time - self.counted_to;
            self.tally.length += elapsed;
            self.since_reading += elapsed;
            self.since_count += elapsed;
        }
        self.counted_to = self.counted_to.max(time);
    }

    /// Its tally; time after the last reading is a gap if the sensor has `failed`.
    fn into_tally(self, failed: bool) -> Tally {
        let mut tally = self.tally;
        tally.energy += self.share.energy;
        tally.variance += self.share.variance;
        if failed {
            tally.gap += self.since_reading;
            tally.unseen += self.since_reading;
        }
        tally
    }
}

#[derive(Debug, Clone, Default)]
pub struct Windows {
    /// The open windows, and the closed ones that may open again.
    active: BTreeMap<Window, Held>,
    /// Closed regions, in the order of closing, that later readings still tell of.
    closed: VecDeque<Held>,
    /// Regions that are done with, in the order of closing.
    pub regions: VecDeque<Tally>,
    /// What is done with of the other windows.
    pub totals: BTreeMap<Window, Tally>,
}

impl Windows {
    pub fn cut(&mut self, cut: Cut, filter: Option<&Filter>) {
        let held = self.active.entry(cut.window).or_insert_with(|| Held {
            tally: Tally::default(),
            share: filter.map(Filter::empty_share).unwrap_or_default(),
            open: false,
            cut_at: cut.time,
            counted_to: cut.time,
            since_reading: 0.0,
            since_count: 0.0,
            later_readings: 0,
        });
        held.count_to(cut.time);
        held.tally.unsettled += (cut.time - held.cut_at).min(SETTLING_S) * f64::from(held.open);
        (held.open, held.cut_at, held.later_readings) = (cut.opens, cut.time, 0);
        held.tally.openings += f64::from(cut.opens);
        if let Some(filter) = filter {
            filter.cut(&mut held.share, cut.opens);
        }
        if matches!(cut.window, Window::Region(_)) && !cut.opens {
            self.closed.extend(self.active.remove(&cut.window));
        }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Held> {
        self.active.values_mut().chain(&mut self.closed)
    }

    pub fn open(&mut self) -> impl Iterator<Item = &mut Held> {
        self.active.values_mut().filter(|held| held.open)
    }

    /// Stops adding to the closed windows that are `ripe`.
    pub fn release(&mut self, failed: bool, ripe: impl Fn(&Held) -> bool) {
        while let Some(held) = self.closed.pop_front_if(|held| ripe(held)) {
            self.regions.push_back(held.into_tally(failed));
        }
        for (window, held) in self.active.extract_if(.., |_, held| !held.open && ripe(held)) {
            self.totals.entry(window).or_default().join(held.into_tally(failed));
        }
    }
}
