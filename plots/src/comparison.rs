//! Several things side by side, in one panel for each quantity.

use crate::axis::Axis;
use crate::canvas::{self, Area, Drawn, GRID, INK, TITLE_HEIGHT};
use hetcore::text::printable;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

const ROW_HEIGHT: u32 = 40;
const PANEL_WIDTH: u32 = 380;
const AXIS_HEIGHT: u32 = 50;

/// One thing's value in one panel.
#[derive(Debug, Clone, Default)]
pub struct Entry {
    /// The length of the bar.
    pub mean: f64,
    /// How far the error bar reaches to each side.
    pub error: Option<f64>,
    /// The single runs, drawn as dots.
    pub runs: Vec<f64>,
}

/// One quantity of all the things.
#[derive(Debug, Clone)]
pub struct Panel {
    /// The quantity's axis, usually [`Axis::from_zero`]. On a logarithmic one, bars start at 1.
    pub axis: Axis,
    /// One entry for each of the comparison's names; `None` is shown as "not measured".
    pub entries: Vec<Option<Entry>>,
}

/// A row for each name and a panel for each quantity.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// The heading.
    pub title: String,
    /// What is compared, from the top down.
    pub names: Vec<String>,
    /// The quantities, from left to right.
    pub panels: Vec<Panel>,
}

impl Comparison {
    /// The comparison as an SVG document.
    pub fn svg(&self) -> String {
        let names_width = 24 + canvas::label_width(self.names.iter().map(String::as_str));
        let rows = self.names.len().max(1) as u32;
        let panels = self.panels.len().max(1);
        let size =
            (names_width + PANEL_WIDTH * panels as u32, TITLE_HEIGHT + rows * ROW_HEIGHT + AXIS_HEIGHT);
        canvas::page(&self.title, size, |page| {
            let (names, rest) = page.split_horizontally(names_width);
            for (row, name) in self.names.iter().enumerate() {
                let at = (names_width as i32 - 2, (row as u32 * ROW_HEIGHT + ROW_HEIGHT / 2) as i32);
                names.draw_text(&canvas::label(name), &canvas::anchored(15, HPos::Right), at)?;
            }
            let areas = rest.split_evenly((1, panels));
            self.panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area, rows))
        })
    }
}

impl Entry {
    fn bounds(&self) -> Option<(f64, f64)> {
        self.error.map(|error| (self.mean - error, self.mean + error)).filter(|ends| ends.1.is_finite())
    }
}

impl Panel {
    fn draw(&self, area: &Area, rows: u32) -> Drawn {
        let values = self.entries.iter().flatten().flat_map(|entry| {
            entry.runs.iter().copied().chain([entry.mean]).chain(entry.bounds().map(|ends| ends.1))
        });
        let scale = self.axis.fit(values.chain([self.axis.origin()]));
        let start = scale.span.start;
        let mut chart = ChartBuilder::on(area)
            .margin_left(10)
            .margin_right(20)
            .margin_bottom(6)
            .x_label_area_size(AXIS_HEIGHT - 6)
            .build_cartesian_2d(scale, f64::from(rows)..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .x_labels(7)
            .label_style(canvas::font(15))
            .x_desc(printable(&self.axis.title))
            .draw()?;
        let plot = chart.plotting_area();
        for (row, entry) in self.entries.iter().take(rows as usize).enumerate() {
            let (y, colour) = (row as f64 + 0.5, canvas::colour(row));
            let Some(entry) = entry.as_ref().filter(|entry| self.axis.shows(entry.mean)) else {
                plot.draw(&Text::new("not measured", (start, y), canvas::anchored(14, HPos::Left)))?;
                continue;
            };
            let bar = [(self.axis.origin(), y - 0.32), (entry.mean, y + 0.32)];
            plot.draw(&Rectangle::new(bar, colour.mix(0.3).filled()))?;
            for (index, &run) in entry.runs.iter().filter(|&&run| self.axis.shows(run)).enumerate() {
                // The golden ratio spreads equal values evenly over the bar's height.
                let offset = (0.5 + index as f64 * 0.618).fract() - 0.5;
                plot.draw(&Circle::new(
                    (run, y + offset * 0.5),
                    if entry.runs.len() > 10 { 2 } else { 3 },
                    colour.filled(),
                ))?;
            }
            if let Some((low, high)) = entry.bounds() {
                let low = low.max(start);
                let cap = |x| [(x, y - 0.14), (x, y + 0.14)];
                for line in [cap(low), [(low, y), (high, y)], cap(high)] {
                    plot.draw(&PathElement::new(line, INK.stroke_width(2)))?;
                }
            }
        }
        Ok(())
    }
}
