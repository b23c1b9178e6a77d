//! Deals one device's readings out to the windows that they fall in or tell of.

use super::fit::{Fit, Plan};
use super::readings::{Reading, Readings, Value};
use super::tally::{Gauges, Tally};
use super::unwrap::{Count, Link};
use super::windows::{Cut, Window, Windows};
use crate::clock::Span;
use crate::{Device, EnergyReading, Method, PowerReadings, StatusReading};
use hetcore::units::{Joules, Seconds};
use std::collections::VecDeque;
use std::sync::Arc;

/// Marks closer together than this share one jump in power, so that dense ones do not say that
/// anything may happen in a microsecond.
const JUMP_SPACING_S: f64 = 0.01;
/// How long after its due time a reading may still arrive.
const GRACE_S: f64 = 3.0;
/// A fine counter read this close to both ends of a run gives its energy by plain subtraction.
/// Only a node that others keep busy takes more than a millisecond.
const EDGE_SLACK_S: f64 = 0.02;

/// What lies between two readings.
#[derive(Default)]
struct Stretch {
    gap: bool,
    unseen: bool,
    stalled: bool,
    /// Its mean power, by plain arithmetic on the two readings.
    power: f64,
    /// The power that it shows for the levels, where it shows one.
    level: Option<f64>,
    /// The power that is in doubt throughout.
    doubt: f64,
}

#[derive(Debug, Clone)]
pub struct Channel {
    pub device: Device,
    pub id: Arc<str>,
    pub windows: Windows,
    /// The first thing that went wrong.
    pub problem: Option<String>,
    /// When the latest sound reading of energy or power was made.
    pub heard_at: Option<f64>,
    /// The longest time between two readings that is not a gap.
    patience: f64,
    /// More readings will come, so those that wait in the device's log are no gap.
    pub is_unfinished: bool,
    readings: Readings,
    /// Each with the part of a full jump in power that it allows.
    cuts: VecDeque<(Cut, f64)>,
    /// The times of the latest cut that was added, and of the latest that was made.
    last_cut: f64,
    last_passed: f64,
    gauges: VecDeque<(f64, Gauges)>,
    last_gauges: Option<(f64, Gauges)>,
    failures: VecDeque<f64>,
    fit: Option<Fit>,
    previous: Option<Reading>,
    /// The time of the latest count that the fit took.
    counted_at: Option<f64>,
    /// The time in which anybody read the device. Nothing outside it is the run's.
    pub watched: Span,
    /// The last count before the run and the first one after it.
    edge_counts: [Option<Count>; 2],
}

impl Channel {
    pub fn new(device: &Device, read_period: Seconds) -> Self {
        Self {
            id: device.id.as_str().into(),
            windows: Windows::default(),
            problem: None,
            heard_at: None,
            patience: device.patience(read_period),
            is_unfinished: false,
            readings: Readings::new(device),
            cuts: VecDeque::new(),
            last_cut: f64::NEG_INFINITY,
            last_passed: f64::NEG_INFINITY,
            gauges: VecDeque::new(),
            last_gauges: None,
            failures: VecDeque::new(),
            fit: None,
            previous: None,
            counted_at: None,
            watched: Span { from: f64::NEG_INFINITY, to: f64::INFINITY },
            edge_counts: [None; 2],
            device: device.clone(),
        }
    }

    pub fn add_energy(&mut self, reading: &EnergyReading, start: Option<f64>, stop: Option<f64>) {
        let Some(count) = self.readings.add_energy(reading) else {
            if self.readings.counter_is_in_doubt() {
                self.add_failure(reading.t_s, "the counter gave an impossible value");
            }
            return;
        };
        self.heard_at = Some(count.read.to);
        let stop = stop.or(Some(self.watched.to));
        if start.is_none_or(|start| count.read.to <= start.max(self.watched.from)) {
            self.edge_counts[0] = Some(count);
        } else if stop.is_some_and(|stop| count.read.from >= stop)
            && self.edge_counts[1].is_none_or(|edge| edge.total == 0.0)
        {
            self.edge_counts[1] = Some(count);
        }
    }

