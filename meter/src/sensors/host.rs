//! The host's utilisation, clock, memory and temperature.

use super::sysroot::{entries, field, read_number, read_start};
use super::{Sensors, Sysroot};
use crate::{Detail, Device, Kind, Sensor, SensorError, Status};
use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Seconds};
use std::path::PathBuf;

/// The clocks of this many cores are read each time, in turn, since each is a file of its own.
const CLOCKS_AT_ONCE: usize = 16;
/// With fewer ticks of each core, a utilisation is mostly rounding.
const FEWEST_TICKS: u64 = 2;
const CPU_HWMON_NAMES: [&str; 4] = ["coretemp", "k10temp", "zenpower", "cpu_thermal"];

#[derive(Debug, Clone, Copy, Default)]
struct Ticks {
    busy: u64,
    all: u64,
}

impl Ticks {
    /// From `cpu3 user nice system idle iowait irq softirq steal ...`.
    fn parse(line: &str) -> Option<Self> {
        let ticks: Vec<u64> =
            line.split_whitespace().skip(1).take(8).map(|field| field.parse().ok()).collect::<Option<_>>()?;
        let sum = |indices: &[usize]| {
            indices
                .iter()
                .filter_map(|&index| ticks.get(index))
                .fold(0, |sum: u64, &ticks| sum.saturating_add(ticks))
        };
        (ticks.len() >= 4).then(|| Self { busy: sum(&[0, 1, 2, 5, 6]), all: sum(&[0, 1, 2, 3, 4, 5, 6, 7]) })
    }

    fn busy_time(self) -> Seconds {
        Seconds(self.busy as f64 / rustix::param::clock_ticks_per_second() as f64)
    }

    fn utilisation_since(self, earlier: Self, fewest: u64) -> Option<Fraction> {
        let all = self.all.checked_sub(earlier.all).filter(|&all| all >= fewest.max(1))?;
        let part = (self.busy.saturating_sub(earlier.busy) as f64 / all as f64).min(1.0);
        Some(Fraction((part * 1e4).round() / 1e4))
    }
}

/// The CPU time since boot, summed over the cores.
pub fn busy_time(root: &Sysroot) -> Option<Seconds> {
    Some(Ticks::parse(read_start(&root.path("/proc/stat")).ok()?.lines().next()?)?.busy_time())
}

#[derive(Default)]
struct Files {
    clocks: Vec<PathBuf>,
    package_temperatures: Vec<PathBuf>,
    core_temperatures: Vec<PathBuf>,
}

impl Files {
    fn find(root: &Sysroot) -> Self {
        let mut files = Self::default();
        let policies = entries(&root.path("/sys/devices/system/cpu/cpufreq"))
            .into_iter()
            .filter(|(name, _)| name.starts_with("policy"));
        files.clocks = policies.map(|(_, policy)| policy.join("scaling_cur_freq")).collect();
        if files.clocks.is_empty() {
            let cores = entries(&root.path("/sys/devices/system/cpu"))
                .into_iter()
                .map(|(_, core)| core.join("cpufreq/scaling_cur_freq"));
            files.clocks = cores
                .filter(|_| root.path("/sys/devices/system/cpu/cpu0/cpufreq").exists())
                .filter(|file| file.exists())
                .collect();
        }
        for (_, hwmon) in entries(&root.path("/sys/class/hwmon")) {
            if !read_start(&hwmon.join("name")).is_ok_and(|name| CPU_HWMON_NAMES.contains(&name.as_str())) {
                continue;
            }
            for (name, input) in entries(&hwmon) {
                let Some(channel) = name.strip_suffix("_input").filter(|channel| channel.starts_with("temp"))
                else {
                    continue;
                };
                let label = read_start(&hwmon.join(format!("{channel}_label"))).unwrap_or_default();
                let of_core = label.starts_with("Core") || label.starts_with("Tccd");
                // Where AMD gives the die's own temperature, its control temperature is offset.
                if label == "Tdie" {
                    files.package_temperatures.retain(|earlier| !earlier.starts_with(&hwmon));
                }
                if of_core { &mut files.core_temperatures } else { &mut files.package_temperatures }
                    .push(input);
            }
        }
        if files.package_temperatures.is_empty() {
            let of_cpu = |kind: String| kind == "x86_pkg_temp" || kind.to_lowercase().starts_with("cpu");
            let zones = entries(&root.path("/sys/class/thermal")).into_iter().map(|(_, zone)| zone);
            files.package_temperatures = zones
                .filter(|zone| read_start(&zone.join("type")).is_ok_and(of_cpu))
                .map(|zone| zone.join("temp"))
                .collect();
        }
        files
    }
}

