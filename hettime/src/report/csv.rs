//! The results as one table with fixed columns. docs/formats.md describes it.

use crate::results::{Results, label};
use anyhow::Result;
use hetcore::text::spreadsheet_cell;
use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Joules, Seconds, Watts};
use hetmeter::job::Job;
use hetmeter::{AboveIdle, Energy, Kind, Method, Run, Sharing, Usage};
use serde::Serialize;
use std::borrow::Cow;
use std::io::Write;

#[derive(Clone, Default, Serialize)]
struct Row<'a> {
    scope: &'static str,
    run: Option<usize>,
    command: Cow<'a, str>,
    host: Cow<'a, str>,
    rank: Option<u32>,
    region: Cow<'a, str>,
    device: Cow<'a, str>,
    kind: Option<Kind>,
    start_s: Option<Seconds>,
    wall_s: Option<Seconds>,
    energy_j: Option<Joules>,
    energy_error_j: Option<Joules>,
    above_idle_j: Option<Joules>,
    above_idle_error_j: Option<Joules>,
    node_energy_j: Option<Joules>,
    counted: Option<bool>,
    sharing: Option<Sharing>,
    method: Option<Method>,
    estimated: bool,
    gap_s: Option<Seconds>,
    cut: bool,
    exit_code: Option<i32>,
    user_s: Option<Seconds>,
    system_s: Option<Seconds>,
    peak_memory_bytes: Option<Bytes>,
    power_min_w: Option<Watts>,
    power_mean_w: Option<Watts>,
    power_max_w: Option<Watts>,
    temperature_min_c: Option<Celsius>,
    temperature_mean_c: Option<Celsius>,
    temperature_max_c: Option<Celsius>,
    utilisation_min: Option<Fraction>,
    utilisation_mean: Option<Fraction>,
    utilisation_max: Option<Fraction>,
    frequency_min_hz: Option<Hertz>,
    frequency_mean_hz: Option<Hertz>,
    frequency_max_hz: Option<Hertz>,
    memory_min_bytes: Option<Bytes>,
    memory_mean_bytes: Option<Bytes>,
    memory_max_bytes: Option<Bytes>,
    note: Cow<'a, str>,
}

fn range<T: Copy>(level: Option<hetmeter::Level<T>>) -> [Option<T>; 3] {
    level.map_or([None; 3], |level| [level.min, level.mean, level.max].map(Some))
}

impl<'a> Row<'a> {
    fn with_energy(mut self, energy: Energy, above_idle: Option<AboveIdle>) -> Self {
        (self.energy_j, self.energy_error_j) = (energy.energy_j, energy.energy_error_j);
        (self.above_idle_j, self.above_idle_error_j) =
            above_idle.map(|above| (above.above_idle_j, above.above_idle_error_j)).unzip();
        self.power_mean_w = self.wall_s.and_then(|wall| super::run::power(energy, wall));
        self
    }

    /// The row of one of `run`'s devices in this row's window.
    fn of_device(&self, run: &'a Run, usage: &'a Usage, above_idle: Option<AboveIdle>) -> Self {
        let mut row = self.clone();
        [row.power_min_w, _, row.power_max_w] = range(usage.power_w);
        [row.temperature_min_c, row.temperature_mean_c, row.temperature_max_c] = range(usage.temperature_c);
        [row.utilisation_min, row.utilisation_mean, row.utilisation_max] = range(usage.utilisation);
        [row.frequency_min_hz, row.frequency_mean_hz, row.frequency_max_hz] = range(usage.frequency_hz);
        [row.memory_min_bytes, row.memory_mean_bytes, row.memory_max_bytes] = range(usage.memory_bytes);
        (row.device, row.gap_s) = (spreadsheet_cell(&usage.id), Some(usage.gap_s));
        if let Some(sensor) = run.sensor(&usage.id) {
            (row.kind, row.counted, row.sharing) =
                (Some(sensor.kind), Some(sensor.counted), Some(sensor.sharing));
            (row.method, row.estimated) = (sensor.method, sensor.method == Some(Method::Estimated));
            row.note = spreadsheet_cell(
                sensor.problem.as_ref().or(sensor.not_counted.as_ref()).map_or("", String::as_str),
            );
        }
        row.with_energy(usage.energy, above_idle)
    }
}

