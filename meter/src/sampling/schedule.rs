//! When to read what. Quiet runs are read as seldom as their figures allow; marks raise the pace.

use crate::clock::Span;
use crate::step_clock::StepClock;
use crate::{Device, Event, Kind};
use hetcore::units::Seconds;
use std::f64::consts::GOLDEN_RATIO;

/// The default times between reads in a quiet run. They start shorter and grow to these.
const COUNTER_PERIOD_S: f64 = 1.0;
const GAUGE_PERIOD_S: f64 = 0.2;
/// Two reads of NVIDIA's power log, so that both share a wake-up.
const STATUS_PERIOD_S: f64 = 4.32;
/// A dear counter beside a power log only has to keep that log's sum true.
const LOGGED_COUNTER_PERIOD_S: f64 = 120.0;
/// The time between the first reads of a run.
const FIRST_PERIOD_S: f64 = 0.2;
/// The times between reads while marks are coming.
const ATTENTIVE_PERIOD_S: f64 = 0.02;
const ATTENTIVE_FINE_PERIOD_S: f64 = 0.01;
const ATTENTIVE_STATUS_PERIOD_S: f64 = 0.25;
/// The time between looks at a card that others hold, lest a short use of ours go unseen.
const CONTESTED_PERIOD_S: f64 = 0.2;
/// A power log is read before this part of it has been overwritten.
const LOG_FILL: f64 = 0.9;
/// The longest that a reading may be kept from a recording or a live view.
const FOLLOWED_PERIOD_S: f64 = 1.0;
/// The part of a core that all dear counters together may take while marks are coming.
const COUNTER_BUDGET: f64 = 0.022;
/// A search for a counter's steps reads it this often in each period, for this many periods.
const SEARCH_READS: f64 = 8.0;
const SEARCH_PERIODS: f64 = 2.2;
const SEARCH_RETRY_S: f64 = 60.0;
/// The longest that the end of a run waits for a sensor to catch up.
pub const LONGEST_AFTERGLOW_S: f64 = 0.16;

/// The three things that a sensor can be asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Energy,
    Power,
    Status,
}

pub const PARTS: [Part; 3] = [Part::Energy, Part::Power, Part::Status];

/// What all the schedules of a measurement share.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pace {
    /// The time between reads, where the user chose it.
    pub period: Option<Seconds>,
    /// The events are recorded or shown as they come.
    pub followed: bool,
    /// The CPU time of one read of every counter that marks raise the pace of.
    pub counters_cost: Seconds,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    device: Device,
    pace: Pace,
    started: f64,
    last_read: [f64; 3],
    last_value: Option<f64>,
    steps: Option<StepClock>,
    search_began: f64,
    /// The log has lost samples, and only the counter can tell their energy.
    owes_count: bool,
    log_failed: bool,
    /// From 0 to 1, and another after each read of the gauge.
    dither: f64,
    /// Somebody else has held the device, and the measured program has not been seen on it.
    pub contested: bool,
}

impl Schedule {
    pub fn new(device: &Device, pace: Pace, now: f64) -> Self {
        let steady = device.counter.filter(|counter| counter.steps_steadily && !device.slow);
        Self {
            device: device.clone(),
            pace,
            started: now,
            last_read: [f64::NEG_INFINITY; 3],
            last_value: None,
            steps: steady.map(|counter| StepClock::new(counter.update_period_s.0)),
            search_began: f64::NEG_INFINITY,
            owes_count: false,
            log_failed: false,
            dither: 0.0,
            contested: false,
        }
    }

    /// The shortest time between reads that can give a new value; `None` if there is no such part.
    fn update_period(&self, part: Part) -> Option<f64> {
        match part {
            Part::Energy => self.device.counter.map(|counter| counter.update_period_s.0),
            Part::Power => self.device.gauge.map(|gauge| gauge.update_period_s.0),
            Part::Status => self.device.has_status.then_some(0.0),
        }
    }

    pub fn has(&self, part: Part) -> bool {
        self.update_period(part).is_some()
    }

    /// The time between reads in a quiet run that is `age` seconds old.
    fn quiet_period(&self, part: Part, age: f64) -> f64 {
        let log = self.device.history().map(|history| LOG_FILL * history.0);
        let log = log.map(|log| if self.pace.followed { log.min(FOLLOWED_PERIOD_S) } else { log });
        let growing = |most: f64| (age / 2.0).clamp(FIRST_PERIOD_S.min(most), most);
        let period = match (part, log, self.pace.period) {
            (Part::Energy, Some(log), _) if self.owes_count => log,
            (Part::Power, Some(_), _) if self.log_failed => FIRST_PERIOD_S,
            (Part::Energy, Some(_), _) => LOGGED_COUNTER_PERIOD_S,
            (Part::Power, Some(log), period) => period.map_or(log, |period| period.0.min(log)),
            // Intel's GPU drivers extend a narrow register only when it is read.
            (Part::Energy, None, Some(period)) => period.0.min(LOGGED_COUNTER_PERIOD_S),
            (_, _, Some(period)) => period.0,
            (Part::Energy, None, None) => growing(COUNTER_PERIOD_S),
            (Part::Power, None, None) => GAUGE_PERIOD_S,
            (Part::Status, _, None) if self.pace.followed => growing(FOLLOWED_PERIOD_S),
            (Part::Status, _, None) => growing(STATUS_PERIOD_S),
        };
        let wrap = self.device.counter.and_then(|counter| counter.wrap_j).filter(|_| part == Part::Energy);
        let before_wrap =
            wrap.map_or(f64::INFINITY, |wrap| wrap.0 / self.device.kind.power_ceiling().0 / 2.0);
        period.min(before_wrap.max(ATTENTIVE_PERIOD_S)).max(self.update_period(part).unwrap_or(0.0))
    }

