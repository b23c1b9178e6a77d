//! One device's readings of energy and power: checked, placed in time, and merged into one order.

use super::unwrap::{Count, Link, Unwrapper};
use crate::clock::Span;
use crate::step_clock::StepClock;
use crate::{Device, EnergyReading, PowerReadings};
use std::collections::VecDeque;

/// A device stamps a logged sample when it gets round to it. This much of a stamp's lateness is
/// also the value's age, give or take the rest.
const STALE_PART: f64 = 0.7;
/// How far a punctual stamp is from the moment of its value, as a part of the period.
const STAMP_JITTER: f64 = 0.04;
/// Stamps closer than this are of one sample, read twice.
const SAME_SAMPLE_S: f64 = 1e-4;

/// The standard deviation of a value that lies anywhere in a range of this width.
pub fn spread_of(width: f64) -> f64 {
    width / 12f64.sqrt()
}

/// A reading, at the time that its value stands for.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub time: f64,
    /// The standard deviation of `time`.
    pub jitter: f64,
    pub value: Value,
    /// Energy before it that it puts in doubt.
    pub doubt: f64,
}

#[derive(Debug, Clone, Copy)]
pub enum Value {
    Power(f64),
    Count {
        total: f64,
        link: Link,
        /// Set if it was taken at one of the steady steps, which then all share its error in time.
        placement: Option<f64>,
    },
}

#[derive(Debug, Clone)]
pub struct Readings {
    device: Device,
    unwrapper: Option<Unwrapper>,
    steps: Option<StepClock>,
    counts: VecDeque<Count>,
    powers: VecDeque<Reading>,
    /// When the latest logged sample was due.
    sample_due: Option<f64>,
    last_stamp: f64,
    peak_sample: f64,
    least_sample: f64,
}

impl Readings {
    pub fn new(device: &Device) -> Self {
        let steady = device.counter.filter(|counter| counter.steps_steadily);
        Self {
            device: device.clone(),
            unwrapper: device.counter.map(|counter| Unwrapper::new(counter, device.kind)),
            steps: steady.map(|counter| StepClock::new(counter.update_period_s.0)),
            counts: VecDeque::new(),
            powers: VecDeque::new(),
            sample_due: None,
            last_stamp: f64::NEG_INFINITY,
            peak_sample: 0.0,
            least_sample: f64::INFINITY,
        }
    }

    /// Takes a counter's value, and gives the latest count, unless the value is of no use.
    pub fn add_energy(&mut self, reading: &EnergyReading) -> Option<Count> {
        let read = Span { from: reading.t_s.0 - reading.read_s.0, to: reading.t_s.0 };
        let mut latest = None;
        for count in self.unwrapper.as_mut()?.push(read, reading.counter_j.0) {
            if let Some(steps) = &mut self.steps {
                steps.observe(count.read, count.link == Link::Grew);
            }
            self.counts.push_back(count);
            latest = Some(count);
        }
        latest
    }

    /// Takes a gauge's values, and tells whether all were possible.
    pub fn add_power(&mut self, readings: &PowerReadings) -> bool {
        let Some(gauge) = self.device.gauge else { return false };
        let period = gauge.update_period_s.0;
        let mut all_possible = true;
        for (stamp, watts) in readings.samples() {
            if !(0.0..=self.device.kind.power_ceiling().0).contains(&watts.0) {
                all_possible = false;
            } else if stamp.0 > self.last_stamp + SAME_SAMPLE_S {
                self.last_stamp = stamp.0;
                self.least_sample = self.least_sample.min(watts.0);
                self.peak_sample = self.peak_sample.max(watts.0);
                let (age, jitter) = if gauge.history_s.is_some() {
                    self.age_of_logged(stamp.0, period)
                } else {
                    (0.0, spread_of(period))
                };
                let time = stamp.0 - age - self.device.response.delay_s.0;
                self.powers.push_back(Reading { time, jitter, value: Value::Power(watts.0), doubt: 0.0 });
            }
        }
        all_possible
    }

