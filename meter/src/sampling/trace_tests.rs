//! Replays a densely polled GPU to the real schedule, which sees only the reads that it makes.

use super::lane::Lane;
use super::ownership::Ownership;
use super::schedule::Pace;
use crate::sensors::nvml::{COUNTER, HOPPER_RESPONSE};
use crate::*;
use hetcore::units::{Joules, Seconds, Watts};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// Its work, how often that was repeated, its start and its end.
type Burst = (String, f64, f64, f64);

#[derive(Clone)]
struct Trace {
    /// The start and end of each call, and the counter in mJ.
    polls: Vec<(f64, f64, f64)>,
    /// The stamp of each sample, and its power in mW.
    samples: Vec<(f64, f64)>,
    bursts: Vec<Burst>,
    clock: Arc<Mutex<f64>>,
}

impl Trace {
    fn load() -> Self {
        fn table<T: DeserializeOwned>(name: &str) -> Vec<T> {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/h200-gemm");
            csv::Reader::from_path(format!("{folder}/{name}.csv"))
                .unwrap()
                .deserialize()
                .map(Result::unwrap)
                .collect()
        }
        let mut samples: Vec<(f64, f64)> = table("samples");
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        samples.dedup_by(|a, b| a.0 - b.0 < 1e-4);
        Self { polls: table("polls"), samples, bursts: table("bursts"), clock: Arc::default() }
    }

    fn counter_at(&self, time: f64) -> f64 {
        self.polls[self.polls.partition_point(|poll| (poll.0 + poll.1) / 2.0 <= time).saturating_sub(1)].2
            / 1e3
    }

    fn spend(&self, time: f64) -> f64 {
        *self.clock.lock() += time;
        *self.clock.lock()
    }

    /// The run from `start` to `stop` with each burst as a region, and the CPU time of its reads.
    fn measure(&mut self, start: f64, stop: f64, marked: bool) -> (Run, f64) {
        *self.clock.lock() = start - 0.005;
        let (device, clock) = (self.device(), self.clock.clone());
        let pace = Pace { counters_cost: COUNTER.read_cost_s, ..Pace::default() };
        let ownership = Ownership::new(&Sysroot::from_env(), false, None);
        let mut lane =
            Lane::new(&device, pace, Detail::Basic, ownership, Box::new(move || Seconds(*clock.lock())));
        let read_periods_s = [(device.id.clone(), lane.schedule.longest_period())].into();
        let mut accountant =
            Accountant::new(Setup { devices: vec![device], read_periods_s, ..Setup::default() }, true);
        let mut events = lane.read_due(self, false);
        events.push(Event::Start { t_s: Seconds(start), unix_s: Seconds(0.0) });

        let mark = |time, edge, name: &String| Mark {
            t_s: Seconds(time),
            edge,
            name: name.clone(),
            pid: None,
            tid: None,
        };
        let edges =
            |(name, _, begin, end): &Burst| [mark(*begin, Edge::Begin, name), mark(*end, Edge::End, name)];
        let marks: Vec<Mark> = self.bursts.iter().filter(|_| marked).flat_map(edges).collect();
        let (mut marks, mut attentive_until, mut busy) = (marks.into_iter().peekable(), 0.0, 0.0);
        loop {
            let now = self.spend(0.0);
            let due = lane.due(now < attentive_until).max(now);
            if let Some(mark) = marks.next_if(|mark| mark.t_s.0 <= due) {
                let woken = self.spend((mark.t_s.0 + 0.0002 - now).max(0.0));
                attentive_until = woken + super::hub::ATTENTION_S;
                events.push(Event::Mark(mark));
            } else if due < stop {
                let woken = self.spend(due - now + 0.0001);
                events.extend(lane.read_due(self, woken < attentive_until));
                busy += self.spend(0.0) - woken;
            } else {
                break;
            }
        }
        events.push(Event::Stop(Stop { t_s: Seconds(stop), ..Stop::default() }));
        *self.clock.lock() = stop + lane.schedule.afterglow();
        events.extend(lane.read_last(self).into_iter().chain([Event::End]));
        events.iter().for_each(|event| accountant.push(event));
        (accountant.finish().unwrap(), busy)
    }
}

