//! Runs the commands: once, or in interleaved rounds.

use crate::cli::{Cli, Metric};
use crate::outputs::Outputs;
use crate::plan::Command;
use crate::process::{Child, Ended, Signals, exec_status};
use crate::results::{Results, label};
use crate::summary::Series;
use anyhow::Result;
use hetcore::units::Fraction;
use hetmeter::{Counters, Device, MarkFiles, Meter, Options, Outcome, Subject};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::io;
use std::time::Duration;

/// The rounds of a comparison or a gate, unless the user chose.
const DEFAULT_ROUNDS: u32 = 10;
/// With a precision to reach: the fewest rounds, since few runs agree by luck, and the default most.
const PRECISION_ROUNDS: (u32, u32) = (5, 100);

pub struct Experiment<'a> {
    cli: &'a Cli,
    outputs: &'a mut Outputs,
    signals: Signals,
    /// Opened once the first child has been forked.
    meter: Option<Meter>,
    results: Results,
    /// The outcome that `hettime` ends with: the first failed run's.
    failure: Option<Outcome>,
    unrunnable: bool,
    check: &'a dyn Fn(&Meter) -> Result<()>,
}

/// How the runs ended, taken together.
pub struct Ending {
    pub results: Results,
    pub failure: Option<Outcome>,
    /// The command could not be run, and the user has been told.
    pub unrunnable: bool,
}

impl<'a> Experiment<'a> {
    /// `check` may refuse the node before anything runs on it.
    pub fn new(
        cli: &'a Cli,
        outputs: &'a mut Outputs,
        check: &'a dyn Fn(&Meter) -> Result<()>,
    ) -> Result<Self> {
        let results = Results::default();
        Ok(Self {
            cli,
            outputs,
            signals: Signals::take()?,
            meter: None,
            results,
            failure: None,
            unrunnable: false,
            check,
        })
    }

    fn meter(&mut self) -> Result<&mut Meter> {
        let meter = match self.meter.take() {
            Some(meter) => meter,
            None => {
                let meter = Meter::new(self.cli.sensing.open()?);
                (self.check)(&meter)?;
                meter
            }
        };
        Ok(self.meter.insert(meter))
    }

    fn options(&self, subject: Subject, mark_files: Option<MarkFiles>) -> Options {
        Options {
            subject,
            period: self.cli.period.map(Into::into),
            region_totals_only: !self.outputs.lists_regions(),
            observers: self.outputs.observers(),
            tended: mark_files.is_some(),
            mark_files,
            ..Options::default()
        }
    }

    fn measure_idle(&mut self, time: Duration) -> Result<()> {
        let options = self.options(Subject { idle: true, ..Subject::default() }, None);
        let lingering = self.meter()?.devices().iter().map(Device::lingering).max();
        if self.signals.stops_within(lingering.unwrap_or_default()) {
            return Ok(());
        }
        let measurement = self.meter()?.start_with(options);
        self.signals.stops_within(time);
        self.results.add(measurement.finish());
        Ok(())
    }

    /// Runs a command once, and tells how it ended or why it cannot be run.
    fn run(&mut self, command: &Command, measured: bool) -> Result<io::Result<Outcome>> {
        let marks = MarkFiles::create().inspect_err(|error| {
            crate::complain(format_args!(
                "regions cannot be marked ({error}); set TMPDIR to a folder that can be written"
            ));
        });
        let marks = marks.ok();
        let mut child = Child::hold(
            command,
            marks.as_ref(),
            self.cli.repeats.quiet,
            &self.signals,
            self.meter.is_some(),
        )?;
        self.signals.watch_group();
        if !measured {
            self.meter()?;
            return Ok(child.release().map(|()| self.signals.attend(&mut child, || None).outcome));
        }
        let options = self.options(command.subject.clone(), marks);
        let counters = self.cli.sensing.attach_counters(&child, &mut self.results.warnings);
        let mut measurement = self.meter()?.start_with(options);
        Ok(child.release().map(|()| {
            let Ended { at, mut outcome } = self.signals.attend(&mut child, || measurement.tend());
            outcome.counters = counters.map(Counters::read).unwrap_or_default();
            self.results.add(measurement.finish_child(at, outcome.clone()));
            outcome
        }))
    }

