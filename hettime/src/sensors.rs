//! The choice of sensors, and the list that `--sensors` prints.

use crate::process::Child;
use crate::report::cell;
use crate::report::table::{Document, Table};
use anyhow::Result;
use clap::Args;
use hetmeter::{Counters, Device, Kind, MachineFile, Sensors, Survey, Trial};
use std::path::PathBuf;

#[derive(Debug, Default, Args)]
pub struct SensorArgs {
    /// List the sensors that were found, and how to get those that were not
    #[arg(long)]
    pub sensors: bool,

    /// Read only these sensors, by id, kind or source, as in gpu0,cpu
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub only: Vec<String>,

    /// The machine file: BMC, external meters and declared power
    ///
    /// By default that in HET_CONFIG, else ~/.config/hetmeter/machine.toml if it exists.
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Where the CPUs have no sensor, estimate their energy from the machine file's declared power
    #[arg(long)]
    pub estimate: bool,

    /// Also count cycles, instructions, cache misses and page faults
    #[arg(long)]
    pub counters: bool,
}

impl SensorArgs {
    pub fn open(&self) -> Result<Sensors> {
        let mut sensors = Sensors::open(&MachineFile::load(self.config.as_deref())?, self.estimate);
        if !self.only.is_empty() {
            sensors.keep_only(&self.only)?;
        }
        Ok(sensors)
    }

    /// Starts counting if that was asked for, and says once why any count will be missing.
    pub fn attach_counters(&self, child: &Child, warnings: &mut Vec<String>) -> Option<Counters> {
        let counters = self.counters.then(|| Counters::attach(child.pid().as_raw()))?;
        let warning = counters.absent.as_ref().map(|absent| {
            let cure = cell(absent.cure.as_ref().map(|cure| format!(". Cure: {cure}")));
            format!("some events are not counted: {}{cure}", absent.reason)
        });
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        Some(counters)
    }

    pub fn list(&self) -> Result<String> {
        Ok(describe(&self.open()?.survey()).text())
    }
}

/// What a device is to the total.
fn role(Trial { device, power, .. }: &Trial) -> String {
    match (device.kind, &device.within, &device.hidden_by) {
        _ if !matches!(power, Some(Ok(_))) => String::new(),
        (Kind::Node, ..) => "whole node".into(),
        (_, Some(outer), _) => format!("inside {outer}"),
        (.., Some(by)) => format!("hidden by {by}"),
        (Kind::Part, ..) => "not counted".into(),
        _ => "counted".into(),
    }
}

fn reads(device: &Device) -> &'static str {
    match (device.counter, device.gauge) {
        _ if device.estimated => "estimated",
        (Some(_), Some(_)) => "energy, power",
        (Some(_), None) => "energy",
        (None, Some(_)) => "power",
        (None, None) => "no energy",
    }
}

fn row(trial: &Trial) -> [String; 9] {
    let device = &trial.device;
    let periods = [
        device.gauge.map(|gauge| gauge.update_period_s),
        device.counter.map(|counter| counter.update_period_s),
    ];
    [
        device.id.clone(),
        device.name.clone(),
        device.source.clone(),
        reads(device).into(),
        role(trial),
        periods.into_iter().rev().flatten().map(|period| period.to_string()).collect::<Vec<_>>().join(", "),
        cell(trial.read_time),
        cell(trial.power.as_ref().map(|power| power.as_ref().map_or("none".into(), ToString::to_string))),
        cell(trial.temperature.map(|degrees| format!("{:.0} °C", degrees.0))),
    ]
}

fn describe(survey: &Survey) -> Document {
    let mut document = Document::default();
    document.heading("Found");
    let mut table = Table::new(&[
        "sensor",
        "model",
        "source",
        "reads",
        "in the total",
        ">updates",
        ">one read",
        ">now",
        ">heat",
    ]);
    survey.trials.iter().for_each(|trial| table.row(row(trial)));
    document.table(table);
    for trial in &survey.trials {
        if let Some(Err(error)) = &trial.power {
            document.line(format!("{} gives no reading: {error}", trial.device.id));
        }
    }
    for trial in survey.trials.iter().filter(|trial| !trial.details.is_empty()) {
        document.heading(format!("The sensors of {}", trial.device.id));
        let mut table = Table::new(&["name", "reading"]);
        trial.details.iter().for_each(|(name, value)| table.row([name.clone(), value.clone()]));
        document.table(table);
    }
    if !survey.absent.is_empty() {
        document.heading("Not found");
    }
    for absent in &survey.absent {
        document.line(format!("{}: {}", absent.what, absent.reason));
        absent.cure.iter().for_each(|cure| document.line(format!("    Cure: {cure}")));
    }
    document
}
