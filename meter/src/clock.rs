//! The one clock of readings and marks.

use hetcore::units::Seconds;
use rustix::time::{ClockId, clock_gettime};

/// The time on `CLOCK_MONOTONIC`, which all processes of a node share.
pub fn now() -> Seconds {
    from_nanos(nanos())
}

pub(crate) fn nanos() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn from_nanos(nanos: u64) -> Seconds {
    Seconds(nanos as f64 / 1e9)
}

/// The time of day, in seconds since 1970.
pub(crate) fn unix_now() -> Seconds {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().into()
}

/// A stretch of the clock, in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub from: f64,
    pub to: f64,
}

impl Span {
    pub fn length(self) -> f64 {
        self.to - self.from
    }

    pub fn middle(self) -> f64 {
        (self.from + self.to) / 2.0
    }
}
