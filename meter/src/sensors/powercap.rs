//! RAPL through `/sys/class/powercap`.

use super::Sensors;
use super::sysroot::{entries, field, read_number, read_start};
use crate::{Absent, Counter, Device, Kind, Response, Sensor, SensorError};
use hetcore::units::{Fraction, Joules, Seconds};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const CLASS: &str = "/sys/class/powercap";

struct Zone {
    device: Device,
    energy: PathBuf,
}

impl Sensor for Zone {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn energy(&mut self) -> Result<Joules, SensorError> {
        read_number(&self.energy).map(microjoules)
    }
}

fn microjoules(count: u64) -> Joules {
    Joules(count as f64 / 1e6)
}

/// A zone's folder, with its name and that of the zone which it is listed under.
struct Listed {
    folder: PathBuf,
    name: String,
    parent: Option<String>,
}

/// Every zone once for each driver, the MSR one first. The class lists sub-zones both at its top
/// and inside their zones, and its links form loops, so exactly two levels are looked at.
fn list(class: &Path) -> Vec<Listed> {
    let top = entries(class);
    let mut zones = Vec::new();
    for driver in ["intel-rapl:", "intel-rapl-mmio:"] {
        for (zone, folder) in
            top.iter().filter(|(zone, _)| zone.strip_prefix(driver).is_some_and(|index| !index.contains(':')))
        {
            let Ok(name) = read_start(&folder.join("name")) else { continue };
            zones.push(Listed { folder: folder.clone(), name: name.clone(), parent: None });
            let (prefix, nested) = (format!("{zone}:"), entries(folder));
            for (_, folder) in nested.iter().chain(&top).filter(|(child, _)| child.starts_with(&prefix)) {
                if let Ok(child) = read_start(&folder.join("name")) {
                    zones.push(Listed { folder: folder.clone(), name: child, parent: Some(name.clone()) });
                }
            }
        }
    }
    zones
}

/// `0` for `package-0`, and `0-die1` for `package-0-die-1`. On AMD the dies repeat one counter.
fn package_number(name: &str, amd: bool) -> Option<String> {
    let rest = name.strip_prefix("package-")?;
    let (package, die) = rest.split_once("-die-").map_or((rest, None), |(package, die)| (package, Some(die)));
    let package: u32 = package.parse().ok()?;
    Some(die.filter(|_| !amd).map_or_else(|| package.to_string(), |die| format!("{package}-die{die}")))
}

fn describe(zone: &Listed, cpu: &str, amd: bool) -> Option<Device> {
    let device = |id: String, name: &str, kind| Device::new(id, name, kind, "powercap");
    let Some(parent) = &zone.parent else {
        return match package_number(&zone.name, amd) {
            Some(number) => Some(device(format!("cpu{number}"), cpu, Kind::Cpu)),
            None => zone.name.starts_with("psys").then(|| device(zone.name.clone(), "platform", Kind::Node)),
        };
    };
    let number = package_number(parent, amd)?;
    let part = |name| Device {
        within: Some(format!("cpu{number}")),
        ..device(format!("cpu{number}-{}", zone.name), name, Kind::Part)
    };
    match zone.name.as_str() {
        "dram" => Some(device(format!("dram{number}"), "memory", Kind::Dram)),
        "core" => Some(part(if amd { "one core" } else { "cores" })),
        "uncore" => Some(part("integrated graphics")),
        _ => None,
    }
}

fn absent(reason: impl Into<String>, cure: Option<String>, present: bool) -> Absent {
    Absent { what: "CPU energy".into(), reason: reason.into(), cure, present }
}

fn unreadable(energy: &Path, kind: ErrorKind) -> Absent {
    match kind {
        ErrorKind::PermissionDenied => absent(
            "only root may read the RAPL counters",
            Some(format!("sudo chmod a+r {CLASS}/intel-rapl*/energy_uj")),
            true,
        ),
        ErrorKind::NotFound => absent(
            "the RAPL counters are hidden by the container",
            Some("start it with `-v /sys:/host/sys:ro -v /proc:/host/proc:ro -e HET_SYSROOT=/host`".into()),
            true,
        ),
        _ => absent(format!("cannot read {}: {kind}", energy.display()), None, true),
    }
}

/// Why there are no zones.
fn no_zones(class: &Path, cpuinfo: &str) -> Absent {
    let virtual_machine =
        field(cpuinfo, "flags").is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
    let x86 = matches!(field(cpuinfo, "vendor_id"), Some("GenuineIntel" | "AuthenticAMD" | "HygonGenuine"));
    if entries(class).iter().any(|(zone, _)| zone.starts_with("intel-rapl:")) {
        unreadable(class, ErrorKind::NotFound)
    } else if virtual_machine {
        absent("this virtual machine has no RAPL counters", None, false)
    } else if x86 {
        absent("the kernel shows no RAPL counters", Some("sudo modprobe intel_rapl_msr".into()), true)
    } else {
        absent("this machine has no RAPL counters", None, false)
    }
}

pub fn discover(found: &mut Sensors) {
    let class = found.root.path(CLASS);
    let cpuinfo = read_start(&found.root.path("/proc/cpuinfo")).unwrap_or_default();
    let amd = matches!(field(&cpuinfo, "vendor_id"), Some("AuthenticAMD" | "HygonGenuine"));
    let zones = list(&class);
    let mut problem = zones.is_empty().then(|| no_zones(&class, &cpuinfo));
    let mut seen = Vec::new();
    for zone in &zones {
        let Some(mut device) =
            describe(zone, &found.machine.cpu, amd).filter(|device| !seen.contains(&device.id))
        else {
            continue;
        };
        let energy = zone.folder.join("energy_uj");
        // Opening could hang on a stalled file, and only the sensor's own thread may wait for that.
        if let Err(error) = rustix::fs::accessat(
            rustix::fs::CWD,
            &energy,
            rustix::fs::Access::READ_OK,
            rustix::fs::AtFlags::EACCESS,
        ) {
            problem.get_or_insert_with(|| unreadable(&energy, error.kind()));
            continue;
        }
        let range = read_number(&zone.folder.join("max_energy_range_uj")).ok().filter(|&range| range > 0);
        device.counter = Some(Counter {
            update_period_s: Seconds(0.001),
            wrap_j: range.map(microjoules),
            may_rest: device.kind == Kind::Part,
            ..Counter::default()
        });
        device.response =
            Response { timing_error_s: Seconds(0.0005), tolerance: Fraction(0.001), ..Response::default() };
        seen.push(device.id.clone());
        found.add(Zone { device, energy });
    }
    found.absent.extend(problem);
}