    pub fn add_power(&mut self, readings: &PowerReadings) {
        if self.readings.add_power(readings) {
            self.heard_at = Some(readings.t_s.0);
        } else {
            self.add_failure(readings.t_s, "the sensor gave an impossible power");
        }
    }

    pub fn add_status(&mut self, reading: &StatusReading) {
        self.gauges.push_back((reading.t_s.0, Gauges::from(&*reading.status)));
    }

    pub fn add_failure(&mut self, time: Seconds, reason: &str) {
        // The earliest and the latest are enough to tell which stretches a long outage spoils.
        if self.failures.len() > 1
            && self.heard_at.is_none_or(|heard| heard < self.failures[self.failures.len() - 2])
        {
            self.failures.pop_back();
        }
        self.failures.push_back(time.0);
        self.problem.get_or_insert_with(|| reason.to_owned());
    }

    pub fn add_cut(&mut self, mut cut: Cut) {
        cut.time = cut.time.max(self.watched.from).min(self.watched.to);
        self.cuts.push_back((cut, ((cut.time - self.last_cut) / JUMP_SPACING_S).clamp(0.0, 1.0)));
        self.last_cut = cut.time;
    }

    /// Works through the readings up to `time`, before which no more cuts will come.
    pub fn settle(&mut self, time: f64) {
        let time = time.min(self.watched.to);
        if !self.device.meters_energy() {
            self.pass_cuts(time, 0.0);
            return self.windows.release(false, |_| true);
        }
        let awaited = self.readings.last_stamp() - self.device.update_period();
        let waits_for_log = self.device.history().is_some_and(|history| time - awaited < history.0 + GRACE_S);
        self.take_readings(if waits_for_log { time.min(awaited) } else { time });

        let overdue = time - self.patience - GRACE_S - self.device.history().unwrap_or_default().0;
        if self.previous.is_none_or(|previous| previous.time < overdue) {
            let wander = self.fit.as_ref().map_or(0.0, |fit| fit.blind_wander(overdue, &self.readings));
            self.pass_cuts(overdue, wander);
            self.windows.release(true, |held| held.cut_at <= overdue);
        }
    }

    /// Works through everything; the run's last cut is at `stop`.
    pub fn finish(&mut self, stop: f64) {
        let stop = stop.min(self.watched.to);
        self.take_readings(f64::INFINITY);
        let unread = self.device.history().filter(|_| self.is_unfinished).unwrap_or_default().0;
        let silent = self.previous.is_none_or(|previous| stop - previous.time > self.patience + unread);
        let failed = silent || !self.failures.is_empty() || self.readings.counter_is_in_doubt();
        let wander = self
            .fit
            .as_ref()
            .map(|fit| if failed { fit.blind_wander(stop, &self.readings) } else { fit.wander() });
        self.pass_cuts(stop, wander.unwrap_or(0.0));
        self.windows.release(failed && self.device.meters_energy(), |_| true);
        self.subtract_edges(stop);
    }

    fn take_readings(&mut self, limit: f64) {
        let memory = 4.0 * (self.device.update_period() + self.device.response.lag_s.0);
        while let Some(reading) = self.readings.next(limit) {
            self.take(reading);
            self.windows
                .release(false, |held| held.later_readings >= 3 && reading.time > held.cut_at + memory);
        }
    }

