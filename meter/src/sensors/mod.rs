//! The back ends, and finding those that a node has.

mod estimate;
mod host;
mod machine;
pub(crate) mod nvml;
mod powercap;
mod sysroot;
mod visible;

pub use sysroot::Sysroot;

use crate::{Absent, Device, Machine, Sensor};
use hetcore::machine::MachineFile;

/// The sensors of a node, to be chosen from or added to before a [`Meter`](crate::Meter) takes them.
pub struct Sensors {
    pub(crate) root: Sysroot,
    pub(crate) machine: Machine,
    pub(crate) sensors: Vec<(Device, Box<dyn Sensor>)>,
    pub(crate) absent: Vec<Absent>,
}

/// A choice of sensors names one that the node does not have.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is no sensor {wanted:?} here; this node has: {}", found.join(", "))]
pub struct UnknownSensor {
    wanted: String,
    found: Vec<String>,
}

impl Sensors {
    /// No sensors at all.
    pub fn none(root: &Sysroot) -> Self {
        Self { root: root.clone(), machine: machine::describe(root), sensors: Vec::new(), absent: Vec::new() }
    }

    /// What every tool measures with: the sensors under `HET_SYSROOT`, those of the machine file
    /// and, if `estimate` is set, an estimate for processors that have no sensor.
    pub fn open(file: &MachineFile, estimate: bool) -> Self {
        Self::open_at(&Sysroot::from_env(), file, estimate)
    }

    /// As [`open`](Self::open), under another root.
    pub fn open_at(root: &Sysroot, file: &MachineFile, estimate: bool) -> Self {
        let mut found = Self::discover(root);
        if estimate {
            estimate::add(&mut found, file.declared.cpu);
        }
        found
    }

    /// For callers that cannot stop at a faulty machine file.
    pub(crate) fn usual() -> Self {
        let file = MachineFile::load(None);
        let mut found = Self::open(file.as_ref().unwrap_or(&MachineFile::default()), false);
        found.absent.extend(file.err().map(|error| Absent {
            what: "the machine file's meters".into(),
            reason: error.to_string(),
            cure: None,
            present: true,
        }));
        found
    }

    /// Every sensor that is there and may be read. Nothing is ever written to a device.
    pub fn discover(root: &Sysroot) -> Self {
        let mut found = Self::none(root);
        powercap::discover(&mut found);
        nvml::discover(&mut found);
        host::discover(&mut found);
        found
    }

    /// Adds a sensor. If its id is taken, a number is put after it.
    pub fn add(&mut self, sensor: impl Sensor + 'static) {
        let mut device = sensor.device();
        let wanted = device.id.clone();
        for number in 2.. {
            if self.devices().all(|other| other.id != device.id) {
                break;
            }
            device.id = format!("{wanted}-{number}");
        }
        self.sensors.push((device, Box::new(sensor)));
    }

    /// The devices that are there.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.sensors.iter().map(|(device, _)| device)
    }

    /// The sensors that were looked for and cannot be used.
    pub fn absent(&self) -> &[Absent] {
        &self.absent
    }

    /// Keeps the devices that one of `choices` names by id (`gpu0`), kind (`gpu`) or source
    /// (`nvml`), with their parts. The host stays, since it tells whether the CPUs were shared.
    pub fn keep_only(&mut self, choices: &[String]) -> Result<(), UnknownSensor> {
        let names = |device: &Device, choice: &str| {
            let kind = format!("{:?}", device.kind);
            let names = [
                Some(&device.id),
                Some(&kind),
                Some(&device.source),
                device.within.as_ref().filter(|_| device.kind == crate::Kind::Part),
            ];
            names.into_iter().flatten().any(|name| name.eq_ignore_ascii_case(choice.trim()))
        };
        if let Some(wanted) =
            choices.iter().find(|choice| !self.devices().any(|device| names(device, choice)))
        {
            return Err(UnknownSensor {
                wanted: wanted.clone(),
                found: self.devices().map(|device| device.id.clone()).collect(),
            });
        }
        self.sensors.retain(|(device, _)| {
            device.kind == crate::Kind::Host || choices.iter().any(|choice| names(device, choice))
        });
        self.absent.clear();
        Ok(())
    }
}
