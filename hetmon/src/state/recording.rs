//! A recording that can begin and end while the sensors go on.

use anyhow::{Context, Result, anyhow, bail};
use hetcore::units::Seconds;
use hetmeter::recording::{Observer, Recorder};
use hetmeter::{Event, Stop};
use std::fs::File;
use std::path::{Path, PathBuf};

/// How long after its due time a last reading is waited for.
const GRACE: Seconds = Seconds(0.3);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    /// Before a start, or after an end.
    Idle,
    Running,
    /// The stop is written, and the readings that tell of it are due by this time.
    Stopped(Seconds),
}

pub struct Recording {
    path: PathBuf,
    recorder: Recorder<File>,
    phase: Phase,
    stopped_by_user: bool,
    now: Seconds,
    longest_period: Seconds,
}

impl Recording {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot record to {}", path.display()))?;
        if file.metadata()?.len() > 0 {
            bail!("{} exists already; remove it or choose another name", path.display());
        }
        let (now, longest_period) = Default::default();
        let recorder = Recorder::new(file);
        Ok(Self {
            path: path.into(),
            recorder,
            phase: Phase::Idle,
            stopped_by_user: false,
            now,
            longest_period,
        })
    }

    pub fn push(&mut self, event: &Event) {
        if self.stopped_by_user && matches!(event, Event::Setup(_) | Event::Mark(_) | Event::Stop(_)) {
            return;
        }
        self.now = event.time().filter(|&time| time > self.now).unwrap_or(self.now);
        match event {
            Event::Setup(setup) => {
                self.end_run();
                self.now = Seconds(0.0);
                let periods = setup.read_periods_s.values().map(|period| period.0);
                self.longest_period = Seconds(periods.fold(0.0, f64::max));
            }
            Event::Start { .. } => self.phase = Phase::Running,
            Event::Stop(stop) => self.phase = Phase::Stopped(stop.t_s + self.longest_period + GRACE),
            Event::End => self.phase = Phase::Idle,
            _ => {}
        }
        self.recorder.event(event);
    }

    fn stop_run(&mut self) {
        if self.phase == Phase::Running {
            self.push(&Event::Stop(Stop { t_s: self.now, ..Stop::default() }));
        }
    }

    fn end_run(&mut self) {
        self.stop_run();
        if self.phase != Phase::Idle {
            self.push(&Event::End);
        }
    }

    pub fn stop(&mut self) {
        self.stop_run();
        self.stopped_by_user = true;
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped_by_user
    }

    pub fn flush_and_is_over(&mut self) -> bool {
        let waits = matches!(self.phase, Phase::Stopped(due) if self.now < due);
        self.recorder.flush().is_err() || (self.stopped_by_user && !waits)
    }

    pub fn close(mut self) -> Result<PathBuf> {
        self.end_run();
        match self.recorder.flush() {
            Ok(()) => Ok(self.path),
            Err(error) => Err(anyhow!("the recording {} is cut short: {error}", self.path.display())),
        }
    }
}
