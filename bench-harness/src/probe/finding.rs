//! One row of `probe.csv`, and how findings are shown. `docs/probe.md` describes each column.

use super::Group;
use crate::energy::is_estimate;
use crate::report::grid::{Grid, cell, digits, prefixed};
use crate::table::Record;
use hetcore::units::{Bytes, Joules, Seconds, Watts};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub device: String,
    pub group: Group,
    pub test: String,
    pub element: String,
    pub width: Option<usize>,
    pub setting: Option<usize>,
    pub value: Option<f64>,
    pub unit: String,
    pub error: Option<f64>,
    /// What the energies are for, such as one `op`.
    pub per: String,
    pub energy_j: Option<Joules>,
    pub energy_error_j: Option<Joules>,
    pub energy_above_idle_j: Option<Joules>,
    pub energy_source: String,
    pub host_energy_j: Option<Joules>,
    pub host_energy_above_idle_j: Option<Joules>,
    pub host_energy_source: String,
    pub power_w: Option<Watts>,
    pub window_s: Option<Seconds>,
    pub note: String,
    pub device_name: String,
    pub driver: String,
    pub node: String,
    pub format: Option<u32>,
}

impl Record for Finding {
    const TEXT: &[&str] = &[
        "device",
        "test",
        "element",
        "unit",
        "per",
        "energy_source",
        "host_energy_source",
        "note",
        "device_name",
        "driver",
        "node",
    ];
    const REQUIRED: &[&str] = &["device", "group", "test", "value", "unit"];
}

impl Finding {
    pub fn is_same_test(&self, other: &Self) -> bool {
        (&self.device, &self.device_name, self.group, &self.test, &self.element, self.width, self.setting)
            == (
                &other.device,
                &other.device_name,
                other.group,
                &other.test,
                &other.element,
                other.width,
                other.setting,
            )
    }

    pub fn label(&self) -> String {
        let element = format!("{}{}", self.element, cell(self.width.filter(|&width| width > 1)));
        let setting = self.setting.map(|setting| match self.group {
            Group::Bandwidth => format!("stride {setting}"),
            Group::Divergence => setting.to_string(),
            _ => Bytes(setting as f64).to_string(),
        });
        [self.test.clone(), element, cell(setting)]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn figure(&self) -> String {
        cell(self.value.map(|value| {
            if self.unit == "ratio" { digits(value) + "×" } else { prefixed(value, &self.unit) }
        }))
    }
}

/// The findings of one device.
pub fn grid(findings: &[&Finding]) -> Grid {
    let lines = findings.iter().map(|finding| {
        let label = if is_estimate(&finding.energy_source) { " (estimated)" } else { "" };
        let energy = |energy: Option<Joules>| {
            cell(energy.map(|energy| prefixed(energy.0, &format!("J/{}", finding.per))))
        };
        [
            finding.group.name(),
            finding.label(),
            finding.figure(),
            energy(finding.energy_j),
            energy(finding.energy_above_idle_j),
            cell(finding.power_w),
            format!("{}{label}", finding.note).trim().into(),
        ]
    });
    Grid::new(["group", "test", ">result", ">energy", ">above idle", ">power", "note"], lines)
}
