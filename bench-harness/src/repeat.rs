//! Repeats a call until its mean time is known well enough.

use crate::cli::Method;
use hetcore::stats::{Summary, outlier_fences};
use hetcore::units::Seconds;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// Shorter calls are averaged into one sample.
const SHORTEST_SAMPLE: Seconds = Seconds(1e-3);
/// Neighbouring samples are alike, so the interval comes from the means of this many runs of them.
const BATCHES: usize = 12;
const FEWEST_SAMPLES: usize = 3;

/// When to stop.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Goal {
    /// Half the 95% interval, as a part of the mean.
    pub precision: f64,
    pub shortest: Duration,
    pub longest: Duration,
}

impl Goal {
    /// `sensors_need` is the shortest window that can be metered.
    pub fn of(method: &Method, sensors_need: Option<Duration>) -> Self {
        let (precision, unmetered_ms, longest_ms) =
            if method.quick { (0.05, 20, 250) } else { (0.02, 100, 1000) };
        let longest = method.max_time.unwrap_or(Duration::from_millis(longest_ms));
        let shortest = sensors_need.unwrap_or(longest.min(Duration::from_millis(unmetered_ms)));
        Self { precision: method.precision.unwrap_or(precision), shortest, longest: longest.max(shortest) }
    }
}

/// The times of one call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stages {
    pub init: Seconds,
    pub compute: Seconds,
    pub fini: Seconds,
}

impl Stages {
    pub fn computing(compute: impl Into<Seconds>) -> Self {
        Self { compute: compute.into(), ..Self::default() }
    }

    pub fn total(self) -> Seconds {
        self.init + self.compute + self.fini
    }

    fn mean(calls: &[Self]) -> Self {
        let mean =
            |stage: fn(&Self) -> Seconds| calls.iter().map(stage).sum::<Seconds>() / calls.len() as f64;
        Self {
            init: mean(|call| call.init),
            compute: mean(|call| call.compute),
            fini: mean(|call| call.fini),
        }
    }
}

/// What repeating a call showed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    /// Without the outliers.
    pub mean: Stages,
    /// Half the 95% interval of the mean's total, as a part of it.
    pub precision: Option<f64>,
    pub calls: usize,
    /// Samples that were dropped.
    pub outliers: usize,
    pub window: Seconds,
    /// How much slower the last third of the window was than the first, as a part of that.
    pub slowdown: f64,
}

impl Timing {
    /// The part of the window that `calls` mean calls do not explain: outliers, and restoring inputs.
    pub fn unexplained(&self) -> f64 {
        (1.0 - self.mean.total() * self.calls as f64 / self.window).abs()
    }

    /// The timing of one call, where each "call" was a batch of so many.
    pub fn unbatched(self, batch: usize) -> Self {
        let Stages { init, compute, fini } = self.mean;
        let [init, compute, fini] = [init, compute, fini].map(|time| time / batch as f64);
        Self { mean: Stages { init, compute, fini }, calls: self.calls * batch, ..self }
    }

    pub fn meets(&self, goal: &Goal) -> bool {
        self.precision.is_some_and(|precision| precision <= goal.precision)
    }

    fn of(samples: &[Stages], calls: usize, window: Seconds) -> Self {
        let totals = |samples: &[Stages]| samples.iter().map(|sample| sample.total().0).collect::<Vec<_>>();
        let fences = outlier_fences(&totals(samples));
        let kept: Vec<_> =
            samples.iter().copied().filter(|sample| fences.contains(&sample.total().0)).collect();
        let batches: Vec<_> = kept.chunks_exact((kept.len() / BATCHES).max(1)).map(Stages::mean).collect();
        let median = |samples| Summary::of(&totals(samples)).map(|summary| summary.median);
        let third = if samples.len() >= BATCHES { samples.len() / 3 } else { 0 };
        let ends = median(&samples[..third]).zip(median(&samples[samples.len() - third..]));
        Self {
            mean: Stages::mean(&kept),
            precision: Summary::of(&totals(&batches)).and_then(|summary| summary.precision()),
            calls,
            outliers: samples.len() - kept.len(),
            window,
            slowdown: ends.map_or(0.0, |(first, last)| last / first - 1.0),
        }
    }
}

/// Repeats `call`, which times itself, until the goal is met or its time is up.
pub fn repeat<E>(goal: &Goal, call: impl FnMut() -> Result<Stages, E>) -> Result<Timing, E> {
    let start = Instant::now();
    repeat_by_clock(goal, call, || start.elapsed())
}

fn repeat_by_clock<E>(
    goal: &Goal,
    mut call: impl FnMut() -> Result<Stages, E>,
    elapsed: impl Fn() -> Duration,
) -> Result<Timing, E> {
    let (mut samples, mut sample, mut calls, mut next_look) = (Vec::new(), Vec::new(), 0, goal.shortest);
    loop {
        let start = elapsed();
        while sample.is_empty() || Seconds::from(elapsed() - start) < SHORTEST_SAMPLE {
            sample.push(call()?);
        }
        samples.push(Stages::mean(&sample));
        calls += sample.drain(..).count();
        let now = elapsed();
        if now >= goal.longest || (now >= next_look && samples.len() >= FEWEST_SAMPLES) {
            let timing = Timing::of(&samples, calls, now.into());
            if now >= goal.longest || timing.meets(goal) {
                return Ok(timing);
            }
            // Looking after every sample would stop on the first lucky streak.
            next_look = now.mul_f64(1.25);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    const GOAL: Goal =
        Goal { precision: 0.02, shortest: Duration::from_millis(100), longest: Duration::from_secs(1) };

    fn repeated(mut milliseconds: impl FnMut(usize) -> f64) -> Timing {
        let (clock, mut calls) = (Cell::new(Duration::ZERO), 0..);
        let call = || {
            let time = Duration::from_secs_f64(milliseconds(calls.next().unwrap()) / 1e3);
            clock.set(clock.get() + time);
            Ok::<_, ()>(Stages::computing(time))
        };
        repeat_by_clock(&GOAL, call, || clock.get()).unwrap()
    }

    #[test]
    fn a_steady_call_stops_early_and_its_outlier_is_dropped() {
        let timing = repeated(|call| if call == 3 { 22.0 } else { 2.0 });
        assert_eq!((timing.calls, timing.outliers), (40, 1));
        assert!((timing.mean.total().0 - 2e-3).abs() < 1e-9 && (timing.unexplained() - 0.2).abs() < 1e-6);
        assert!(timing.meets(&GOAL));
    }

    #[test]
    fn a_call_that_slows_down_runs_out_of_time_and_says_so() {
        let timing = repeated(|call| 2.0 + call as f64 / 50.0);
        assert!(timing.window.0 >= 1.0 && !timing.meets(&GOAL) && timing.slowdown > 0.5);
    }

    #[test]
    fn a_call_longer_than_the_limit_runs_once_and_claims_no_precision() {
        let timing = repeated(|_| 5000.0);
        assert_eq!((timing.calls, timing.precision), (1, None));
    }
}
