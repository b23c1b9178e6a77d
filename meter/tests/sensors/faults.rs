//! Files that are empty, garbled, vanishing or hanging.

use super::*;
use hetmeter::Meter;
use std::fs;
use std::path::{Path, PathBuf};

const DAMAGE: [Option<&[u8]>; 7] = [
    None,
    Some(b""),
    Some(b"12x\xff\xfe"),
    Some(b"nan"),
    Some(b"1e9"),
    Some(b"999999999999999999999999"),
    Some(b"-99999999999999999999"),
];

fn machines() -> impl Iterator<Item = String> {
    let files = fs::read_dir(tree::FOLDER).unwrap().map(|entry| entry.unwrap().path());
    files.map(|file| file.file_stem().unwrap().to_str().unwrap().to_owned())
}

fn text_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let below = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => text_files(&entry.path()),
        kind if kind.is_file() && entry.file_name() != "msr" => vec![entry.path()],
        _ => Vec::new(),
    };
    entries.flat_map(below).collect()
}

fn damage(file: &Path, bytes: Option<&[u8]>) {
    bytes.map_or_else(|| fs::remove_file(file), |bytes| fs::write(file, bytes)).unwrap();
}

#[test]
fn a_damaged_file_gives_the_right_value_or_none() {
    for machine in machines().filter(|machine| machine != "perf-only") {
        let tree = Tree::of(&machine);
        let mut sensors = tree.sensors();
        let ids: Vec<_> = sensors
            .devices()
            .filter(|device| device.meters_energy())
            .map(|device| device.id.clone())
            .collect();
        let sound: Vec<_> = ids.iter().map(|id| reading(&mut sensors, id).unwrap()).collect();
        for file in text_files(tree.root()) {
            let original = fs::read(&file).unwrap();
            for bytes in DAMAGE {
                damage(&file, bytes);
                for (id, sound) in ids.iter().zip(&sound) {
                    let value = reading(&mut sensors, id);
                    assert!(
                        value.is_err() || value == Ok(*sound),
                        "{id} reads {value:?} with {file:?} as {bytes:?}"
                    );
                }
                fs::write(&file, &original).unwrap();
            }
        }
    }
}

#[test]
fn discovery_survives_any_damaged_file_and_invents_no_power() {
    // An APU rightly enters the total when its package's zone is lost.
    for machine in
        machines().filter(|machine| !["perf-only", "large-node", "ryzen-7840u"].contains(&&**machine))
    {
        let tree = Tree::of(&machine);
        let total = || tree.play(1, |_| {}).energy.energy_j.unwrap_or_default().0;
        let sound = total();
        for (file, bytes) in text_files(tree.root()).iter().zip(DAMAGE.into_iter().cycle()) {
            let original = fs::read(file).unwrap();
            damage(file, bytes);
            assert!(total() <= sound * 1.001, "{file:?} as {bytes:?}");
            fs::write(file, original).unwrap();
        }
    }
}

#[test]
fn a_card_that_vanishes_is_missing_and_the_others_are_not() {
    let tree = Tree::of("alveo");
    let run = tree.play(20, |time| {
        if time == 10.0 {
            fs::remove_dir_all(tree.root().join("sys/devices/pci0000:00/0000:af:00.0")).unwrap();
        }
    });
    let card = run.sensor("fpga3").unwrap();
    assert_eq!(card.usage.energy.energy_j, None);
    assert!(card.usage.gap_s.0 >= 10.0 && card.problem.as_ref().unwrap().contains("cannot read"), "{card:?}");
    assert_near(energy(&run, "fpga1"), 820.0);
}

#[test]
fn hanging_files_hold_up_neither_discovery_nor_the_result() {
    let tree = Tree::of("core-ultra-265h");
    tree.add("dev/cpu/0/msr @ 0x606 = 0\n[sys/class/hwmon/hwmon0]\nname = amdgpu\npower1_input = 1");
    tree.add("[sys/class/hwmon/hwmon1]\nname = amdgpu\npower1_input = 50000000");
    for file in ["powercap/intel-rapl:0/energy_uj", "power_supply/BAT0/status", "hwmon/hwmon0/power1_input"] {
        let path = tree.root().join("sys/class").join(file);
        fs::remove_file(&path).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    }
    let measurement = Meter::new(tree.sensors()).start();
    eventually(|| measurement.so_far().counted().eq(["gpu1"]));
    let run = measurement.finish();
    assert_eq!(["cpu0", "gpu0", "battery"].map(|id| energy(&run, id)), [None; 3]);
}

#[test]
fn a_mistyped_root_is_named() {
    let sensors = Sensors::discover(&Sysroot::at(Tree::of("kria").root().join("hots")));
    assert!(sensors.absent()[0].reason.ends_with("/hots") && sensors.absent()[0].present);
}
