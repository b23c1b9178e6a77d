//! RAPL by each of its routes, and estimates where there is none.

use super::*;
use hetmeter::{Absent, Meter, Method};

const INTEL_RANGE: u64 = 262_143_328_850;
const DRAM_RANGE: u64 = 65_712_999_613;
const AMD_RANGE: u64 = 65_532_610_987;

/// Sets a zone to where it stands after `joules`, having begun `margin` joules before its wrap.
fn advance(tree: &Tree, zone: &str, range: u64, margin: f64, joules: f64) {
    let microjoules = (range - (margin * 1e6) as u64 + (joules * 1e6) as u64) % range;
    tree.set(&format!("sys/class/powercap/{zone}/energy_uj"), microjoules);
}

fn cpu_absence(sensors: &Sensors) -> Absent {
    let about_cpus: Vec<_> =
        sensors.absent().iter().filter(|absent| absent.what.starts_with("CPU")).collect();
    assert_eq!(about_cpus.len(), 1, "{about_cpus:?}");
    about_cpus[0].clone()
}

fn source(sensors: &Sensors) -> String {
    sensors.devices().next().unwrap().source.clone()
}

/// EnergiBridge gave a negative total, and Scaphandre dropped the step or took 2^64 as the range.
#[test]
fn a_wrap_adds_the_zones_range_once() {
    let tree = Tree::of("core-i7-1165g7");
    let run = tree.play(10, |time| advance(&tree, "intel-rapl:0", INTEL_RANGE, 130.0, 28.0 * time));
    assert_near(run.energy.energy_j, 280.0);
}

/// LIKWID read only at the start and the end, and gave 30811 J.
#[test]
fn a_run_that_uses_more_than_the_range_is_whole() {
    let tree = Tree::of("xeon-two-sockets");
    let run =
        tree.play(1795, |time| advance(&tree, "intel-rapl:0", INTEL_RANGE, 5.0, 292_955.0 / 1795.0 * time));
    assert_near(energy(&run, "cpu0"), 292_955.0);
}

/// PowerJoular added the package's range when only the memory's counter had wrapped.
#[test]
fn each_zone_wraps_by_its_own_range() {
    let tree = Tree::of("xeon-two-sockets");
    let run = tree.play(10, |time| {
        advance(&tree, "intel-rapl:0", INTEL_RANGE, 1e5, 100.0 * time);
        advance(&tree, "intel-rapl:0:0", DRAM_RANGE, 55.0, 10.0 * time);
    });
    assert_near(run.energy.energy_j, 1100.0);
}

/// deepcool-digital-linux panicked on the subtraction.
#[test]
fn the_short_range_of_amd_wraps_too() {
    let tree = Tree::of("ryzen-5950x");
    let run = tree.play(10, |time| advance(&tree, "intel-rapl:0", AMD_RANGE, 0.5, 140.0 * time));
    assert_near(energy(&run, "cpu0"), 1400.0);
}

/// CodeCarbon summed all zones to 14.44 W, and node_exporter had two sensors of one name.
#[test]
fn a_package_counts_once_and_the_platform_apart() {
    let tree = Tree::of("core-ultra-265h");
    tree.set("sys/class/power_supply/AC/online", 1);
    let zones = [(":0", 3.78), ("-mmio:0", 3.78), (":0:0", 0.84), (":0:1", 0.21), (":1", 9.61)];
    let run = tree.play(10, |time| {
        zones.iter().for_each(|(zone, watts)| {
            advance(&tree, &format!("intel-rapl{zone}"), INTEL_RANGE, 1e3, watts * time)
        });
    });
    assert_eq!(run.counted().collect::<Vec<_>>(), ["cpu0"]);
    assert_eq!(run.sensors.iter().filter(|sensor| sensor.source == "powercap").count(), 4);
    assert_near(run.energy.energy_j, 37.8);
    assert_near(run.node_energy_j, 96.1);
}

