//! RAPL through perf_event's `power` unit, whose counts the kernel keeps from wrapping.

use super::{Counters, Domain, Processor, Refusal, counter};
use crate::SensorError;
use crate::sensors::sysroot::{check_readable, read_number, read_start};
use perf_event::events::Raw;
use std::io;
use std::path::Path;

pub const SOURCE: &str = "perf_event";
pub const PMU: &str = "/sys/bus/event_source/devices/power";

const EVENTS: [(&str, Domain); 5] = [
    ("energy-pkg", Domain::Package),
    ("energy-cores", Domain::Cores),
    ("energy-gpu", Domain::Graphics),
    ("energy-ram", Domain::Memory),
    ("energy-psys", Domain::Platform),
];

/// An event's number and the joules in one of its counts.
fn describe(pmu: &Path, name: &str) -> Option<(u64, f64)> {
    let file = |suffix: &str| pmu.join(format!("events/{name}{suffix}"));
    let config = u64::from_str_radix(read_start(&file("")).ok()?.strip_prefix("event=0x")?, 16).ok()?;
    let scale = read_number::<f64>(&file(".scale")).ok().filter(|scale| scale.is_normal() && *scale > 0.0)?;
    read_start(&file(".unit")).is_ok_and(|unit| unit == "Joules").then_some((config, scale))
}

fn open_event(pmu_type: u32, config: u64, cpu: u16) -> io::Result<perf_event::Counter> {
    let mut builder = perf_event::Builder::new(Raw::new(config));
    builder.attrs_mut().type_ = pmu_type;
    // This unit refuses to leave anything out.
    builder.include_kernel().include_hv().any_pid().one_cpu(cpu.into()).enabled(true).build()
}

fn refused(processor: &Processor, error: &io::Error) -> Refusal {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return Refusal::barred(format!("perf_event cannot open the RAPL counters: {error}"), None);
    }
    match read_number::<i32>(&processor.root.path("/proc/sys/kernel/perf_event_paranoid")) {
        Ok(level) if level > 0 => Refusal::barred(
            format!("kernel.perf_event_paranoid is {level}, which hides the RAPL counters"),
            Some("sudo sysctl kernel.perf_event_paranoid=0".into()),
        ),
        _ => Refusal::barred(
            "perf_event is forbidden here",
            Some("start the container with `--cap-add PERFMON`".into()),
        ),
    }
}

pub fn open(processor: &Processor) -> Result<Counters, Refusal> {
    let lists = |name| check_readable(&processor.root.path(PMU).join("events").join(name)).is_ok();
    // The kernel lists this one by the processor's model alone, so guests see it although nothing
    // feeds it. Watching it would cost every command milliseconds.
    if lists("energy-psys") && !lists("energy-pkg") {
        return Err(Refusal::dead("the only RAPL counter, energy-psys, is dead"));
    }
    open_listed(processor)
}

/// Opens the events that the kernel lists, dead or alive.
pub fn open_listed(processor: &Processor) -> Result<Counters, Refusal> {
    let lacking = || {
        let cure = processor.should_have_rapl().then_some("sudo modprobe rapl");
        Refusal::lacking("the kernel has no energy events", cure)
    };
    let pmu = processor.root.path(PMU);
    let pmu_type = read_number(&pmu.join("type")).map_err(|_| lacking())?;
    let packages = processor.one_of_each_package(&read_start(&pmu.join("cpumask")).unwrap_or_default());
    let mut counters = Counters::default();
    for (index, (cpu, number)) in packages.iter().enumerate() {
        for (name, domain) in EVENTS {
            // Before 5.17 the kernel lists Intel's events on AMD too.
            let is_real = domain == Domain::Package || !processor.is_amd();
            let is_repeat = domain == Domain::Platform && index > 0;
            let Some((config, scale)) = describe(&pmu, name).filter(|_| is_real && !is_repeat) else {
                continue;
            };
            let mut event = open_event(pmu_type, config, *cpu).map_err(|error| refused(processor, &error))?;
            let read = move || match event.read() {
                Ok(count) => Ok(count as f64 * scale),
                Err(error) => Err(SensorError(format!("cannot read {name}: {error}"))),
            };
            counters.sensors.push(counter(processor.device(SOURCE, domain, number), None, Box::new(read)));
        }
    }
    if counters.sensors.is_empty() { Err(lacking()) } else { Ok(counters) }
}
