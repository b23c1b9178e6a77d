//! Plain rows, for pipes and files: one line of CSV for each device at each tick.

use crate::figures::{DeviceFigures, NodeFigures};
use crate::inputs::{Input, Inputs};
use crate::source::Source;
use crate::state::{Link, Metric, SharedFeed, lock};
use anyhow::{Context, Result};
use hetcore::text::{printable, spreadsheet_cell};
use hetcore::units::Seconds;
use std::io::{self, Write};

const COLUMNS: [&str; 17] = [
    "unix_s",
    "elapsed_s",
    "node",
    "device",
    "power_w",
    "power_limit_w",
    "energy_j",
    "energy_error_j",
    "counted",
    "estimated",
    "utilisation",
    "temperature_c",
    "frequency_hz",
    "memory_bytes",
    "throttling",
    "processes",
    "regions",
];

fn row(device: DeviceFigures) -> [String; COLUMNS.len()] {
    let number = |value: Option<f64>, places: usize| {
        value.map_or_else(String::new, |value| format!("{value:.places$}"))
    };
    let text = |text: &str| spreadsheet_cell(text).into_owned();
    let (run, history) = (&device.node.run, device.node.history);
    let processes = device.status().and_then(|status| status.processes.as_ref()).into_iter().flatten();
    let processes =
        processes.map(|process| format!("{}[{}]", process.name.as_deref().unwrap_or_default(), process.pid));
    let regions =
        history.lanes.iter().filter(|lane| lane.open_since.is_some()).map(|lane| lane.name.as_str());
    [
        number(Some((run.start_unix_s + run.wall_s).0), 3),
        number(Some(run.wall_s.0), 3),
        text(device.node.name),
        text(device.id()),
        number(device.value(Metric::Power), 3),
        number(device.track.limit(Metric::Power), 1),
        number(device.energy().energy_j.map(|energy| energy.0), 3),
        number(device.energy().energy_error_j.map(|error| (error.0 * 1e3).ceil() / 1e3), 3),
        device.report.counted.to_string(),
        device.is_estimated().to_string(),
        number(device.value(Metric::Utilisation), 3),
        number(device.value(Metric::Temperature), 1),
        number(device.value(Metric::Clock), 0),
        number(device.value(Metric::Memory), 0),
        text(&device.throttling()),
        text(&processes.collect::<Vec<_>>().join(" ")),
        text(&regions.collect::<Vec<_>>().join(" / ")),
    ]
}

/// Prints until a signal, the end of a recording, `count` ticks or a closed pipe.
/// A recording is printed as fast as it can be read, a tick for each `interval` of its time.
pub fn print(
    source: &mut Source,
    feeds: &[SharedFeed],
    inputs: &mut Inputs,
    interval: Seconds,
    count: Option<u64>,
) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS)?;
    let mut links = vec![None; feeds.len()];
    for _ in 0..count.unwrap_or(u64::MAX) {
        let is_over = match source.player() {
            Some(player) => inputs.is_over() || !player.step(interval)?,
            None => matches!(inputs.wait(), Input::Quit),
        };
        if is_over {
            break;
        }
        let mut news = String::new();
        for (feed, told) in feeds.iter().zip(&mut links) {
            let node = &lock(feed).node;
            if let Some(figures) = NodeFigures::of(node).filter(|figures| figures.is_up) {
                figures.devices().try_for_each(|device| table.write_record(row(device)))?;
            }
            let is_new = told.replace(node.link.clone()).as_ref() != Some(&node.link);
            if let (true, Link::Down(reason)) = (is_new, &node.link) {
                news += &format!("hetmon: {}: {}\n", node.name(), printable(reason));
            }
        }
        // Written only now, so that a full pipe cannot keep a node locked.
        let _ = io::stderr().write_all(news.as_bytes());
        let text = std::mem::replace(&mut table, csv::Writer::from_writer(Vec::new())).into_inner()?;
        match io::stdout().write_all(&text) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written.context("cannot write the rows")?,
        }
        crate::check_recordings(feeds)?;
    }
    Ok(())
}