    /// The age of a logged sample at its stamp, and the standard deviation of that.
    fn age_of_logged(&mut self, stamp: f64, period: f64) -> (f64, f64) {
        let due = self
            .sample_due
            .map_or(stamp, |due| due + ((stamp - due) / period + 0.05).floor().max(1.0) * period);
        let late = (stamp - due).max(0.0);
        // Stamps are never early, so the earliest ones give the schedule; it creeps to follow drift.
        self.sample_due = Some(due.min(stamp) + late.min(2e-4 * period));
        (STALE_PART * late, STAMP_JITTER * period + (1.0 - STALE_PART) * late)
    }

    pub fn counter_lives(&self) -> bool {
        self.unwrapper.as_ref().is_some_and(Unwrapper::has_moved)
    }

    pub fn counter_is_in_doubt(&self) -> bool {
        self.unwrapper.as_ref().is_some_and(Unwrapper::is_in_doubt)
    }

    pub fn gauge_lives(&self) -> bool {
        self.peak_sample > 0.0
    }

    /// The greatest power read so far.
    pub fn peak(&self) -> f64 {
        self.unwrapper.as_ref().map_or(0.0, |unwrapper| unwrapper.peak).max(self.peak_sample)
    }

    /// Whether the power has been seen to change by much, or may have unseen.
    pub fn has_swung(&self) -> bool {
        !self.gauge_lives() || self.least_sample < 0.8 * self.peak_sample
    }

    /// The stamp of the latest value of the gauge.
    pub fn last_stamp(&self) -> f64 {
        self.last_stamp
    }

    /// The gauge's values that are next in line, up to `time`.
    pub fn powers_until(&self, time: f64) -> impl Iterator<Item = f64> {
        self.powers.iter().take_while(move |reading| reading.time <= time).filter_map(|reading| match reading
            .value
        {
            Value::Power(watts) => Some(watts),
            Value::Count { .. } => None,
        })
    }

    /// Whether a count tells the fit anything. A repeated value of a coarse counter is only stale,
    /// and beside a live gauge a standing counter is simply passed over.
    fn tells(&self, count: &Count) -> bool {
        let fine = self.device.counter.is_some_and(|counter| counter.is_fine());
        let alone = self.counter_lives() && !self.gauge_lives();
        match count.link {
            Link::Same => fine && alone,
            Link::Stalled => alone,
            _ => true,
        }
    }

    fn place(&self, count: &Count) -> Reading {
        let steps = self.steps.as_ref();
        let step = steps.and_then(|steps| steps.step_seen_by(count.read));
        let span = step.unwrap_or(Span { from: count.earliest, to: count.read.to });
        let placement = step.and(steps).map(StepClock::placement);
        let link = match count.link {
            Link::Resumed if self.gauge_lives() => Link::Broken("the counter stood still for a while"),
            link => link,
        };
        let value = Value::Count { total: count.total, link, placement };
        Reading { time: span.middle(), jitter: spread_of(span.length()), value, doubt: count.doubt }
    }

    /// The earliest reading, if it is not after `limit`.
    pub fn next(&mut self, limit: f64) -> Option<Reading> {
        while self.counts.front().is_some_and(|count| count.read.to <= limit && !self.tells(count)) {
            self.counts.pop_front();
        }
        let limit = self.powers.front().map_or(limit, |power| power.time.min(limit));
        // The cheap test first: most readings are samples with no count near.
        let near = self.counts.front().filter(|count| count.earliest - self.device.update_period() <= limit);
        match near
            .map(|count| (self.place(count), self.tells(count)))
            .filter(|(count, _)| count.time <= limit)
        {
            Some((count, tells)) => {
                self.counts.pop_front();
                if tells { Some(count) } else { self.next(limit) }
            }
            None => self.powers.pop_front_if(|power| power.time <= limit),
        }
    }
}
