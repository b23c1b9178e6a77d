//! What is known of one device in one window of time, and the figures that follow from it.

use crate::{Energy, Level, Response, Status, Usage};
use hetcore::units::{Joules, Quantity, Seconds};
use std::sync::Arc;

/// How many standard deviations of the fit the error bound spans.
const COVERAGE: f64 = 2.0;
/// How far the errors of one name's occurrences go the same way, as a correlation.
const COMMON_ERROR: f64 = 0.02;
/// The greatest part of a window that may go unseen and still be filled in, within the bound.
const MOST_UNSEEN: f64 = 0.1;
/// The time over which [`Response::settling`] plays out.
pub const SETTLING_S: f64 = 1.0;

#[derive(Debug, Clone, Copy)]
struct Range {
    last: f64,
    min: f64,
    max: f64,
    weighted: f64,
    weight: f64,
}

impl Range {
    fn join(slot: &mut Option<Self>, later: Self) {
        *slot = Some(slot.map_or(later, |earlier| Self {
            last: later.last,
            min: earlier.min.min(later.min),
            max: earlier.max.max(later.max),
            weighted: earlier.weighted + later.weighted,
            weight: earlier.weight + later.weight,
        }));
    }

    fn level<T: Quantity>(self) -> Level<T> {
        let mean = (self.weighted / self.weight).max(self.min).min(self.max);
        let [current, min, mean, max] = [self.last, self.min, mean, self.max].map(T::from_si);
        Level { current, min, mean, max }
    }
}

/// Readings of power, temperature, utilisation, frequency and memory, in that order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Gauges {
    pub values: [Option<f64>; 5],
    pub throttled: bool,
}

impl From<&Status> for Gauges {
    fn from(status: &Status) -> Self {
        let values = [
            None,
            status.temperature_c.map(Quantity::si),
            status.utilisation.map(Quantity::si),
            status.frequency_hz.map(Quantity::si),
            status.memory_bytes.map(Quantity::si),
        ];
        Self { values, throttled: !status.throttling.is_empty() }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// How long the window was open.
    pub length: f64,
    /// How often it opened.
    pub openings: f64,
    /// How much of its length lay within [`SETTLING_S`] of an opening.
    pub unsettled: f64,
    pub energy: f64,
    pub variance: f64,
    /// Energy that is in doubt outside the fit's variance.
    pub doubt: f64,
    /// The energy of the stretches with sound readings at both ends, by plain arithmetic.
    pub seen: f64,
    /// The time in which the sensor was at fault in any way.
    pub gap: f64,
    /// The part of the gap whose energy no later reading told.
    pub unseen: f64,
    /// The part of the gap in which the counter stood still.
    pub stalled: f64,
    throttled: bool,
    /// Boxed, since most of a million short regions have no reading inside.
    ranges: Option<Box<[Option<Range>; 5]>>,
}

impl Tally {
    pub fn add_power(&mut self, watts: f64) {
        self.add_level(0, watts, 1.0);
    }

    /// Adds readings that stand for `weight` seconds.
    pub fn add_gauges(&mut self, gauges: &Gauges, weight: f64) {
        self.throttled |= gauges.throttled;
        for (index, value) in gauges.values.iter().enumerate() {
            if let Some(value) = *value {
                self.add_level(index, value, weight.max(1e-9));
            }
        }
    }

    fn add_level(&mut self, index: usize, value: f64, weight: f64) {
        let range = Range { last: value, min: value, max: value, weighted: value * weight, weight };
        Range::join(&mut self.ranges.get_or_insert_default()[index], range);
    }

    /// Adds a later window that shares no time with this one.
    pub fn join(&mut self, later: Self) {
        self.length += later.length;
        self.openings += later.openings;
        self.unsettled += later.unsettled;
        self.energy += later.energy;
        self.variance += later.variance;
        self.doubt += later.doubt;
        self.seen += later.seen;
        self.gap += later.gap;
        self.unseen += later.unseen;
        self.stalled += later.stalled;
        self.throttled |= later.throttled;
        for (index, range) in later.ranges.into_iter().flat_map(|ranges| *ranges).enumerate() {
            if let Some(range) = range {
                Range::join(&mut self.ranges.get_or_insert_default()[index], range);
            }
        }
    }

    /// The energy and its bound, unless too much of the window lies in a gap.
    fn bounded_energy(&self, response: &Response) -> Energy {
        if self.unseen > MOST_UNSEEN * self.length || self.stalled > 0.999 * self.length {
            return Energy::default();
        }
        let energy = self.energy.max(0.0);
        let length = self.length.max(1e-12);
        let edges = response.timing_error_s.0 * self.openings.sqrt() / length;
        let settling = response.settling.0 * self.unsettled / length;
        let relative = edges.powi(2) + settling.powi(2) + response.tolerance.0.powi(2);
        let variance = self.variance.max(0.0) * (1.0 + COMMON_ERROR * (self.openings - 1.0).max(0.0));
        let error = (COVERAGE.powi(2) * variance + relative * energy * energy).sqrt() + self.doubt;
        if (self.energy + error).is_finite() {
            Energy::new(Joules(energy), Joules(error))
        } else {
            Energy::default()
        }
    }

    /// The figures for a device; `response` is `None` if it has no energy to tell.
    pub fn usage(&self, id: &Arc<str>, response: Option<&Response>) -> Usage {
        let energy = response.map(|response| self.bounded_energy(response)).unwrap_or_default();
        let [power, temperature, utilisation, frequency, memory] =
            self.ranges.as_deref().copied().unwrap_or_default();
        let mut power = power;
        // The mean is the energy's, which can lie outside the readings of a lagging sensor.
        if let Some((range, energy)) = power.as_mut().zip(energy.energy_j.filter(|_| self.length > 0.0)) {
            let mean = energy.0 / self.length;
            *range = Range {
                min: range.min.min(mean),
                max: range.max.max(mean),
                weighted: mean,
                weight: 1.0,
                ..*range
            };
        }
        Usage {
            id: id.clone(),
            energy,
            gap_s: Seconds(self.gap),
            power_w: power.map(Range::level),
            temperature_c: temperature.map(Range::level),
            utilisation: utilisation.map(Range::level),
            frequency_hz: frequency.map(Range::level),
            memory_bytes: memory.map(Range::level),
            throttled: self.throttled,
        }
    }
}
