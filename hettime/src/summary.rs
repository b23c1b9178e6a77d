//! The statistics of each command's repeats.

use crate::cli::Metric;
use crate::results::{Results, label};
use hetcore::stats::{CONFIDENCE, Ratio, Summary, outlier_fences};
use hetcore::units::{JouleSeconds, Joules, Quantity, Seconds, Watts};
use hetmeter::{AboveIdle, Energy, Run};
use std::collections::{BTreeMap, HashMap};

impl Metric {
    pub const ALL: [Self; 5] = [Self::Time, Self::Energy, Self::AboveIdle, Self::Power, Self::Edp];

    pub fn name(self) -> &'static str {
        ["time", "energy", "above idle", "power", "energy × time"][self as usize]
    }

    /// Its field in JSON.
    pub fn key(self) -> &'static str {
        ["wall_s", "energy_j", "above_idle_j", "power_w", "edp_js"][self as usize]
    }

    /// A value of it, with an error if one is given.
    pub fn show(self, value: f64, error: Option<f64>) -> String {
        fn show<T: Quantity>(value: f64, error: Option<f64>) -> String {
            T::from_si(value).with_error(T::from_si(error.unwrap_or(0.0)))
        }
        [show::<Seconds>, show::<Joules>, show::<Joules>, show::<Watts>, show::<JouleSeconds>][self as usize](
            value, error,
        )
    }

    fn of(self, wall: Seconds, energy: Energy, above_idle: Option<AboveIdle>) -> Option<f64> {
        match self {
            Self::Time => Some(wall.0),
            Self::Energy => Some(energy.energy_j?.0),
            Self::AboveIdle => Some(above_idle?.above_idle_j.0),
            Self::Power => Some((energy.energy_j? / wall).0).filter(|power| power.is_finite()),
            Self::Edp => Some((energy.energy_j? * wall).0),
        }
    }
}

/// One metric over the runs that have it.
pub struct Sample {
    pub values: Vec<f64>,
    pub summary: Summary,
    /// The numbers, from 1, of the runs whose values are outliers. They stay in the summary.
    pub outliers: Vec<usize>,
}

pub type Samples = BTreeMap<Metric, Sample>;

/// A run's number, and its or a region's time and energies.
type Point = (usize, Seconds, Energy, Option<AboveIdle>);

fn samples(points: &[Point]) -> Samples {
    let sample = |metric: Metric| {
        let numbered = points
            .iter()
            .filter_map(|&(number, wall, energy, above)| Some((number, metric.of(wall, energy, above)?)));
        let (numbers, values): (Vec<usize>, Vec<f64>) = numbered.unzip();
        let (summary, fences) = (Summary::of(&values)?, outlier_fences(&values));
        // Among nearly equal values the fences are so close that a harmless one falls outside.
        let stands_out = |value: f64| {
            !fences.contains(&value) && (value - summary.median).abs() > 0.01 * summary.median.abs()
        };
        let outliers = numbers
            .into_iter()
            .zip(&values)
            .filter(|(_, value)| stands_out(**value))
            .map(|(number, _)| number)
            .collect();
        Some((metric, Sample { values, summary, outliers }))
    };
    Metric::ALL.into_iter().filter_map(sample).collect()
}

/// The kinds and models that a run's total covers. Only totals with the same coverage compare.
pub fn coverage(run: &Run) -> Vec<String> {
    let counted = run.sensors.iter().filter(|sensor| sensor.counted);
    let estimated = |sensor: &hetmeter::DeviceReport| {
        if sensor.method == Some(hetmeter::Method::Estimated) { " (estimated)" } else { "" }
    };
    let mut coverage: Vec<String> =
        counted.map(|sensor| format!("{}{}", sensor.name, estimated(sensor))).collect();
    coverage.sort();
    coverage
}

/// One command's runs.
pub struct Series<'a> {
    pub label: String,
    /// Those that are summarised.
    pub runs: Vec<&'a Run>,
    /// How many are not, having failed or been interrupted, paused or cut.
    pub left_out: usize,
    /// What the energies cover: what the most runs' totals do.
    pub coverage: Vec<String>,
    /// How many runs give only their time, since their totals cover something else.
    pub other_coverage: usize,
    pub whole: Samples,
    pub regions: Vec<(&'a str, Samples)>,
}

/// Groups `items` by key, keeping the order in which the keys first come.
pub fn grouped<K: Eq + std::hash::Hash + Clone, V>(items: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut groups, mut places) = (Vec::<(K, Vec<V>)>::new(), HashMap::new());
    for (key, value) in items {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(value);
    }
    groups
}

impl<'a> Series<'a> {
    /// Each command's, in the order of their first runs.
    pub fn of(results: &'a Results) -> Vec<Self> {
        let commands = grouped(results.runs.iter().map(|run| (label(&run.subject), run)));
        commands.into_iter().map(|(label, runs)| Self::new(label, &runs)).collect()
    }

    fn new(label: String, all: &[&'a Run]) -> Self {
        let is_whole = |run: &Run| {
            !run.cut
                && !run.outcome.interrupted
                && (run.subject.may_fail || run.outcome.exit_code.unwrap_or(0) == 0)
        };
        let numbered: Vec<(usize, &Run)> =
            (1..).zip(all.iter().copied()).filter(|(_, run)| is_whole(run)).collect();
        let coverages = grouped(numbered.iter().map(|(number, run)| (coverage(run), *number)));
        let (coverage, alike) = coverages
            .into_iter()
            .max_by_key(|(coverage, runs)| (runs.len(), coverage.len()))
            .unwrap_or_default();
        let point = |number, wall, energy, above| match alike.binary_search(&number) {
            Ok(_) => (number, wall, energy, above),
            Err(_) => (number, wall, Energy::default(), None),
        };
        let whole: Vec<Point> = numbered
            .iter()
            .map(|&(number, run)| point(number, run.wall_s, run.energy, run.above_idle))
            .collect();
        let totals = numbered
            .iter()
            .flat_map(|&(number, run)| run.region_totals.iter().map(move |total| (number, total)));
        let regions = grouped(totals.map(|(number, total)| {
            (&*total.name, point(number, total.wall_s, total.energy, total.above_idle))
        }));
        Self {
            label,
            left_out: all.len() - numbered.len(),
            other_coverage: numbered.len() - alike.len(),
            coverage,
            whole: samples(&whole),
            regions: regions.into_iter().map(|(name, points)| (name, samples(&points))).collect(),
            runs: numbered.into_iter().map(|(_, run)| run).collect(),
        }
    }

    /// The samples of a region, or of the whole run.
    pub fn part(&self, region: Option<&str>) -> Option<&Samples> {
        match region {
            Some(region) => self.regions.iter().find(|(name, _)| *name == region).map(|(_, samples)| samples),
            None => Some(&self.whole),
        }
    }

    /// This series over `base`, if both have the metric for the same devices.
    pub fn ratio(&self, base: &Series, region: Option<&str>, metric: Metric) -> Option<Ratio> {
        let (new, old) = (self.part(region)?.get(&metric)?, base.part(region)?.get(&metric)?);
        Ratio::of(&new.summary, &old.summary)
            .filter(|_| metric == Metric::Time || self.coverage == base.coverage)
    }
}

/// Half the width of a ratio's 95% confidence interval.
pub fn ratio_error(ratio: &Ratio) -> Option<f64> {
    ratio.interval(CONFIDENCE).map(|interval| (interval.end() - interval.start()) / 2.0)
}
