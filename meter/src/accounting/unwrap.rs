//! Turns a counter's raw values into a total that only grows, through wraps, resets and glitches.

use crate::clock::Span;
use crate::{Counter, Kind};

/// The energy that a step may exceed the power ceiling by, since a counter can catch up at once.
const LEEWAY_J: f64 = 2e3;
/// A fall is a wrap only if that means no more than this power above the greatest so far, and this
/// energy. Otherwise a reset near the top of the range would pass for one.
const WRAP_LEEWAY: (f64, f64) = (400.0, 200.0);
/// A step at this many times the greatest power so far is a leap, which a fall may yet take back.
const LEAP: f64 = 4.0;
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
    /// Energy before this value that it puts in doubt.
    pub doubt: f64,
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
    /// When the first value was read.
    origin: f64,
    /// The latest leap since the last break.
    leap: f64,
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
            origin: 0.0,
            leap: 0.0,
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
            None => (self.origin, counts[0]) = (read.to, Some(self.restart(raw, Link::First))),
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
            doubt: std::mem::take(&mut self.leap),
        }
    }

    /// The count for `raw`, unless it cannot follow from the last value.
    fn follow(&mut self, raw: Raw) -> Option<Count> {
        let last = self.last?;
        let update = self.counter.update_period_s.0;
        let elapsed = raw.read.to - last.read.from;
        let mut step = raw.value - last.value;
        let unchanged = raw.read.to - self.last_change + update;
        let mut most = self.ceiling * unchanged + LEEWAY_J;
        if let Some(wrap) = self.counter.wrap_j {
            if !(0.0..=wrap.0).contains(&raw.value) {
                return None;
            }
            let likely_most = if self.peak > 0.0 { 2.0 * self.peak } else { self.ceiling };
            if elapsed > 2.0 && elapsed * likely_most > wrap.0 {
                return Some(self.restart(raw, Link::Broken("the counter may have wrapped unseen")));
            }
            if step < 0.0 && self.peak > 0.0 {
                most = most.min((2.0 * self.peak + WRAP_LEEWAY.0) * unchanged + WRAP_LEEWAY.1);
            }
            step += if step < 0.0 { wrap.0 } else { 0.0 };
        }
        if !(0.0..=most).contains(&step) {
            return None;
        }
        // A stall may hide a rise in power, so its doubt is somewhat above the power before it.
        let hidden_power = 1.5 * self.total / (self.last_change - self.origin).max(1e-3);
        let was_stalled = self.stalled;
        let mut earliest = raw.read.from - update;
        let link = if step > 0.0 {
            let power = step / unchanged.max(1e-6);
            if power > LEAP * self.peak && self.peak > 0.0 {
                self.leap = step;
            }
            self.peak = self.peak.max(power);
            earliest = earliest.max(last.read.from);
            self.last_change = raw.read.to;
            if std::mem::take(&mut self.stalled) { Link::Resumed } else { Link::Grew }
        } else {
            let still = raw.read.from - self.last_change;
            self.stalled = !self.counter.may_rest && still > SHORTEST_STALL_S.max(5.0 * update);
            if self.stalled { Link::Stalled } else { Link::Same }
        };
        let doubt = match link {
            Link::Stalled => hidden_power * if was_stalled { elapsed } else { unchanged },
            // What it gains now may be this interval's, or the whole stall's.
            Link::Resumed => step.max(hidden_power * elapsed),
            _ => 0.0,
        };
        self.total += step;
        self.last = Some(raw);
        Some(Count { read: raw.read, earliest, total: self.total, link, doubt })
    }
}
