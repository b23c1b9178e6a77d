//! Curves over time, with the regions below them.

use super::scene::{COLOURS, FAINT, Scene, colour, duration, fitted, heading, panel};
use crate::figures::DeviceFigures;
use crate::state::{Metric, RegionLane};
use hetcore::units::Seconds;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::canvas::{Canvas, Painter, Shape};

/// The room for a value or a region's name left of the curves.
const GUTTER: u16 = 10;
/// The dots in a cell of braille.
const DOTS: Size = Size::new(2, 4);

/// One curve, as a height in dots for each column of dots.
struct Trace {
    heights: Vec<Option<usize>>,
    rows: usize,
    filled: bool,
    colour: Color,
}

impl Shape for Trace {
    fn draw(&self, painter: &mut Painter) {
        let mut before = None;
        for (x, &height) in self.heights.iter().enumerate() {
            if let Some(height) = height {
                let from = if self.filled { 0 } else { before.unwrap_or(height) };
                (from.min(height)..=from.max(height))
                    .for_each(|y| painter.paint(x, self.rows - 1 - y, self.colour));
            }
            before = height;
        }
    }
}

/// The chosen metric of the selected device, and of its neighbours while the colours last.
pub fn large(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    let (metric, selected) = (scene.metric(), scene.view.selected);
    let places = (0..scene.devices.len()).filter(|&place| {
        let is_shown =
            if scene.view.solo { place == selected } else { place / COLOURS == selected / COLOURS };
        is_shown && scene.devices[place].track.curve(metric).end().is_some()
    });
    let mut places: Vec<_> = places.collect();
    let legend =
        places.iter().map(|&place| format!(" {} ", scene.label(scene.devices[place])).fg(colour(place)));
    let legend = if places == [selected] { Line::default() } else { legend.collect() };
    let inner = panel(summary(scene, area.width), legend, area, buffer);
    places.sort_by_key(|&place| place == selected);

    let history = scene.selected().node.history;
    let columns = inner.width - GUTTER;
    let (from, to) = scene.window(history, (columns * DOTS.width).into());
    let lanes = history.lanes.iter().enumerate().filter(|(_, lane)| lane.overlaps(from, to));
    let mut lanes: Vec<_> = lanes.collect();
    lanes.sort_by(|(_, a), (_, b)| b.last_open().total_cmp(&a.last_open()));
    lanes.truncate((inner.height / 3).into());
    lanes.sort_by_key(|(index, _)| *index);
    let [plot, lanes_area] = Layout::vertical([Fill(1), Length(lanes.len() as u16)]).areas(inner);
    curves(scene, metric, &places, plot, buffer);
    for ((index, lane), row) in lanes.into_iter().zip(lanes_area.rows()) {
        region(lane, from, to, columns).fg(colour(index + 1)).render(row, buffer);
    }
    time_axis(scene, Rect::new(inner.x + GUTTER, inner.bottom(), columns, 1), buffer);
}

/// Another metric of the selected device.
pub fn small(scene: &Scene, metric: Metric, area: Rect, buffer: &mut Buffer) {
    let key = Line::styled(format!(" {} ", metric as usize + 1), FAINT);
    let inner = panel(heading(name(metric, scene.selected())), key, area, buffer);
    curves(scene, metric, &[scene.view.selected], inner, buffer);
}

fn name(metric: Metric, device: DeviceFigures) -> String {
    if metric == Metric::Power && device.is_estimated() {
        "Estimated power".into()
    } else {
        format!("{metric:?}")
    }
}

