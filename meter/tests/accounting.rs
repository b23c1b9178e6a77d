//! Accounting on made-up readings whose true energy is known.

use hetmeter::units::{Fraction, Joules, Seconds, Watts};
use hetmeter::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const WRAP_J: f64 = 262_143.328_85;

fn package() -> Device {
    let counter =
        Counter { update_period_s: Seconds(0.001), wrap_j: Some(Joules(WRAP_J)), ..Counter::default() };
    let response =
        Response { timing_error_s: Seconds(0.0005), tolerance: Fraction(0.001), ..Response::default() };
    Device { counter: Some(counter), response, ..Device::new("cpu0", "CPU", Kind::Cpu, "test") }
}

fn board() -> Device {
    Device {
        gauge: Some(Gauge { update_period_s: Seconds(0.01), history_s: None }),
        ..Device::new("fpga0", "FPGA", Kind::Fpga, "test")
    }
}

fn count(time: f64, joules: f64) -> Event {
    Event::Energy(EnergyReading {
        t_s: Seconds(time),
        device: "cpu0".into(),
        read_s: Seconds(1e-5),
        counter_j: Joules(joules),
    })
}

fn power(time: f64, watts: f64) -> Event {
    Event::Power(PowerReadings {
        t_s: Seconds(time),
        device: "fpga0".into(),
        age_s: vec![Seconds(0.0)],
        power_w: vec![Watts(watts)],
    })
}

fn failure(time: f64, device: &str) -> Event {
    Event::Failure { t_s: Seconds(time), device: device.into(), reason: "gone".into() }
}

fn mark(time: f64, edge: Edge, name: &str) -> Event {
    Event::Mark(Mark { t_s: Seconds(time), edge, name: name.into(), pid: None, tid: None })
}

/// One event each `period`, from just before 0 to just after `stop`.
fn every(period: f64, stop: f64, event: impl Fn(f64) -> Event) -> Vec<Event> {
    let inner = (1..).map(|index| f64::from(index) * period).take_while(|&time| time < stop);
    [-1e-4].into_iter().chain(inner).chain([stop + 1e-4]).map(event).collect()
}

/// The run from 0 to `stop`, with the events taken in the order of their times.
fn account(devices: Vec<Device>, period: f64, stop: f64, mut events: Vec<Event>) -> Run {
    events.push(Event::Start { t_s: Seconds(0.0), unix_s: Seconds(0.0) });
    events.push(Event::Stop(Stop { t_s: Seconds(stop), ..Stop::default() }));
    events.sort_by(|a, b| a.time().unwrap().0.total_cmp(&b.time().unwrap().0));
    let read_periods_s = devices.iter().map(|device| (device.id.clone(), Seconds(period))).collect();
    let mut accountant = Accountant::new(Setup { devices, read_periods_s, ..Setup::default() }, true);
    events.iter().chain([&Event::End]).for_each(|event| accountant.push(event));
    accountant.finish().unwrap()
}

#[track_caller]
fn assert_bounded(energy: Energy, truth: f64, widest: f64) {
    let (energy, error) = energy.get().unwrap();
    assert!(
        (energy.0 - truth).abs() <= error.0 && error.0 <= widest * truth,
        "{} ± {} for {truth}",
        energy.0,
        error.0
    );
}

#[test]
fn a_glitch_costs_nothing_and_a_reset_only_its_own_interval() {
    let glitch = every(1.0, 100.0, |time| count(time, if time == 50.0 { 12.0 } else { 9e4 + 100.0 * time }));
    assert_bounded(account(vec![package()], 1.0, 100.0, glitch).energy, 1e4, 0.002);
    let reset = every(1.0, 100.0, |time| {
        count(time, if time < 50.5 { 9e4 + 100.0 * time } else { 100.0 * (time - 50.5) })
    });
    let run = account(vec![package()], 1.0, 100.0, reset);
    assert_bounded(run.energy, 1e4, 0.02);
    assert!(run.sensors[0].problem.as_ref().unwrap().contains("reset"));
}

