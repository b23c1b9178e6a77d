//! Energy, from a RAPL counter that the test winds on.

use crate::*;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const ZONE: &str = "root/sys/class/powercap/intel-rapl:0";
const WATTS: f64 = 50.0;

/// Runs a command while the folder's machine has a CPU that draws [`WATTS`] all the time. If the machine has a
/// `/proc/stat`, other programs keep 50 cores busy.
pub fn with_rapl(folder: &Folder, command: &mut Command) -> String {
    for (file, content) in
        [("name", "package-0"), ("max_energy_range_uj", "262143328850"), ("energy_uj", "1")]
    {
        folder.write(&format!("{ZONE}/{file}"), content);
    }
    let (start, done) = (Instant::now(), AtomicBool::new(false));
    let finished = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                folder.write("next", &format!("{:.0}", 1.0 + start.elapsed().as_secs_f64() * WATTS * 1e6));
                fs::rename(folder.path("next"), folder.path(ZONE).join("energy_uj")).unwrap();
                if folder.path("root/proc/stat").exists() {
                    folder.write(
                        "next",
                        &format!("cpu  {} 0 0 0 0 0 0 0 0 0\n", 1 + 5 * start.elapsed().as_millis()),
                    );
                    fs::rename(folder.path("next"), folder.path("root/proc/stat")).unwrap();
                }
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        let finished = command.output();
        done.store(true, Ordering::Relaxed);
        finished.unwrap()
    });
    assert!(finished.status.success(), "{finished:?}");
    String::from_utf8(finished.stdout).unwrap()
}

#[test]
fn a_calls_energy_is_the_windows_power_times_its_time() {
    let folder = Folder::new();
    assert_has(&with_rapl(&folder, &mut folder.command("devices")), "powercap:cpu0");
    with_rapl(&folder, &mut folder.campaign("own.toml --sizes 100000"));
    let [host, device] = &folder.rows()[..] else { panic!() };
    for row in [host, device] {
        let (energy, time) = (number(row, "energy_j"), number(row, "hotspot_s"));
        // Wide, as the counter stands still whenever the test's thread is kept waiting.
        assert!((0.5..2.0).contains(&(energy / time / WATTS)), "{row:?}");
        assert_near(number(row, "energy_above_idle_j") + number(row, "idle_w") * time, energy);
        assert_near(number(row, "kernel_energy_j") / number(row, "kernel_s"), energy / time);
        assert!(number(row, "energy_error_j") > 0.0 && number(row, "window_s") >= 0.14);
        assert_eq!([&row["energy_source"], &row["host_energy_j"]], ["powercap:cpu0", ""]);
    }
    assert_near(number(device, "energy_saving"), number(host, "energy_j") / number(device, "energy_j"));
    for plot in ["own.energy", "own.energy-saving", "own.time-energy", "time-energy"] {
        assert_has(&folder.read(&format!("out/plots/{plot}.svg")), "cpu0");
    }
}

#[test]
fn declared_power_is_used_only_on_request_and_labelled() {
    let folder = Folder::new();
    folder.write("machine.toml", "[declared.cpu]\nidle_w = 40\ncore_w = 0");
    folder.write("root/proc/stat", "cpu  100 0 100 1000 0 0 0 0 0 0\n");
    output(&mut folder.campaign("own.toml --sizes 64"), 0);
    assert!(folder.rows().iter().all(|row| row["energy_j"].is_empty()));

    assert_has(&output(&mut folder.campaign("own.toml --sizes 64 --estimate"), 0), "J (estimated)");
    for row in folder.rows() {
        assert_eq!([&row["energy_source"], &row["energy_error_j"]], ["estimated:cpu", ""]);
        assert!((20.0..80.0).contains(&(number(&row, "energy_j") / number(&row, "hotspot_s"))), "{row:?}");
    }
    assert_has(&folder.read("out/plots/own.energy.svg"), "cpu0 (estimated)");
}

#[test]
fn a_busy_host_gives_no_idle_power_and_marks_its_energy() {
    let folder = Folder::new();
    folder.write("root/proc/stat", "cpu  1 0 0 0 0 0 0 0 0 0\n");
    with_rapl(&folder, &mut folder.campaign("own.toml --sizes 64"));
    for row in folder.rows() {
        assert_eq!([&row["shared"], &row["idle_w"], &row["energy_above_idle_j"]], ["true", "", ""]);
    }
    assert_has(&folder.read("out/summary.txt"), "J (shared)");
    let probed = with_rapl(&folder, &mut folder.command("probe power --device cpu --out out"));
    assert_has(&probed, "other programs used the device");
}
