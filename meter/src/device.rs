//! How a sensor describes itself. Sampling and accounting need nothing else from a back end.

use hetcore::units::{Fraction, Joules, Seconds, Watts};
use serde::{Deserialize, Serialize};

/// What a device is, which decides whether its energy enters a total.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A processor package.
    Cpu,
    /// Main memory.
    Dram,
    /// A graphics or compute card.
    Gpu,
    /// An FPGA board.
    Fpga,
    /// A module that holds several kinds of processor, which are then not counted again.
    Module,
    /// A piece of another device, such as a package's cores. It is shown and never counted.
    Part,
    /// A meter for the whole node. It is reported beside the total and never added to it.
    Node,
    /// The host's load, clock, memory and temperature.
    Host,
}

impl Kind {
    /// Whether devices of this kind are summed into a total.
    pub fn is_component(self) -> bool {
        matches!(self, Self::Cpu | Self::Dram | Self::Gpu | Self::Fpga | Self::Module)
    }

    /// More than any device of this kind draws: a reading above it is a fault.
    pub(crate) fn power_ceiling(self) -> Watts {
        match self {
            Self::Cpu | Self::Dram | Self::Fpga | Self::Part => Watts(2e3),
            Self::Gpu | Self::Module => Watts(5e3),
            Self::Node | Self::Host => Watts(5e5),
        }
    }
}

/// An energy counter: see [`Sensor::energy`](crate::Sensor::energy).
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counter {
    /// The longest time for which the value stands still while the device draws power.
    pub update_period_s: Seconds,
    /// The value at which it starts again from zero. Without one, a fall is a gap.
    pub wrap_j: Option<Joules>,
    /// It steps on a steady clock of the device's, so the sampler can find when it does.
    pub steps_steadily: bool,
    /// It may rightly stand still, as that of a part which is switched off does.
    pub may_rest: bool,
    /// The CPU time of one read, where that is high enough to ration reads.
    pub read_cost_s: Seconds,
}

impl Counter {
    /// Whether it is fresh at every read, for the purposes of timing a program.
    pub(crate) fn is_fine(&self) -> bool {
        self.update_period_s <= Seconds(0.005)
    }
}

/// A power gauge: see [`Sensor::power`](crate::Sensor::power).
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gauge {
    /// The time between new values.
    pub update_period_s: Seconds,
    /// How far back [`Sensor::power_history`](crate::Sensor::power_history) reaches, if it exists.
    pub history_s: Option<Seconds>,
}

/// How the readings follow the true power.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// The time constant with which readings trail the power. For a running mean, half its window.
    pub lag_s: Seconds,
    /// The age of a power value when the device hands it over.
    pub delay_s: Seconds,
    /// How far `lag_s` and `delay_s` together may be wrong.
    pub timing_error_s: Seconds,
    /// The part of a change in power that shows only over the following second.
    pub settling: Fraction,
    /// The error that no amount of sampling removes, as a part of the energy.
    pub tolerance: Fraction,
    /// The step between two possible power values, where that is coarse.
    pub resolution_w: Watts,
}

/// A device and what its sensor can tell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Device {
    /// A short name that is unique on the node, such as `gpu0` or `cpu1-core`.
    pub id: String,
    /// The model, for people.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// The interface that is read, such as `nvml` or `powercap`.
    pub source: String,
    /// The id of the device whose energy includes this one's.
    pub within: Option<String>,
    /// The vendor's lasting identifier.
    pub uuid: Option<String>,
    /// The PCI address, as `0000:3b:00.0`.
    pub pci: Option<String>,
    /// Its energy counter.
    pub counter: Option<Counter>,
    /// Its power gauge.
    pub gauge: Option<Gauge>,
    /// How the counter and the gauge follow the true power.
    pub response: Response,
    /// Whether [`Sensor::status`](crate::Sensor::status) tells anything.
    pub has_status: bool,
    /// Reads go over a network or start a program, so no measurement waits for one.
    pub slow: bool,
    /// The readings come from a declared model and not from a meter.
    pub estimated: bool,
    /// Why the measured program cannot use it, such as `CUDA_VISIBLE_DEVICES`.
    pub hidden_by: Option<String>,
}

impl Device {
    /// A device without any ability; set the fields for those that it has.
    pub fn new(id: impl Into<String>, name: impl Into<String>, kind: Kind, source: &str) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            kind,
            source: source.to_owned(),
            within: None,
            uuid: None,
            pci: None,
            counter: None,
            gauge: None,
            response: Response::default(),
            has_status: false,
            slow: false,
            estimated: false,
            hidden_by: None,
        }
    }

    /// Whether it has a counter or a gauge.
    pub fn meters_energy(&self) -> bool {
        self.counter.is_some() || self.gauge.is_some()
    }

    pub(crate) fn history(&self) -> Option<Seconds> {
        self.gauge?.history_s
    }

    /// The longest time between two of its readings that is not a gap.
    pub(crate) fn patience(&self, read_period: Seconds) -> f64 {
        let spacing = if self.history().is_some() { 0.0 } else { read_period.0 };
        2.0 * spacing.max(self.update_period()) + 0.25
    }

    /// The longest time between two values of its slowest source.
    pub(crate) fn update_period(&self) -> f64 {
        let counter = self.counter.map_or(0.0, |counter| counter.update_period_s.0);
        counter.max(self.gauge.map_or(0.0, |gauge| gauge.update_period_s.0))
    }
}

/// `id`, or `id` with a number after it if that is `taken`.
pub(crate) fn free_id(id: &str, taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{id}-{number}"));
    std::iter::once(id.to_owned()).chain(numbered).find(|id| !taken(id)).unwrap_or_default()
}
