//! The back ends, and finding those that a node has.

mod battery;
mod estimate;
mod external;
mod host;
mod hwmon;
mod ipmi;
mod machine;
pub(crate) mod nvml;
mod rapl;
mod reader;
mod survey;
pub(crate) mod sysroot;
mod visible;

pub use survey::{Survey, Trial};
pub use sysroot::Sysroot;

use crate::{Absent, Device, Kind, Machine, Sensor};
use hetcore::machine::MachineFile;

const CPU_ENERGY: &str = "CPU energy";
const CPU_ESTIMATE: &str = "CPU estimate";
/// The sources of meters for the whole node, best first. The first that works gives the node's energy.
const NODE_SOURCES: [&str; 5] = [external::SOURCE, "pm_counters", ipmi::SOURCE, "hwmon", "power_supply"];

/// Values that end a slow sensor's sessions when they are dropped, since nobody waits for its thread.
pub(crate) type Closers = Vec<Box<dyn Send + Sync>>;

/// The sensors of a node, to be chosen from or added to before a [`Meter`](crate::Meter) takes them.
pub struct Sensors {
    pub(crate) root: Sysroot,
    pub(crate) machine: Machine,
    /// The beginning of `/proc/cpuinfo`, which describes the first processor.
    cpuinfo: String,
    pub(crate) sensors: Vec<(Device, Box<dyn Sensor>)>,
    pub(crate) absent: Vec<Absent>,
    /// What is absent and leaves no hole in a total, so that only a survey tells of it.
    asides: Vec<Absent>,
    /// Some were chosen, so the lack of others is no news.
    is_narrowed: bool,
    pub(crate) closers: Closers,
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
        let cpuinfo = sysroot::read_start(&root.path("/proc/cpuinfo")).unwrap_or_default();
        Self {
            root: root.clone(),
            machine: machine::describe(root, &cpuinfo),
            cpuinfo,
            sensors: Vec::new(),
            absent: Vec::new(),
            asides: Vec::new(),
            is_narrowed: false,
            closers: Vec::new(),
        }
    }

    /// What every tool measures with: the sensors under `HET_SYSROOT`, those of the machine file
    /// and, if `estimate` is set, an estimate for processors that have no sensor.
    pub fn open(file: &MachineFile, estimate: bool) -> Self {
        Self::open_at(&Sysroot::from_env(), file, estimate)
    }

    /// As [`open`](Self::open), under another root.
    pub fn open_at(root: &Sysroot, file: &MachineFile, estimate: bool) -> Self {
        let mut found = Self::none(root);
        // Later back ends leave out what the earlier ones cover.
        rapl::discover(&mut found);
        let has_rapl = found.covers(Kind::Cpu);
        nvml::discover(&mut found);
        hwmon::discover(&mut found);
        battery::discover(&mut found);
        ipmi::add(&mut found, file.bmc.as_ref());
        file.meters.iter().for_each(|meter| external::add(&mut found, meter));
        if estimate && !found.covers(Kind::Cpu) {
            estimate::add(&mut found, file.declared.cpu);
        }
        if !has_rapl && found.covers(Kind::Cpu) {
            found.absent.retain(|absent| absent.what != CPU_ENERGY);
        }
        found.absent.splice(0..0, root.absence());
        host::discover(&mut found);
        found.sensors.sort_by_key(|(device, _)| match device.kind {
            Kind::Node => 1 + NODE_SOURCES.iter().take_while(|&&source| source != device.source).count(),
            Kind::Host => usize::MAX,
            _ => 0,
        });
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

    /// Every sensor that is there and may be read, without a machine file. Nothing is ever written to a device.
    pub fn discover(root: &Sysroot) -> Self {
        Self::open_at(root, &MachineFile::default(), false)
    }

    /// Adds a sensor. If its id is taken, a number is put after it.
    pub fn add(&mut self, sensor: impl Sensor + 'static) {
        let mut device = sensor.device();
        device.id = crate::device::free_id(&device.id, |id| self.has(id));
        self.sensors.push((device, Box::new(sensor)));
    }

    /// The devices that are there.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.sensors.iter().map(|(device, _)| device)
    }

    /// The sensor of the device with this id, to read it directly.
    pub fn sensor_mut(&mut self, id: &str) -> Option<&mut dyn Sensor> {
        Some(&mut *self.sensors.iter_mut().find(|(device, _)| device.id == id)?.1)
    }

    fn has(&self, id: &str) -> bool {
        self.devices().any(|device| device.id == id)
    }

    /// Whether a sensor tells the energy of this kind of device. A module's includes its processors,
    /// and counts as including the rest, so that nothing enters a total twice.
    fn covers(&self, kind: Kind) -> bool {
        self.devices().any(|device| device.meters_energy() && [kind, Kind::Module].contains(&device.kind))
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
                device.within.as_ref().filter(|_| device.kind == Kind::Part),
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
            device.kind == Kind::Host || choices.iter().any(|choice| names(device, choice))
        });
        self.absent.clear();
        self.is_narrowed = true;
        Ok(())
    }
}
