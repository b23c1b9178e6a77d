//! Finds when a coarse counter steps.
//!
//! A value read from a counter that steps every 100 ms is up to 100 ms old. Once two close reads
//! have caught a step, and another pair the next one, the time of every later value is known to
//! a few milliseconds. The sampler uses that to time its reads, and accounting to place them.

use crate::clock::Span;

/// How far the device's clock may run apart from the host's.
const DRIFT: f64 = 100e-6;
/// How far one step may fall from its place, as a part of the period.
const JITTER: f64 = 0.03;
/// The widest uncertainty that is still of use, as a part of the period.
const WIDEST: f64 = 0.45;

#[derive(Debug, Clone)]
pub(crate) struct StepClock {
    period: f64,
    previous_read: Option<Span>,
    /// The counter stepped once within this span.
    step: Option<Span>,
    /// A second step has come where the first one foretold it.
    confirmed: bool,
}

impl StepClock {
    pub fn new(period: f64) -> Self {
        Self { period, previous_read: None, step: None, confirmed: false }
    }

    /// Learns from a read, and whether its value differed from the one before.
    pub fn observe(&mut self, read: Span, changed: bool) {
        let Some(previous) = self.previous_read.replace(read) else { return };
        let caught = Span { from: previous.from, to: read.to };
        if !changed {
            let due = self.first_step_after(previous.to);
            self.confirmed &= due.is_none_or(|step| step.to + JITTER * self.period > read.from);
        } else if caught.length() < WIDEST * self.period {
            self.catch(caught);
        }
    }

    fn catch(&mut self, caught: Span) {
        let foretold = self.step.filter(|step| caught.middle() - step.middle() > self.period / 2.0);
        let foretold = foretold.map(|step| self.project(step, caught.middle()));
        let both = foretold
            .filter(|step| step.length() < WIDEST * self.period)
            .map(|step| Span { from: step.from.max(caught.from), to: step.to.min(caught.to) })
            .filter(|both| both.length() > -JITTER * self.period);
        self.confirmed = both.is_some();
        self.step = Some(both.filter(|both| both.length() > 0.0).unwrap_or(caught));
    }

    /// The step nearest to `time`, as foretold by `step`.
    fn project(&self, step: Span, time: f64) -> Span {
        let shift = ((time - step.middle()) / self.period).round() * self.period;
        let drift = DRIFT * shift.abs();
        Span { from: step.from + shift - drift, to: step.to + shift + drift }
    }

    fn nearest_step(&self, time: f64) -> Option<Span> {
        let step = self.project(self.step.filter(|_| self.confirmed)?, time);
        (step.length() < WIDEST * self.period).then_some(step)
    }

    /// The first step that surely comes after `time`, if the steps are known there.
    pub fn first_step_after(&self, time: f64) -> Option<Span> {
        let step = self.nearest_step(time)?;
        if step.from >= time { Some(step) } else { self.nearest_step(step.middle() + self.period) }
    }

    /// The step whose value `read` gave, unless the steps are unknown or one fell during the read.
    pub fn step_seen_by(&self, read: Span) -> Option<Span> {
        let next = self.first_step_after(read.to)?;
        self.nearest_step(next.middle() - self.period).filter(|step| step.to <= read.from)
    }

    /// Changes whenever the steps are placed anew.
    pub fn placement(&self) -> f64 {
        self.step.map_or(0.0, Span::middle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A clock that expects steps every 100 ms, after a search on a counter with `true_period`.
    fn searched(true_period: f64, phase: f64) -> StepClock {
        let mut clock = StepClock::new(0.1);
        let value = |time: f64| ((time - phase) / true_period).floor();
        for index in 0..18 {
            let time = f64::from(index) * 0.0125;
            clock.observe(Span { from: time, to: time + 0.003 }, value(time) != value(time - 0.0125));
        }
        clock
    }

    #[test]
    fn a_search_places_later_values_at_any_phase() {
        for phase in (0..100).map(|ms| f64::from(ms) / 1e3 + 1e-5) {
            let read = Span { from: 5.03 + phase, to: 5.034 + phase };
            let step = searched(0.1, phase).step_seen_by(read).unwrap();
            assert!(
                (step.from..step.to).contains(&(5.0 + phase)) && step.length() < 0.02,
                "{phase}: {step:?}"
            );
        }
    }

    #[test]
    fn a_counter_with_another_period_is_not_placed() {
        for period in [0.001, 0.02, 0.05, 0.07, 0.14] {
            for phase in (0..100).map(|ms| f64::from(ms) / 1e3) {
                assert_eq!(searched(period, phase).first_step_after(0.3), None, "{period} {phase}");
            }
        }
    }

    #[test]
    fn a_read_during_a_step_is_not_placed_and_old_knowledge_lapses() {
        let clock = searched(0.1, 0.04);
        assert_eq!(clock.step_seen_by(Span { from: 1.039, to: 1.042 }), None);
        assert_eq!(clock.first_step_after(600.0), None);
    }
}
