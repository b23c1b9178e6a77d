//! The node's sensors, and which of them meter each device.

mod session;
mod supply;

pub use session::{Draw, Readings, Session};
pub use supply::{Cost, Supply, is_estimate};

use crate::cli::Metering;
use anyhow::Result;
use hetcore::machine::{Covers, DeclaredDevice, MachineFile};
use hetcore::text::printable;
use hetcore::units::{Seconds, Watts};
use hetmeter::{Absent, Detail, Device as Sensor, Machine, Meter, Options, Sensors};
use hetruntime::{Device, DeviceKind, host_sensors};
use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use supply::{Circuit, shortest_window};

const IDLE: &str = "idle";
/// Idle power is measured over this many windows.
const IDLE_WINDOWS: u32 = 4;

pub struct Energy {
    file: MachineFile,
    estimates: bool,
    machine: Machine,
    sensors: Vec<Sensor>,
    absent: Vec<Absent>,
    idle: Option<Readings>,
    /// One for each set of sensors, as reading a card that is not measured would only disturb.
    meters: RefCell<HashMap<Vec<String>, Meter>>,
}

impl Energy {
    pub fn open(options: &Metering) -> Result<Self> {
        // A meter of the whole node says nothing about one device.
        let mut file = MachineFile { bmc: None, ..MachineFile::load(options.config.as_deref())? };
        file.meters.retain(|meter| meter.covers != Covers::Node);
        let meter = Meter::new(Sensors::open(&file, options.estimate));
        let (machine, sensors, absent) =
            (meter.machine().clone(), meter.devices().into(), meter.absent().into());
        Ok(Self {
            file,
            estimates: options.estimate,
            machine,
            sensors,
            absent,
            idle: None,
            meters: RefCell::default(),
        })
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
            std::thread::sleep(cards.iter().map(|card| card.lingering()).max().unwrap_or_default());
            session.wait(IDLE, window * IDLE_WINDOWS);
            self.idle = Some(session.finish());
            self.meters.take();
        }
        Ok(())
    }

    /// For `None`, the host.
    pub fn supply(&self, device: Option<&Device>) -> Supply {
        let host = host_sensors(&self.sensors);
        let Some(card) = device.filter(|device| device.kind != DeviceKind::Cpu) else {
            return Supply { device: self.circuit(host), host: Circuit::default() };
        };
        let own = card.sensors(&self.sensors);
        // A package that holds the card would count it twice.
        let holds_card =
            host.iter().any(|outer| own.iter().any(|own| own.within.as_ref() == Some(&outer.id)));
        let device = match self.declared(card).filter(|_| own.is_empty()) {
            Some(declared) => Circuit {
                declared: Some((card.id.clone(), declared)),
                idle: Some(Draw { power: declared.idle_w, error: Watts(0.0) }),
                ..Circuit::default()
            },
            None => self.circuit(own),
        };
        Supply { device, host: if holds_card { Circuit::default() } else { self.circuit(host) } }
    }

    /// Changes with anything that decides where a device's energy figures come from.
    pub fn fingerprint(&self, device: Option<&Device>) -> String {
        let Supply { device, host } = self.supply(device);
        format!("{} {} {:?}", device.source(), host.source(), self.estimates.then_some(&self.file.declared))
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
        let unmetered = devices.iter().filter(|device| self.supply(Some(device)).device.source().is_empty());
        let unmetered: Vec<_> = unmetered.map(|device| device.id.as_str()).collect();
        if !unmetered.is_empty() {
            let ids = unmetered.join(", ");
            lines.push(format!("Energy cells stay empty for {ids}, unless the machine file declares power and --estimate is given."));
        }
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }

    /// What the machine file says under the device's id, or else under a name that matches it.
    fn declared(&self, device: &Device) -> Option<DeclaredDevice> {
        let all = self.estimates.then_some(&self.file.declared.devices)?;
        all.get(&device.id)
            .or_else(|| all.iter().find(|(name, _)| device.matches(name)).map(|(_, declared)| declared))
            .copied()
    }

    fn circuit(&self, sensors: Vec<&Sensor>) -> Circuit {
        let mut circuit = Circuit { sensors: sensors.into_iter().cloned().collect(), ..Circuit::default() };
        if let Some(readings) = &self.idle {
            circuit.idle_was_shared = readings.was_shared(&circuit);
            circuit.idle = readings.draw(IDLE, &circuit).filter(|_| !circuit.idle_was_shared);
            circuit.idle_clock = readings.clock(IDLE, &circuit).map(|clock| clock.min);
        }
        circuit
    }

    fn start<'s>(&self, sensors: impl Iterator<Item = &'s Sensor>) -> Result<Session> {
        let (ids, mut meters) =
            (sensors.map(|sensor| sensor.id.clone()).collect::<Vec<_>>(), self.meters.borrow_mut());
        if !self.file.meters.is_empty() {
            // An external meter's port may serve only one reader.
            meters.retain(|other, _| *other == ids);
        }
        let meter = match meters.entry(ids) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut sensors = Sensors::open(&self.file, self.estimates);
                sensors.keep_only(new.key())?;
                new.insert(Meter::new(sensors))
            }
        };
        let options = Options { detail: Detail::Full, region_totals_only: true, ..Options::default() };
        Ok(Session { measurement: meter.start_with(options), worker_time: Seconds(0.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Measured, Window};
    use crate::repeat::{Goal, Stages, repeat};
    use hetcore::units::Joules;
    use std::time::Duration;

    #[test]
    fn a_card_without_a_sensor_costs_its_declared_power_only_on_request() {
        let card = Device {
            id: "fpga0".into(),
            kind: DeviceKind::Fpga,
            pci_address: None,
            uuid: None,
            ..Device::find("cpu").unwrap()
        };
        let goal = Goal { precision: 1.0, shortest: Duration::ZERO, longest: Duration::ZERO };
        let timing = repeat(&goal, || Ok::<_, ()>(Stages::computing(Seconds(2.0)))).unwrap();
        let measured = Measured { window: Window::Hotspot, timing, busy_cores: 0.0 };
        let cost = |estimates| {
            let file = "[declared.fpga]\nidle_w = 20\nbusy_w = 45".parse().unwrap();
            let (machine, sensors, absent, idle, meters) = Default::default();
            let energy = Energy { file, estimates, machine, sensors, absent, idle, meters };
            let supply = energy.supply(Some(&card));
            let readings = energy.session(&supply).unwrap().finish();
            (Cost::cells(supply.costs(&readings, &measured, Seconds(2.0))[0]), supply.device.source())
        };
        assert_eq!(cost(true), ((Some(Joules(90.0)), None, Some(Joules(50.0))), "estimated:fpga0".into()));
        assert_eq!(cost(false), Default::default());
    }
}