impl Sensor for Trace {
    fn device(&self) -> Device {
        let gauge = Gauge { update_period_s: Seconds(0.02), history_s: Some(Seconds(2.4)) };
        let device = Device::new("gpu0", "H200", Kind::Gpu, "trace");
        Device { counter: Some(COUNTER), gauge: Some(gauge), response: HOPPER_RESPONSE, ..device }
    }

    fn energy(&mut self) -> Result<Joules, SensorError> {
        Ok(Joules(self.counter_at(self.spend(0.0034) - 0.0017)))
    }

    fn power_history(&mut self) -> Result<Vec<(Seconds, Watts)>, SensorError> {
        let now = self.spend(0.0007);
        let known = &self.samples[..self.samples.partition_point(|sample| sample.0 <= now)];
        Ok(known[known.len().saturating_sub(119)..]
            .iter()
            .map(|sample| (Seconds(sample.0), Watts(sample.1 / 1e3)))
            .collect())
    }
}

const START: f64 = 0.5;
const STOP: f64 = 29.5;

#[test]
fn bursts_are_within_their_targets_and_their_bounds() {
    let mut trace = Trace::load();
    let (run, _) = trace.measure(START, STOP, true);
    let energies: Vec<_> = run.regions.iter().map(|region| region.unwrap().energy.get().unwrap()).collect();
    let per_repeat = energies.last().unwrap().0.0 / trace.bursts.last().unwrap().1;
    let mut covered = 0;
    for (repeats, target) in [(4.0, 0.10), (20.0, 0.035), (80.0, 0.025), (400.0, 0.015)] {
        let truth = per_repeat * repeats;
        let alike = trace.bursts.iter().zip(&energies).filter(|(burst, _)| burst.1 == repeats);
        let (errors, bounds): (Vec<f64>, Vec<f64>) =
            alike.map(|(_, (energy, bound))| ((energy.0 - truth).abs(), bound.0)).unzip();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        assert!(mean(&errors) / truth < target, "{repeats} repeats: {errors:?} of {truth} J");
        assert!(mean(&bounds) < 3.0 * mean(&errors), "{repeats} repeats: {bounds:?} for {errors:?}");
        covered += errors.iter().zip(&bounds).filter(|(error, bound)| error <= bound).count();
    }
    assert!(covered >= 23, "the bound covers {covered} of 25 bursts");
}

#[test]
fn regions_and_the_rest_sum_to_the_counter() {
    let mut trace = Trace::load();
    let (run, _) = trace.measure(START, STOP, true);
    let regions: Joules = run.regions.iter().map(|region| region.unwrap().energy.energy_j.unwrap()).sum();
    let sum = regions + run.unmarked.unwrap().energy.energy_j.unwrap();
    assert!((sum.0 / (trace.counter_at(STOP) - trace.counter_at(START)) - 1.0).abs() < 0.002, "{sum:?}");
}

#[test]
fn a_run_without_marks_is_right_wherever_it_starts_and_stops() {
    let mut trace = Trace::load();
    // Each window holds whole bursts between idle margins, so the densely read counter is the truth.
    for (start, stop) in [(START, STOP), (0.93, 1.23), (7.03, 7.33), (13.41, 14.01), (19.17, 20.67)] {
        let (energy, bound) = trace.measure(start, stop, false).0.energy.get().unwrap();
        let truth = trace.counter_at(stop) - trace.counter_at(start);
        assert!(
            (energy.0 - truth).abs() < bound.0 && bound.0 < 0.15 * truth,
            "{start}: {energy} ± {bound} for {truth}"
        );
    }
}

#[test]
fn the_reads_stay_within_their_budget() {
    let mut trace = Trace::load();
    assert!(trace.measure(START, STOP, true).1 / (STOP - START) < 0.025);
    assert!(trace.measure(START, STOP, false).1 / (STOP - START) < 0.0005);
}
