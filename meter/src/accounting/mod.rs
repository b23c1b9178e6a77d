//! The fold from events to joules. Live runs and recordings go through the same one, so they agree
//! to the last bit. docs/method.md explains the method.

mod channel;
mod filter;
mod fit;
mod pairing;
pub(crate) mod readings;
mod sharing;
mod tally;
pub(crate) mod unwrap;
mod windows;

use crate::clock::Span;
use crate::{
    DeviceReport, Energy, Event, Region, RegionTotal, Regions, Run, Setup, Sharing, Stop, Unmarked, Usage,
};
use channel::Channel;
use hetcore::units::Seconds;
use pairing::Pairing;
use sharing::Users;
use std::sync::Arc;
use windows::{Cut, Window};

/// How long marks and readings wait for stragglers before they are put in order.
const HOLD_S: f64 = 1.0;
/// The least time that is worked through at once.
const STRIDE_S: f64 = 0.05;
/// A cut run ends at the last reading of its slowest sensor, unless that was longer ago than this.
const CUT_REACH_S: f64 = 2.5;

/// Turns the events of one run into its [`Run`], in memory that does not grow with its length.
#[derive(Debug, Clone)]
pub struct Accountant {
    setup: Setup,
    channels: Vec<Channel>,
    users: Vec<Users>,
    pairing: Pairing,
    /// `None` if single occurrences are not wanted.
    regions: Option<Regions>,
    /// When it started, on the monotonic clock and on the calendar.
    start: Option<(f64, Seconds)>,
    stop: Option<Stop>,
    ended: bool,
    latest: f64,
    settled: f64,
}

impl Accountant {
    /// Begins a run. Without `keep_regions`, [`Run::regions`] stays empty and only the totals of
    /// each name are given.
    pub fn new(setup: Setup, keep_regions: bool) -> Self {
        let period = |id| setup.read_periods_s.get(id).copied().unwrap_or_default();
        Self {
            channels: setup.devices.iter().map(|device| Channel::new(device, period(&device.id))).collect(),
            users: vec![Users::default(); setup.devices.len()],
            pairing: Pairing::default(),
            regions: keep_regions.then(Regions::default),
            start: None,
            stop: None,
            ended: false,
            latest: f64::NEG_INFINITY,
            settled: f64::NEG_INFINITY,
            setup,
        }
    }

    /// What is being measured.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Keeps a device to the part of a merged run in which some rank read it.
    pub(crate) fn confine(&mut self, id: &str, watched: Span) {
        self.with_channel(id, |channel, _| channel.watched = watched);
    }

    /// Takes the run's next event. Those of unknown devices, and another `Setup`, are passed over.
    pub fn push(&mut self, event: &Event) {
        let (start, stop) = (self.start.map(|start| start.0), self.stop.as_ref().map(|stop| stop.t_s.0));
        match event {
            Event::Start { t_s, unix_s } if start.is_none() => {
                self.start = Some((t_s.0, *unix_s));
                self.cut_run(t_s.0, true);
            }
            Event::Energy(reading) => {
                self.with_channel(&reading.device, |channel, _| channel.add_energy(reading, start, stop))
            }
            Event::Power(readings) => {
                self.with_channel(&readings.device, |channel, _| channel.add_power(readings))
            }
            Event::Status(reading) => self.with_channel(&reading.device, |channel, users| {
                channel.add_status(reading);
                users.add(reading.t_s.0, &reading.status);
            }),
            Event::Failure { t_s, device, reason } => {
                self.with_channel(device, |channel, _| channel.add_failure(*t_s, reason))
            }
            Event::Mark(mark) => self.pairing.add(mark),
            Event::BadMarks { count, example } => self.pairing.add_malformed(*count, example),
            Event::Stop(stop) => self.stop = Some(stop.clone()),
            Event::End => self.ended = true,
            Event::Setup(_) | Event::Start { .. } => {}
        }
        self.latest = event.time().map_or(self.latest, |time| time.0.max(self.latest));
        let time = self.latest - HOLD_S;
        if let Some(start) = start.filter(|_| self.stop.is_none() && time > self.settled + STRIDE_S) {
            self.settle(start, time);
        }
    }

    /// Works through everything up to `time`, a few marks at once, since each takes more room in
    /// the channels than while it waits.
    fn settle(&mut self, start: f64, time: f64) {
        while self.settled < time {
            self.settled = self.pairing.settle(start, time, &mut cutter(&mut self.channels));
            self.channels.iter_mut().for_each(|channel| channel.settle(self.settled));
            self.collect_regions(start);
        }
    }

    fn with_channel(&mut self, id: &str, act: impl FnOnce(&mut Channel, &mut Users)) {
        if let Some(index) = self.channels.iter().position(|channel| &*channel.id == id) {
            act(&mut self.channels[index], &mut self.users[index]);
        }
    }

    fn cut_run(&mut self, time: f64, opens: bool) {
        for window in [Window::Run, Window::Unmarked] {
            cutter(&mut self.channels)(Cut { time, window, opens });
        }
    }

    /// Moves out the regions that every channel is done with.
    fn collect_regions(&mut self, start: f64) {
        let ready = self
            .channels
            .iter()
            .map(|channel| channel.windows.regions.len())
            .fold(self.pairing.ended.len(), usize::min);
        for occurrence in self.pairing.ended.drain(..ready) {
            let tallies = self
                .channels
                .iter_mut()
                .filter_map(|channel| Some((channel.windows.regions.pop_front()?, &*channel)));
            let Some(regions) = &mut self.regions else {
                tallies.for_each(drop);
                continue;
            };
            let usages =
                tallies.filter(|_| !occurrence.is_late()).map(|(tally, channel)| channel.usage(&tally));
            regions.push(Region {
                name: self.pairing.names[occurrence.name as usize].text.clone(),
                start_s: Seconds(occurrence.begin - start),
                wall_s: Seconds(occurrence.end - occurrence.begin),
                energy: Energy::default(),
                above_idle: None,
                pid: occurrence.pid,
                tid: occurrence.tid,
                unfinished: occurrence.unfinished,
                sensors: usages.filter(says_something).collect(),
            });
        }
    }