    /// The longest planned time between two reads of energy or power.
    pub fn longest_period(&self) -> Seconds {
        let parts = [Part::Energy, Part::Power].into_iter().filter(|&part| self.has(part));
        Seconds(parts.map(|part| self.quiet_period(part, f64::INFINITY)).reduce(f64::min).unwrap_or(0.0))
    }

    /// When `part` is to be read next.
    pub fn due(&self, part: Part, attentive: bool) -> Option<f64> {
        let update = self.update_period(part)?;
        let last = self.last_read[part as usize];
        let mut period = self.quiet_period(part, last - self.started);
        if part == Part::Status && self.contested {
            period = period.min(CONTESTED_PERIOD_S);
        }
        // At a steady pace, a gauge's reads could keep step with a program that repeats itself.
        if part == Part::Power && self.device.history().is_none() && self.pace.period.is_none() {
            period += (self.dither - 0.5) * period.min(2.0 * (period - update));
        }
        let quiet = last + period;
        if !attentive || self.device.hidden_by.is_some() || self.device.slow {
            return Some(quiet);
        }
        let attentive = match (part, &self.steps) {
            (Part::Energy, Some(steps)) => self.next_steady_read(steps, last, update),
            (Part::Power, _) if self.device.history().is_some() => last + FOLLOWED_PERIOD_S / 2.0,
            (Part::Status, _) => last + ATTENTIVE_STATUS_PERIOD_S,
            (Part::Energy, _) if self.device.kind.is_component() => {
                last + update.max(ATTENTIVE_FINE_PERIOD_S)
            }
            _ => last + update.max(ATTENTIVE_PERIOD_S),
        };
        Some(attentive.min(quiet))
    }

    /// Reads densely until the steps are found, then just after those that the budget allows.
    fn next_steady_read(&self, steps: &StepClock, last: f64, update: f64) -> f64 {
        let stride = (self.pace.counters_cost.0 / COUNTER_BUDGET / update).ceil().max(1.0) * update;
        match steps.first_step_after(last + stride - update) {
            Some(step) => step.to + 0.1 * update,
            None if self.may_search(last, update) => last + update / SEARCH_READS,
            None => last + stride,
        }
    }

    fn may_search(&self, time: f64, update: f64) -> bool {
        !(SEARCH_PERIODS * update..SEARCH_RETRY_S).contains(&(time - self.search_began))
    }

    /// Notes a read of `part`, and the event that it gave if it did not fail.
    pub fn note(&mut self, part: Part, read: Span, event: Option<&Event>, attentive: bool) {
        let since = read.from - std::mem::replace(&mut self.last_read[part as usize], read.from);
        match (part, self.device.history()) {
            (Part::Energy, _) => self.owes_count = event.is_none(),
            (Part::Power, Some(history)) => {
                self.log_failed = event.is_none();
                self.owes_count |= self.log_failed || since.is_finite() && since > history.0;
            }
            (Part::Power, None) => self.dither = (self.dither + GOLDEN_RATIO).fract(),
            (Part::Status, _) => {}
        }
        let (Some(steps), Some(Event::Energy(reading))) = (&mut self.steps, event) else { return };
        let value = reading.counter_j.0;
        steps.observe(read, self.last_value.replace(value) != Some(value));
        if attentive
            && steps.first_step_after(read.to).is_none()
            && read.from - self.search_began >= SEARCH_RETRY_S
        {
            self.search_began = read.from;
        }
    }

    /// Whether the log works again after a hole, and the counter has not been read since.
    pub fn must_bridge(&self) -> bool {
        let [energy, power, _] = self.last_read;
        self.owes_count
            && !self.log_failed
            && energy < power
            && self.has(Part::Energy)
            && self.device.history().is_some()
    }

    /// How long after the end of a run the sensor has shown all of it, if that is worth waiting for.
    pub fn afterglow(&self) -> f64 {
        let response = self.device.response;
        let wait = self.device.update_period() + response.delay_s.0 + 3.0 * response.lag_s.0;
        let fine = self.device.counter.is_some_and(|counter| counter.is_fine());
        if fine || self.device.slow || wait > LONGEST_AFTERGLOW_S { 0.0 } else { wait }
    }

    /// Whether `part` is read once more when the run is over. By then a card has let go of the
    /// program, so its status would say nothing of the run.
    pub fn is_read_last(&self, part: Part) -> bool {
        self.has(part) && (part != Part::Status || self.device.kind == Kind::Host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gauge_is_not_read_in_step_with_any_rhythm() {
        let gauge = Some(crate::Gauge { update_period_s: Seconds(0.1), history_s: None });
        let mut schedule = Schedule::new(
            &Device { gauge, ..Device::new("gpu0", "", Kind::Gpu, "hwmon") },
            Pace::default(),
            0.0,
        );
        let (mut time, mut in_first_half) = (0.0, 0);
        for _ in 0..200 {
            schedule.note(Part::Power, Span { from: time, to: time }, None, false);
            time = schedule.due(Part::Power, false).unwrap();
            in_first_half += i32::from((time + 0.01) % 0.2 < 0.1);
        }
        assert!(
            (70..130).contains(&in_first_half) && (38.0..42.0).contains(&time),
            "{in_first_half} in {time} s"
        );
    }

    #[test]
    fn a_counter_is_read_every_few_minutes_whatever_period_was_chosen() {
        let card = Device {
            counter: Some(crate::Counter::default()),
            ..Device::new("gpu0", "", Kind::Gpu, "hwmon")
        };
        let pace = Pace { period: Some(Seconds(3600.0)), ..Pace::default() };
        assert!(Schedule::new(&card, pace, 0.0).longest_period() < Seconds(240.0));
    }
}