    fn take(&mut self, mut reading: Reading) {
        let first_time = self.cuts.front().map_or(reading.time, |(cut, _)| cut.time.min(reading.time));
        let fit = self.fit.get_or_insert_with(|| Fit::new(&self.device, first_time, &self.readings));
        reading.time = reading.time.max(fit.filter.time);
        let next = self.cuts.partition_point(|(cut, _)| cut.time <= reading.time);
        let before = next.checked_sub(1).map_or(self.last_passed, |index| self.cuts[index].0.time);
        let after = self.cuts.get(next).map_or(f64::INFINITY, |(cut, _)| cut.time);
        fit.note_nearest_mark(&reading, (reading.time - before).min(after - reading.time), &self.readings);
        let jump = self.readings.peak().powi(2);
        let cuts = self.cuts.range(..next);
        let jumps = cuts.filter(|(_, part)| *part > 0.0).map(|(cut, part)| (cut.time, part * jump));
        let mut plan = fit.plan(&reading, jumps, &self.readings);
        let blind = fit.blind_wander(reading.time, &self.readings);
        let stretch = self.stretch_to(&reading, first_time);
        if stretch.gap && !stretch.stalled {
            plan.wander = plan.wander.max(blind);
        }
        self.pass_cuts(reading.time, plan.wander);
        self.learn(&reading, &plan, &stretch);
    }

    fn stretch_to(&mut self, reading: &Reading, first_time: f64) -> Stretch {
        let length = reading.time - self.previous.map_or(first_time, |previous| previous.time);
        let mut gap = length > self.patience;
        while self.failures.pop_front_if(|failure| *failure <= reading.time).is_some() {
            gap = true;
        }
        let bridged = self.counted_at.is_some() && self.readings.counter_lives();
        let mut stretch = Stretch { gap, unseen: gap && !bridged, ..Stretch::default() };
        match (reading.value, self.previous.map(|previous| previous.value)) {
            (Value::Power(watts), previous) => {
                let before = if let Some(Value::Power(before)) = previous { before } else { watts };
                (stretch.power, stretch.level) = ((before + watts) / 2.0, Some(watts));
            }
            (Value::Count { .. }, Some(Value::Power(watts))) => stretch.power = watts,
            (Value::Count { total, link, .. }, Some(Value::Count { total: before, .. })) => {
                stretch.power = (total - before) / length.max(1e-9);
                stretch.doubt = reading.doubt / length.max(1e-9);
                match link {
                    Link::Broken(reason) => {
                        (stretch.gap, stretch.unseen) = (true, true);
                        self.problem = Some(reason.to_owned());
                    }
                    Link::Stalled | Link::Resumed => {
                        (stretch.gap, stretch.stalled) = (true, link == Link::Stalled);
                        self.problem.get_or_insert_with(|| "the counter stood still for a while".into());
                    }
                    _ => stretch.level = (length > 25.0 * reading.jitter).then_some(stretch.power),
                }
            }
            (Value::Count { .. }, None) => {}
        }
        stretch
    }

    fn learn(&mut self, reading: &Reading, plan: &Plan, stretch: &Stretch) {
        let Some(fit) = &mut self.fit else { return };
        fit.filter.advance(reading.time, plan.wander);
        let lesson = fit.take(reading, plan, &self.readings);
        let length = self.previous.map_or(0.0, |previous| reading.time - previous.time);
        let unexplained_power =
            self.counted_at.map_or(0.0, |last| plan.unexplained / (reading.time - last).max(1e-3));
        let is_count = matches!(reading.value, Value::Count { .. });
        for held in self.windows.all() {
            fit.filter.teach(&mut held.share, &lesson);
            held.count_to(reading.time);
            held.later_readings += u32::from(!held.open);
            let inside = std::mem::take(&mut held.since_reading);
            let tally = &mut held.tally;
            tally.gap += inside * f64::from(stretch.gap);
            tally.unseen += inside * f64::from(stretch.unseen);
            tally.stalled += inside * f64::from(stretch.stalled);
            tally.seen += inside * stretch.power * f64::from(!stretch.unseen);
            tally.doubt += inside * stretch.doubt;
            if let Some(watts) = stretch.level.filter(|_| inside > length / 2.0) {
                tally.add_power(watts);
            }
            if is_count {
                // The counter has the last word, and the gauge's dissent widens the bound.
                let unexplained = unexplained_power * std::mem::take(&mut held.since_count);
                tally.energy += unexplained;
                tally.doubt += unexplained.abs();
            }
        }
        if is_count {
            self.counted_at = Some(reading.time);
        }
        self.previous = Some(*reading);
    }