    /// The widest confidence interval among the commands, as a part of its mean.
    fn precision(&self) -> Option<f64> {
        let of_series = |series: &Series| {
            series.whole.get(&Metric::Energy).or(series.whole.get(&Metric::Time))?.summary.precision()
        };
        Series::of(&self.results)
            .iter()
            .map(of_series)
            .try_fold(0.0, |widest, precision| Some(precision?.max(widest)))
    }

    fn rounds(&self, commands: usize) -> u32 {
        let repeats = &self.cli.repeats;
        let compares = commands > 1 || self.cli.gate.baseline.is_some();
        repeats.runs.unwrap_or(match repeats.precision {
            Some(_) => PRECISION_ROUNDS.1,
            None if compares => DEFAULT_ROUNDS,
            None => 1,
        })
    }

    /// Runs a command as one of a series, and tells whether the series goes on.
    fn step(&mut self, command: &Command, measured: bool) -> Result<bool> {
        let outcome = match self.run(command, measured)? {
            Ok(outcome) if outcome.exit_code == Some(0) || self.cli.repeats.ignore_failure => {
                return Ok(true);
            }
            Ok(outcome) => outcome,
            Err(error) => {
                crate::complain(format_args!("cannot run {}: {error}", command.arguments[0].display()));
                self.unrunnable = true;
                Outcome { exit_code: Some(exec_status(&error)), ..Outcome::default() }
            }
        };
        if !measured {
            self.results.warnings.push(format!("a warm-up run of {} failed", label(&command.subject)));
        }
        self.failure = Some(outcome);
        Ok(false)
    }

    /// Runs the warm-up and the measured rounds.
    fn run_rounds(&mut self, commands: &[Command]) -> Result<()> {
        let (warmup, rounds) = (self.cli.repeats.warmup.unwrap_or(0), self.rounds(commands.len()));
        if let ([command], 1) = (commands, warmup + rounds) {
            return self.step(command, true).map(drop);
        }
        let progress = progress_bar(u64::from(warmup + rounds) * commands.len() as u64);
        for round in 0..warmup + rounds {
            let done = round.saturating_sub(warmup);
            let wanted = self.cli.repeats.precision.filter(|_| done >= PRECISION_ROUNDS.0);
            progress.set_message(match wanted.and_then(|wanted| Some((wanted, self.precision()?))) {
                Some((wanted, reached)) if reached <= wanted => break,
                Some((_, reached)) => format!("± {}", Fraction(reached)),
                None if round < warmup => "warming up".into(),
                None => String::new(),
            });
            // Each round starts one command later, so that none always runs on what another left behind.
            let first = done as usize % commands.len().max(1);
            for command in commands.iter().cycle().skip(first).take(commands.len()) {
                if self.signals.stops_within(Duration::ZERO) || !self.step(command, round >= warmup)? {
                    return Ok(());
                }
                self.outputs.checkpoint(&self.results);
                progress.inc(1);
                progress.set_prefix(format!(", {:#} left", HumanDuration(progress.eta())));
            }
        }
        Ok(())
    }

    pub fn conduct(mut self, commands: &[Command]) -> Result<Ending> {
        if let Some(time) = self.cli.repeats.idle {
            self.measure_idle(time)?;
        }
        if self.signals.stop.is_none() {
            self.run_rounds(commands)?;
        }
        if let Some(wanted) = self
            .cli
            .repeats
            .precision
            .filter(|&wanted| self.precision().is_none_or(|reached| reached > wanted))
        {
            let warning =
                format!("the precision of ± {} was not reached; allow more with --runs", Fraction(wanted));
            self.results.warnings.push(warning);
        }
        // A single command that handles the signal and ends well has ended well.
        let is_series = self.rounds(commands.len()) > 1 || commands.len() > 1 || self.results.runs.is_empty();
        let stopped = self.signals.stop.filter(|_| is_series);
        let stopped = stopped.map(|signal| Outcome {
            signal: Some(signal),
            exit_code: Some(128 + signal),
            interrupted: true,
            ..Outcome::default()
        });
        Ok(Ending { results: self.results, failure: stopped.or(self.failure), unrunnable: self.unrunnable })
    }
}

/// Drawn between runs only, so that it costs the command nothing. Off a terminal it is hidden.
fn progress_bar(runs: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs{prefix} {msg}");
    ProgressBar::new(runs)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(indicatif::ProgressFinish::AndClear)
}
