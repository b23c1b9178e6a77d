//! Series over two axes.

use crate::axis::{Axis, Scale};
use crate::canvas::{self, Area, Drawn, GRID, INK, Swatch};
use hetcore::text::printable;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use std::collections::{HashMap, HashSet};

type Plot<'a> = DrawingArea<SVGBackend<'a>, Cartesian2d<Scale, Scale>>;

const LANE_HEIGHT: u32 = 8;
const MOST_LANES: usize = 8;

/// How a series' points are drawn.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    /// Joined by straight lines.
    Line,
    /// Each value holds until the next point's x, also where that point is a gap.
    Steps,
    /// Not joined.
    Dots,
    /// Dots joined by straight lines.
    LineAndDots,
    /// Joined by thin dashed lines.
    Dashed,
}

/// Named points. A point whose value is NaN is a gap.
#[derive(Debug, Clone)]
pub struct Series {
    /// Its name in the legend. Without one, it is not listed.
    pub name: String,
    /// How it is drawn.
    pub style: Style,
    /// `(x, y)`, in the order in which they are joined.
    pub points: Vec<(f64, f64)>,
    /// Its number in the palette, to keep a colour across charts. By default, its place in the chart.
    pub colour: Option<usize>,
}

impl Series {
    /// A series in the next free colour.
    pub fn new(name: impl Into<String>, style: Style, points: Vec<(f64, f64)>) -> Self {
        Self { name: name.into(), style, points, colour: None }
    }
}

/// A shaded stretch of the x axis. Regions may nest, overlap and repeat; each name has one colour.
#[derive(Debug, Clone)]
pub struct Region {
    /// Its name in the legend.
    pub name: String,
    /// Where it begins.
    pub start: f64,
    /// Where it ends.
    pub end: f64,
}

/// A ringed point with a text beside it.
#[derive(Debug, Clone)]
pub struct Mark {
    /// The text.
    pub label: String,
    /// `(x, y)`.
    pub at: (f64, f64),
}

/// Series over two axes, with the legend beside them.
#[derive(Debug, Clone)]
pub struct Chart {
    /// The heading.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The data.
    pub series: Vec<Series>,
    /// Shaded behind the data, and drawn as bars above it, one lane for each depth of nesting.
    pub regions: Vec<Region>,
    /// Points to call out.
    pub marks: Vec<Mark>,
    /// Values of y at which a grey line crosses the chart.
    pub levels: Vec<f64>,
    /// Width and height in pixels, without the legend.
    pub size: (u32, u32),
}

