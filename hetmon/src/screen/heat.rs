//! Heat maps: a line for each device and core, with time running to the right.

use super::scene::{FAINT, Scene, duration, fitted_label, heading, panel};
use crate::state::{History, Metric};
use hetmeter::curve::Curve;
use ratatui::prelude::*;

/// From dark blue through purple and orange to yellow, ever lighter.
const COLOURS: [u8; 10] = [17, 54, 55, 91, 126, 161, 166, 208, 214, 226];
const SHADES: [&str; 5] = ["·", "░", "▒", "▓", "█"];

struct Strip<'a> {
    label: String,
    history: &'a History,
    curve: &'a Curve,
}

/// Those of utilisation and temperature that anything has told of.
pub fn metrics<'a>(scene: &'a Scene) -> impl Iterator<Item = Metric> + 'a {
    [Metric::Utilisation, Metric::Temperature].into_iter().filter(|&metric| {
        let mut tracks = scene.devices.iter().map(|device| device.track);
        tracks.any(|track| track.curve(metric).end().is_some() || !track.cores(metric).is_empty())
    })
}

fn range(metric: Metric) -> (f64, f64) {
    if metric == Metric::Temperature { (20.0, 100.0) } else { (0.0, 1.0) }
}

fn cell(part: f64, colour: bool) -> (&'static str, Color) {
    let step = |steps: usize| ((part * steps as f64) as usize).min(steps - 1);
    (if colour { "█" } else { SHADES[step(SHADES.len())] }, Color::Indexed(COLOURS[step(COLOURS.len())]))
}

/// The devices of all nodes, then the cores of the selected one. Where lines are short, neighbours
/// share one, which shows the highest of them.
pub fn draw(scene: &Scene, metric: Metric, area: Rect, buffer: &mut Buffer) {
    let (low, high) = range(metric);
    let ramp = (0..5)
        .map(|step| cell(f64::from(step) / 4.0, scene.view.colour))
        .map(|(shade, colour)| if scene.view.colour { "■" } else { shade }.fg(colour));
    let legend =
        [format!(" {low} ").into()]
            .into_iter()
            .chain(ramp)
            .chain([format!(" {} ", metric.show(high)).into()]);
    let inner = panel(heading(format!("{metric:?}")), legend.collect(), area, buffer);

    let core_holder = scene.selected().node.history;
    let cores = core_holder.tracks.iter().flat_map(|track| track.cores(metric)).enumerate();
    let cores: Vec<_> =
        cores.map(|(core, curve)| Strip { label: core.to_string(), history: core_holder, curve }).collect();
    let devices = scene.devices.iter().map(|&device| Strip {
        label: scene.label(device),
        history: device.node.history,
        curve: device.track.curve(metric),
    });
    let devices: Vec<_> = devices.filter(|strip| strip.curve.end().is_some()).collect();

    let lines = usize::from(inner.height);
    let device_lines = devices.len().min(lines.saturating_sub(cores.len()).max(lines / 2)).max(1);
    let mut groups: Vec<_> = grouped(&devices, device_lines, "").collect();
    groups.extend(grouped(&cores, lines.saturating_sub(groups.len()).max(1), "core "));
    let widest = groups.iter().map(|(label, _)| Span::raw(label).width()).max().unwrap_or(0);
    let gutter = widest.min((inner.width * 2 / 5).into()) as u16 + 1;
    let columns = usize::from(inner.width - gutter);
    for ((label, strips), row) in groups.iter().zip(inner.rows()) {
        Line::from(fitted_label(label, gutter - 1)).render(row, buffer);
        let mut highest = vec![None; columns];
        let mut window = None;
        for strip in *strips {
            window.take_if(|(history, _)| !std::ptr::eq(*history, strip.history));
            let (_, (from, to)) =
                *window.get_or_insert_with(|| (strip.history, scene.window(strip.history, columns)));
            for (highest, mean) in highest.iter_mut().zip(strip.curve.means(from, to, columns)) {
                *highest = if mean > *highest { mean } else { *highest };
            }
        }
        for (x, value) in (row.x + gutter..).zip(highest).filter_map(|(x, value)| Some((x, value?))) {
            let (shade, colour) = cell((value - low) / (high - low), scene.view.colour);
            buffer[(x, row.y)].set_symbol(shade).set_fg(colour);
        }
    }
    let axis = Rect::new(inner.x + gutter, inner.bottom(), columns as u16, 1);
    Line::styled(format!(" -{} ", duration(scene.view.back + scene.view.span())), FAINT).render(axis, buffer);
}

fn grouped<'a>(
    strips: &'a [Strip],
    lines: usize,
    prefix: &'a str,
) -> impl Iterator<Item = (String, &'a [Strip<'a>])> {
    strips.chunks(strips.len().div_ceil(lines).max(1)).map(move |group| match group {
        [first, .., last] => (format!("{prefix}{}-{}", first.label, last.label), group),
        _ => (format!("{prefix}{}", group[0].label), group),
    })
}
