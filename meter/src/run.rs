//! The results of a run, as the library returns them and as `hettime --json` writes them.

use crate::{AboveIdle, Absent, Kind, Machine, Outcome, Regions, Subject};
use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Joules, Seconds, Watts};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What one run cost.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    /// The work.
    #[serde(flatten)]
    pub subject: Subject,
    /// The node.
    pub machine: Machine,
    /// Exit status, CPU time and memory.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// When it began, in seconds since 1970.
    pub start_unix_s: Seconds,
    /// When it began, on the clock of [`now`](crate::now).
    pub start_monotonic_s: Seconds,
    /// How long it took.
    pub wall_s: Seconds,
    /// The sum over the counted devices.
    #[serde(flatten)]
    pub energy: Energy,
    /// What of that lies above the idle power, after [`Run::subtract_idle`].
    #[serde(flatten)]
    pub above_idle: Option<AboveIdle>,
    /// What a meter for the whole node says. It includes `energy`.
    pub node_energy_j: Option<Joules>,
    /// The error bound of `node_energy_j`.
    pub node_energy_error_j: Option<Joules>,
    /// A counted device's energy is an estimate from declared power.
    pub estimated: bool,
    /// Its recording ends early, so the figures cover only its beginning.
    pub cut: bool,
    /// Each device.
    pub sensors: Vec<DeviceReport>,
    /// The sensors that could not be used.
    pub absent: Vec<Absent>,
    /// Each region name, in the order of first use. Time that occurrences share counts once.
    pub region_totals: Vec<RegionTotal>,
    /// What lies outside every region, if there are any.
    pub unmarked: Option<Unmarked>,
    /// What was wrong with the marks.
    pub warnings: Vec<String>,
    /// Each occurrence of each region, in the order of their ends.
    pub regions: Regions,
}

impl Run {
    /// The run with the total, the node's energy and the mark of an estimate that its devices give.
    pub(crate) fn totalled(self) -> Self {
        let counted = || self.sensors.iter().filter(|sensor| sensor.counted);
        let mut node_meters = self.sensors.iter().filter(|sensor| sensor.kind == Kind::Node);
        let (node_energy_j, node_energy_error_j) =
            node_meters.find_map(|sensor| sensor.usage.energy.get()).unzip();
        Self {
            energy: Energy::sum(counted().map(|sensor| sensor.usage.energy)),
            estimated: counted().any(|sensor| sensor.method == Some(Method::Estimated)),
            node_energy_j,
            node_energy_error_j,
            ..self
        }
    }

    /// The device with this id.
    pub fn sensor(&self, id: &str) -> Option<&DeviceReport> {
        self.sensors.iter().find(|sensor| &*sensor.usage.id == id)
    }

    /// The ids of the devices that the total covers. Only totals with the same ids compare.
    pub fn counted(&self) -> impl Iterator<Item = &str> {
        self.sensors.iter().filter(|sensor| sensor.counted).map(|sensor| &*sensor.usage.id)
    }

    /// All occurrences of the region with this name, together.
    pub fn region_total(&self, name: &str) -> Option<&RegionTotal> {
        self.region_totals.iter().find(|total| &*total.name == name)
    }
}

/// An energy with its error bound, or neither where it was not measured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Energy {
    /// The best estimate.
    pub energy_j: Option<Joules>,
    /// The distance from the estimate within which the true value lies in 90% of cases or more.
    pub energy_error_j: Option<Joules>,
}

impl Energy {
    /// A measured energy.
    pub fn new(energy: Joules, error: Joules) -> Self {
        Self { energy_j: Some(energy), energy_error_j: Some(error) }
    }

    /// The energy and its error bound.
    pub fn get(self) -> Option<(Joules, Joules)> {
        self.energy_j.zip(self.energy_error_j)
    }

    /// The sum of `parts`, which is missing if there are none or one is missing. The bounds add
    /// up in full, since sensors of one make err alike.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        let add = |a: Self, b: Self| match a.get().zip(b.get()) {
            Some((a, b)) => Self::new(a.0 + b.0, a.1 + b.1),
            None => Self::default(),
        };
        parts.into_iter().reduce(add).unwrap_or_default()
    }

    pub(crate) fn over(counted: &[Arc<str>], usages: &[Usage]) -> Self {
        let energy_of = |id: &Arc<str>| usages.iter().find(|usage| usage.id == *id).map(|usage| usage.energy);
        Self::sum(counted.iter().map(|id| energy_of(id).unwrap_or_default()))
    }
}

