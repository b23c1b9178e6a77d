//! Judges runs against a saved baseline.

use crate::cli::{GateArgs, Metric};
use crate::results::Results;
use crate::summary::Series;
use anyhow::{Context, Result, ensure};
use hetcore::stats::Ratio;
use hetcore::units::Fraction;
use hetmeter::{Device, Machine, Run};
use serde::Serialize;

/// A verdict needs this much confidence that the change lies on its side of the threshold.
pub const ONE_SIDED_CONFIDENCE: f64 = 0.9;

/// The part of the time by which the sensors' gaps may differ from the baseline's.
const MOST_GAP_DIFFERENCE: f64 = 0.05;

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Inconclusive,
    CannotMeasure,
    OtherHardware,
    Regression,
}

impl Verdict {
    pub fn exit_status(self) -> i32 {
        [0, 11, 12, 13, 10][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["pass", "inconclusive", "cannot measure", "baseline refused", "regression"][self as usize]
    }

    fn of(ratio: &Ratio, threshold: f64) -> Self {
        match ratio.interval(2.0 * ONE_SIDED_CONFIDENCE - 1.0) {
            Some(interval) if *interval.start() > 1.0 + threshold => Self::Regression,
            Some(interval) if *interval.end() <= 1.0 + threshold => Self::Pass,
            _ => Self::Inconclusive,
        }
    }
}

/// The verdict on one command.
#[derive(Debug, Clone, Serialize)]
pub struct Judgement {
    pub command: String,
    pub verdict: Verdict,
    pub metric: &'static str,
    pub region: Option<String>,
    pub threshold: f64,
    /// The new mean over the baseline's, and the ends of the interval that the verdict rests on.
    pub ratio: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub reason: String,
}

/// A verdict that is reached before anything has run.
#[derive(Debug)]
pub struct Refusal(pub Verdict, pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.0.name(), self.1)
    }
}

impl std::error::Error for Refusal {}

pub struct Gate<'a> {
    args: &'a GateArgs,
    baseline: Results,
}

fn other_hardware(theirs: &str, ours: &str) -> Refusal {
    Refusal(
        Verdict::OtherHardware,
        format!("it is from other hardware ({theirs} there, {ours} here); make a new one here with --json"),
    )
}

fn listed(models: &[String]) -> String {
    if models.is_empty() { "no energy sensor".into() } else { models.join(" + ") }
}

/// Tells why the runs cannot stand beside the baseline's, although they have figures.
fn check_soundness(new: &Series, base: &Series, region: Option<&str>, metric: Metric) -> Result<(), String> {
    let codes = |series: &Series| {
        series.runs.iter().map(|run| run.outcome.exit_code.unwrap_or(0)).collect::<Vec<_>>()
    };
    let usual = codes(base);
    if let Some(code) = codes(new).into_iter().find(|code| !usual.contains(code)) {
        return Err(format!("a run ended with status {code}, as none of the baseline's did"));
    }
    let figures =
        new.part(region).and_then(|part| part.get(&metric)).map_or(0, |sample| sample.summary.count);
    if (1..new.runs.len()).contains(&figures) {
        return Err(format!("only {figures} of {} runs have that figure", new.runs.len()));
    }
    let unseen = |series: &Series| {
        let gap = |run: &&Run| {
            run.sensors
                .iter()
                .filter(|sensor| sensor.counted)
                .map(|sensor| sensor.usage.gap_s.0)
                .fold(0.0, f64::max)
        };
        series.runs.iter().map(gap).sum::<f64>() / series.runs.iter().map(|run| run.wall_s.0).sum::<f64>()
    };
    let (now, then) = (unseen(new), unseen(base));
    if metric != Metric::Time && (now - then).abs() > MOST_GAP_DIFFERENCE {
        return Err(format!(
            "a sensor was at fault for {} of the time, and for {} in the baseline",
            Fraction(now),
            Fraction(then)
        ));
    }
    Ok(())
}

impl<'a> Gate<'a> {
    pub fn open(args: &'a GateArgs) -> Result<Option<Self>> {
        let Some(path) = &args.baseline else { return Ok(None) };
        let baseline =
            crate::load::results(std::slice::from_ref(path), false).context("cannot use the baseline")?;
        let has_runs = Series::of(&baseline).iter().any(|series| !series.runs.is_empty());
        ensure!(
            has_runs,
            "the baseline {} holds no run that ended well; make a new one with --json",
            path.display()
        );
        Ok(Some(Self { args, baseline }))
    }

    fn check_processor(&self, machine: &Machine) -> Result<(), Refusal> {
        let describe = |machine: &Machine| format!("{} × {}", machine.cores, machine.cpu);
        let other = self
            .baseline
            .runs
            .iter()
            .map(|run| describe(&run.machine))
            .find(|other| *other != describe(machine));
        other.map_or(Ok(()), |other| Err(other_hardware(&other, &describe(machine))))
    }

    /// Refuses a node on which running would be in vain.
    pub fn check(&self, machine: &Machine, devices: &[Device]) -> Result<(), Refusal> {
        self.check_processor(machine)?;
        if self.args.metric != Metric::Time && !devices.iter().any(Device::meters_energy) {
            let reason = "this node has no energy sensor; see `hettime --sensors`, or use --metric time";
            return Err(Refusal(Verdict::CannotMeasure, reason.into()));
        }
        Ok(())
    }

