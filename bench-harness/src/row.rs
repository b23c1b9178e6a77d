//! One row of `results.csv`. `docs/hetbench-results.md` describes each column.

use crate::crew::HOST;
use crate::energy::{Cost, Readings, Supply};
use crate::protocol::{Figures, Measured, Window};
use crate::repeat::Goal;
use crate::table::Record;
use hetcore::units::{Fraction, Joules, Seconds, Watts};
use serde::{Deserialize, Serialize};

/// A run that gets this much slower within its window is worth a note.
const NOTABLE_SLOWDOWN: f64 = 0.1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Ok,
    /// The result differs from the reference.
    Wrong,
    /// It did not build, or the driver reported an error.
    Failed,
    Crashed,
    Timeout,
    /// It needs more memory or larger work groups than the device has.
    TooLarge,
    /// It needs `double`, which the device lacks.
    Unsupported,
    /// There was no reference to check it against.
    Skipped,
}

impl Status {
    /// Whether something is amiss, as opposed to a limit of the device having been reached.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Wrong | Self::Failed | Self::Crashed | Self::Timeout)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Wrong => "wrong result",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Timeout => "timed out",
            Self::TooLarge => "does not fit",
            Self::Unsupported => "unsupported",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub workload: String,
    pub size: i64,
    pub device: String,
    pub variant: String,
    pub verified: bool,
    pub kernel_s: Option<Seconds>,
    pub transfer_s: Option<Seconds>,
    pub hotspot_s: Option<Seconds>,
    pub energy_j: Option<Joules>,
    pub energy_source: String,
    pub speedup_kernel: Option<f64>,
    pub speedup_hotspot: Option<f64>,
    pub status: Status,
    pub note: String,

    pub energy_error_j: Option<Joules>,
    pub energy_above_idle_j: Option<Joules>,
    pub idle_w: Option<Watts>,
    pub host_energy_j: Option<Joules>,
    pub host_energy_source: String,
    pub host_energy_error_j: Option<Joules>,
    pub host_energy_above_idle_j: Option<Joules>,
    pub host_idle_w: Option<Watts>,
    pub energy_saving: Option<f64>,
    pub window_s: Option<Seconds>,
    pub kernel_energy_j: Option<Joules>,
    pub kernel_energy_error_j: Option<Joules>,
    pub kernel_energy_above_idle_j: Option<Joules>,
    pub kernel_host_energy_j: Option<Joules>,
    pub kernel_window_s: Option<Seconds>,

    pub baseline_s: Option<Seconds>,
    pub build_s: Option<Seconds>,
    pub build_cached: Option<bool>,
    pub init_s: Option<Seconds>,
    pub fini_s: Option<Seconds>,
    pub kernel_error_s: Option<Seconds>,
    pub hotspot_error_s: Option<Seconds>,
    pub repeats: Option<usize>,
    pub outliers: Option<usize>,
    pub rounds: Option<u8>,
    pub slowest_round_s: Option<Seconds>,
    pub throttled: Option<bool>,
    pub shared: Option<bool>,
    pub host_shared: Option<bool>,
    pub busy_cores: Option<f64>,
    pub launches: Option<u64>,
    pub to_device_bytes: Option<u64>,
    pub from_device_bytes: Option<u64>,
    pub work: Option<f64>,
    pub work_unit: String,
    pub reference: String,
    pub max_error: Option<f64>,

    pub device_name: String,
    pub compute_units: Option<u32>,
    pub driver: String,
    pub host_name: String,
    pub node: String,
    pub finished_unix_ms: Option<u64>,
    pub source_digest: String,
    pub fingerprint: String,
    pub format: Option<u32>,
}

impl Record for Row {
    const TEXT: &[&str] = &[
        "workload",
        "device",
        "variant",
        "energy_source",
        "note",
        "host_energy_source",
        "work_unit",
        "reference",
        "device_name",
        "driver",
        "host_name",
        "node",
        "source_digest",
        "fingerprint",
    ];
    const REQUIRED: &[&str] = &["workload", "size", "device", "variant", "verified", "kernel_s", "hotspot_s"];
}

/// What a table has one row for.
pub type Key = (String, i64, [String; 4]);

impl Row {
    pub fn key(&self) -> Key {
        let variant = if self.is_baseline() { "" } else { &self.variant };
        (
            self.workload.clone(),
            self.size,
            [&self.device, variant, &self.device_name, &self.host_name].map(String::from),
        )
    }

    pub fn label(&self) -> String {
        format!("{} n={} {} {}", self.workload, self.size, self.device, self.variant)
    }

    pub fn is_baseline(&self) -> bool {
        self.device == HOST
    }

    /// This row, which is still blank, with the reason why it has no figures.
    pub fn failed(&self, status: Status, cause: &str) -> Self {
        Self { status, note: cause.into(), ..self.clone() }
    }

    /// The result of all rounds so far, if this is the latest: the fastest, unless this one failed.
    pub fn after(self, earlier: Option<&Self>) -> Self {
        match earlier {
            _ if !self.verified => self,
            None => Self { rounds: Some(1), ..self },
            Some(earlier) => {
                let slowest =
                    [self.hotspot_s, earlier.hotspot_s, earlier.slowest_round_s].into_iter().flatten();
                let slowest_round_s = slowest.max_by(|a, b| a.0.total_cmp(&b.0));
                let fastest = if self.hotspot_s < earlier.hotspot_s { self } else { earlier.clone() };
                Self { rounds: Some(earlier.rounds.unwrap_or(1) + 1), slowest_round_s, ..fastest }
            }
        }
    }