    /// Opens and closes windows, and deals out the statuses between, up to `time`.
    fn pass_cuts(&mut self, time: f64, wander: f64) {
        while let Some((cut, part)) = self.cuts.pop_front_if(|(cut, _)| cut.time <= time) {
            // The statuses read just before and just after a run belong to it.
            let is_run = cut.window == Window::Run;
            self.pass_gauges(if is_run && !cut.opens { f64::INFINITY } else { cut.time });
            if let Some(fit) = &mut self.fit {
                fit.filter.advance(cut.time, wander);
                fit.filter.allow_jump(part * self.readings.peak().powi(2));
            }
            self.last_passed = cut.time;
            self.windows.cut(cut, self.fit.as_ref().map(|fit| &fit.filter));
            if let Some((_, gauges)) = self.last_gauges.as_ref().filter(|_| is_run && cut.opens) {
                self.windows.open().for_each(|held| held.tally.add_gauges(gauges, 0.0));
            }
        }
        self.pass_gauges(time);
    }

    fn pass_gauges(&mut self, time: f64) {
        while let Some((at, gauges)) = self.gauges.pop_front_if(|(at, _)| *at <= time) {
            let before =
                self.last_gauges.replace((at, gauges)).map_or(f64::NEG_INFINITY, |(before, _)| before);
            for held in self.windows.open() {
                held.tally.add_gauges(&gauges, at - before.max(held.cut_at));
            }
        }
    }

    /// Gives the run the figure that anybody would get from the counter, where no fit is needed.
    fn subtract_edges(&mut self, stop: f64) {
        let fine = self.device.counter.is_some_and(|counter| counter.is_fine());
        let (Some(run), [Some(first), Some(last)]) =
            (self.windows.totals.get_mut(&Window::Run), self.edge_counts)
        else {
            return;
        };
        let slack = last.read.to - first.read.from - run.length;
        if fine && run.unseen == 0.0 && last.read.to >= stop && slack < EDGE_SLACK_S.max(0.005 * run.length) {
            (run.energy, run.variance) = (last.total - first.total, 0.0);
            run.doubt += (slack + self.device.update_period()) * self.readings.peak();
        }
    }

    /// How its energy is found, if it has any to tell.
    pub fn method(&self) -> Option<Method> {
        match (self.readings.counter_lives(), self.readings.gauge_lives()) {
            (false, false) => None,
            _ if self.device.estimated => Some(Method::Estimated),
            (true, true) => Some(Method::CounterAndPower),
            (true, false) => Some(Method::Counter),
            (false, true) => Some(Method::IntegratedPower),
        }
    }

    pub fn usage(&self, tally: &Tally) -> crate::Usage {
        let mut response = self.device.response;
        response.settling.0 *= f64::from(self.readings.has_swung());
        tally.usage(&self.id, self.method().map(|_| &response))
    }

    /// What is wrong with the run's figure, and a lower limit if a gap leaves it missing.
    pub fn diagnose(&self, run: &Tally) -> (Option<String>, Option<Joules>) {
        if !self.device.meters_energy() {
            return (None, None);
        }
        let cause = self.problem.as_deref();
        if self.method().is_none() {
            let dead = match self.device.counter {
                Some(counter) if self.device.slow && run.length < 2.0 * counter.update_period_s.0 => {
                    "the run was too short for its counter"
                }
                Some(_) => "the counter never moved",
                None => "it reads 0 W",
            };
            let otherwise = if self.heard_at.is_some() { dead } else { "it gave no reading during the run" };
            return (Some(cause.unwrap_or(otherwise).to_owned()), None);
        }
        let missing = self.usage(run).energy.get().is_none();
        let problem = if run.gap > 0.0 {
            Some(format!("a gap of {}: {}", Seconds(run.gap), cause.unwrap_or("no readings came")))
        } else if self.method() == Some(Method::CounterAndPower) && run.doubt > 0.02 * run.energy {
            Some("its counter and its power readings disagree; the figure is the counter's".to_owned())
        } else {
            None
        };
        (problem, missing.then_some(Joules(run.seen)))
    }
}