    fn compare(&self, new: &Series, base: Option<&Series>) -> Result<(Ratio, String), Refusal> {
        let (metric, region) = (self.args.metric, self.args.region.as_deref());
        let cannot = |reason: String| Refusal(Verdict::CannotMeasure, reason);
        let base = base.ok_or_else(|| cannot("the baseline has no runs of this command".into()))?;
        let run = new
            .runs
            .first()
            .filter(|_| new.left_out == 0)
            .ok_or_else(|| cannot("a run failed or was interrupted".into()))?;
        self.check_processor(&run.machine)?;
        check_soundness(new, base, region, metric).map_err(cannot)?;
        let mean = |series: &Series, whose: &str| {
            let part = series
                .part(region)
                .ok_or_else(|| cannot(format!("{whose} no region {:?}", region.unwrap_or_default())))?;
            let sample = part
                .get(&metric)
                .ok_or_else(|| cannot(format!("{whose} no figure for {}", metric.name())))?;
            Ok(metric.show(sample.summary.mean, sample.summary.ci95))
        };
        let change = format!("from {} to {}", mean(base, "the baseline has")?, mean(new, "the runs have")?);
        if metric != Metric::Time && new.coverage != base.coverage {
            let lost = run.sensors.iter().find(|sensor| {
                sensor.usage.energy.get().is_none()
                    && base.coverage.contains(&sensor.name)
                    && sensor.problem.is_some()
            });
            return Err(match lost {
                Some(sensor) => {
                    cannot(format!("{}: {}", sensor.usage.id, sensor.problem.as_deref().unwrap_or_default()))
                }
                None => other_hardware(&listed(&base.coverage), &listed(&new.coverage)),
            });
        }
        let models = |series: &Series| {
            series
                .runs
                .iter()
                .take(1)
                .flat_map(|run| &run.sensors)
                .filter(|sensor| sensor.kind == hetmeter::Kind::Gpu)
                .map(|sensor| sensor.name.clone())
                .collect::<Vec<_>>()
        };
        if let Some(missing) = models(base).into_iter().find(|model| !models(new).contains(model)) {
            return Err(other_hardware(&missing, "none such"));
        }
        Ok((
            new.ratio(base, region, metric)
                .ok_or_else(|| cannot(format!("{} is not above zero", metric.name())))?,
            change,
        ))
    }

    /// Names the baseline's commands that nothing was judged against.
    pub fn unjudged(&self, results: &Results) -> Vec<String> {
        let (news, bases) = (Series::of(results), Series::of(&self.baseline));
        let unmatched =
            bases.iter().filter(|base| bases.len() > 1 && news.iter().all(|new| new.label != base.label));
        unmatched
            .map(|base| format!("the baseline's {} was not run, and is not judged", base.label))
            .collect()
    }

    /// Judges each command against its namesake in the baseline, or against the only one there is.
    pub fn judge(&self, results: &Results) -> Vec<Judgement> {
        let (news, bases) = (Series::of(results), Series::of(&self.baseline));
        let GateArgs { threshold, metric, ref region, .. } = *self.args;
        let judge = |new: &Series| {
            let base =
                bases.iter().find(|base| base.label == new.label || (bases.len() == 1 && news.len() == 1));
            let (verdict, ratio, reason) = match self.compare(new, base) {
                Ok((ratio, change)) => (Verdict::of(&ratio, threshold), Some(ratio), change),
                Err(Refusal(verdict, reason)) => (verdict, None, reason),
            };
            let interval = ratio.and_then(|ratio| ratio.interval(2.0 * ONE_SIDED_CONFIDENCE - 1.0));
            Judgement {
                command: new.label.clone(),
                verdict,
                metric: metric.name(),
                region: region.clone(),
                threshold,
                ratio: ratio.map(|ratio| ratio.value),
                interval: interval.map(|interval| [*interval.start(), *interval.end()]),
                reason,
            }
        };
        news.iter().map(judge).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hetcore::stats::Summary;
    use rand::SeedableRng;
    use rand_distr::{Distribution, Normal};

    /// The part of 4,000 pairs of 10 runs with 3% noise that gets `verdict` at a threshold of 5%.
    fn rate(factor: f64, verdict: Verdict) -> f64 {
        let mut random = rand::rngs::StdRng::seed_from_u64(7);
        let mut side = |mean: f64| {
            let values: Vec<f64> =
                Normal::new(mean, 0.03 * mean).unwrap().sample_iter(&mut random).take(10).collect();
            Summary::of(&values).unwrap()
        };
        let hits = (0..4000).filter(|_| {
            Verdict::of(&Ratio::of(&side(100.0 * factor), &side(100.0)).unwrap(), 0.05) == verdict
        });
        hits.count() as f64 / 4000.0
    }

    #[test]
    fn identical_pairs_pass_and_a_tenth_more_is_caught() {
        let rates =
            [rate(1.0, Verdict::Regression), rate(1.0, Verdict::Pass), rate(1.1, Verdict::Regression)];
        println!("false alarms, passes, catches: {rates:?}");
        assert!(rates[0] <= 0.01 && rates[1] >= 0.95 && rates[2] >= 0.95, "{rates:?}");
    }

    #[test]
    fn a_change_at_the_threshold_is_mostly_inconclusive() {
        assert!((0.75..0.85).contains(&rate(1.05, Verdict::Inconclusive)));
    }
}
