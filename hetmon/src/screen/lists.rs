//! The panels of text: processes, regions and help.

use super::scene::{FAINT, Scene, colour, fitted, heading, panel};
use hetcore::text::printable;
use hetmeter::Absent;
use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

/// The least room for a name before the figures beside it give way.
const NAME_WIDTH: usize = 8;

const KEYS: [(&str, &str); 13] = [
    ("1-5", "power, utilisation, temperature, clock, memory"),
    ("↑ ↓", "choose a device, or move in a list"),
    ("o", "only that device's curve, or all"),
    ("Tab", "heat maps, processes, regions, and back"),
    ("Space", "pause the picture; sampling goes on"),
    ("+ -", "zoom in and out"),
    ("← →", "scroll in time; → skips ahead in a replay"),
    ("Esc", "back to the overview, then to the present"),
    ("e", "count energy from now"),
    ("r", "start or stop a recording in this folder"),
    ("[ ]", "replay slower or faster"),
    ("?", "this help"),
    ("q", "quit"),
];

/// Names on the left, and figures on the right of which the last give way first.
pub struct List {
    title: &'static str,
    columns: [&'static str; 3],
    rows: Vec<(String, Color, [String; 3])>,
    if_empty: &'static str,
}

pub fn processes(scene: &Scene) -> List {
    let mut rows = Vec::new();
    for (place, &device) in scene.devices.iter().enumerate() {
        for process in device.status().and_then(|status| status.processes.as_ref()).into_iter().flatten() {
            let memory = process.memory_bytes.map_or("–".into(), |memory| memory.to_string());
            let name = process.name.clone().unwrap_or("?".into());
            rows.push((name, colour(place), [scene.label(device), process.pid.to_string(), memory]));
        }
    }
    List {
        title: "Processes",
        columns: ["DEVICE", "PID", "MEMORY"],
        rows,
        if_empty: "No process is seen on a GPU.",
    }
}

/// Those of the selected device's node.
pub fn regions(scene: &Scene) -> List {
    let node = scene.selected().node;
    let sign = if node.run.estimated { "~" } else { "" };
    let rows = node.run.region_totals.iter().map(|total| {
        let lane = node.history.lanes.iter().position(|lane| *lane.name == *total.name).unwrap_or(0);
        let energy = total.energy.get().map_or("–".into(), |_| format!("{sign}{}", total.energy));
        (
            total.name.to_string(),
            colour(lane + 1),
            [energy, total.wall_s.to_string(), total.count.to_string()],
        )
    });
    let if_empty =
        "No region is marked. Start hetmon with --marks PATH, and a program with HETTIME_MARKS=PATH.";
    List { title: "Regions", columns: ["ENERGY", "TIME", "COUNT"], rows: rows.collect(), if_empty }
}

impl List {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Draws from the row `scroll` on, or from an earlier one to fill the panel, and gives that row.
    pub fn draw(self, scroll: usize, area: Rect, buffer: &mut Buffer) -> usize {
        let (count, room) = (self.rows.len(), usize::from(area.height.saturating_sub(3)));
        let scroll = scroll.min(count.saturating_sub(room));
        let place = if count > room {
            format!(" {}-{} of {count} ", scroll + 1, scroll + room)
        } else {
            String::new()
        };
        let inner = panel(heading(self.title), place.into(), area, buffer);
        if self.is_empty() {
            Paragraph::new(self.if_empty).wrap(Wrap { trim: true }).render(inner, buffer);
            return 0;
        }
        let mut rows = vec![("NAME".to_owned(), Color::DarkGray, self.columns.map(String::from))];
        rows.extend(self.rows.into_iter().skip(scroll).take(room));
        let width =
            |column: usize| rows.iter().map(|row| Span::raw(&row.2[column]).width() + 2).max().unwrap_or(0);
        let mut widths: Vec<_> = (0..self.columns.len()).map(width).collect();
        while widths.iter().sum::<usize>() + NAME_WIDTH > inner.width.into() && widths.pop().is_some() {}
        for ((name, colour, figures), row) in rows.iter().zip(inner.rows()) {
            let figures: String =
                figures.iter().zip(&widths).map(|(figure, width)| format!("{figure:>width$}")).collect();
            let name = fitted(name, inner.width - widths.iter().sum::<usize>() as u16);
            Line::from(figures).right_aligned().render(row, buffer);
            Line::from(name.fg(*colour)).render(row, buffer);
        }
        buffer.set_style(Rect { height: 1, ..inner }, FAINT);
        scroll
    }
}

pub fn absence(absent: &Absent) -> String {
    let cure = absent.cure.as_ref().map_or(String::new(), |cure| format!("; {cure}"));
    format!("No {}: {}{cure}", absent.what, absent.reason)
}

/// The keys, and in full what is missing or wrong. Gives the first line that it has drawn.
pub fn help(scene: &Scene, area: Rect, buffer: &mut Buffer) -> usize {
    let keys =
        KEYS.iter().map(|(key, what)| Line::from(vec![format!(" {key:<6}").cyan().bold(), (*what).into()]));
    let signs = ["", " ± is an error bound, ≥ a lower limit after a gap, ~ an estimate, – a missing value."];
    let mut lines: Vec<_> = keys.chain(signs.map(Line::from)).collect();
    if let Some(node) = scene.devices.get(scene.view.selected).map(|device| device.node) {
        let problems = node
            .devices()
            .filter_map(|device| Some(format!("{}: {}", device.id(), device.report.problem.as_ref()?)));
        let remarks =
            problems.chain(node.run.absent.iter().map(absence)).chain(node.run.warnings.iter().cloned());
        lines.extend(remarks.map(|remark| Line::from(format!(" {}", printable(&remark))).yellow()));
    }
    let inner = panel(heading("Help"), Line::default(), area, buffer);
    let scroll = scene.view.scroll.min(lines.len() - 1);
    Paragraph::new(lines.split_off(scroll)).wrap(Wrap { trim: false }).render(inner, buffer);
    scroll
}