impl Chart {
    /// An empty chart.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let (series, regions, marks, levels) = Default::default();
        Self { title: title.into(), x, y, series, regions, marks, levels, size: (760, 420) }
    }

    /// The chart as an SVG document.
    pub fn svg(&self) -> String {
        let mut legend: Vec<_> = (self.series.iter().enumerate())
            .map(|(place, series)| {
                let swatch = if series.style == Style::Dots { Swatch::Dot } else { Swatch::Line };
                (series.name.as_str(), swatch, canvas::colour(series.colour.unwrap_or(place)))
            })
            .collect();
        let mut shades = HashMap::new();
        for region in &self.regions {
            shades.entry(region.name.as_str()).or_insert_with(|| {
                let colour = canvas::colour(legend.len());
                legend.push((&region.name, Swatch::Shade, colour));
                colour
            });
        }
        let (width, height) = (self.size.0.max(240), self.size.1.max(200));
        let legend_width = 44 + canvas::label_width(legend.iter().map(|entry| entry.0)).max(56);
        canvas::page(&self.title, (width + legend_width, height), |page| {
            let (left, right) = page.split_horizontally(width);
            let lanes = self.lanes();
            let plot = self.draw_axes(&left, lanes.len() as u32 * LANE_HEIGHT)?;
            draw_regions(&left, &plot, &lanes, &shades)?;
            let span = plot.get_x_range();
            for &level in self.levels.iter().filter(|&&level| self.y.shows(level)) {
                plot.draw(&PathElement::new([(span.start, level), (span.end, level)], INK.mix(0.6)))?;
            }
            for (series, entry) in self.series.iter().zip(&legend) {
                self.draw_series(&plot, series, entry.2)?;
            }
            self.draw_marks(&plot)?;
            legend.retain(|entry| !entry.0.is_empty());
            canvas::legend(&right, &legend)
        })
    }

    fn shows(&self, &(x, y): &(f64, f64)) -> bool {
        self.x.shows(x) && self.y.shows(y)
    }

    /// The regions, each in the first lane that is free at its start, so that inner ones lie below outer ones.
    fn lanes(&self) -> Vec<Vec<&Region>> {
        let mut regions: Vec<_> = self
            .regions
            .iter()
            .filter(|region| self.x.shows(region.start) && self.x.shows(region.end))
            .collect();
        regions.sort_by(|a, b| a.start.total_cmp(&b.start).then(b.end.total_cmp(&a.end)));
        let mut lanes: Vec<Vec<&Region>> = Vec::new();
        for region in regions {
            let free = lanes.iter().position(|lane| lane.last().is_none_or(|last| last.end <= region.start));
            let lane = free.unwrap_or(lanes.len()).min(MOST_LANES - 1);
            lanes.resize(lanes.len().max(lane + 1), Vec::new());
            lanes[lane].push(region);
        }
        lanes
    }

    fn draw_axes<'a>(
        &self,
        area: &Area<'a>,
        headroom: u32,
    ) -> Result<Plot<'a>, DrawingAreaErrorKind<std::io::Error>> {
        let marks = self.marks.iter().map(|mark| &mark.at);
        let points = self.series.iter().flat_map(|series| &series.points).chain(marks);
        let edges = self.regions.iter().flat_map(|region| [region.start, region.end]);
        let x = self.x.fit(points.clone().map(|point| point.0).chain(edges));
        let y = self.y.fit(points.map(|point| point.1).chain(self.levels.iter().copied()));
        let mut chart = ChartBuilder::on(area)
            .margin_top(headroom + 6)
            .margin_right(18)
            .margin_left(8)
            .margin_bottom(6)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .x_labels(area.dim_in_pixel().0 as usize / 60)
            .y_labels(10)
            .label_style(canvas::font(15))
            .x_desc(printable(&self.x.title))
            .y_desc(printable(&self.y.title))
            .draw()?;
        Ok(chart.plotting_area().clone())
    }

    fn draw_series(&self, plot: &Plot, series: &Series, colour: RGBColor) -> Drawn {
        let mut points = Vec::new();
        for (index, point) in series.points.iter().enumerate() {
            points.push(*point);
            if let (Style::Steps, Some(next)) = (series.style, series.points.get(index + 1)) {
                points.push((next.0, point.1));
            }
        }
        let width = if points.len() > 1500 { 1 } else { 2 };
        for run in points.split(|point| !self.shows(point)) {
            if series.style == Style::Dashed {
                plot.draw(&DashedPathElement::new(run.iter().copied(), 5, 4, colour))?;
            } else if series.style != Style::Dots && run.len() > 1 {
                let mut line = run.to_vec();
                line.dedup_by_key(|point| plot.map_coordinate(point));
                plot.draw(&PathElement::new(line, colour.stroke_width(width)))?;
            }
            if matches!(series.style, Style::Dots | Style::LineAndDots) || run.len() == 1 {
                run.iter().try_for_each(|&point| plot.draw(&Circle::new(point, 3, colour.filled())))?;
            }
        }
        Ok(())
    }

    fn draw_marks(&self, plot: &Plot) -> Drawn {
        let (columns, _) = plot.get_pixel_range();
        let mut taken: Vec<(i32, i32)> = Vec::new();
        for mark in self.marks.iter().filter(|mark| self.shows(&mark.at)) {
            let (x, y) = plot.map_coordinate(&mark.at);
            let near_edge =
                x + 10 + canvas::label_width([mark.label.as_str()].into_iter()) as i32 > columns.end;
            let (side, across) = if near_edge { (HPos::Right, -8) } else { (HPos::Left, 8) };
            let is_free =
                |down: &i32| taken.iter().all(|at| (at.0 - x).abs() > 130 || (at.1 - y - down).abs() > 12);
            let down = [13, 27, 41, -13, -27, -41].into_iter().find(is_free).unwrap_or(13);
            taken.push((x, y + down));
            let text = Text::new(canvas::label(&mark.label), (across, down), canvas::anchored(14, side));
            plot.draw(&(EmptyElement::at(mark.at) + Circle::new((0, 0), 6, INK) + text))?;
        }
        Ok(())
    }
}

fn draw_regions(area: &Area, plot: &Plot, lanes: &[Vec<&Region>], shades: &HashMap<&str, RGBColor>) -> Drawn {
    let (left, top) = area.get_base_pixel();
    let rows = plot.get_pixel_range().1;
    let column = |x: f64| plot.map_coordinate(&(x, plot.get_y_range().end)).0 - left;
    for (depth, lane) in lanes.iter().enumerate() {
        let bar = 4 + depth as i32 * LANE_HEIGHT as i32;
        // Repeats within one pixel are drawn once, which keeps the file small.
        let mut drawn = HashSet::new();
        for region in lane {
            let start = column(region.start);
            let end = column(region.end).max(start + 1);
            if drawn.insert((start, end)) {
                let colour = shades[region.name.as_str()];
                let behind = [(start, rows.start - top), (end, rows.end - top)];
                let above = [(start, bar), (end, bar + LANE_HEIGHT as i32 - 2)];
                area.draw(&Rectangle::new(behind, colour.mix(0.12).filled()))?;
                area.draw(&Rectangle::new(above, colour.mix(0.6).filled()))?;
            }
        }
    }
    Ok(())
}
