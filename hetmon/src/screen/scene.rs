//! What all parts of one frame draw from, and the look that they share.

use super::view::View;
use crate::figures::{DeviceFigures, NodeFigures};
use crate::state::{History, Metric};
use hetcore::text::printable;
use hetcore::units::Seconds;
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType};

/// The terminal's own colours, which suit its background.
const PALETTE: [Color; 8] = [
    Color::Green,
    Color::Cyan,
    Color::Magenta,
    Color::Yellow,
    Color::Blue,
    Color::Red,
    Color::LightGreen,
    Color::LightMagenta,
];
pub const COLOURS: usize = PALETTE.len();
pub const FAINT: Style = Style::new().fg(Color::DarkGray);
/// Sensors report in turn, so curves end where all that are this close to the latest have reported.
const STRAGGLING: Seconds = Seconds(1.2);

pub struct Scene<'a> {
    pub view: &'a View,
    pub nodes: &'a [NodeFigures<'a>],
    /// Those of all nodes. The selected one is among them.
    pub devices: &'a [DeviceFigures<'a>],
    /// Several nodes are watched, so a device's label names its node.
    pub several: bool,
}

impl<'a> Scene<'a> {
    pub fn selected(&self) -> DeviceFigures<'a> {
        self.devices[self.view.selected]
    }

    pub fn metric(&self) -> Metric {
        let has_power = self.devices.iter().any(|device| device.track.device().meters_energy());
        self.view.metric.unwrap_or(if has_power { Metric::Power } else { Metric::Utilisation })
    }

    pub fn label(&self, device: DeviceFigures) -> String {
        let node = if self.several { format!("{}/", device.node.name) } else { String::new() };
        printable(&(node + device.id())).into_owned()
    }

    /// The time that is shown of a node, in `columns` whose edges stay put while the curves move.
    pub fn window(&self, history: &History, columns: usize) -> (Seconds, Seconds) {
        let ends = history.tracks.iter().filter_map(|track| track.curve(self.metric()).end());
        let fresh = ends.filter(|&end| history.now() - end < STRAGGLING);
        let end = fresh.map(|end| end.0).fold(history.now().0, f64::min) - self.view.back.0;
        let step = self.view.span() / columns.max(1) as f64;
        let to = step * (end / step.0).ceil();
        (to - self.view.span(), to)
    }
}

pub fn colour(index: usize) -> Color {
    PALETTE[index % COLOURS]
}

/// Draws a frame with a title, and gives the room inside.
pub fn panel(title: Line, corner: Line, area: Rect, buffer: &mut Buffer) -> Rect {
    let mut block = Block::bordered().border_type(BorderType::Rounded).border_style(FAINT);
    if title.width() + corner.width() + 4 <= area.width.into() {
        block = block.title(corner.right_aligned());
    }
    let block = block.title(title).title_style(Style::new().fg(Color::Reset));
    (&block).render(area, buffer);
    block.inner(area)
}

pub fn heading(text: impl std::fmt::Display) -> Line<'static> {
    format!(" {text} ").bold().into()
}

/// Text that is never cut without a sign, since a number with digits missing is a wrong one.
pub fn fitted(text: &str, width: u16) -> String {
    let mut text = printable(text).into_owned();
    if Span::raw(&text).width() > width.into() {
        text = text.chars().take(width.into()).collect();
        while Span::raw(&text).width() >= width.into() && text.pop().is_some() {}
        text.push('…');
    }
    text
}

/// A label keeps its end, which tells one device from another.
pub fn fitted_label(label: &str, width: u16) -> String {
    fitted(&label.chars().rev().collect::<String>(), width).chars().rev().collect()
}

/// `45 s`, `2 min` or `4 h`, in the largest unit that keeps it simple.
pub fn duration(time: Seconds) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min")];
    let whole = units.into_iter().find(|(size, _)| time.0 >= 2.0 * size && time.0 % (size / 2.0) == 0.0);
    let (size, unit) = whole.unwrap_or((1.0, "s"));
    format!("{} {unit}", (time.0 / size * 100.0).round() / 100.0)
}
