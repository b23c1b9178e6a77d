//! The table with a line for each device.

use super::scene::{FAINT, Scene, colour, fitted, fitted_label};
use crate::figures::DeviceFigures;
use crate::state::Metric;
use ratatui::prelude::*;

const BAR_WIDTH: usize = 10;
/// The least and the most room for the model, which takes what the others leave.
const MODEL_WIDTHS: (u16, u16) = (10, 32);

struct Column {
    title: &'static str,
    /// Where room is short, those of the lowest rank are shown.
    rank: u8,
    /// A width that its values seldom outgrow, so that the table stands still.
    width: u16,
    cell: fn(DeviceFigures) -> Option<Line<'static>>,
}

const COLUMNS: [Column; 9] = [
    Column { title: "MODEL", rank: 8, width: 0, cell: model },
    Column { title: "", rank: 7, width: 0, cell: bar },
    Column { title: "POWER", rank: 0, width: 7, cell: |device| against_limit(device, Metric::Power) },
    Column { title: "ENERGY", rank: 1, width: 15, cell: energy },
    Column { title: "UTIL", rank: 2, width: 5, cell: |device| level(device, Metric::Utilisation) },
    Column { title: "TEMP", rank: 3, width: 5, cell: |device| level(device, Metric::Temperature) },
    Column { title: "CLOCK", rank: 6, width: 8, cell: |device| level(device, Metric::Clock) },
    Column { title: "MEMORY", rank: 5, width: 0, cell: |device| against_limit(device, Metric::Memory) },
    Column { title: "LIMITED", rank: 4, width: 0, cell: throttling },
];

fn model(device: DeviceFigures) -> Option<Line<'static>> {
    Some(Line::from(fitted(&device.report.name, MODEL_WIDTHS.1)).left_aligned())
}

fn bar(device: DeviceFigures) -> Option<Line<'static>> {
    let part = device.value(Metric::Power)? / device.track.limit(Metric::Power)?;
    let full = ((part * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    let colour = [(0.9, Color::Red), (0.6, Color::Yellow)].into_iter().find(|(least, _)| part >= *least);
    let used = "■".repeat(full).fg(colour.map_or(Color::Green, |(_, colour)| colour));
    Some(vec![used, Span::styled("·".repeat(BAR_WIDTH - full), FAINT)].into())
}

fn level(device: DeviceFigures, metric: Metric) -> Option<Line<'static>> {
    let sign = if metric == Metric::Power && device.is_estimated() { "~" } else { "" };
    let is_expected = device.track.curve(metric).end().is_some()
        || (metric == Metric::Power && device.track.device().meters_energy());
    let value = device.value(metric).map(|value| format!("{sign}{}", metric.show(value)));
    value.or_else(|| is_expected.then(|| "–".into())).map(Line::from)
}

/// `671/700 W`, or `512 MiB/80.0 GiB` where the units differ.
fn against_limit(device: DeviceFigures, metric: Metric) -> Option<Line<'static>> {
    let value = level(device, metric)?.to_string();
    let Some(limit) = device.track.limit(metric).map(|limit| metric.show(limit)) else {
        return Some(value.into());
    };
    let unit = limit.rfind(' ').map_or("", |space| &limit[space..]);
    Some(format!("{}/{limit}", value.strip_suffix(unit).unwrap_or(&value)).into())
}

fn energy(device: DeviceFigures) -> Option<Line<'static>> {
    let sign = if device.is_estimated() { "~" } else { "" };
    let text = match (device.energy().get(), device.report.partial_energy_j) {
        (Some(_), _) => format!("{sign}{}", device.energy()),
        (None, Some(least)) => format!("≥ {sign}{least}"),
        (None, None) => "–".into(),
    };
    device.track.device().meters_energy().then(|| text.into())
}

fn throttling(device: DeviceFigures) -> Option<Line<'static>> {
    let reasons = device.throttling();
    // A device with a limit keeps the column there while nothing holds it back.
    let is_watched = !reasons.is_empty() || device.track.limit(Metric::Power).is_some();
    is_watched.then(|| fitted(&reasons, 19).red().bold().into())
}

pub fn draw(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    let rows = usize::from(area.height - 1);
    let first = (scene.view.selected / rows * rows).min(scene.devices.len() - rows);
    let shown = &scene.devices[first..first + rows];
    let gap = if area.width < 100 { 1 } else { 2 };

    let mut labels = vec![match scene.devices.len() {
        count if count > rows => Line::from(format!(" {}/{count}", scene.view.selected + 1)),
        _ => Line::default(),
    }];
    labels.extend((first..).zip(shown).map(|(place, &device)| {
        let pointer = if place == scene.view.selected { "▶" } else { " " };
        Line::from(format!("{pointer}{}", fitted_label(&scene.label(device), area.width / 3)))
            .fg(colour(place))
            .bold()
    }));
    let widest = |cells: &[Line]| cells.iter().map(Line::width).max().unwrap_or(0) as u16;
    let mut room = area.width - widest(&labels);
    let mut table = vec![(0, widest(&labels), labels)];

    let mut ranked: Vec<_> = (1..).zip(&COLUMNS).collect();
    ranked.sort_by_key(|(_, column)| column.rank);
    for (place, column) in ranked {
        let cells: Vec<_> = shown.iter().map(|&device| (column.cell)(device)).collect();
        let Some(alignment) =
            cells.iter().flatten().next().map(|cell| cell.alignment.unwrap_or(Alignment::Right))
        else {
            continue;
        };
        let cells = [Some(Line::from(column.title))].into_iter().chain(cells);
        let mut cells: Vec<_> = cells.map(|cell| cell.unwrap_or_default().alignment(alignment)).collect();
        if column.title == "MODEL" {
            let most = room.saturating_sub(gap).max(MODEL_WIDTHS.0);
            cells.iter_mut().for_each(|cell| *cell = fitted(&cell.to_string(), most).into());
        }
        let width = widest(&cells).max(column.width);
        if let Some(left) = room.checked_sub(width + gap) {
            room = left;
            table.push((place, width, cells));
        }
    }
    table.sort_by_key(|(place, ..)| *place);

    let mut x = area.x;
    for (_, width, cells) in table {
        for (y, cell) in (area.y..).zip(cells) {
            cell.render(Rect::new(x, y, width, 1), buffer);
        }
        x += width + gap;
    }
    buffer.set_style(Rect { height: 1, ..area }, FAINT);
}