struct Host {
    device: Device,
    root: Sysroot,
    cores: usize,
    /// Found at the first read, on the sensor's own thread.
    files: Option<Files>,
    /// Those of all cores together, then of each.
    ticks: Vec<Ticks>,
    next_clock: usize,
}

fn temperatures(files: &[PathBuf]) -> impl Iterator<Item = Celsius> {
    files
        .iter()
        .filter_map(|file| read_number::<i32>(file).ok())
        .map(|millidegrees| Celsius(f64::from(millidegrees) / 1e3))
}

impl Host {
    fn load(&mut self, detail: Detail, status: &mut Status) {
        let path = self.root.path("/proc/stat");
        let stat = if detail == Detail::Full { std::fs::read_to_string(path) } else { read_start(&path) }
            .unwrap_or_default();
        let lines = stat.lines().take_while(|line| line.starts_with("cpu")).take(if detail == Detail::Full {
            usize::MAX
        } else {
            1
        });
        let ticks: Vec<Ticks> = lines.map_while(Ticks::parse).collect();
        let Some(all) = ticks.first() else { return };
        status.busy_s = Some(all.busy_time());
        status.utilisation = self
            .ticks
            .first()
            .and_then(|earlier| all.utilisation_since(*earlier, FEWEST_TICKS * self.cores as u64));
        if status.utilisation.is_some() && ticks.len() == self.ticks.len() {
            let cores = ticks
                .iter()
                .zip(&self.ticks)
                .skip(1)
                .map(|(now, earlier)| now.utilisation_since(*earlier, 1));
            status.core_utilisations = cores.collect::<Option<_>>().unwrap_or_default();
        }
        self.ticks = ticks;
    }

    fn memory(&self, status: &mut Status) {
        let meminfo = read_start(&self.root.path("/proc/meminfo")).unwrap_or_default();
        let kibibytes = |key| field(&meminfo, key)?.trim_end_matches(" kB").parse::<u64>().ok();
        let bytes = |kibibytes: u64| Bytes(kibibytes as f64 * 1024.0);
        status.memory_total_bytes = kibibytes("MemTotal").map(bytes);
        status.memory_bytes = kibibytes("MemTotal")
            .zip(kibibytes("MemAvailable"))
            .and_then(|(all, free)| all.checked_sub(free))
            .map(bytes);
    }
}

impl Sensor for Host {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn status(&mut self, detail: Detail) -> Result<Status, SensorError> {
        let mut status = Status::default();
        self.load(detail, &mut status);
        self.memory(&mut status);
        let files = self.files.get_or_insert_with(|| Files::find(&self.root));
        let turn =
            files.clocks.iter().cycle().skip(self.next_clock).take(files.clocks.len().min(CLOCKS_AT_ONCE));
        let kilohertz: Vec<f64> =
            turn.filter_map(|file| read_number::<u32>(file).ok()).map(f64::from).collect();
        self.next_clock = (self.next_clock + CLOCKS_AT_ONCE) % files.clocks.len().max(1);
        status.frequency_hz = (!kilohertz.is_empty())
            .then(|| Hertz((kilohertz.iter().sum::<f64>() * 1e3 / kilohertz.len() as f64).round()));
        status.temperature_c = temperatures(&files.package_temperatures).max_by(|a, b| a.0.total_cmp(&b.0));
        if detail == Detail::Full {
            status.core_temperatures_c = temperatures(&files.core_temperatures).collect();
        }
        Ok(status)
    }
}

pub fn discover(found: &mut Sensors) {
    let device = Device { has_status: true, ..Device::new("host", &found.machine.cpu, Kind::Host, "procfs") };
    found.add(Host {
        device,
        root: found.root.clone(),
        cores: found.machine.cores,
        files: None,
        ticks: Vec::new(),
        next_clock: 0,
    });
}