#[test]
fn a_false_value_never_passes_for_a_wrap() {
    let top = WRAP_J - 4000.0;
    let faults: [(&str, &dyn Fn(f64) -> f64); 3] = [
        ("zero for a while", &|time| if (6.0..8.0).contains(&time) { 0.0 } else { top + 100.0 * time }),
        ("too high for a while", &|time| {
            1e3 + 100.0 * time + if (6.0..8.0).contains(&time) { 1500.0 } else { 0.0 }
        }),
        ("reset near the top", &|time| {
            if time < 6.5 { top + 1e3 + 100.0 * time } else { 100.0 * (time - 6.5) }
        }),
    ];
    for (fault, value) in faults {
        let run = account(vec![package()], 1.0, 30.0, every(1.0, 30.0, |time| count(time, value(time))));
        let (energy, error) = run.energy.get().unwrap();
        assert!(
            (energy.0 - 3000.0).abs() < error.0 && run.sensors[0].problem.is_some(),
            "{fault}: {energy} ± {error}"
        );
    }
}

/// A power that changes at random moments, far more often than it is read.
fn restless(seed: u32) -> Vec<(f64, f64)> {
    let chance = |index: u32| (f64::from(index * 7919 + seed * 104_729).sin() * 43_758.545).rem_euclid(1.0);
    (0..1000).map(|index| (0.002 + 0.028 * chance(2 * index), 50.0 + 250.0 * chance(2 * index + 1))).collect()
}

#[test]
fn bounds_cover_a_power_that_changes_between_readings() {
    let (mut runs, mut regions) = (0, 0);
    for seed in 0..20 {
        let phases = restless(seed);
        let energy = |from, to| energy_until(&phases, to) - energy_until(&phases, from);
        let covers = |figure: Energy, truth: f64| {
            usize::from(figure.get().is_some_and(|(energy, error)| (energy.0 - truth).abs() <= error.0))
        };
        let mut events = every(0.2, 12.0, |time| power(time, energy(time - 0.01, time) / 0.01));
        events.extend(every(0.01, 12.0, |time| count(time, 1.0 + energy(0.0, time))));
        let starts = (0..50).map(|index| 1.0 + 0.2137 * f64::from(index));
        events.extend(
            starts.flat_map(|time| [mark(time, Edge::Begin, "r"), mark(time + 0.083, Edge::End, "r")]),
        );
        let run = account(vec![package(), board()], 0.2, 12.0, events);
        runs += covers(run.sensors[1].usage.energy, energy(0.0, 12.0));
        for region in run.regions.iter().map(Result::unwrap) {
            regions += covers(
                region.sensors[0].energy,
                energy(region.start_s.0, (region.start_s + region.wall_s).0),
            );
        }
    }
    assert!(runs >= 18 && regions >= 900, "{runs} of 20 runs, {regions} of 1000 regions");
}

#[test]
fn a_counter_bridges_an_outage_unless_it_may_have_wrapped() {
    let with_outage = |length: f64| {
        let read = |time: f64| {
            if (10.0..10.0 + length).contains(&time) {
                failure(time, "cpu0")
            } else {
                count(time, (300.0 * time + 1.0) % WRAP_J)
            }
        };
        account(vec![package()], 1.0, length + 20.0, every(1.0, length + 20.0, read))
    };
    let short = with_outage(60.0);
    assert_bounded(short.energy, 300.0 * 80.0, 0.002);
    assert!((short.sensors[0].usage.gap_s.0 - 61.0).abs() < 0.1);
    let long = with_outage(1000.0);
    assert_eq!(long.energy, Energy::default());
    assert!((long.sensors[0].partial_energy_j.unwrap().0 - 300.0 * 19.0).abs() < 1.0);
}

