//! What each known chip measures. A new board is a new row.
//!
//! A row is passed over if its id or its file is taken, so the better of two choices comes first.

use crate::Kind::{self, Cpu, Dram, Fpga, Gpu, Module, Node, Part};

/// How a file's text becomes watts or joules.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Microjoules,
    /// `123 J`, which a time may follow.
    CrayJoules,
    Microwatts,
    /// Microwatts, or milliwatts from a driver that predates its fix.
    MicrowattsOrMilliwatts,
    /// Watts times the power of ten in the channel's `_unitm` file.
    ScaledWatts,
    /// Millivolts, times the milliamps of the channel with the same number.
    Rail,
}

/// What `{}` stands for in a row's id.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    /// The first number that is free, which all chips on one card share.
    Card,
    /// What `*` matched in the label or, without one, in the file's name.
    Channel,
    /// What `*` matched in the chip's name goes after the card's id.
    CardAndChip,
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    /// The chip's `name`. Here and in `file` and `label`, one `*` matches any text.
    pub chip: &'static str,
    pub file: &'static str,
    pub label: Option<&'static str>,
    pub unit: Unit,
    pub id: &'static str,
    pub number: Number,
    /// For people. Without one, the label serves, or what `*` matched in the chip's name.
    pub name: &'static str,
    pub kind: Kind,
    /// The id of the device that includes it, if that exists.
    pub within: Option<&'static str>,
    /// It includes the devices of this kind that other drivers show.
    pub holds: Option<Kind>,
    /// It repeats better sensors, and is used only where none covers this kind.
    pub stands_in_for: Option<Kind>,
    /// The time between new values.
    pub period_s: f64,
    /// How far the moment that a value stands for is in doubt.
    pub timing_error_s: f64,
    pub resolution_w: f64,
    /// A lower power is a fault.
    pub least_w: f64,
    /// The chip on the same card that has its temperature, if that is another.
    pub thermometer: Option<&'static str>,
}

const GPU: Row = Row {
    chip: "",
    file: "power1_input",
    label: None,
    unit: Unit::Microwatts,
    id: "gpu{}",
    number: Number::Card,
    name: "",
    kind: Gpu,
    within: None,
    holds: None,
    stands_in_for: None,
    period_s: 0.1,
    timing_error_s: 0.05,
    resolution_w: 0.0,
    least_w: 0.0,
    thermometer: None,
};

const AMD: Row = Row { chip: "amdgpu", name: "AMD GPU", resolution_w: 1.0, ..GPU };
/// The window of this mean differs between cards, and reaches a second.
const AMD_MEAN: Row = Row { file: "power1_average", timing_error_s: 0.25, ..AMD };
const APU: Row = Row { chip: "amdgpu apu", file: "power1_*", id: "apu{}", name: "AMD APU", ..AMD_MEAN };
const INTEL: Row = Row {
    file: "energy1_input",
    unit: Unit::Microjoules,
    name: "Intel GPU",
    period_s: 0.01,
    timing_error_s: 0.005,
    ..GPU
};
const INTEL_PART: Row = Row { kind: Part, within: Some("gpu{}"), ..INTEL };

const BOARD: Row = Row {
    file: "power*_input",
    id: "fpga{}",
    kind: Fpga,
    period_s: 1.0,
    timing_error_s: 0.5,
    least_w: 1.0,
    ..GPU
};
const ALVEO: Row = Row { label: Some("POWER"), ..BOARD };
const VERSAL: Row = Row { label: Some("Total Power"), unit: Unit::ScaledWatts, resolution_w: 1.0, ..BOARD };
const MAX10: Row = Row { label: Some("Board Power"), name: "Intel FPGA card", ..BOARD };

const ACPI: Row =
    Row { chip: "power_meter", file: "power1_average", number: Number::Channel, least_w: 0.001, ..GPU };
const GRACE: Row = Row { kind: Part, within: Some("cpu{}"), ..ACPI };

const RAIL: Row = Row {
    chip: "ina3221",
    file: "in*_input",
    unit: Unit::Rail,
    number: Number::Channel,
    within: Some("module0"),
    ..GPU
};
const JETSON: Row = Row { id: "module0", name: "Jetson module", kind: Module, holds: Some(Gpu), ..RAIL };

