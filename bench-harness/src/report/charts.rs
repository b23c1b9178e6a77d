//! The plots of a campaign.

use super::caveat::Caveat;
use super::series::{BreakEven, Series, Workload};
use crate::row::Row;
use hetplots::{Axis, Chart, Comparison, Entry, Mark, Panel, Style};
use std::collections::{BTreeMap, BTreeSet};

const SIZE: (u32, u32) = (560, 360);
const TIME: &str = "time of one hotspot (s)";
const ENERGY: &str = "energy of one hotspot (J)";

pub struct Plot {
    pub file: String,
    /// `None` where there are no figures to draw.
    pub svg: Option<String>,
}

type Figure = fn(&Row) -> Option<f64>;

/// Speedup and energy over size, and time against energy, as far as there are figures for them.
pub fn of_workload(workload: &Workload) -> Vec<Plot> {
    let chart = |what: &str, x: &str, y: &str| Chart {
        size: SIZE,
        ..Chart::new(format!("{}: {what}", workload.name), Axis::log(x), Axis::log(y))
    };
    let mut speedup = chart("speedup (dashed: kernels alone)", "size n", "speedup over one host core");
    let mut saving = chart("energy saving", "size n", "energy on the host / energy on the device");
    let mut energy = chart("energy", "size n", ENERGY);
    let mut trade = chart("time against energy", TIME, ENERGY);
    for (colour, series) in workload.series.iter().enumerate() {
        let add = |chart: &mut Chart, name: String, style, points: Vec<(f64, f64)>| {
            if !points.is_empty() {
                chart.series.push(hetplots::Series { name, style, points, colour: Some(colour) });
            }
        };
        let add_ratio = |chart: &mut Chart, name: String, ratio: Figure| {
            let points = series.points(ratio);
            if let Some(even @ BreakEven::At(size)) = BreakEven::of(&points) {
                chart.marks.push(Mark { label: format!("{}: {even}", series.name()), at: (size, 1.0) });
            }
            chart.levels = vec![1.0];
            add(chart, name, Style::LineAndDots, points);
        };
        if !series.last().is_baseline() {
            add_ratio(&mut speedup, series.name(), |row| row.speedup_hotspot);
            add(&mut speedup, String::new(), Style::Dashed, series.points(|row| row.speedup_kernel));
            add_ratio(&mut saving, format!("{}{}", series.name(), workload.saving_caveat(series)), |row| {
                row.energy_saving
            });
        }
        add(
            &mut energy,
            energy_name(series),
            Style::LineAndDots,
            series.points(|row| comparable_energy(series, row)),
        );
        add(&mut trade, energy_name(series), Style::LineAndDots, times_with_energy(series).collect());
    }
    let stem = file_stem(workload.name);
    let charts =
        [("speedup", speedup), ("energy", energy), ("energy-saving", saving), ("time-energy", trade)];
    charts.map(|(kind, chart)| Plot { file: format!("{stem}.{kind}.svg"), svg: drawn(&chart) }).into()
}

/// All workloads together: the best variants' speedups, and every row's time against its energy.
pub fn overview(workloads: &[Workload]) -> Vec<Plot> {
    let plots = [("speedup.svg", speedups(workloads)), ("time-energy.svg", times_and_energies(workloads))];
    plots.map(|(file, svg)| Plot { file: file.into(), svg }).into()
}

fn speedups(workloads: &[Workload]) -> Option<String> {
    let all = workloads.iter().flat_map(|workload| &workload.series);
    let devices: BTreeSet<_> =
        all.filter(|series| !series.last().is_baseline()).map(|series| &series.device).collect();
    let shown = workloads.iter().flat_map(Workload::best).map(Series::last);
    let ratios: Vec<_> = shown.flat_map(|row| [row.speedup_hotspot, row.speedup_kernel]).flatten().collect();
    let panel = |device: &String| {
        let entry = |workload: &Workload| {
            let row = workload.best().into_iter().find(|best| best.device == *device)?.last();
            Some(Entry {
                mean: row.speedup_hotspot?,
                error: None,
                runs: row.speedup_kernel.into_iter().collect(),
            })
        };
        Panel {
            axis: Axis::log(format!("{device} over one host core")).including(ratios.clone()),
            entries: workloads.iter().map(entry).collect(),
        }
    };
    let comparison = Comparison {
        title: "Speedup at the largest size (points: kernels)".into(),
        names: workloads.iter().map(|workload| workload.name.into()).collect(),
        panels: devices.into_iter().map(panel).collect(),
    };
    (!comparison.panels.is_empty()).then(|| comparison.svg())
}

fn times_and_energies(workloads: &[Workload]) -> Option<String> {
    let mut devices: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for series in workloads.iter().flat_map(|workload| &workload.series) {
        for point in times_with_energy(series) {
            devices.entry(format!("{}{}", series.device, coverage(series))).or_default().push(point);
        }
    }
    let mut chart =
        Chart { size: SIZE, ..Chart::new("Time against energy", Axis::log(TIME), Axis::log(ENERGY)) };
    chart
        .series
        .extend(devices.into_iter().map(|(name, points)| hetplots::Series::new(name, Style::Dots, points)));
    drawn(&chart)
}

fn drawn(chart: &Chart) -> Option<String> {
    (!chart.series.is_empty()).then(|| chart.svg())
}

fn times_with_energy(series: &Series) -> impl Iterator<Item = (f64, f64)> {
    series.rows.iter().filter_map(|row| Some((row.hotspot_s?.0, comparable_energy(series, row)?)))
}

/// The device's energy, with the host's if the series has that. All points of a curve cover the same devices.
fn comparable_energy(series: &Series, row: &Row) -> Option<f64> {
    Some(row.energy_j?.0 + if covers_host(series) { row.host_energy_j?.0 } else { 0.0 })
}

fn covers_host(series: &Series) -> bool {
    series.rows.iter().any(|row| row.host_energy_j.is_some())
}

fn energy_name(series: &Series) -> String {
    series.name() + &coverage(series)
}

/// What a series' energy covers besides its device.
fn coverage(series: &Series) -> String {
    let host = if covers_host(series) { " + host" } else { "" };
    format!("{host}{}", Caveat::of_all(series.rows.iter().copied()))
}

/// A workload's name as a safe file name, which no other name gives.
fn file_stem(name: &str) -> String {
    let safe: String =
        name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if safe == name { safe } else { format!("{safe}-{:.8}", hetruntime::digest([name])) }
}