impl std::fmt::Display for Energy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        use hetcore::units::Quantity;
        f.pad(&self.get().map_or("not measured".into(), |(energy, error)| energy.with_error(error)))
    }
}

/// How a quantity moved within a window of time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Level<T> {
    /// The last reading.
    pub current: T,
    /// The least reading.
    pub min: T,
    /// The mean over time.
    pub mean: T,
    /// The greatest reading.
    pub max: T,
}

/// What one device did in one window of time. A level needs a reading inside the window.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The device's id.
    pub id: Arc<str>,
    /// Its energy.
    #[serde(flatten)]
    pub energy: Energy,
    /// The time in which its sensor failed, stalled or stood still.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub gap_s: Seconds,
    /// Its power.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_w: Option<Level<Watts>>,
    /// Its temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature_c: Option<Level<Celsius>>,
    /// Its utilisation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utilisation: Option<Level<Fraction>>,
    /// Its clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency_hz: Option<Level<Hertz>>,
    /// Its memory in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<Level<Bytes>>,
    /// It was seen throttled. Only [`Detail::Full`](crate::Detail::Full) looks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub throttled: bool,
}

fn is_zero(time: &Seconds) -> bool {
    time.0 == 0.0
}

/// What one device did in a whole run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeviceReport {
    /// Its id, energy and levels.
    #[serde(flatten)]
    pub usage: Usage,
    /// What of its energy lies above its idle power, after [`Run::subtract_idle`].
    #[serde(flatten)]
    pub above_idle: Option<AboveIdle>,
    /// The model.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// The interface that was read.
    pub source: String,
    /// The vendor's lasting identifier.
    pub uuid: Option<String>,
    /// How its energy was found.
    pub method: Option<Method>,
    /// Whether its energy is in the total.
    pub counted: bool,
    /// Why a measured energy is not.
    pub not_counted: Option<String>,
    /// Who else used it.
    pub sharing: Sharing,
    /// Why its energy is missing, or what caused its gap or widened its bound.
    pub problem: Option<String>,
    /// Where the energy is missing for a gap, that of the rest of the run: a lower limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_energy_j: Option<Joules>,
}

/// How an energy was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// From an energy counter.
    Counter,
    /// By integrating power readings.
    IntegratedPower,
    /// From an energy counter, with power readings to place its steps in time.
    CounterAndPower,
    /// From declared power and measured utilisation.
    Estimated,
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Counter => "counter",
            Self::IntegratedPower => "integrated power",
            Self::CounterAndPower => "counter and power",
            Self::Estimated => "estimated",
        })
    }
}

/// Who used a device during a run. Of several runs, the greatest holds for all together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// Nobody but the measured program.
    Alone,
    /// It cannot be told.
    Unknown,
    /// Other programs too, or only they: their energy is in the figure.
    Shared,
}

impl std::fmt::Display for Sharing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Alone => "alone",
            Self::Shared => "shared",
            Self::Unknown => "unknown",
        })
    }
}

/// One occurrence of a region. Its energy is all that the devices drew meanwhile, whoever caused it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// Its name.
    pub name: Arc<str>,
    /// When it began, from the start of the run.
    pub start_s: Seconds,
    /// How long it took.
    pub wall_s: Seconds,
    /// The sum over the run's counted devices.
    #[serde(flatten)]
    pub energy: Energy,
    /// What of that lies above the idle power, after [`Run::subtract_idle`].
    #[serde(flatten)]
    pub above_idle: Option<AboveIdle>,
    /// The process that began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The thread that began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
    /// It was still open when the run ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// Each device that has something to say of it.
    pub sensors: Vec<Usage>,
}

/// All occurrences of one region name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegionTotal {
    /// The name.
    pub name: Arc<str>,
    /// How often it occurred.
    pub count: u64,
    /// The time in which at least one occurrence was open.
    pub wall_s: Seconds,
    /// The sum over the run's counted devices in that time.
    #[serde(flatten)]
    pub energy: Energy,
    /// What of that lies above the idle power, after [`Run::subtract_idle`].
    #[serde(flatten)]
    pub above_idle: Option<AboveIdle>,
    /// Each device that has something to say of that time.
    pub sensors: Vec<Usage>,
}

/// The part of a run in which no region was open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unmarked {
    /// How long that was.
    pub wall_s: Seconds,
    /// The sum over the run's counted devices in that time.
    #[serde(flatten)]
    pub energy: Energy,
}