/// CodeCarbon gave 137 W for a Threadripper that drew 68 W.
#[test]
fn dies_repeat_one_counter_on_amd_and_not_on_intel() {
    for (machine, range, joules) in
        [("threadripper-1950x", AMD_RANGE, 680.0), ("xeon-9242", INTEL_RANGE, 1360.0)]
    {
        let tree = Tree::of(machine);
        let run = tree.play(10, |time| {
            ["intel-rapl:0", "intel-rapl:1"]
                .iter()
                .for_each(|zone| advance(&tree, zone, range, 1e4, 68.0 * time));
        });
        assert_near(run.energy.energy_j, joules);
    }
}

/// node_exporter panicked on `package-15`.
#[test]
fn package_numbers_have_any_length() {
    assert_eq!(listing(Tree::of("xen-guest").sensors()), ["cpu15 Cpu 1 J", "cpu16 Cpu 1 J"]);
}

/// Scaphandre took the first sub-zone for the cores.
#[test]
fn a_zone_is_known_by_its_name() {
    let found = listing(Tree::of("xeon-two-sockets").sensors());
    assert_eq!(found, ["cpu0 Cpu 1 J", "dram0 Dram 1 J", "cpu1 Cpu 1 J", "dram1 Dram 1 J"]);
}

#[test]
fn nested_zones_and_looping_links_give_each_zone_once() {
    assert_eq!(
        listing(Tree::of("core-i7-4770s").sensors()),
        [
            "cpu0 Cpu 9000 J",
            "cpu0-core Part in cpu0 5 J",
            "cpu0-uncore Part in cpu0 0.07 J",
            "dram0 Dram 2469.474853 J"
        ]
    );
}

/// LIKWID scaled it as on earlier servers, four times too low.
#[test]
fn the_memory_of_sapphire_rapids_has_the_ordinary_tick() {
    assert_eq!(
        listing(Tree::of("sapphire-rapids").sensors()),
        ["cpu0 Cpu 1 J", "dram0 Dram 2 J", "psys Node 16 J"]
    );
}

/// HPCPerfStats went by the unit register.
#[test]
fn the_memory_of_haswell_servers_has_a_fixed_tick() {
    let found = listing(Tree::of("xeon-e5-2690-v3").sensors());
    assert_eq!(found, ["cpu0 Cpu 1 J", "dram0 Dram 0.5 J", "cpu1 Cpu 3 J", "dram1 Dram 0.5 J"]);
}

#[test]
fn a_register_wraps_at_32_bits_whatever_its_high_half_holds() {
    let tree = Tree::of("sapphire-rapids");
    let run = tree.play(10, |time| {
        let ticks = 0xabc_fff0_0000 + 300 * 0x4000 * time as u64;
        tree.add(&format!("dev/cpu/0/msr @ 0x611 = {ticks:x}"));
    });
    assert_near(energy(&run, "cpu0"), 3000.0);
}

/// CodeCarbon fell back to a constant, and node_exporter logged an error at every scrape.
#[test]
fn a_lack_of_permission_names_its_cure() {
    let tree = Tree::of("core-i7-1165g7");
    tree.forbid("sys/class/powercap/intel-rapl:0/energy_uj");
    assert_eq!(unprivileged(|| source(&tree.sensors())), "msr");
    tree.forbid("dev/cpu/0/msr");
    let absent = unprivileged(|| cpu_absence(&tree.sensors()));
    assert_eq!(absent.cure.unwrap(), "sudo chmod a+r /sys/class/powercap/intel-rapl*/energy_uj");
    assert!(absent.present);
}

/// Scaphandre showed 0 W.
#[test]
fn zones_that_a_container_hides_are_missing() {
    let run = Tree::of("docker").play(1, |_| {});
    assert_eq!(run.energy.energy_j, None);
    assert_eq!(run.absent[0].reason, "the RAPL counters are hidden by the container");
}

/// pinpoint gave up without the perf_event unit.
#[test]
fn the_first_route_that_is_alive_is_taken() {
    let tree = Tree::of("core-i7-1165g7");
    assert_eq!(source(&tree.sensors()), "powercap");
    for dead in ["0", "garbage"] {
        tree.set("sys/class/powercap/intel-rapl:0/energy_uj", dead);
        // A look that the load of other tests cuts short decides nothing.
        eventually(|| source(&tree.sensors()) == "msr");
    }
}