    /// The figures so far, as if the run stopped now, without single occurrences of regions.
    pub fn so_far(&self) -> Option<Run> {
        self.until(Stop { t_s: Seconds(self.latest), ..Stop::default() })
    }

    /// As [`so_far`](Self::so_far), but only up to the last moment that the sensors have told of, at most
    /// a second ago. Little or nothing is extrapolated, so the figures move steadily in a live view.
    pub fn as_far_as_read(&self) -> Option<Run> {
        self.until(self.cut_short())
    }

    fn until(&self, stop: Stop) -> Option<Run> {
        let mut copy = Self { regions: None, ended: true, ..self.clone() };
        if copy.stop.is_none() {
            copy.stop = Some(stop);
            copy.pairing.is_unfinished = true;
            copy.channels.iter_mut().for_each(|channel| channel.is_unfinished = true);
        }
        copy.finish()
    }

    /// Where a run without a `Stop` ends: at the last moment that all working sensors tell of.
    fn cut_short(&self) -> Stop {
        let heard = self.channels.iter().filter_map(|channel| channel.heard_at);
        let time = heard.filter(|heard| self.latest - heard < CUT_REACH_S).fold(self.latest, f64::min);
        Stop { t_s: Seconds(time.max(self.settled)), ..Stop::default() }
    }

    /// The run's figures; `None` if it never started.
    pub fn finish(mut self) -> Option<Run> {
        let (start, start_unix_s) = self.start?;
        let stop = self.stop.take().unwrap_or_else(|| self.cut_short());
        let end = stop.t_s.0.max(start);
        self.pairing.stop_at(end);
        self.settle(start, end);
        self.pairing.finish(start, end, &mut cutter(&mut self.channels));
        self.cut_run(end.max(self.settled), false);
        self.channels.iter_mut().for_each(|channel| channel.finish(end.max(self.settled)));
        self.collect_regions(start);

        let mut sensors: Vec<_> = self.channels.iter().map(report).collect();
        sharing::judge(&self.setup, &self.users, &stop, end - start, &mut sensors);
        let counted: Vec<Arc<str>> =
            sensors.iter().filter(|sensor| sensor.counted).map(|sensor| sensor.usage.id.clone()).collect();
        let region_totals = self.region_totals(&counted);
        let unmarked = (!region_totals.is_empty()).then(|| Unmarked {
            wall_s: Seconds((end - start - self.pairing.marked).max(0.0)),
            energy: Energy::over(&counted, &self.usages(Window::Unmarked)),
        });
        let mut regions = self.regions.unwrap_or_default();
        regions.count_devices(counted);
        let run = Run {
            subject: self.setup.subject,
            machine: self.setup.machine,
            outcome: stop.outcome,
            start_unix_s,
            start_monotonic_s: Seconds(start),
            wall_s: Seconds(end - start),
            energy: Energy::default(),
            above_idle: None,
            node_energy_j: None,
            node_energy_error_j: None,
            estimated: false,
            cut: !self.ended,
            sensors,
            absent: self.setup.absent,
            region_totals,
            unmarked,
            warnings: self.pairing.warnings(),
            regions,
        };
        Some(run.totalled())
    }

    fn usages(&self, window: Window) -> Vec<Usage> {
        let usages = self
            .channels
            .iter()
            .filter_map(|channel| Some(channel.usage(channel.windows.totals.get(&window)?)));
        usages.filter(says_something).collect()
    }

    fn region_totals(&self, counted: &[Arc<str>]) -> Vec<RegionTotal> {
        let names = (0..).zip(&self.pairing.names).filter(|(_, name)| name.count > 0);
        names
            .map(|(index, name)| {
                let sensors = if name.is_late() { Vec::new() } else { self.usages(Window::Name(index)) };
                let energy = Energy::over(counted, &sensors);
                RegionTotal {
                    name: name.text.clone(),
                    count: name.count,
                    wall_s: Seconds(name.length),
                    above_idle: None,
                    energy,
                    sensors,
                }
            })
            .collect()
    }
}

fn cutter(channels: &mut [Channel]) -> impl FnMut(Cut) {
    |cut| channels.iter_mut().for_each(|channel| channel.add_cut(cut))
}

fn says_something(usage: &Usage) -> bool {
    *usage != Usage { id: usage.id.clone(), ..Usage::default() }
}

/// A channel's figures for the whole run, yet to be judged beside the other devices.
fn report(channel: &Channel) -> DeviceReport {
    let tally = channel.windows.totals.get(&Window::Run).cloned().unwrap_or_default();
    let usage = channel.usage(&tally);
    let (problem, partial_energy_j) = channel.diagnose(&tally);
    DeviceReport {
        method: usage.energy.get().and(channel.method()),
        usage,
        above_idle: None,
        name: channel.device.name.clone(),
        kind: channel.device.kind,
        source: channel.device.source.clone(),
        uuid: channel.device.uuid.clone(),
        counted: false,
        not_counted: None,
        sharing: Sharing::Unknown,
        problem,
        partial_energy_j,
    }
}
