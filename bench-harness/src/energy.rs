//! Meters the windows of a row, and turns a window's mean power into the energy of one call.

use crate::cli::Metering;
use crate::protocol::{Measured, Window};
use anyhow::Result;
use hetcore::text::printable;
use hetcore::units::{Hertz, Joules, Seconds, Watts};
use hetmeter::{
    Absent, Detail, Device as Sensor, Edge, Kind, Machine, Measurement, Meter, Options, Outcome, Run,
    Sensors, Sharing, Sysroot, Usage,
};
use hetruntime::{Device, DeviceKind, host_sensors};
use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use std::time::Duration;

/// The source of figures that come from declared power.
pub const ESTIMATED: &str = "estimated";
const SHORTEST_WINDOW: Seconds = Seconds(0.14);
/// A card stays in a raised power state after its last user has gone: an H200 for 1.7 s.
const TIME_TO_SETTLE: Duration = Duration::from_millis(2500);
const IDLE: &str = "idle";
/// Idle power is measured over this many windows.
const IDLE_WINDOWS: u32 = 4;

/// The node's sensors.
pub struct Energy<'a> {
    options: &'a Metering,
    machine: Machine,
    sensors: Vec<Sensor>,
    absent: Vec<Absent>,
    idle: Option<Readings>,
    /// One for each set of sensors, as reading a card that is not measured would only disturb.
    meters: RefCell<HashMap<Vec<String>, Meter>>,
}

/// The sensors that together cover one device.
#[derive(Default)]
pub struct Circuit {
    sensors: Vec<Sensor>,
    pub idle: Option<Draw>,
    idle_was_shared: bool,
    idle_clock: Option<Hertz>,
}

/// What a run on one device draws from. On a CPU the device is the host, and `host` is empty.
pub struct Supply {
    pub device: Circuit,
    pub host: Circuit,
}

/// Mean power, with its error bound.
#[derive(Debug, Clone, Copy)]
pub struct Draw {
    pub power: Watts,
    pub error: Watts,
}

/// The energy of one call.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub energy: Joules,
    error: Joules,
    above_idle: Option<Joules>,
}

/// A measurement under way.
pub struct Session {
    measurement: Measurement,
    /// The worker's processor time, which tells its use of the host from other programs'.
    pub worker_time: Seconds,
}

pub struct Readings(Run);

fn discover(_options: &Metering) -> Result<Sensors> {
    Ok(Sensors::discover(&Sysroot::from_env()))
}

