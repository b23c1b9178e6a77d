//! RAPL through `/sys/class/powercap`.

use super::{Counters, Domain, Processor, Refusal, counter};
use crate::Device;
use crate::sensors::reader::whole_number;
use crate::sensors::sysroot::{check_readable, entries, read_number, read_start};
use hetcore::units::Joules;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const SOURCE: &str = "powercap";
pub const CLASS: &str = "/sys/class/powercap";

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

/// Only its name says what a zone is: `package-0`, `package-0-die-1`, `psys`, or a part of a package.
fn describe(zone: &Listed, processor: &Processor) -> Option<Device> {
    if zone.parent.is_none() && zone.name.starts_with("psys") {
        return Some(Device { id: zone.name.clone(), ..processor.device(SOURCE, Domain::Platform, "") });
    }
    let place = zone.parent.as_ref().unwrap_or(&zone.name).strip_prefix("package-")?;
    let number = match place.split_once("-die-") {
        Some((package, die)) => processor.number(package.parse().ok()?, Some(die.parse().ok()?)),
        None => processor.number(place.parse().ok()?, None),
    };
    let domain = match zone.name.as_str() {
        _ if zone.parent.is_none() => Domain::Package,
        "dram" => Domain::Memory,
        "core" => Domain::Cores,
        "uncore" => Domain::Graphics,
        _ => return None,
    };
    Some(processor.device(SOURCE, domain, &number))
}

fn unreadable(energy: &Path, kind: ErrorKind) -> Refusal {
    match kind {
        ErrorKind::PermissionDenied => Refusal::barred(
            "only root may read the RAPL counters",
            Some(format!("sudo chmod a+r {CLASS}/intel-rapl*/energy_uj")),
        ),
        ErrorKind::NotFound => Refusal::barred(
            "the RAPL counters are hidden by the container",
            Some("start it with `-v /sys:/host/sys:ro -v /proc:/host/proc:ro -e HET_SYSROOT=/host`".into()),
        ),
        _ => Refusal::barred(format!("cannot read {}: {kind}", energy.display()), None),
    }
}

fn no_zones(class: &Path, processor: &Processor) -> Refusal {
    if entries(class).iter().any(|(zone, _)| zone.starts_with("intel-rapl:")) {
        unreadable(class, ErrorKind::NotFound)
    } else if processor.is_virtual() {
        Refusal::lacking("this virtual machine has no RAPL counters", None)
    } else if processor.should_have_rapl() {
        Refusal::lacking("the kernel shows no RAPL counters", Some("sudo modprobe intel_rapl_msr"))
    } else {
        Refusal::lacking("this machine has no RAPL counters", None)
    }
}

pub fn open(processor: &Processor) -> Result<Counters, Refusal> {
    let class = processor.root.path(CLASS);
    let mut counters = Counters::default();
    let mut refused = Vec::new();
    let has = |counters: &Counters, id: &str| counters.sensors.iter().any(|sensor| sensor.device.id == id);
    for zone in list(&class) {
        let Some(device) = describe(&zone, processor).filter(|device| !has(&counters, &device.id)) else {
            continue;
        };
        let energy = zone.folder.join("energy_uj");
        if let Err(error) = check_readable(&energy) {
            refused.push((device.id, unreadable(&energy, error.kind())));
            continue;
        }
        let range =
            read_number::<u64>(&zone.folder.join("max_energy_range_uj")).ok().filter(|&range| range > 0);
        let wrap = range.map(|microjoules| Joules(microjoules as f64 / 1e6));
        counters.sensors.push(counter(device, wrap, whole_number(energy, 1e6)));
    }
    counters.incomplete = refused.into_iter().find(|(id, _)| !has(&counters, id)).map(|(_, refusal)| refusal);
    if counters.sensors.is_empty() {
        return Err(counters.incomplete.unwrap_or_else(|| no_zones(&class, processor)));
    }
    Ok(counters)
}
