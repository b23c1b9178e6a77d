//! How far to trust each reading, and how freely the power may move between two of them.

use super::filter::{Filter, Lesson, Observation};
use super::readings::{Reading, Readings, Value, spread_of};
use super::unwrap::Link;
use crate::Device;

/// The noise of a gauge, as a part of its value.
const GAUGE_NOISE: f64 = 0.005;
/// How far a steady power wanders in a second, as a part of its value.
const STEADY_WANDER: f64 = 0.06;
/// A reading this many standard deviations from the forecast shows that the power is not steady.
const UNSTEADY: f64 = 4.0;
/// The part of such unrest that is still expected one reading later.
const CALMING: f64 = 0.5;
/// Without a log, the unrest is a running mean, in which the latest reading has this weight.
const UNREST_WEIGHT: f64 = 0.1;
/// A counter this many standard deviations from the gauge disagrees with it.
const DISAGREEMENT: f64 = 5.0;
/// A steadily stepping counter sums samples of its own, so it places a change in power only to
/// within this part of its period.
const COUNTER_GRAIN: f64 = 0.03;
/// Its steps show this part of its period before or after the moment that they stand for.
const STEP_SKEW: f64 = 0.05;
/// Of which this much differs from step to step.
const STEP_JITTER: f64 = 0.002;

/// How to take a reading.
pub struct Plan {
    /// The variance per second of the power's random walk up to the reading.
    pub wander: f64,
    /// The counter's energy that the gauge does not bear out.
    pub unexplained: f64,
}

#[derive(Debug, Clone)]
pub struct Fit {
    pub filter: Filter,
    /// The variance of a gauge's rounding.
    rounding: f64,
    counter_period: f64,
    wander: f64,
    /// The mean wander of the latest readings that no mark explains.
    unrest: f64,
    /// How many readings there have been since the last jump.
    since_jump: u32,
    /// The time that one value of a gauge without a log stands for.
    gauge_window: Option<f64>,
    last_sample: f64,
    /// The greatest of the latest samples.
    recent_peak: f64,
    placement: Option<f64>,
    /// The variance of the next sample that comes from not knowing which side of a mark it is on.
    edge_noise: f64,
    /// The sensor's lag, if its gauge is stamped finely enough for that to matter.
    logged_lag: Option<f64>,
}

impl Fit {
    pub fn new(device: &Device, time: f64, readings: &Readings) -> Self {
        // A value that is held until the next update trails the power as a lag does.
        let plain_gauge = device.gauge.filter(|gauge| gauge.history_s.is_none());
        let held = plain_gauge
            .filter(|_| device.counter.is_none())
            .map_or(0.0, |gauge| gauge.update_period_s.0 / 2.0);
        let power = readings.powers_until(f64::INFINITY).next().unwrap_or(readings.peak());
        Self {
            filter: Filter::new(
                time,
                device.response.lag_s.0 + held,
                power,
                3.0 * power.max(readings.peak()),
            ),
            rounding: spread_of(device.response.resolution_w.0).powi(2),
            counter_period: device.counter.map_or(0.0, |counter| counter.update_period_s.0),
            wander: 0.0,
            unrest: 0.0,
            since_jump: 0,
            gauge_window: plain_gauge.map(|gauge| gauge.update_period_s.0),
            last_sample: power,
            recent_peak: 0.0,
            placement: None,
            edge_noise: 0.0,
            logged_lag: device.history().map(|_| device.response.lag_s.0),
        }
    }

    /// The reading as the filter takes it, but for the noise that a gauge's slope adds.
    fn observation(&self, reading: &Reading, readings: &Readings) -> Observation {
        let (sensed, sensed_variance) = self.filter.sensed_power();
        match reading.value {
            Value::Power(watts) => Filter::power_reading(
                watts,
                (GAUGE_NOISE * watts).powi(2) + self.rounding + self.edge_noise + 1e-9,
            ),
            Value::Count { total, placement: Some(_), .. } => {
                // The common error in time is linear only while the power is steady around the step.
                let next =
                    readings.powers_until(reading.time + self.counter_period / 2.0).next().unwrap_or(sensed);
                let unsteady = (next - self.last_sample).powi(2).max(sensed_variance)
                    * f64::from(readings.gauge_lives());
                let variance = (unsteady * self.phase_variance(reading))
                    + (STEP_JITTER * self.counter_period * sensed).powi(2);
                self.filter.counter_reading(total, variance, sensed)
            }
            Value::Count { total, .. } => {
                let nearby = readings
                    .powers_until(reading.time + self.counter_period)
                    .fold(self.recent_peak, f64::max);
                self.filter.counter_reading(total, (nearby.max(sensed) * reading.jitter).powi(2) + 1e-12, 0.0)
            }
        }
    }

