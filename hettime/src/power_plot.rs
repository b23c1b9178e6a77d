//! The plot of a single run: each device's power over time, with the regions shaded.

use crate::results::{Results, label};
use anyhow::Result;
use hetcore::units::Seconds;
use hetmeter::curve::{Curve, PowerCurve, Resolution};
use hetmeter::recording::{Observer, ReadError, Reader};
use hetmeter::{Event, Run};
use hetplots::{Axis, Chart, Region, Series, Style};
use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

/// The values kept of each device: several for each pixel.
const VALUES: usize = 4096;
const SIZE: (u32, u32) = (900, 420);
/// The names that are shaded, which are those that take the most time.
const MOST_NAMES: usize = 12;

/// The power in the latest run that it was told of.
#[derive(Default)]
pub struct PowerPlot {
    curves: Vec<PowerCurve>,
}

impl Observer for PowerPlot {
    fn event(&mut self, event: &Event) {
        if let Event::Setup(setup) = event {
            let metered = setup.devices.iter().filter(|device| device.meters_energy());
            let begin = |device| PowerCurve::new(setup, device, Curve::new(VALUES, Resolution::Even));
            self.curves = metered.map(begin).collect();
        }
        self.curves.iter_mut().for_each(|curve| curve.push(event));
    }
}

impl PowerPlot {
    /// Takes the readings in a recording. Other results have none, and a pipe cannot be read twice.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        if path.is_file() {
            match Reader::new(BufReader::new(File::open(path)?)) {
                Err(ReadError::NotARecording) => {}
                reader => reader?.try_for_each(|event| event.map(|event| self.event(&event)))?,
            }
        }
        Ok(())
    }

    /// The plot, if the results are of one run and its power is known.
    pub fn svg(&self, results: &Results) -> Result<Option<String>> {
        let ([run], None) = (&results.runs[..], &results.job) else { return Ok(None) };
        let series: Vec<_> = self.curves.iter().filter_map(|curve| series(curve, run)).collect();
        if series.is_empty() {
            return Ok(None);
        }
        let estimated = if run.estimated { " (estimated)" } else { "" };
        let cut = if run.cut { ", cut short" } else { "" };
        let title = format!("{}{estimated} in {}{cut}: {}", run.energy, run.wall_s, label(&run.subject));
        let chart = Chart::new(title, Axis::from_zero("time (s)"), Axis::from_zero("power (W)"));
        Ok(Some(Chart { series, regions: regions(run)?, size: SIZE, ..chart }.svg()))
    }
}

fn series(power: &PowerCurve, run: &Run) -> Option<Series> {
    let start = run.start_monotonic_s;
    let mut points = Vec::new();
    for (from, to, watts) in power.curve().steps(start, start + run.wall_s) {
        // Each step ends in a gap, unless the next begins there.
        points.pop_if(|(end, _)| *end == (from - start).0);
        points.extend([((from - start).0, watts), ((to - start).0, f64::NAN)]);
    }
    let device = power.device();
    let name = if device.estimated { format!("{} (estimated)", device.id) } else { device.id.clone() };
    (!points.is_empty()).then(|| Series::new(name, Style::Steps, points))
}

/// Occurrences of a name that overlap, or lie within a pixel of each other, are shaded as one.
fn regions(run: &Run) -> Result<Vec<Region>> {
    let mut totals: Vec<_> = run.region_totals.iter().collect();
    totals.sort_by(|a, b| b.wall_s.0.total_cmp(&a.wall_s.0));
    let mut shaded: HashMap<Arc<str>, Vec<(Seconds, Seconds)>> =
        totals.iter().take(MOST_NAMES).map(|total| (total.name.clone(), Vec::new())).collect();
    let pixel = run.wall_s / f64::from(SIZE.0);
    for region in run.regions.iter() {
        let region = region?;
        let Some(spans) = shaded.get_mut(&region.name) else { continue };
        let mut start = region.start_s;
        // They come in the order of their ends.
        while let Some((earlier, _)) = spans.pop_if(|(_, end)| start - *end < pixel) {
            start = Seconds(start.0.min(earlier.0));
        }
        spans.push((start, region.start_s + region.wall_s));
    }
    let in_order = run.region_totals.iter().filter_map(|total| shaded.remove_entry(&total.name));
    let regions = in_order.flat_map(|(name, spans)| {
        spans.into_iter().map(move |(start, end)| Region {
            name: name.to_string(),
            start: start.0,
            end: end.0,
        })
    });
    Ok(regions.collect())
}
