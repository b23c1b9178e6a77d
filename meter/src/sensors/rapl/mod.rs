//! The processors' energy counters. Three routes lead to the same ones, and one of them is taken.

mod msr;
mod perf;
mod powercap;

use super::machine::cpu_list;
use super::reader::{Assembled, Reader, within};
use super::sysroot::{check_readable, field, read_number};
use super::{CPU_ENERGY, Sensors, Sysroot};
use crate::{Absent, Counter, Device, Kind, Response};
use hetcore::units::{Fraction, Joules, Seconds};
use std::time::{Duration, Instant};

/// A live package counter steps several times in this time.
const GLANCE: Duration = Duration::from_millis(3);
/// A listing can afford to look for longer.
const LONG_LOOK: Duration = Duration::from_millis(100);
/// A route that takes this much longer than it was watched for, hangs.
const PATIENCE: Duration = Duration::from_millis(15);

struct Route {
    source: &'static str,
    /// It exists wherever the route does.
    marker: &'static str,
    open: fn(&Processor) -> Result<Counters, Refusal>,
}

const ROUTES: [Route; 3] = [
    Route { source: powercap::SOURCE, marker: powercap::CLASS, open: powercap::open },
    Route { source: perf::SOURCE, marker: perf::PMU, open: perf::open },
    Route { source: msr::SOURCE, marker: msr::FIRST_DEVICE, open: msr::open },
];

/// What a counter covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Domain {
    Package,
    Cores,
    Graphics,
    Memory,
    Platform,
}

/// Why a route, or some of its counters, cannot be used.
struct Refusal {
    reason: String,
    cure: Option<String>,
    /// The hardware seems to have the counters.
    present: bool,
    /// The route itself is there, so this says more than the lack of another does.
    exists: bool,
}

impl Refusal {
    fn barred(reason: impl Into<String>, cure: Option<String>) -> Self {
        Self { reason: reason.into(), cure, present: true, exists: true }
    }

    fn lacking(reason: impl Into<String>, cure: Option<&str>) -> Self {
        Self { reason: reason.into(), cure: cure.map(Into::into), present: cure.is_some(), exists: false }
    }

    fn dead(reason: impl Into<String>) -> Self {
        Self { present: false, ..Self::barred(reason, None) }
    }

    fn absent(self, what: impl Into<String>) -> Absent {
        Absent { what: what.into(), reason: self.reason, cure: self.cure, present: self.present }
    }
}

/// What a route has opened.
#[derive(Default)]
struct Counters {
    sensors: Vec<Assembled>,
    /// Why some are missing.
    incomplete: Option<Refusal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Life {
    Dead,
    /// It has counted, though not while it was watched.
    Standing,
    Moving,
}

impl Counters {
    /// Watches the first package until it moves; `None` if its file hangs.
    fn watch(mut self, longest: Duration) -> Option<(Life, Self)> {
        within(longest + PATIENCE, move || {
            let began = Instant::now();
            let package = self.sensors.iter().position(|sensor| sensor.device.kind == Kind::Cpu);
            let read = &mut self.sensors[package.unwrap_or(0)].meter;
            let first = read().unwrap_or(0.0);
            let mut life = if first > 0.0 { Life::Standing } else { Life::Dead };
            while life != Life::Moving && began.elapsed() < longest {
                std::thread::sleep(Duration::from_micros(200));
                if read().is_ok_and(|value| value != first) {
                    life = Life::Moving;
                }
            }
            (life, self)
        })
    }
}

struct Processor {
    root: Sysroot,
    name: String,
    /// The beginning of `/proc/cpuinfo`.
    info: String,
}

impl Processor {
    fn of(found: &Sensors) -> Self {
        let info = found.cpuinfo.clone();
        Self { root: found.root.clone(), name: found.machine.cpu.clone(), info }
    }

    fn is_amd(&self) -> bool {
        matches!(field(&self.info, "vendor_id"), Some("AuthenticAMD" | "HygonGenuine"))
    }

    fn is_virtual(&self) -> bool {
        field(&self.info, "flags").is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
    }

    /// Whether loading a driver could bring the counters.
    fn should_have_rapl(&self) -> bool {
        !self.is_virtual() && (self.is_amd() || field(&self.info, "vendor_id") == Some("GenuineIntel"))
    }

    /// `0` for a package, and `0-die1` for a die. On AMD the dies repeat one counter.
    fn number(&self, package: u32, die: Option<u32>) -> String {
        die.filter(|_| !self.is_amd())
            .map_or_else(|| package.to_string(), |die| format!("{package}-die{die}"))
    }