/// energymon found no zones on family 1Ah.
#[test]
fn the_registers_serve_a_processor_that_the_kernel_does_not_know() {
    assert_eq!(listing(Tree::of("epyc-family-1ah").sensors()), ["cpu0 Cpu 3 J"]);
}

/// CodeCarbon looked for 10 ms in every 15 s, and gave a sixtieth of the energy.
#[test]
fn energy_between_two_reads_is_not_lost() {
    let tree = Tree::of("xeon-two-sockets");
    let bursts = |time: f64| 5.0 * time + 300.0 * (time / 15.0).round();
    let run = tree.play(60, |time| advance(&tree, "intel-rapl:0", INTEL_RANGE, 1e4, bursts(time)));
    assert_near(run.energy.energy_j, 1500.0);
}

#[test]
fn perf_event_gives_joules_or_its_cure() {
    let tree = Tree::of("perf-only");
    let check = || {
        let sensors = tree.sensors();
        if sensors.devices().all(|device| device.source != "perf_event") {
            return assert_eq!(
                cpu_absence(&sensors).cure.unwrap(),
                "sudo sysctl kernel.perf_event_paranoid=0"
            );
        }
        let measurement = Meter::new(sensors).start();
        std::thread::sleep(std::time::Duration::from_millis(500));
        let run = measurement.finish();
        let watts = run.energy.energy_j.unwrap() / run.wall_s;
        assert!((110.0..130.0).contains(&watts.0), "{watts}");
        assert_eq!(run.counted().collect::<Vec<_>>(), ["cpu0", "dram0"]);
    };
    check();
    unprivileged(check);
}

#[test]
fn a_platform_counter_that_nothing_feeds_is_dead() {
    let sensors = Tree::of("cloud-guest").sensors();
    let absent = cpu_absence(&sensors);
    assert_eq!((&*absent.reason, absent.present), ("the only RAPL counter, energy-psys, is dead", false));
    assert!(listing(sensors).is_empty());
}

#[test]
fn another_driver_of_the_same_counters_only_stands_in() {
    let tree = Tree::of("epyc-amd-energy");
    assert!(tree.sensors().absent().iter().all(|absent| !absent.present));
    assert_eq!(listing(tree.sensors()), ["cpu0 Cpu 900 J", "cpu1 Cpu 800 J"]);
    tree.add("[sys/class/powercap/intel-rapl:0]\nname = package-0\nenergy_uj = 5000000");
    assert_eq!(listing(tree.sensors()), ["cpu0 Cpu 5 J"]);
}

const DECLARED: &str = "[declared.cpu]\nidle_w = 0\ncore_w = 6";

#[test]
fn an_estimate_is_made_only_on_request_and_says_what_it_is() {
    let tree = Tree::of("cloud-guest");
    assert!(listing(tree.sensors_with(DECLARED, false)).is_empty());
    let three_busy_cores =
        |time: f64| tree.set("proc/stat", format!("cpu  {} 0 500 90000", 1000.0 + 300.0 * time));
    let run = play(tree.sensors_with(DECLARED, true), 10, three_busy_cores);
    assert_near(run.energy.energy_j, 180.0);
    assert!(run.estimated && run.sensor("cpu").unwrap().method == Some(Method::Estimated));
}

#[test]
fn an_estimate_needs_declared_power_and_never_displaces_a_sensor() {
    let undeclared = Tree::of("cloud-guest").sensors_with("", true);
    assert!(
        undeclared
            .absent()
            .iter()
            .any(|absent| absent.cure.iter().any(|cure| cure.contains("[declared.cpu]")))
    );
    assert!(listing(undeclared).is_empty());
    for machine in ["xeon-two-sockets", "kria"] {
        assert!(Tree::of(machine).sensors_with(DECLARED, true).devices().all(|device| !device.estimated));
    }
}