impl<'a> Energy<'a> {
    pub fn open(options: &'a Metering) -> Result<Self> {
        let meter = Meter::new(discover(options)?);
        let (machine, sensors, absent) =
            (meter.machine().clone(), meter.devices().into(), meter.absent().into());
        Ok(Self { options, machine, sensors, absent, idle: None, meters: RefCell::default() })
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Measures the host and these devices, before any is opened.
    pub fn measure_idle(&mut self, devices: &[Device]) -> Result<()> {
        let cards = devices.iter().filter(|device| device.kind != DeviceKind::Cpu);
        let cards: Vec<_> = cards.flat_map(|card| card.sensors(&self.sensors)).collect();
        let sensors = [host_sensors(&self.sensors), cards.clone()].concat();
        if let Some(window) = shortest_window(sensors.iter().copied()) {
            let mut session = self.start(sensors.into_iter())?;
            if cards.iter().any(|card| !card.estimated) {
                std::thread::sleep(TIME_TO_SETTLE);
            }
            session.wait(IDLE, window * IDLE_WINDOWS);
            self.idle = Some(session.finish());
            self.meters.take();
        }
        Ok(())
    }

    /// For `None`, the host.
    pub fn supply(&self, device: Option<&Device>) -> Supply {
        let host = host_sensors(&self.sensors);
        match device.filter(|device| device.kind != DeviceKind::Cpu).map(|card| card.sensors(&self.sensors)) {
            None => Supply { device: self.circuit(host), host: Circuit::default() },
            Some(card) => {
                // A package that holds the card would count it twice.
                let holds_card =
                    host.iter().any(|outer| card.iter().any(|card| card.within.as_ref() == Some(&outer.id)));
                Supply {
                    device: self.circuit(card),
                    host: if holds_card { Circuit::default() } else { self.circuit(host) },
                }
            }
        }
    }

    pub fn session(&self, supply: &Supply) -> Result<Session> {
        self.start(supply.sensors())
    }

    /// Why devices have no sensor, and the cures.
    pub fn explain_missing(&self, devices: &[Device]) -> String {
        let mut lines: Vec<_> =
            (self.absent.iter().filter(|absent| absent.present || absent.what.contains("CPU")))
                .map(|Absent { what, reason, cure, .. }| {
                    format!(
                        "No {what}: {reason}.{}",
                        cure.as_ref().map_or(String::new(), |cure| format!(" Cure: {cure}"))
                    )
                })
                .collect();
        let unmetered = devices.iter().filter(|device| device.sensors(&self.sensors).is_empty());
        let unmetered: Vec<_> = unmetered.map(|device| device.id.as_str()).collect();
        if !unmetered.is_empty() {
            let ids = unmetered.join(", ");
            lines.push(format!("Energy cells stay empty for {ids}, unless the machine file declares power and --estimate is given."));
        }
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }

    fn circuit(&self, sensors: Vec<&Sensor>) -> Circuit {
        let mut circuit = Circuit { sensors: sensors.into_iter().cloned().collect(), ..Circuit::default() };
        if let Some(readings) = &self.idle {
            circuit.idle = readings.draw(IDLE, &circuit);
            circuit.idle_clock = readings.clock(IDLE, &circuit);
            circuit.idle_was_shared =
                circuit.sensors.iter().any(|sensor| !sensor.estimated && readings.was_shared(&sensor.id));
        }
        circuit
    }

    fn start<'s>(&self, sensors: impl Iterator<Item = &'s Sensor>) -> Result<Session> {
        let mut meters = self.meters.borrow_mut();
        let meter = match meters.entry(sensors.map(|sensor| sensor.id.clone()).collect()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut sensors = discover(self.options)?;
                sensors.keep_only(new.key())?;
                new.insert(Meter::new(sensors))
            }
        };
        let options = Options { detail: Detail::Full, region_totals_only: true, ..Options::default() };
        Ok(Session { measurement: meter.start_with(options), worker_time: Seconds(0.0) })
    }
}

/// Long enough for several readings of each sensor, and for its lag to matter little.
fn shortest_window<'a>(sensors: impl Iterator<Item = &'a Sensor>) -> Option<Duration> {
    let needed = |sensor: &Sensor| {
        let periods = [
            sensor.counter.map(|counter| counter.update_period_s.0),
            sensor.gauge.map(|gauge| gauge.update_period_s.0),
        ];
        let finest = periods.into_iter().flatten().reduce(f64::min).unwrap_or(0.0);
        Duration::from_secs_f64(SHORTEST_WINDOW.0.max(6.0 * finest).max(10.0 * sensor.response.lag_s.0))
    };
    sensors.map(needed).max()
}

impl Session {
    pub fn mark(&mut self, edge: Edge, window: Window) {
        self.measurement.mark(edge, window.name());
    }

    /// Does nothing for a time, as a region.
    pub fn wait(&mut self, name: &str, time: Duration) {
        let _region = self.measurement.region(name);
        std::thread::sleep(time);
    }

    pub fn finish(self) -> Readings {
        let outcome = Outcome { user_s: Some(self.worker_time), ..Outcome::default() };
        Readings(self.measurement.finish_child(hetmeter::now(), outcome))
    }
}

impl Readings {
    /// `None` unless every sensor of the circuit covered the region.
    pub fn draw(&self, region: &str, circuit: &Circuit) -> Option<Draw> {
        let total = self.0.region_total(region)?;
        let energy_of = |sensor: &Sensor| self.usage(region, sensor).map(|usage| usage.energy);
        let (energy, error) =
            hetmeter::Energy::sum(circuit.sensors.iter().map(|sensor| energy_of(sensor).unwrap_or_default()))
                .get()?;
        Some(Draw { power: energy / total.wall_s, error: error / total.wall_s })
    }

