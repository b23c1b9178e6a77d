//! Power in fine detail tells what a program computes, so no device gives away more than ten readings
//! of it a second.

use hetcore::units::{Seconds, Watts};
use hetmeter::{Device, Event, PowerReadings, Setup};
use std::borrow::Cow;
use std::collections::HashMap;

/// The least time between two readings that are served.
pub const SPACING: Seconds = Seconds(0.1);
/// A gauge leaves room for the counter beside it, and takes a whole number of a GPU's 20 ms samples.
const GAUGE_SPACING: Seconds = Seconds(0.12);
const COUNTER_BESIDE_GAUGE_SPACING: Seconds = Seconds(1.0);

/// Lets an event through if the one before is far enough back.
struct Gate {
    spacing: Seconds,
    last: Option<Seconds>,
}

impl Gate {
    fn new(spacing: Seconds) -> Self {
        Self { spacing, last: None }
    }

    fn passes(&mut self, time: Seconds) -> bool {
        let passes = self.last.is_none_or(|last| time - last >= self.spacing);
        self.last = if passes { Some(time) } else { self.last };
        passes
    }
}

/// The samples of a power log that fall into one stretch of [`GAUGE_SPACING`].
#[derive(Default)]
struct Slot {
    number: f64,
    sum: Watts,
    count: f64,
}

impl Slot {
    /// Takes a sample. If it begins the next stretch, gives the middle and the mean of the last.
    fn add(&mut self, time: Seconds, power: Watts) -> Option<(Seconds, Watts)> {
        let number = (time / GAUGE_SPACING).floor();
        let is_next = number > self.number || self.count == 0.0;
        let full = is_next.then(|| std::mem::replace(self, Self { number, ..Self::default() }));
        (self.sum, self.count) = (self.sum + power, self.count + 1.0);
        full.filter(|full| full.count > 0.0)
            .map(|full| (GAUGE_SPACING * (full.number + 0.5), full.sum / full.count))
    }
}

struct Gates {
    energy: Gate,
    power: Gate,
    status: Gate,
    failure: Gate,
    /// A log that is too fine is served as means, which keep its energy, and not through its gate.
    slot: Option<Slot>,
}

impl Gates {
    /// Also changes `device` to describe what gets through.
    fn new(device: &mut Device) -> Self {
        let fine_log = device
            .gauge
            .as_mut()
            .filter(|gauge| gauge.history_s.is_some() && gauge.update_period_s < GAUGE_SPACING);
        let slot = fine_log.map(|gauge| {
            gauge.update_period_s = GAUGE_SPACING;
            device.response.timing_error_s += GAUGE_SPACING / 2.0;
            Slot::default()
        });
        Self {
            energy: Gate::new(if device.gauge.is_some() { COUNTER_BESIDE_GAUGE_SPACING } else { SPACING }),
            power: Gate::new(GAUGE_SPACING),
            status: Gate::new(SPACING),
            failure: Gate::new(SPACING),
            slot,
        }
    }

    fn thin(&mut self, readings: &PowerReadings) -> Option<PowerReadings> {
        let to_thousandths = |value: f64| (value * 1e3).round() / 1e3;
        let passed = readings.samples().filter_map(|(time, power)| match &mut self.slot {
            Some(slot) => slot.add(time, power),
            None => self.power.passes(time).then_some((time, power)),
        });
        let (age_s, power_w): (Vec<_>, _) = passed
            .map(|(time, power)| {
                (Seconds(to_thousandths((readings.t_s - time).0)), Watts(to_thousandths(power.0)))
            })
            .unzip();
        (!age_s.is_empty()).then(|| PowerReadings {
            t_s: readings.t_s,
            device: readings.device.clone(),
            age_s,
            power_w,
        })
    }
}

pub struct Thinner {
    setup: Setup,
    gates: HashMap<String, Gates>,
}

impl Thinner {
    pub fn new(setup: &Setup) -> Self {
        let mut setup = setup.clone();
        // A gate can hold back every other reading.
        for period in setup.read_periods_s.values_mut().filter(|period| **period < GAUGE_SPACING) {
            *period += GAUGE_SPACING;
        }
        let gates = setup.devices.iter_mut().map(|device| (device.id.clone(), Gates::new(device))).collect();
        Self { setup, gates }
    }

    /// The run as clients see it.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// What may be served of the next event.
    pub fn pass<'a>(&mut self, event: &'a Event) -> Option<Cow<'a, Event>> {
        let passes = match event {
            Event::Setup(_) => return Some(Cow::Owned(Event::Setup(Box::new(self.setup.clone())))),
            Event::Power(readings) => {
                return self
                    .gates
                    .get_mut(&*readings.device)?
                    .thin(readings)
                    .map(Event::Power)
                    .map(Cow::Owned);
            }
            Event::Energy(reading) => self.gates.get_mut(&*reading.device)?.energy.passes(reading.t_s),
            Event::Status(reading) => self.gates.get_mut(&*reading.device)?.status.passes(reading.t_s),
            Event::Failure { t_s, device, .. } => self.gates.get_mut(&**device)?.failure.passes(*t_s),
            Event::Start { .. } | Event::Mark(_) => true,
            // A client's run goes on when the server is started again.
            Event::BadMarks { .. } | Event::Stop(_) | Event::End => false,
        };
        passes.then_some(Cow::Borrowed(event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hetmeter::Accountant;
    use hetmeter::recording::Reader;

    #[test]
    fn a_real_gpu_is_thinned_to_ten_readings_a_second_and_keeps_its_energy() {
        let demo = || Reader::new(&include_bytes!("../../demo.jsonl")[..]).unwrap();
        let events: Vec<Event> = demo().map(Result::unwrap).collect();
        let Event::Setup(setup) = &events[0] else { panic!("no setup") };
        let mut thinner = Thinner::new(setup);
        let mut client = Accountant::new(thinner.setup().clone(), false);
        let mut times = Vec::new();
        for event in &events {
            let is_end = matches!(event, Event::Stop(_) | Event::End);
            let Some(event) = thinner.pass(event).or(is_end.then_some(Cow::Borrowed(event))) else {
                continue;
            };
            client.push(&event);
            match &*event {
                Event::Energy(reading) => times.push(reading.t_s.0),
                Event::Power(readings) => times.extend(readings.samples().map(|(time, _)| time.0)),
                _ => {}
            }
        }
        times.sort_by(f64::total_cmp);
        assert!(times.len() > 100 && times.windows(11).all(|eleven| eleven[10] - eleven[0] >= 1.0));

        let (served, full) = (client.finish().unwrap(), demo().runs(false).unwrap().remove(0));
        assert!((served.energy.energy_j.unwrap() / full.energy.energy_j.unwrap() - 1.0).abs() < 0.005);
        for (served, full) in served.region_totals.iter().zip(&full.region_totals) {
            let (energy, error) = served.energy.get().unwrap();
            assert!((energy - full.energy.energy_j.unwrap()).0.abs() <= error.0, "{served:?}");
        }
    }
}