type Writer<'a> = csv::Writer<&'a mut dyn Write>;

fn write_run(run: &Run, number: Option<usize>, out: &mut Writer) -> Result<()> {
    let command = spreadsheet_cell(&label(&run.subject)).into_owned();
    let common = Row {
        scope: if run.subject.idle { "idle" } else { "run" },
        run: number,
        command: command.as_str().into(),
        host: spreadsheet_cell(&run.machine.host),
        rank: run.subject.rank,
        device: "total".into(),
        start_s: Some(Seconds(0.0)),
        wall_s: Some(run.wall_s),
        sharing: run.sensors.iter().filter(|sensor| sensor.counted).map(|sensor| sensor.sharing).max(),
        estimated: run.estimated,
        cut: run.cut,
        exit_code: run.outcome.exit_code,
        ..Row::default()
    };
    let hetmeter::Outcome { user_s, system_s, peak_memory_bytes, .. } = run.outcome;
    let note = spreadsheet_cell(&run.warnings.join("; ")).into_owned().into();
    let total =
        Row { user_s, system_s, peak_memory_bytes, node_energy_j: run.node_energy_j, note, ..common.clone() };
    out.serialize(total.with_energy(run.energy, run.above_idle))?;
    for sensor in &run.sensors {
        out.serialize(common.of_device(run, &sensor.usage, sensor.above_idle))?;
    }
    for region in run.regions.iter() {
        let region = region?;
        let (start_s, wall_s) = (Some(region.start_s), Some(region.wall_s));
        let row = Row {
            scope: "region",
            region: spreadsheet_cell(&region.name),
            start_s,
            wall_s,
            ..common.clone()
        };
        out.serialize(row.clone().with_energy(region.energy, region.above_idle))?;
        for usage in &region.sensors {
            out.serialize(row.of_device(run, usage, None))?;
        }
    }
    Ok(())
}

fn write_job(job: &Job, out: &mut Writer) -> Result<()> {
    let common = Row { device: "total".into(), estimated: job.estimated, cut: job.cut, ..Row::default() };
    let total =
        Row { scope: "job", wall_s: Some(job.wall_s), node_energy_j: job.node_energy_j, ..common.clone() };
    out.serialize(total.with_energy(job.energy, None))?;
    for node in &job.nodes {
        let row = Row {
            scope: "node",
            host: spreadsheet_cell(&node.host),
            wall_s: Some(node.wall_s),
            ..common.clone()
        };
        out.serialize(
            Row { node_energy_j: node.node_energy_j, ..row.clone() }.with_energy(node.energy, None),
        )?;
        for sensor in &node.sensors {
            let (kind, counted, sharing, method) =
                (Some(sensor.kind), Some(sensor.counted), Some(sensor.sharing), sensor.method);
            let (device, estimated) = (spreadsheet_cell(&sensor.id), method == Some(Method::Estimated));
            out.serialize(
                Row { device, kind, counted, sharing, method, estimated, ..row.clone() }
                    .with_energy(sensor.energy, None),
            )?;
        }
    }
    for region in &job.region_totals {
        let row = Row { scope: "job_region", region: spreadsheet_cell(&region.name), ..common.clone() };
        out.serialize(row.with_energy(region.energy, None))?;
    }
    Ok(())
}

pub fn write(results: &Results, out: &mut dyn Write) -> Result<()> {
    let mut out = csv::Writer::from_writer(out);
    results.job.iter().try_for_each(|job| write_job(job, &mut out))?;
    results.idle.iter().try_for_each(|idle| write_run(idle, None, &mut out))?;
    (1..).zip(&results.runs).try_for_each(|(number, run)| write_run(run, Some(number), &mut out))?;
    Ok(out.flush()?)
}
