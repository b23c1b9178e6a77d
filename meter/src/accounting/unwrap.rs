//! Turns a counter's raw values into a total that only grows, through wraps, resets and glitches.

use crate::clock::Span;
use crate::{Counter, Kind};

/// The energy that a step may exceed the power ceiling by, since a counter can catch up at once.
const LEEWAY_J: f64 = 2e3;
/// The least time for which a counter must stand still to be taken as stalled.
const SHORTEST_STALL_S: f64 = 0.5;

/// How a value follows from the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// It is the first.
    First,
    /// It has grown.
    Grew,
    /// It has grown after standing still for too long.
    Resumed,
    /// It is the same, as it may be for a while.
    Same,
    /// It has been the same for too long.
    Stalled,
    /// The energy between the two is unknown, for this reason.
    Broken(&'static str),
}

/// A value of a counter, unwrapped.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub read: Span,
    /// The counter took this value no earlier.
    pub earliest: f64,
    /// The sum of all known steps so far.
    pub total: f64,
    pub link: Link,
}

#[derive(Debug, Clone, Copy)]
struct Raw {
    read: Span,
    value: f64,
}

#[derive(Debug, Clone)]
pub struct Unwrapper {
    counter: Counter,
    ceiling: f64,
    last: Option<Raw>,
    /// An impossible value, held until the next one tells a glitch from a reset.
    suspect: Option<Raw>,
    last_change: f64,
    stalled: bool,
    total: f64,
    /// The greatest mean power between two values.
    pub peak: f64,
}

impl Unwrapper {
    pub fn new(counter: Counter, kind: Kind) -> Self {
        let ceiling = kind.power_ceiling().0;
        Self {
            counter,
            ceiling,
            last: None,
            suspect: None,
            last_change: 0.0,
            stalled: false,
            total: 0.0,
            peak: 0.0,
        }
    }

    pub fn has_moved(&self) -> bool {
        self.total > 0.0
    }

    /// Takes a raw value, and gives the counts that it settles: none, one or two.
    pub fn push(&mut self, read: Span, value: f64) -> impl Iterator<Item = Count> + use<> {
        let raw = Raw { read, value };
        let mut counts = [None; 2];
        match self.last {
            None => counts[0] = Some(self.restart(raw, Link::First)),
            // Of two ranks' reads at the same time, either may have the later value.
            Some(last) if read.from < last.read.to => {}
            Some(_) => {
                let suspect = self.suspect.take();
                counts[1] = self.follow(raw);
                if let (None, Some(suspect)) = (counts[1], suspect) {
                    counts[0] = Some(self.restart(suspect, Link::Broken("the counter was reset or jumped")));
                    counts[1] = self.follow(raw);
                }
                self.suspect = counts[1].is_none().then_some(raw);
            }
        }
        counts.into_iter().flatten()
    }

    /// Whether the last value was impossible and is still held.
    pub fn is_in_doubt(&self) -> bool {
        self.suspect.is_some()
    }

    fn restart(&mut self, raw: Raw, link: Link) -> Count {
        (self.last, self.last_change, self.stalled) = (Some(raw), raw.read.to, false);
        Count {
            read: raw.read,
            earliest: raw.read.from - self.counter.update_period_s.0,
            total: self.total,
            link,
        }
    }

    /// The count for `raw`, unless it cannot follow from the last value.
    fn follow(&mut self, raw: Raw) -> Option<Count> {
        let last = self.last?;
        let update = self.counter.update_period_s.0;
        let elapsed = raw.read.to - last.read.from;
        let mut step = raw.value - last.value;
        if let Some(wrap) = self.counter.wrap_j {
            if !(0.0..=wrap.0).contains(&raw.value) {
                return None;
            }
            let likely_most = if self.peak > 0.0 { 2.0 * self.peak } else { self.ceiling };
            if elapsed > 2.0 && elapsed * likely_most > wrap.0 {
                return Some(self.restart(raw, Link::Broken("the counter may have wrapped unseen")));
            }
            step += if step < 0.0 { wrap.0 } else { 0.0 };
        }
        let most = self.ceiling.max(20.0 * self.peak) * (raw.read.to - self.last_change + update) + LEEWAY_J;
        if !(0.0..=most).contains(&step) {
            return None;
        }
        let mut earliest = raw.read.from - update;
        let link = if step > 0.0 {
            self.peak = self.peak.max(step / (raw.read.to - self.last_change + update).max(1e-6));
            earliest = earliest.max(last.read.from);
            self.last_change = raw.read.to;
            if std::mem::take(&mut self.stalled) { Link::Resumed } else { Link::Grew }
        } else {
            let still = raw.read.from - self.last_change;
            self.stalled = !self.counter.may_rest && still > SHORTEST_STALL_S.max(5.0 * update);
            if self.stalled { Link::Stalled } else { Link::Same }
        };
        self.total += step;
        self.last = Some(raw);
        Some(Count { read: raw.read, earliest, total: self.total, link })
    }
}
