//! GPUs, FPGAs, modules and node meters whose drivers show files.

use super::*;

fn hwmon(number: u32, file: &str) -> String {
    format!("sys/class/hwmon/hwmon{number}/{file}")
}

fn counted(machine: &str) -> (Vec<String>, Option<hetmeter::units::Joules>) {
    let run = Tree::of(machine).play(10, |_| {});
    (run.counted().map(String::from).collect(), run.energy.energy_j)
}

/// Kepler looked only at `hwmon2`, and with lm-sensors showed 4.29 MW for "unknown".
#[test]
fn the_acpi_meter_is_found_by_name_and_may_not_know() {
    let tree = Tree::of("acpi-server");
    let run = tree.play(10, |_| {});
    assert_near(run.node_energy_j, 1840.0);
    assert_eq!(run.energy.energy_j, None);
    tree.set(&hwmon(7, "device/power1_average"), 4_294_967_295_000u64);
    let run = tree.play(10, |_| {});
    assert_eq!(run.node_energy_j, None);
    assert_eq!(
        run.sensor("acpi0").unwrap().problem.as_deref(),
        Some("the firmware says that the value is unknown")
    );
}

/// nvtop and Resources lost the power when `power1_average` went.
#[test]
fn an_amd_card_has_either_power_file() {
    let tree = Tree::of("ryzen-5950x");
    assert_eq!(listing(tree.sensors())[1], "gpu0 Gpu 33 W 41°C");
    tree.set(&hwmon(1, "power1_average"), 35_000_000);
    assert_eq!(listing(tree.sensors())[1..], ["gpu0 Gpu 35 W 41°C"]);
    let status = tree.sensors().sensor_mut("gpu0").unwrap().status(Detail::Full).unwrap();
    assert_eq!((status.utilisation.unwrap().0, status.frequency_hz.unwrap().0), (0.12, 3e8));
    assert_eq!((status.memory_bytes.unwrap().0, status.power_limit_w.unwrap().0), (1_048_576.0, 145.0));
}

#[test]
fn a_suspended_card_is_left_asleep() {
    use rustix::fs::inotify;
    let tree = Tree::of("ryzen-5950x");
    tree.set(&hwmon(1, "device/power/runtime_status"), "suspended");
    let opens = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
    for file in ["power1_input", "temp1_input", "freq1_input", "device/gpu_busy_percent"] {
        inotify::add_watch(&opens, tree.root().join(hwmon(1, file)), inotify::WatchFlags::OPEN).unwrap();
    }
    assert_eq!(listing(tree.sensors())[1], "gpu0 Gpu the card is suspended, and is left asleep W");
    assert_eq!(rustix::io::read(&opens, &mut [0; 256]), Err(rustix::io::Errno::AGAIN));
    tree.set(&hwmon(1, "device/power/runtime_status"), "active");
    assert_eq!(reading(&mut tree.sensors(), "gpu0"), Ok(33.0));
    assert!(rustix::io::read(&opens, &mut [0; 256]).is_ok());
}

#[test]
fn an_apu_is_not_added_to_its_own_processor() {
    let tree = Tree::of("ryzen-7840u");
    assert_eq!(listing(tree.sensors()), ["cpu0 Cpu 1 J", "apu0 Part in cpu0 15 W"]);
    std::fs::remove_dir_all(tree.root().join("sys/class/powercap")).unwrap();
    assert_eq!(listing(tree.sensors()), ["apu0 Module 15 W"]);
    assert_eq!(listing(Tree::of("mi300a").sensors()), ["cpu0 Cpu in module0 1 J", "module0 Module 130 W"]);
}

#[test]
fn the_parts_of_an_intel_card_lie_inside_it() {
    let wanted = [
        "gpu0 Gpu 500 J",
        "gpu0-gt0 Part in gpu0 200 J",
        "gpu0-gt1 Part in gpu0 210 J",
        "gpu1 Gpu 22000000 J 55°C",
        "gpu1-pkg Part in gpu1 15000000 J",
        "gpu2 Gpu 7 J",
    ];
    assert_eq!(listing(Tree::of("intel-gpus").sensors()), wanted);
}

/// Intel's compute runtime made 3.69 TW of such a fall.
#[test]
fn a_fall_of_a_wide_counter_is_a_gap() {
    let tree = Tree::of("intel-gpus");
    let joules = |time: f64| if time < 20.0 { 22e6 + 100.0 * time } else { 200.0 + 100.0 * (time - 20.0) };
    let run = tree.play(40, |time| tree.set(&hwmon(4, "energy1_input"), joules(time) * 1e6));
    let usage = &run.sensor("gpu1").unwrap().usage;
    let (energy, error) = usage.energy.get().unwrap();
    assert!(usage.gap_s.0 > 0.9 && (energy.0 - 4000.0).abs() <= error.0 && error.0 < 400.0, "{usage:?}");
}

/// XRT's own tool showed a board power that the rails beside it did not add up to.
#[test]
fn each_alveo_counts_once_by_its_board_power() {
    let tree = Tree::of("alveo");
    let wanted =
        ["fpga0 Fpga 34.6 W 48°C", "fpga1 Fpga 41 W 48°C", "fpga2 Fpga 23.5 W 52°C", "fpga3 Fpga 62 W 44°C"];
    assert_eq!(listing(tree.sensors()), wanted);
    assert_eq!(tree.sensors().devices().next().unwrap().pci.as_deref(), Some("0000:3b:00.1"));
    assert_near(tree.play(10, |_| {}).energy.energy_j, 1611.0);
}