#[test]
fn a_vanished_sensor_leaves_the_others_and_its_earlier_regions() {
    let mut events =
        every(0.2, 60.0, |time| if time < 20.0 { power(time, 25.0) } else { failure(time, "fpga0") });
    events.extend(every(1.0, 60.0, |time| count(time, 1.0 + 100.0 * time)));
    events.extend(
        [(5.1, Edge::Begin), (10.1, Edge::End), (30.1, Edge::Begin), (35.1, Edge::End)]
            .map(|(time, edge)| mark(time, edge, "step")),
    );
    let run = account(vec![package(), board()], 1.0, 60.0, events);
    assert_bounded(run.energy, 6000.0, 0.002);
    assert_eq!(run.counted().collect::<Vec<_>>(), ["cpu0"]);
    let on_board: Vec<Energy> = run.regions.iter().map(|region| region.unwrap().sensors[1].energy).collect();
    assert_bounded(on_board[0], 125.0, 0.1);
    assert_eq!(on_board[1], Energy::default());
}

#[test]
fn a_dead_sensor_is_missing_and_a_stalled_one_is_in_doubt() {
    let mut dead = every(0.5, 10.0, |time| count(time, 77.0));
    dead.extend(every(0.5, 10.0, |time| power(time, 0.0)));
    let run = account(vec![package(), board()], 0.5, 10.0, dead);
    assert_eq!(run.energy, Energy::default());
    assert_eq!(run.sensors[0].problem.as_deref(), Some("the counter never moved"));
    let stalled = account(
        vec![package()],
        0.2,
        10.0,
        every(0.2, 10.0, |time| count(time, 1.0 + 100.0 * time.min(7.0))),
    );
    let (energy, error) = stalled.energy.get().unwrap();
    assert!(
        (energy.0 - 700.0).abs() < 1.0 && error.0 > 300.0 && stalled.sensors[0].usage.gap_s.0 > 2.5,
        "{energy} ± {error}"
    );
}

#[test]
fn a_mark_that_comes_too_late_has_no_energy() {
    let mut accountant = Accountant::new(Setup { devices: vec![package()], ..Setup::default() }, true);
    accountant.push(&Event::Start { t_s: Seconds(0.0), unix_s: Seconds(0.0) });
    let late = [mark(1.0, Edge::Begin, "late"), mark(2.0, Edge::End, "late")];
    every(0.1, 10.0, |time| count(time, 1.0 + 100.0 * time))
        .iter()
        .chain(&late)
        .for_each(|event| accountant.push(event));
    let run = accountant.finish().unwrap();
    let region = run.regions.iter().next().unwrap().unwrap();
    assert_eq!(
        (region.wall_s, region.energy, run.region_totals[0].energy),
        (Seconds(1.0), Energy::default(), Energy::default())
    );
}

/// Stretches of steady power, as lengths and watts.
fn phases() -> impl Strategy<Value = Vec<(f64, f64)>> {
    prop::collection::vec((0.005..0.4f64, 20.0..400.0f64), 5..40)
}

fn energy_until(phases: &[(f64, f64)], time: f64) -> f64 {
    let (mut left, mut energy) = (time, 0.0);
    for &(length, watts) in phases {
        energy += watts * left.clamp(0.0, length);
        left -= length;
    }
    energy + 20.0 * (time.min(0.0) + left.max(0.0))
}

