//! Runs the commands: once, or in interleaved rounds.

use crate::cli::{Cli, Metric};
use crate::outputs::Outputs;
use crate::plan::Command;
use crate::process::{Child, Ended, Signals};
use crate::results::Results;
use crate::summary::Series;
use anyhow::Result;
use hetcore::text::printable;
use hetcore::units::Fraction;
use hetmeter::{Counters, MarkFiles, Meter, Options, Outcome, Subject};
use indicatif::{ProgressBar, ProgressStyle};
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
    check: &'a dyn Fn(&Meter) -> Result<()>,
}

/// How the runs ended, taken together.
pub struct Ending {
    pub results: Results,
    pub failure: Option<Outcome>,
    /// The command could not be run, so there is nothing to report.
    pub unrunnable: bool,
}

impl<'a> Experiment<'a> {
    /// `check` may refuse the node before anything runs on it.
    pub fn new(
        cli: &'a Cli,
        outputs: &'a mut Outputs,
        check: &'a dyn Fn(&Meter) -> Result<()>,
    ) -> Result<Self> {
        let results = Results { counts_failures: cli.repeats.ignore_failure, ..Results::default() };
        Ok(Self { cli, outputs, signals: Signals::take()?, meter: None, results, failure: None, check })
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

    fn options(&mut self, subject: Subject, mark_files: Option<MarkFiles>) -> Result<Options> {
        // The sensors come first: if they are refused, an older recording must stay.
        self.meter()?;
        Ok(Options {
            subject,
            period: self.cli.period.map(Into::into),
            region_totals_only: !self.outputs.lists_regions(),
            observers: self.outputs.observers()?,
            mark_files,
            ..Options::default()
        })
    }

    fn measure_idle(&mut self, time: Duration) -> Result<()> {
        let options = self.options(Subject { idle: true, ..Subject::default() }, None)?;
        let measurement = self.meter()?.start_with(options);
        self.signals.stops_within(time);
        self.results.add(measurement.finish());
        Ok(())
    }

    /// Runs a command once, and tells how it ended.
    fn run(&mut self, command: &Command, measured: bool) -> Result<Ended> {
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
            child.release();
            return Ok(self.signals.attend(&mut child, || None));
        }
        let options = self.options(command.subject.clone(), marks)?;
        let counters = self.cli.sensing.attach_counters(&child, &mut self.results.warnings);
        let mut measurement = self.meter()?.start_with(Options { tended: true, ..options });
        child.release();
        let mut ended = self.signals.attend(&mut child, || measurement.tend());
        ended.outcome.counters = counters.map(Counters::read).unwrap_or_default();
        self.results.add(measurement.finish_child(ended.at, ended.outcome.clone()));
        Ok(ended)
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

    /// Runs the warm-up and the measured rounds, and tells whether a command could not be run.
    fn run_rounds(&mut self, commands: &[Command]) -> Result<bool> {
        let (warmup, rounds) = (self.cli.repeats.warmup.unwrap_or(0), self.rounds(commands.len()));
        let total = u64::from(warmup + rounds) * commands.len() as u64;
        let progress = (total > 1).then(|| progress_bar(total));
        for round in 0..warmup + rounds {
            let done = round.saturating_sub(warmup);
            let reached = self
                .cli
                .repeats
                .precision
                .filter(|_| done >= PRECISION_ROUNDS.0)
                .zip(self.precision_if_wanted());
            if reached.is_some_and(|(wanted, reached)| reached <= wanted) {
                break;
            }
            // Each round starts one command later, so that none always runs on what another left behind.
            for command in
                commands.iter().cycle().skip(done as usize % commands.len().max(1)).take(commands.len())
            {
                if let Some(progress) = &progress {
                    progress.set_message(match reached {
                        _ if round < warmup => "warming up".into(),
                        Some((_, reached)) => format!("± {}", Fraction(reached)),
                        None => String::new(),
                    });
                    if self.signals.stops_within(Duration::ZERO) {
                        return Ok(false);
                    }
                }
                let ended = self.run(command, round >= warmup)?;
                if let Some(error) = &ended.exec_error {
                    crate::complain(format_args!(
                        "cannot run {}: {error}",
                        printable(&command.arguments[0].to_string_lossy())
                    ));
                }
                let failed =
                    ended.outcome.exit_code != Some(0) && !(self.cli.repeats.ignore_failure && total > 1);
                if failed || ended.exec_error.is_some() {
                    if round < warmup {
                        self.results.warnings.push(format!(
                            "a warm-up run of {} failed",
                            crate::results::label(&command.subject)
                        ));
                    }
                    self.failure = Some(ended.outcome);
                    return Ok(ended.exec_error.is_some());
                }
                if let Some(progress) = &progress {
                    self.outputs.checkpoint(&self.results);
                    progress.inc(1);
                }
            }
        }
        Ok(false)
    }

    fn precision_if_wanted(&self) -> Option<f64> {
        self.cli.repeats.precision.and_then(|_| self.precision())
    }

    pub fn conduct(mut self, commands: &[Command]) -> Result<Ending> {
        if let Some(time) = self.cli.repeats.idle {
            self.measure_idle(time)?;
        }
        let unrunnable = self.signals.stop.is_none() && self.run_rounds(commands)?;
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
        let stopped = self.signals.stop.filter(|_| is_series).map(|signal| signal as i32);
        let stopped = stopped.map(|signal| Outcome {
            signal: Some(signal),
            exit_code: Some(128 + signal),
            interrupted: true,
            ..Outcome::default()
        });
        Ok(Ending { results: self.results, failure: stopped.or(self.failure), unrunnable })
    }
}

/// Drawn between runs only, so that it costs the command nothing. Off a terminal it is hidden.
fn progress_bar(runs: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left {msg}");
    ProgressBar::new(runs)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(indicatif::ProgressFinish::AndClear)
}