    fn phase_variance(&self, reading: &Reading) -> f64 {
        reading.jitter.powi(2) + (STEP_SKEW * self.counter_period).powi(2)
    }

    /// The wander for a stretch of which nothing is known: enough to reach any power.
    pub fn blind_wander(&self, until: f64, readings: &Readings) -> f64 {
        readings.peak().powi(2) / (until - self.filter.time).max(1e-3)
    }

    /// Notes how far the next reading is from the nearest mark.
    pub fn note_nearest_mark(&mut self, reading: &Reading, distance: f64, readings: &Readings) {
        let lag = self.logged_lag.filter(|_| distance < 3.0 * reading.jitter);
        self.edge_noise = lag.map_or(0.0, |lag| (readings.peak() * (reading.jitter / lag).min(1.0)).powi(2));
    }

    /// Decides how to take `reading`, which lies beyond `jumps` (their times and variances).
    pub fn plan(
        &mut self,
        reading: &Reading,
        jumps: impl Iterator<Item = (f64, f64)>,
        readings: &Readings,
    ) -> Plan {
        self.filter.aim_at(reading.time);
        let steady = (STEADY_WANDER * self.filter.sensed_power().0).powi(2);
        self.wander = self.wander.max(steady);
        let mut jumps = jumps.peekable();
        self.since_jump = if jumps.peek().is_some() { 0 } else { self.since_jump.saturating_add(1) };
        if let (Value::Power(watts), Some(window)) = (reading.value, self.gauge_window) {
            // Values that scatter are a sample of a power that scatters between them too.
            let elapsed = reading.time - self.filter.time;
            self.filter.unseen_noise =
                (watts - self.last_sample).powi(2) / 2.0 * (elapsed - window / 2.0).max(elapsed / 2.0);
        }
        if let Value::Count { link, placement, .. } = reading.value {
            if placement.is_some() && placement != self.placement {
                self.filter.forget_phase(self.phase_variance(reading));
                self.placement = placement;
            }
            if matches!(link, Link::First | Link::Broken(_)) {
                return Plan { wander: self.wander, unexplained: 0.0 };
            }
        }
        let forecast = self.filter.forecast(reading.time, &self.observation(reading, readings), jumps);
        let squared = forecast.surprise.powi(2);
        if matches!(reading.value, Value::Count { .. }) && readings.gauge_lives() && self.recent_peak > 0.0 {
            let disagrees =
                squared > DISAGREEMENT.powi(2) * (forecast.variance + self.wander * forecast.per_wander);
            return Plan {
                wander: self.wander,
                unexplained: if disagrees { forecast.surprise } else { 0.0 },
            };
        }
        let most = 100.0 * self.blind_wander(reading.time, readings);
        let needed = |deviations: f64| {
            ((squared / deviations.powi(2) - forecast.variance) / forecast.per_wander.max(1e-30)).min(most)
        };
        self.wander = if self.logged_lag.is_some() {
            (self.wander * CALMING).max(needed(UNSTEADY))
        } else {
            // Right after a jump, a reading tells the new power and nothing of its unrest.
            if self.since_jump > 1 {
                self.unrest += UNREST_WEIGHT * (needed(1.0).max(0.0) - self.unrest);
            }
            self.unrest.max(needed(2.0))
        }
        .max(steady);
        Plan { wander: self.wander, unexplained: 0.0 }
    }

    /// Learns from `reading`, which the filter has been advanced to.
    pub fn take(&mut self, reading: &Reading, plan: &Plan, readings: &Readings) -> Lesson {
        let mut observation = self.observation(reading, readings);
        match reading.value {
            Value::Power(watts) => {
                let slope = self.filter.squared_slope_given(&observation);
                observation.variance += (slope * reading.jitter.powi(2))
                    .min((watts - self.last_sample).powi(2) + watts * watts * 0.01);
                let grain = COUNTER_GRAIN * self.counter_period * (watts - self.last_sample);
                self.filter.move_counter(0.0, grain * grain);
                self.last_sample = watts;
                self.recent_peak = watts.max(0.7 * self.recent_peak);
            }
            Value::Count { link: Link::First | Link::Broken(_), .. } => {
                let shift = self.filter.forecast(reading.time, &observation, std::iter::empty());
                self.filter.move_counter(shift.surprise, 1e6 * shift.variance);
            }
            Value::Count { .. } => self.filter.move_counter(plan.unexplained, 0.0),
        }
        self.filter.observe(&observation)
    }

    /// The wander that the latest readings showed.
    pub fn wander(&self) -> f64 {
        self.wander
    }
}