#[test]
fn either_of_xrts_drivers_will_do() {
    let tree = Tree::of("alveo");
    tree.forbid(&hwmon(5, "power1_input"));
    assert_eq!(unprivileged(|| reading(&mut tree.sensors(), "fpga0")), Ok(34.5));
    tree.forbid(&hwmon(2, "power1_input"));
    let absent = unprivileged(|| tree.sensors().absent().to_vec());
    let absent: Vec<_> = absent.iter().filter(|absent| absent.present).collect();
    assert!(absent.len() == 1 && absent[0].cure.as_ref().unwrap().starts_with("sudo chmod"), "{absent:?}");
}

#[test]
fn a_versal_reading_must_be_valid() {
    for (file, text, reason) in [
        ("power2_status", "Data Not Available", "the board says \"Data Not Available\""),
        ("power2_input", "4294967295", "the firmware says that the value is unknown"),
        ("power2_input", "0", "on which it cannot run"),
    ] {
        let tree = Tree::of("alveo");
        tree.set(&hwmon(7, file), text);
        assert!(reading(&mut tree.sensors(), "fpga2").unwrap_err().ends_with(reason));
    }
}

/// linux-dfl gave the N6001's 27.32 W in milliwatts.
#[test]
fn intel_boards_give_watts_with_either_driver_and_none_runs_on_less_than_one() {
    let tree = Tree::of("intel-fpgas");
    assert_eq!(
        listing(tree.sensors()),
        ["fpga0 Fpga 27.32 W 58.5°C", "fpga1 Fpga 58.1 W", "fpga2 Fpga 21 W 61°C"]
    );
    tree.set(&hwmon(4, "power1_input"), 27_320_000);
    assert_eq!(reading(&mut tree.sensors(), "fpga0"), Ok(27.32));
    tree.set(&hwmon(2, "power1_input"), 58_100);
    assert_eq!(
        reading(&mut tree.sensors(), "fpga1").unwrap_err(),
        "it reads 58.1 mW, on which it cannot run"
    );
}

#[test]
fn cards_without_power_or_driver_are_named() {
    let survey = Tree::of("intel-fpgas").sensors().survey();
    let present = survey.absent.iter().filter(|absent| absent.present).map(|absent| &*absent.what);
    assert_eq!(present.collect::<Vec<_>>(), ["fpga3 energy", "AMD/Xilinx FPGA at 0000:b1:00.0"]);
    assert_eq!(survey.trials[3].temperature.unwrap().0, 47.0);
}

#[test]
fn a_module_counts_in_place_of_what_it_holds() {
    assert_eq!(
        listing(Tree::of("grace-hopper").sensors()),
        [
            "module0 Module 210 W",
            "cpu0 Cpu in module0 75 W",
            "cpu0-core Part in cpu0 52 W",
            "cpu0-io Part in cpu0 1 W"
        ]
    );
    assert_eq!(
        listing(Tree::of("jetson-orin-nano").sensors()),
        ["module0 Module 7 W", "vdd_cpu_gpu_cv Part in module0 2 W", "vdd_soc Part in module0 1.5 W"]
    );
    assert_eq!(listing(Tree::of("kria").sensors()), ["module0 Module 4.85 W 36.5°C"]);
    for (machine, joules) in [("grace-hopper", 2100.0), ("jetson-orin-nano", 70.0), ("jetson-nano", 32.0)] {
        let (ids, total) = counted(machine);
        assert_eq!(ids, ["module0"]);
        assert_near(total, joules);
    }
}

#[test]
fn three_rails_make_up_an_agx_orin() {
    let (ids, total) = counted("jetson-agx-orin");
    assert_eq!(ids, ["cpu0", "gpu-soc", "system"]);
    assert_near(total, 310.0);
}

#[test]
fn crays_counters_fill_in_what_no_other_sensor_covers() {
    let tree = Tree::of("cray-ex");
    let others =
        ["dram Dram 9000000 J", "accel0 Gpu 15000000 J", "accel1 Gpu 16000000 J", "cray Node 91000000 J"];
    assert_eq!(listing(tree.sensors()), [&["cpu0 Cpu 1 J"], &others[..]].concat());
    std::fs::remove_dir_all(tree.root().join("sys/class/powercap")).unwrap();
    assert_eq!(listing(tree.sensors()), [&["cpu Cpu 20000000 J"], &others[..]].concat());
}

#[test]
fn batteries_meter_the_node_only_while_they_alone_feed_it() {
    let tree = Tree::of("core-ultra-265h");
    let mut sensors = tree.sensors();
    assert_eq!(reading(&mut sensors, "battery"), Ok(9.31));
    tree.set("sys/class/power_supply/BAT1/status", "Discharging");
    assert_eq!(reading(&mut sensors, "battery"), Ok(15.31));
    tree.set("sys/class/power_supply/AC/online", 1);
    assert_eq!(reading(&mut sensors, "battery").unwrap_err(), "the node is not running on its battery");
}

#[test]
fn a_large_node_has_each_device_once() {
    let tree = Tree::of("large-node");
    assert_eq!(listing(tree.sensors()).len(), 4 + 8 + 4);
    assert_near(tree.play(10, |_| {}).energy.energy_j, 10.0 * (8.0 * 90.0 + 4.0 * 35.0));
}