    /// One logical processor out of `list` for each set of counters, with that set's number.
    fn one_of_each_package(&self, list: &str) -> Vec<(u16, String)> {
        let topology = |cpu: u16, file: &str| -> u32 {
            read_number(&self.root.path(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")))
                .unwrap_or(0)
        };
        let die = |cpu| if self.is_amd() { 0 } else { topology(cpu, "die_id") };
        let mut places: Vec<_> =
            cpu_list(list).map(|cpu| (topology(cpu, "physical_package_id"), die(cpu), cpu)).collect();
        places.sort_unstable();
        places.dedup_by_key(|&mut (package, die, _)| (package, die));
        let has_dies = places.windows(2).any(|pair| pair[0].0 == pair[1].0);
        places
            .into_iter()
            .map(|(package, die, cpu)| (cpu, self.number(package, has_dies.then_some(die))))
            .collect()
    }

    /// The device of a domain in the package with this number.
    fn device(&self, source: &str, domain: Domain, number: &str) -> Device {
        let package = format!("cpu{number}");
        let part = |suffix: &str, name: &str| Device {
            within: Some(package.clone()),
            ..Device::new(format!("{package}-{suffix}"), name, Kind::Part, source)
        };
        match domain {
            Domain::Package => Device::new(&package, &self.name, Kind::Cpu, source),
            Domain::Cores => part("core", if self.is_amd() { "one core" } else { "cores" }),
            Domain::Graphics => part("uncore", "integrated graphics"),
            Domain::Memory => Device::new(format!("dram{number}"), "memory", Kind::Dram, source),
            Domain::Platform => Device::new("psys", "platform", Kind::Node, source),
        }
    }
}

fn counter(mut device: Device, wrap_j: Option<Joules>, read: Reader) -> Assembled {
    let may_rest = device.kind == Kind::Part;
    device.counter =
        Some(Counter { update_period_s: Seconds(0.001), wrap_j, may_rest, ..Counter::default() });
    device.response =
        Response { timing_error_s: Seconds(0.0005), tolerance: Fraction(0.001), ..Response::default() };
    Assembled::new(device, read)
}

fn hangs() -> Refusal {
    Refusal::barred("the RAPL counters do not answer", None)
}

/// The first route that is permitted and alive, or the most useful reason why there is none.
fn choose(processor: &Processor) -> Result<Counters, Refusal> {
    let mut best: Option<(Life, Counters)> = None;
    let mut refusals = Vec::new();
    for (index, route) in ROUTES.iter().enumerate() {
        let is_there = |later: &Route| check_readable(&processor.root.path(later.marker)).is_ok();
        match (route.open)(processor) {
            // With no other to turn to, accounting will tell whether it moves.
            Ok(counters) if best.is_none() && !ROUTES[index + 1..].iter().any(is_there) => {
                return Ok(counters);
            }
            Ok(counters) => {
                // It may hang, or a busy node may have been slow to look: only a moving one beats it.
                let unjudged = || Some((Life::Standing, (route.open)(processor).ok()?));
                match counters.watch(GLANCE).or_else(unjudged) {
                    Some((Life::Moving, counters)) => return Ok(counters),
                    Some(watched) if best.as_ref().is_none_or(|best| watched.0 > best.0) => {
                        best = Some(watched)
                    }
                    _ => {}
                }
            }
            Err(refusal) => refusals.push(refusal),
        }
    }
    let most_useful = refusals.into_iter().min_by_key(|refusal| !refusal.exists);
    best.map(|(_, counters)| counters).ok_or_else(|| most_useful.unwrap_or_else(hangs))
}

pub fn discover(found: &mut Sensors) {
    let counters = choose(&Processor::of(found))
        .unwrap_or_else(|refusal| Counters { sensors: Vec::new(), incomplete: Some(refusal) });
    counters.sensors.into_iter().for_each(|sensor| found.add(sensor));
    found.absent.extend(counters.incomplete.map(|refusal| refusal.absent(CPU_ENERGY)));
}

/// Where no route was taken, what stands in the way of each, unless that is no news.
pub fn explain_routes(found: &Sensors) -> Vec<Absent> {
    if found.devices().any(|device| ROUTES.iter().any(|route| route.source == device.source)) {
        return Vec::new();
    }
    let processor = Processor::of(found);
    let explain = |route: &Route| {
        let mut refusal = (route.open)(&processor).err()?;
        if route.source == perf::SOURCE
            && let Some((life, _)) = perf::open_listed(&processor).ok().and_then(|all| all.watch(LONG_LOOK))
        {
            let seen = if life == Life::Moving { "yet it moved" } else { "it stood still" };
            refusal.reason += &format!(" ({seen} when watched for {})", Seconds::from(LONG_LOOK));
        }
        let is_said = found.absent.iter().any(|absent| absent.reason == refusal.reason);
        let is_news = !is_said && (refusal.exists || refusal.cure.is_some());
        is_news.then(|| Absent { present: false, ..refusal.absent(format!("RAPL through {}", route.source)) })
    };
    ROUTES.iter().filter_map(explain).collect()
}