const CRAY: Row = Row { chip: "cray", unit: Unit::CrayJoules, number: Number::Channel, ..GPU };

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    AMD_MEAN,
    AMD,
    // An APU's figure includes its processor.
    Row { kind: Module, stands_in_for: Some(Cpu), ..APU },
    Row { kind: Part, within: Some("cpu0"), ..APU },
    Row { chip: "amdgpu mi300a", id: "module{}", name: "AMD MI300A", kind: Module, holds: Some(Cpu), ..APU },

    Row { chip: "i915", ..INTEL },
    Row { chip: "i915_gt*", id: "gpu{}-gt", number: Number::CardAndChip, name: "tile", ..INTEL_PART },
    Row { chip: "xe", ..INTEL },
    Row { chip: "xe", file: "energy2_input", ..INTEL },
    Row { chip: "xe", file: "energy2_input", id: "gpu{}-pkg", name: "package", ..INTEL_PART },

    // XRT shows a card through two drivers. Programs know it by the address of the user's.
    Row { chip: "*_hwmon_sdm_user", ..VERSAL },
    Row { chip: "*_hwmon_sdm_mgmt", ..VERSAL },
    Row { chip: "*_user", ..ALVEO },
    Row { chip: "*_mgmt", ..ALVEO },
    Row { chip: "Alveo", label: Some("Total_Power"), name: "AMD Alveo", ..BOARD },
    Row { chip: "n6000bmc_hwmon", unit: Unit::MicrowattsOrMilliwatts, ..MAX10 },
    Row { chip: "*bmc_hwmon", ..MAX10 },
    Row { chip: "dfl_fme_power", file: "power1_input", label: None, resolution_w: 1.0, thermometer: Some("dfl_fme_thermal"), ..MAX10 },
    // This rail feeds the processors too.
    Row { chip: "ina260_u14", id: "module{}", name: "Kria module", kind: Module, least_w: 0.1, thermometer: Some("ams"), ..GPU },

    Row { label: Some("Module Power Socket *"), id: "module{}", name: "Grace superchip", kind: Module, holds: Some(Gpu), ..ACPI },
    Row { label: Some("Grace Power Socket *"), id: "cpu{}", name: "Grace", kind: Cpu, within: Some("module{}"), ..ACPI },
    Row { label: Some("CPU Power Socket *"), id: "cpu{}-core", name: "cores", ..GRACE },
    Row { label: Some("SysIO Power Socket *"), id: "cpu{}-io", name: "input and output", ..GRACE },
    Row { id: "acpi{}", number: Number::Card, name: "ACPI power meter", kind: Node, period_s: 1.0, timing_error_s: 0.5, resolution_w: 1.0, ..ACPI },

    Row { label: Some("VDD_IN"), ..JETSON },
    Row { label: Some("POM_5V_IN"), ..JETSON },
    // An AGX has no rail for the whole module, and these make it up.
    Row { label: Some("VDD_CPU_CV"), id: "cpu0", kind: Cpu, ..RAIL },
    Row { label: Some("CPU"), id: "cpu0", kind: Cpu, ..RAIL },
    Row { label: Some("VDD_GPU_SOC"), id: "gpu-soc", kind: Gpu, ..RAIL },
    Row { label: Some("GPU"), id: "gpu", kind: Gpu, ..RAIL },
    Row { label: Some("VIN_SYS_5V0"), id: "system", kind: Module, ..RAIL },
    Row { label: Some("VDDQ_VDD2_1V8AO"), id: "dram0", kind: Dram, within: Some("system"), ..RAIL },
    Row { label: Some("VDDRQ"), id: "dram0", kind: Dram, ..RAIL },
    Row { label: Some("*"), id: "{}", kind: Part, ..RAIL },

    Row { chip: "amd_energy", file: "energy*_input", label: Some("Esocket*"), id: "cpu{}", number: Number::Channel, name: "package", kind: Cpu, stands_in_for: Some(Cpu), ..INTEL },

    Row { file: "energy", id: "cray", name: "Cray node", kind: Node, ..CRAY },
    Row { file: "cpu_energy", id: "cpu", name: "processors", kind: Cpu, stands_in_for: Some(Cpu), ..CRAY },
    Row { file: "memory_energy", id: "dram", name: "memory", kind: Dram, stands_in_for: Some(Dram), ..CRAY },
    Row { file: "accel*_energy", id: "accel{}", name: "accelerator", stands_in_for: Some(Gpu), ..CRAY },
];

/// A card's temperature is that of the first channel whose label holds one of these words.
pub const TEMPERATURE_WORDS: [&str; 6] = ["fpga", "device", "edge", "junction", "pkg", ""];

/// What the `*` of `pattern` stands for in `text`, which is nothing if it has none.
pub fn matched<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => text.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == text).then_some(""),
    }
}