fn any_event() -> impl Strategy<Value = Event> {
    let number = || prop_oneof![8 => -2.0..30.0f64, 1 => prop::num::f64::NORMAL, 1 => Just(0.0)];
    (number(), number(), 0..8u8).prop_map(|(time, value, kind)| match kind {
        0 | 1 => count(time, value),
        2 => power(time, value),
        3 => failure(time, "cpu0"),
        4 => mark(time, Edge::Begin, "a"),
        5 => mark(time, Edge::End, "a"),
        6 => Event::Start { t_s: Seconds(time), unix_s: Seconds(value) },
        _ => Event::Stop(Stop { t_s: Seconds(time), ..Stop::default() }),
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_number_of_wraps_leaves_the_total_exact(watts in 50.0..900.0f64, origin in 0.0..WRAP_J, hours in 0.1..3.0f64) {
        let stop = hours * 3600.0;
        let run = account(vec![package()], 60.0, stop, every(60.0, stop, |time| count(time, (origin + watts * (time + 1.0)) % WRAP_J)));
        prop_assert!((run.energy.energy_j.unwrap().0 / (watts * stop) - 1.0).abs() < 1e-6);
    }

    #[test]
    fn regions_are_within_their_bounds_and_sum_to_the_total(phases in phases()) {
        let (mut events, mut time) = (Vec::new(), 0.0);
        for (length, _) in &phases {
            events.extend([mark(time, Edge::Begin, "phase"), mark(time + length, Edge::End, "phase")]);
            time += length;
        }
        events.extend(every(0.02, time, |at| count(at, 1.0 + energy_until(&phases, (at * 1e3).floor() / 1e3))));
        let run = account(vec![package()], 0.02, time, events);
        let energies: Vec<_> = run.regions.iter().map(|region| region.unwrap().energy.get().unwrap()).collect();
        let missed = energies.iter().zip(&phases).filter(|((energy, error), (length, watts))| (energy.0 - length * watts).abs() > error.0);
        prop_assert!(missed.count() <= 1 + phases.len() / 10);
        let sum: Joules = energies.iter().map(|(energy, _)| *energy).sum();
        prop_assert!((sum / run.energy.energy_j.unwrap() - 1.0).abs() < 0.005);
    }

    #[test]
    fn nonsense_gives_no_panic_and_no_impossible_figure(events in prop::collection::vec(any_event(), 0..60)) {
        let mut accountant = Accountant::new(Setup { devices: vec![package(), board()], ..Setup::default() }, true);
        events.iter().for_each(|event| accountant.push(event));
        for sensor in accountant.finish().iter().flat_map(|run| &run.sensors) {
            prop_assert!(sensor.usage.energy.get().is_none_or(|(energy, error)| energy.0 >= 0.0 && error.0 >= 0.0));
        }
    }
}

#[test]
fn samples_that_wait_in_a_log_are_no_gap_in_the_figures_so_far() {
    let gauge = Some(Gauge { update_period_s: Seconds(0.02), history_s: Some(Seconds(2.4)) });
    let setup = Setup { devices: vec![Device { gauge, ..board() }], ..Setup::default() };
    let mut accountant = Accountant::new(setup, false);
    accountant.push(&Event::Start { t_s: Seconds(0.0), unix_s: Seconds(0.0) });
    every(0.02, 2.0, |time| power(time, 100.0)).iter().for_each(|event| accountant.push(event));
    accountant.push(&mark(2.9, Edge::Begin, "later"));
    for (run, truth) in [(accountant.so_far().unwrap(), 290.0), (accountant.as_far_as_read().unwrap(), 200.0)]
    {
        assert_eq!(run.sensors[0].usage.gap_s, Seconds(0.0));
        assert_bounded(run.energy, truth, 0.2);
        assert_eq!(run.warnings, [""; 0]);
    }
}

#[test]
fn marks_can_be_left_to_the_observers() {
    #[derive(Default)]
    struct Marks(usize);
    impl recording::Observer for Marks {
        fn event(&mut self, event: &Event) {
            self.0 += usize::from(matches!(event, Event::Mark(_)));
        }
    }
    let marks = std::sync::Arc::new(std::sync::Mutex::new(Marks::default()));
    let options = Options { without_regions: true, observers: vec![marks.clone()], ..Options::default() };
    let measurement = Meter::new(Sensors::none(&Sysroot::from_env())).start_with(options);
    drop(measurement.region("step"));
    assert!(measurement.finish().region_totals.is_empty());
    assert_eq!(marks.lock().unwrap().0, 2);
}
