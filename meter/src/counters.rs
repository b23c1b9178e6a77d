//! Counts of processor events in a child process and all its descendants.

use crate::sensors::sysroot::{entries, read_number};
use crate::{Absent, Outcome};
use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, CountAndTime, Counter};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

const CYCLES: &str = "cycles";
const INSTRUCTIONS: &str = "instructions";
const HARDWARE: [(&str, Hardware); 3] = [
    (CYCLES, Hardware::CPU_CYCLES),
    (INSTRUCTIONS, Hardware::INSTRUCTIONS),
    ("cache_misses", Hardware::CACHE_MISSES),
];

/// Cycles, instructions, last-level cache misses and page faults of a process tree.
///
/// They leave out the kernel's work, which needs no privilege and means the same for every user.
pub struct Counters {
    /// Each event once for every kind of core, or not at all if it is unsupported.
    events: Vec<(&'static str, Vec<Counter>)>,
    /// Why some or all of them are missing.
    pub absent: Option<Absent>,
}

/// The units to ask on a processor with several kinds of core, where each counts only its own.
fn core_units() -> Vec<u64> {
    let units = entries(Path::new("/sys/bus/event_source/devices")).into_iter().map(|(_, unit)| unit);
    let types: Vec<u64> = units
        .filter(|unit| unit.join("cpus").exists())
        .filter_map(|unit| read_number(&unit.join("type")).ok())
        .collect();
    if types.len() > 1 { types } else { vec![0] }
}

fn open(event: impl Event, unit: u64, pid: i32) -> io::Result<Counter> {
    let mut builder = Builder::new(event);
    builder.attrs_mut().config |= unit << 32;
    builder.observe_pid(pid).inherit(true).enable_on_exec(true).build()
}

fn explain(error: &io::Error) -> Absent {
    let paranoia = read_number::<i32>(Path::new("/proc/sys/kernel/perf_event_paranoid"));
    let (reason, cure) = match (error.kind(), paranoia) {
        (io::ErrorKind::PermissionDenied, Ok(level @ 3..)) => (
            format!("kernel.perf_event_paranoid is {level}"),
            Some("sudo sysctl kernel.perf_event_paranoid=2"),
        ),
        (io::ErrorKind::PermissionDenied, _) => {
            ("perf_event is forbidden here".into(), Some("start the container with `--cap-add PERFMON`"))
        }
        (io::ErrorKind::NotFound | io::ErrorKind::Unsupported, _) => {
            ("this processor or virtual machine has no counters for them".into(), None)
        }
        _ => (format!("perf_event: {error}"), None),
    };
    Absent { what: "event counters".into(), reason, cure: cure.map(Into::into), present: false }
}

/// The sum over the kinds of core, scaled up for the time in which other events had the hardware.
fn total(parts: &[CountAndTime]) -> Option<u64> {
    let enabled = parts.iter().map(|part| part.time_enabled).max()?;
    let running: u64 = parts.iter().map(|part| part.time_running).sum();
    let count: u128 = parts.iter().map(|part| u128::from(part.count)).sum();
    (count * u128::from(enabled.max(running))).checked_div(running.into())?.try_into().ok()
}

impl Counters {
    /// Attaches to a child that has forked and not yet run its program. Counting starts when it does.
    pub fn attach(pid: i32) -> Self {
        let units = core_units();
        let hardware =
            HARDWARE.map(|(name, event)| (name, units.iter().map(|&unit| open(event, unit, pid)).collect()));
        let faults = ("page_faults", open(Software::PAGE_FAULTS, 0, pid).map(|counter| vec![counter]));
        let mut counters = Self { events: Vec::new(), absent: None };
        for (name, opened) in hardware.into_iter().chain([faults]) {
            counters.absent = counters.absent.or_else(|| opened.as_ref().err().map(explain));
            counters.events.push((name, opened.unwrap_or_default()));
        }
        counters
    }

    /// The counts, for [`Outcome::counters`]. Those that could not be counted are `None`.
    pub fn read(self) -> BTreeMap<String, Option<u64>> {
        let read = |mut counters: Vec<Counter>| {
            total(
                &counters
                    .iter_mut()
                    .map(Counter::read_count_and_time)
                    .collect::<io::Result<Vec<_>>>()
                    .ok()?,
            )
        };
        self.events.into_iter().map(|(name, counters)| (name.to_owned(), read(counters))).collect()
    }
}

impl Outcome {
    /// Instructions per cycle, where both were counted.
    pub fn instructions_per_cycle(&self) -> Option<f64> {
        let count = |name| self.counters.get(name).copied().flatten();
        Some(count(INSTRUCTIONS)? as f64 / count(CYCLES).filter(|&cycles| cycles > 0)? as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(count: u64, time_enabled: u64, time_running: u64) -> CountAndTime {
        CountAndTime { count, time_enabled, time_running }
    }

    #[test]
    fn shared_hardware_is_scaled_up_and_kinds_of_core_are_not() {
        assert_eq!(total(&[part(500, 100, 25)]), Some(2000));
        assert_eq!(total(&[part(500, 100, 25), part(900, 100, 75)]), Some(1400));
    }

    #[test]
    fn an_event_that_never_ran_is_missing() {
        assert_eq!(total(&[part(0, 100, 0)]), None);
        assert_eq!(total(&[]), None);
    }

    #[test]
    fn instructions_per_cycle_need_both_counts() {
        let outcome = |cycles| Outcome {
            counters: [(CYCLES.into(), cycles), (INSTRUCTIONS.into(), Some(300))].into(),
            ..Outcome::default()
        };
        assert_eq!(outcome(Some(200)).instructions_per_cycle(), Some(1.5));
        assert_eq!(outcome(None).instructions_per_cycle(), None);
    }
}
