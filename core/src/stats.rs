//! Summaries of repeated measurements.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::ops::RangeInclusive;

/// The confidence of every interval that [`Summary`] gives.
pub const CONFIDENCE: f64 = 0.95;

/// Where repeated measurements of one quantity lie, in that quantity's unit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// How many values there are.
    pub count: usize,
    /// Their arithmetic mean.
    pub mean: f64,
    /// Half the width of the mean's 95% confidence interval; `None` for a single value.
    pub ci95: Option<f64>,
    /// The sample standard deviation; `None` for a single value.
    pub stddev: Option<f64>,
    /// The middle value.
    pub median: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
}

impl Summary {
    /// Summarises `values`; `None` if there are none.
    pub fn of(values: &[f64]) -> Option<Self> {
        let sorted = sorted(values);
        let (&min, &max) = sorted.first().zip(sorted.last())?;
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let stddev = (values.len() > 1).then(|| (squares / (count - 1.0)).sqrt());
        let ci95 = stddev.map(|s| student_quantile(0.5 + CONFIDENCE / 2.0, count - 1.0) * s / count.sqrt());
        Some(Self { count: values.len(), mean, ci95, stddev, median: quantile(&sorted, 0.5), min, max })
    }

    /// The confidence interval's half width as a part of the mean.
    pub fn precision(&self) -> Option<f64> {
        self.ci95.filter(|_| self.mean != 0.0).map(|half| half / self.mean.abs())
    }
}

/// How many times greater one mean is than another, with the uncertainty that their spreads give.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ratio {
    /// The ratio of the means.
    pub value: f64,
    /// The standard error of its logarithm, and the degrees of freedom of that by Welch's rule.
    spread: Option<(f64, f64)>,
}

impl Ratio {
    /// `new` over `base`, if both are positive. A single value is taken to scatter as the other
    /// side does; two single values give no interval.
    pub fn of(new: &Summary, base: &Summary) -> Option<Self> {
        let scatter = |side: &Summary| Some(((side.stddev? / side.mean).powi(2), side.count as f64));
        let spread = match (scatter(new), scatter(base)) {
            (Some((new, new_count)), Some((base, base_count))) => {
                let (new, base) = (new / new_count, base / base_count);
                let freedom =
                    (new + base).powi(2) / (new * new / (new_count - 1.0) + base * base / (base_count - 1.0));
                // Two sides without any scatter give 0/0.
                Some(((new + base).sqrt(), freedom.max(1.0)))
            }
            (Some((variance, count)), None) | (None, Some((variance, count))) => {
                Some(((variance + variance / count).sqrt(), count - 1.0))
            }
            (None, None) => None,
        };
        (new.mean > 0.0 && base.mean > 0.0).then_some(Self { value: new.mean / base.mean, spread })
    }

    /// The range that holds the true ratio with this `confidence`.
    pub fn interval(&self, confidence: f64) -> Option<RangeInclusive<f64>> {
        let (error, freedom) = self.spread?;
        let factor = (student_quantile(0.5 + confidence / 2.0, freedom) * error).exp();
        Some(self.value / factor..=self.value * factor)
    }
}

/// The value below which Student's t with `freedom` degrees lies with `probability`.
pub fn student_quantile(probability: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(probability))
}

/// The range outside which a value is an outlier: 1.5 interquartile ranges beyond the quartiles.
/// Fewer than four values have no outliers.
pub fn outlier_fences(values: &[f64]) -> RangeInclusive<f64> {
    if values.len() < 4 {
        return f64::NEG_INFINITY..=f64::INFINITY;
    }
    let sorted = sorted(values);
    let (low, high) = (quantile(&sorted, 0.25), quantile(&sorted, 0.75));
    low - 1.5 * (high - low)..=high + 1.5 * (high - low)
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

fn quantile(sorted: &[f64], part: f64) -> f64 {
    let position = part * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_follows_students_t() {
        let summary = Summary::of(&[2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0]).unwrap();
        assert_eq!((summary.mean, summary.median, summary.min, summary.max), (5.0, 4.5, 2.0, 9.0));
        assert!((summary.ci95.unwrap() - 1.78749).abs() < 1e-4);
    }

    #[test]
    fn one_value_has_no_interval_and_none_no_summary() {
        assert_eq!(Summary::of(&[3.0]).unwrap().ci95, None);
        assert_eq!(Summary::of(&[]), None);
    }

    #[test]
    fn a_ratio_has_welchs_interval() {
        let (new, base) =
            (Summary::of(&[19.0, 20.0, 21.0]).unwrap(), Summary::of(&[9.5, 10.0, 10.5]).unwrap());
        let interval = Ratio::of(&new, &base).unwrap().interval(0.95).unwrap();
        // Each side scatters by 5%, and t is 2.7764 at four degrees of freedom.
        assert!((interval.end() - 2.0 * (2.7764 * 0.05 * (2.0f64 / 3.0).sqrt()).exp()).abs() < 1e-4);
        let single = Summary::of(&[3.0]).unwrap();
        assert_eq!(Ratio::of(&single, &single).unwrap().interval(0.95), None);
    }

    #[test]
    fn a_far_value_is_outside_the_fences() {
        assert_eq!(outlier_fences(&[1.0, 2.0, 3.0, 4.0, 100.0]), -1.0..=7.0);
    }
}