fn summary(scene: &Scene, width: u16) -> Line<'static> {
    let (metric, device) = (scene.metric(), scene.selected());
    let (from, to) = scene.window(device.node.history, usize::from((width - 2 - GUTTER) * DOTS.width));
    let curve = device.track.curve(metric);
    let peak = curve.steps(from, to).map(|(.., value)| value).fold(f64::MIN, f64::max);
    let parts = match curve.mean(from, to) {
        Some(mean) => vec![format!("mean {} ", metric.show(mean)), format!("peak {} ", metric.show(peak))],
        None => vec!["no readings ".into()],
    };
    let mut line = heading(format!("{} of {}", name(metric, device), scene.label(device)));
    for part in parts {
        if line.width() + part.len() + 3 < width.into() {
            line.push_span(format!(" {part}"));
        }
    }
    line
}

fn curves(scene: &Scene, metric: Metric, places: &[usize], area: Rect, buffer: &mut Buffer) {
    let [gutter, plot] = Layout::horizontal([Length(GUTTER), Fill(1)]).areas(area);
    let (columns, rows) = (usize::from(plot.width * DOTS.width), usize::from(plot.height * DOTS.height));
    if places.is_empty() || rows == 0 {
        return;
    }
    let means = |&place: &usize| {
        let device = scene.devices[place];
        let (from, to) = scene.window(device.node.history, columns);
        device.track.curve(metric).means(from, to, columns).collect::<Vec<_>>()
    };
    let means: Vec<_> = places.iter().map(means).collect();
    let limit =
        places.iter().filter_map(|&place| scene.devices[place].track.limit(metric)).fold(0.0, f64::max);
    let top = scale(metric, means.iter().flatten().flatten().copied().fold(0.0, f64::max), limit);

    let filled = places.len() == 1 && metric == scene.metric();
    let paint = |canvas: &mut ratatui::widgets::canvas::Context| {
        for (&place, means) in places.iter().zip(&means) {
            let height = |value: f64| ((value / top * (rows - 1) as f64).round() as usize).min(rows - 1);
            let heights = means.iter().map(|mean| mean.map(height)).collect();
            canvas.draw(&Trace { heights, rows, filled, colour: colour(place) });
        }
    };
    Canvas::default().paint(paint).render(plot, buffer);
    let last = gutter.height - 1;
    for (row, area) in (0..).zip(gutter.rows()) {
        let value = match row {
            0 => Some(top),
            _ if row == last => Some(0.0),
            _ => (last >= 6 && row == last / 2).then_some(top / 2.0),
        };
        let label = value.map_or("│".into(), |value| format!("{} ┤", metric.show(value)));
        Line::styled(label, FAINT).right_aligned().render(area, buffer);
    }
}

/// The top of the scale: the device's own limit if the values keep to it, else a round number.
fn scale(metric: Metric, highest: f64, limit: f64) -> f64 {
    let least = match metric {
        Metric::Temperature => 100.0,
        _ => 1.0,
    };
    let highest = highest.max(least);
    if highest <= limit {
        return limit;
    }
    let decade = 10f64.powf(highest.log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].into_iter().map(|step| step * decade);
    steps.into_iter().find(|&top| top >= highest).unwrap_or(10.0 * decade)
}

fn region(lane: &RegionLane, from: Seconds, to: Seconds, columns: u16) -> Line<'static> {
    let edge = |column: u16| from + (to - from) * (f64::from(column) / f64::from(columns));
    let bar =
        (0..columns).map(|column| if lane.overlaps(edge(column), edge(column + 1)) { '━' } else { ' ' });
    let name = Span::raw(fitted(&lane.name, GUTTER - 1));
    let indent = " ".repeat(usize::from(GUTTER - 1).saturating_sub(name.width()));
    vec![indent.into(), name, " ".into(), bar.collect::<String>().into()].into()
}

/// Times before the latest reading, on the lower edge of the frame.
fn time_axis(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    for (part, alignment) in [(1.0, Alignment::Left), (0.5, Alignment::Center), (0.0, Alignment::Right)] {
        let ago = scene.view.back + scene.view.span() * part;
        let label = if ago.0 == 0.0 { " now ".into() } else { format!(" -{} ", duration(ago)) };
        Line::from(label).alignment(alignment).render(area, buffer);
    }
}