    /// The devices that were seen throttled in a window.
    pub fn throttled(&self) -> impl Iterator<Item = &str> {
        let usages = self.0.region_totals.iter().flat_map(|total| &total.sensors);
        usages.filter(|usage| usage.throttled).map(|Usage { id, .. }| &**id)
    }

    /// The lowest clock of a card in a region.
    fn clock(&self, region: &str, circuit: &Circuit) -> Option<Hertz> {
        let card = circuit.sensors.iter().find(|sensor| sensor.kind == Kind::Gpu)?;
        Some(self.usage(region, card)?.frequency_hz?.min)
    }

    fn usage(&self, region: &str, sensor: &Sensor) -> Option<&Usage> {
        self.0.region_total(region)?.sensors.iter().find(|usage| *usage.id == sensor.id)
    }

    fn was_shared(&self, id: &str) -> bool {
        self.0.sensor(id).is_some_and(|report| report.sharing == Sharing::Shared)
    }
}

impl Circuit {
    /// Such as `powercap:cpu0+powercap:dram0`; empty if it is not metered.
    pub fn source(&self) -> String {
        let name = |sensor: &Sensor| {
            format!("{}:{}", if sensor.estimated { ESTIMATED } else { &sensor.source }, sensor.id)
        };
        self.sensors.iter().map(name).collect::<Vec<_>>().join("+")
    }

    /// The source and the idle power that belong beside a cost, if there is one.
    pub fn describe(&self, cost: Option<Cost>) -> (String, Option<Watts>) {
        cost.map(|_| (self.source(), self.idle.map(|idle| idle.power))).unwrap_or_default()
    }
}

impl Supply {
    /// `None` if nothing is metered.
    pub fn shortest_window(&self) -> Option<Duration> {
        shortest_window(self.sensors())
    }

    /// The device's and the host's energy for `time` at the window's mean power. The error adds up the
    /// sensor's, the time's, and the part of the window that went to something else than typical calls.
    pub fn costs(&self, readings: &Readings, measured: &Measured, time: Seconds) -> [Option<Cost>; 2] {
        let doubt = measured.timing.precision.unwrap_or(0.0) + measured.timing.unexplained();
        [&self.device, &self.host].map(|circuit| {
            let Draw { power, error } = readings.draw(measured.window.name(), circuit)?;
            let above_idle = circuit.idle.map(|idle| (power - idle.power) * time);
            Some(Cost { energy: power * time, error: (error + power * doubt) * time, above_idle })
        })
    }

    /// What a reader should know about the conditions of a measurement.
    pub fn notes(&self, readings: &Readings) -> Vec<String> {
        let mut notes: Vec<_> = readings.throttled().map(|id| format!("{id} was throttled")).collect();
        for report in readings.0.sensors.iter().filter(|report| report.kind != Kind::Part) {
            let (id, is_host) = (&report.usage.id, report.kind == Kind::Host);
            if report.sharing == Sharing::Shared && matches!(report.kind, Kind::Host | Kind::Gpu | Kind::Fpga)
            {
                notes.push(format!("other programs used {}", if is_host { "the host" } else { id }));
            }
            notes
                .extend(report.problem.iter().filter(|_| !is_host).map(|problem| format!("{id}: {problem}")));
        }
        if self.device.idle_was_shared || self.host.idle_was_shared {
            notes.push("idle power includes other programs".into());
        }
        let working =
            [Window::Hotspot, Window::Kernels].map(|window| readings.clock(window.name(), &self.device));
        if self.device.idle_clock.is_some_and(|idle| working.iter().flatten().any(|&working| idle >= working))
        {
            notes.push("idle power was measured at the working clock".into());
        }
        notes
    }

    fn sensors(&self) -> impl Iterator<Item = &Sensor> {
        self.device.sensors.iter().chain(&self.host.sensors)
    }
}

impl Cost {
    /// Energy, error and energy above idle.
    pub fn cells(cost: Option<Self>) -> (Option<Joules>, Option<Joules>, Option<Joules>) {
        cost.map(|cost| (Some(cost.energy), Some(cost.error), cost.above_idle)).unwrap_or_default()
    }
}
