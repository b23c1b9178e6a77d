//! Reads one sensor on its schedule and turns what it gives into events.

use super::ownership::Ownership;
use super::schedule::{PARTS, Pace, Part, Schedule};
use crate::clock::Span;
use crate::{Detail, Device, EnergyReading, Event, Owner, PowerReadings, Sensor, SensorError, StatusReading};
use hetcore::units::{Joules, Seconds};
use std::sync::Arc;

/// A part that is due within this share of the time until it is due, is read along with another.
const EARLY_PART: f64 = 0.2;

pub struct Lane {
    pub schedule: Schedule,
    id: Arc<str>,
    has_history: bool,
    detail: Detail,
    ownership: Ownership,
    /// The time on the clock of [`crate::now`], or on that of a replayed trace.
    clock: Box<dyn Fn() -> Seconds + Send>,
    last_stamp: Seconds,
    last_wake: f64,
    first_value: Option<Joules>,
    /// The counter has been read more than once, and has always given the same value.
    pub counter_stands: bool,
    seen_ours: bool,
}

/// Microseconds are all that a reading's time means, and they keep a recording short.
fn rounded(time: Seconds) -> Seconds {
    Seconds((time.0 * 1e6).round() / 1e6)
}

impl Lane {
    pub fn new(
        device: &Device,
        pace: Pace,
        detail: Detail,
        ownership: Ownership,
        clock: Box<dyn Fn() -> Seconds + Send>,
    ) -> Self {
        let now = clock().0;
        Self {
            schedule: Schedule::new(device, pace, now),
            id: device.id.as_str().into(),
            has_history: device.history().is_some(),
            detail,
            ownership,
            clock,
            last_stamp: Seconds(f64::NEG_INFINITY),
            last_wake: now,
            first_value: None,
            counter_stands: true,
            seen_ours: false,
        }
    }

    /// When the next read is due.
    pub fn due(&self, attentive: bool) -> f64 {
        PARTS.into_iter().filter_map(|part| self.schedule.due(part, attentive)).fold(f64::INFINITY, f64::min)
    }

    /// Reads what is due.
    pub fn read_due(&mut self, sensor: &mut dyn Sensor, attentive: bool) -> Vec<Event> {
        let now = (self.clock)().0;
        let early = EARLY_PART * (now - std::mem::replace(&mut self.last_wake, now));
        let is_due = |part| {
            self.schedule
                .due(part, attentive)
                .is_some_and(|due| due <= now + if part == Part::Energy { 0.0 } else { early })
        };
        let parts: Vec<Part> = PARTS.into_iter().filter(|&part| is_due(part)).collect();
        let mut events = self.read(sensor, &parts, attentive);
        if self.schedule.must_bridge() {
            // It goes first, since accounting judges a hole in the log as soon as it sees it.
            events.splice(..0, self.read(sensor, &[Part::Energy], attentive));
        }
        events
    }

    /// Reads what the end of a run needs.
    pub fn read_last(&mut self, sensor: &mut dyn Sensor) -> Vec<Event> {
        let parts: Vec<Part> = PARTS.into_iter().filter(|&part| self.schedule.is_read_last(part)).collect();
        self.read(sensor, &parts, false)
    }

    pub fn read(&mut self, sensor: &mut dyn Sensor, parts: &[Part], attentive: bool) -> Vec<Event> {
        let mut events = Vec::new();
        for &part in parts {
            let before = (self.clock)();
            let event = match part {
                Part::Energy => self.energy(sensor, before),
                Part::Power => self.power(sensor, before),
                Part::Status => self.status(sensor),
            };
            let after = (self.clock)();
            self.schedule.note(part, Span { from: before.0, to: after.0 }, event.as_ref().ok(), attentive);
            match event {
                Ok(event) => events.push(event),
                // A level without readings is simply absent, whereas energy has a gap.
                Err(_) if part == Part::Status => {}
                Err(error) => events.push(self.failure(error.0)),
            }
        }
        events
    }

    pub fn failure(&self, reason: String) -> Event {
        Event::Failure { t_s: rounded((self.clock)()), device: self.id.clone(), reason }
    }

    fn energy(&mut self, sensor: &mut dyn Sensor, before: Seconds) -> Result<Event, SensorError> {
        let counter_j = sensor.energy()?;
        let after = (self.clock)();
        finite([counter_j.0])?;
        self.counter_stands &= *self.first_value.get_or_insert(counter_j) == counter_j;
        let (t_s, read_s) = (rounded(after), rounded(after - before));
        Ok(Event::Energy(EnergyReading { t_s, device: self.id.clone(), read_s, counter_j }))
    }

    fn power(&mut self, sensor: &mut dyn Sensor, before: Seconds) -> Result<Event, SensorError> {
        let mut samples = if self.has_history {
            sensor.power_history()?
        } else {
            let watts = sensor.power()?;
            vec![((before + (self.clock)()) / 2.0, watts)]
        };
        let t_s = rounded((self.clock)());
        finite(samples.iter().flat_map(|(stamp, watts)| [stamp.0, watts.0]))?;
        // A stamp in the future, as after the time of day was set, would hide all samples up to it.
        samples.retain(|(stamp, _)| stamp.0 > self.last_stamp.0 + 1e-4 && stamp.0 < t_s.0 + 0.01);
        self.last_stamp = samples.last().map_or(self.last_stamp, |(stamp, _)| *stamp);
        let (age_s, power_w) =
            samples.into_iter().map(|(stamp, watts)| (rounded(t_s - stamp), watts)).unzip();
        Ok(Event::Power(PowerReadings { t_s, device: self.id.clone(), age_s, power_w }))
    }

    fn status(&mut self, sensor: &mut dyn Sensor) -> Result<Event, SensorError> {
        let mut status = sensor.status(self.detail)?;
        let t_s = rounded((self.clock)());
        let levels = [status.temperature_c.map(|level| level.0), status.utilisation.map(|level| level.0)];
        let cores = status
            .core_utilisations
            .iter()
            .map(|core| core.0)
            .chain(status.core_temperatures_c.iter().map(|core| core.0));
        finite(levels.into_iter().flatten().chain(cores))?;
        if let Some(processes) = &mut status.processes {
            self.ownership.identify(processes, self.detail);
            self.seen_ours |= processes.iter().any(|process| process.owner != Owner::Other);
            self.schedule.contested = !self.seen_ours && (self.schedule.contested || !processes.is_empty());
        }
        Ok(Event::Status(StatusReading { t_s, device: self.id.clone(), status: Box::new(status) }))
    }
}

/// JSON has no word for the others, so a recording could not hold them.
fn finite(values: impl IntoIterator<Item = f64>) -> Result<(), SensorError> {
    if values.into_iter().all(f64::is_finite) {
        Ok(())
    } else {
        Err(SensorError("the sensor gave no number".into()))
    }
}