    fn add_note(&mut self, note: &str) {
        if !self.note.contains(note) {
            self.note = [self.note.as_str(), note].join(if self.note.is_empty() { "" } else { "; " });
        }
    }

    /// Fills in what a verified run showed.
    pub fn record(&mut self, figures: &Figures, goal: &Goal, supply: &Supply, readings: &Readings) {
        (self.verified, self.max_error) = (true, Some(figures.max_error));
        (self.build_s, self.build_cached) = figures.build.map(|build| (build.time, build.cached)).unzip();
        let Some(hotspot) = figures.hotspot else { return };
        let kernels = figures.kernels.unwrap_or(hotspot);
        let (stages, kernel_time) = (hotspot.timing.mean, kernels.timing.mean.compute);
        (self.kernel_s, self.hotspot_s) = (Some(kernel_time), Some(stages.total()));
        (self.init_s, self.fini_s, self.transfer_s) =
            (Some(stages.init), Some(stages.fini), Some(stages.init + stages.fini));
        self.hotspot_error_s = hotspot.timing.precision.map(|part| stages.total() * part);
        self.kernel_error_s = kernels.timing.precision.map(|part| kernel_time * part);
        (self.repeats, self.outliers) = (Some(hotspot.timing.calls), Some(hotspot.timing.outliers));
        (self.window_s, self.kernel_window_s) = (Some(hotspot.timing.window), Some(kernels.timing.window));
        (self.busy_cores, self.launches) = (Some(hotspot.busy_cores), figures.launches);
        self.to_device_bytes = Some(figures.traffic.to_device_bytes);
        self.from_device_bytes = Some(figures.traffic.from_device_bytes);

        let [device, host] = supply.costs(readings, &hotspot, stages.total());
        (self.energy_j, self.energy_error_j, self.energy_above_idle_j) = Cost::cells(device);
        (self.host_energy_j, self.host_energy_error_j, self.host_energy_above_idle_j) = Cost::cells(host);
        (self.energy_source, self.idle_w) = supply.device.describe(device);
        (self.host_energy_source, self.host_idle_w) = supply.host.describe(host);
        let [device, host] = supply.costs(readings, &kernels, kernel_time);
        (self.kernel_energy_j, self.kernel_energy_error_j, self.kernel_energy_above_idle_j) =
            Cost::cells(device);
        self.kernel_host_energy_j = host.map(|cost| cost.energy);

        [self.shared, self.host_shared] =
            [&supply.device, &supply.host].map(|circuit| readings.was_shared(circuit).then_some(true));
        self.throttled = readings.throttled().next().map(|_| true);
        for note in supply
            .notes(readings)
            .into_iter()
            .chain([hotspot, kernels].iter().flat_map(|measured| notes(measured, goal)))
        {
            self.add_note(&note);
        }
    }

    /// Sets the ratios to the baseline's row, as far as both have figures.
    pub fn compare_with(&mut self, baseline: &Self, shares_host: bool) {
        self.baseline_s = baseline.hotspot_s.filter(|_| self.verified);
        let speedup =
            |time: Option<Seconds>| Some(baseline.hotspot_s? / time?).filter(|ratio| ratio.is_finite());
        (self.speedup_kernel, self.speedup_hotspot) = (speedup(self.kernel_s), speedup(self.hotspot_s));
        // Both sides cover the same devices: while the host computes, the accelerator idles.
        self.energy_saving = (|| {
            let ratio = match shares_host {
                true => baseline.energy_j? / self.energy_j?,
                false => {
                    (baseline.energy_j? + self.idle_w? * baseline.hotspot_s?)
                        / (self.energy_j? + self.host_energy_j?)
                }
            };
            Some(ratio).filter(|ratio| ratio.is_finite())
        })();
    }
}

/// What a reader should know about a window's timing.
pub fn notes(Measured { window, timing, .. }: &Measured, goal: &Goal) -> Vec<String> {
    let what = if *window == Window::Kernels { "kernel time" } else { "time" };
    let mut notes = Vec::new();
    match timing.precision {
        _ if timing.meets(goal) => {}
        Some(precision) => notes.push(format!("{what} only within {}", Fraction(precision))),
        None => notes.push(format!("{what} of a single sample")),
    }
    if timing.slowdown > NOTABLE_SLOWDOWN {
        notes.push(format!("{what} rose by {} during the window", Fraction(timing.slowdown)));
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_round_counts_but_no_failure_is_hidden() {
        let round = |time| Row { verified: true, hotspot_s: Some(Seconds(time)), ..Row::default() };
        let row = round(2.0).after(Some(&round(1.0).after(Some(&round(3.0).after(None)))));
        assert_eq!(row, Row { rounds: Some(3), slowest_round_s: Some(Seconds(3.0)), ..round(1.0) });
        assert_eq!(Row::default().failed(Status::Wrong, "").after(Some(&row)).status, Status::Wrong);
    }

    #[test]
    fn the_energy_saving_needs_the_same_devices_on_both_sides() {
        let baseline = Row { hotspot_s: Some(Seconds(2.0)), energy_j: Some(Joules(200.0)), ..Row::default() };
        let mut row = Row {
            kernel_s: Some(Seconds(0.1)),
            hotspot_s: Some(Seconds(0.5)),
            energy_j: Some(Joules(150.0)),
            idle_w: Some(Watts(80.0)),
            ..Row::default()
        };
        row.compare_with(&baseline, false);
        assert_eq!(
            (row.speedup_kernel, row.speedup_hotspot, row.energy_saving),
            (Some(20.0), Some(4.0), None)
        );
        row.host_energy_j = Some(Joules(30.0));
        row.compare_with(&baseline, false);
        assert_eq!(row.energy_saving, Some(2.0));
    }
}
