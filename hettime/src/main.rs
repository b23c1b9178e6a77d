//! `hettime -- ./app`: what a command costs in time and energy.

// Rust's own start-up would ignore SIGPIPE and reopen closed streams, which the command would inherit.
#![cfg_attr(not(test), no_main)]

mod cli;
mod cluster;
mod experiment;
mod gate;
mod load;
mod outputs;
mod plan;
mod power_plot;
mod process;
mod recording;
mod report;
mod results;
mod sensors;
mod summary;

use anyhow::{Result, ensure};
use cli::Cli;
use experiment::{Ending, Experiment};
use gate::{Gate, Refusal, Verdict};
use hetcore::text::printable;
use hetmeter::Meter;
use outputs::Outputs;
use std::ffi::c_int;
use std::io::{Write, stderr, stdout};
use std::os::fd::AsRawFd;

/// The exit status for a failure of `hettime` itself, as `env` and `timeout` have it.
const OWN_FAILURE: i32 = 125;

/// Tells the user of a problem. With stderr gone there is nobody to tell.
fn complain(message: impl std::fmt::Display) {
    let _ = stderr().write_all(format!("hettime: {}\n", printable(&message.to_string())).as_bytes());
}

/// Does what `cli` asks, and gives the exit status.
fn run(cli: &Cli) -> Result<i32> {
    if cli.sensing.sensors {
        stdout().write_all(cli.sensing.list()?.as_bytes())?;
        return Ok(0);
    }
    let commands = plan::commands(cli)?;
    let has_work = !commands.is_empty() || !cli.report.is_empty() || cli.repeats.idle.is_some();
    ensure!(has_work, "there is no command; write it after `--`, as in `hettime -- ./app`");
    let gate = Gate::open(&cli.gate)?;
    let mut outputs = Outputs::open(cli)?;
    let Ending { mut results, failure, unrunnable } = if cli.report.is_empty() {
        let check = |meter: &Meter| {
            Ok(gate.iter().try_for_each(|gate| gate.check(meter.machine(), meter.devices()))?)
        };
        Experiment::new(cli, &mut outputs, &check)?.conduct(&commands)?
    } else {
        Ending {
            results: load::results(&cli.report, outputs.lists_regions())?,
            failure: None,
            unrunnable: false,
        }
    };
    if unrunnable && results.runs.is_empty() {
        return Ok(failure.and_then(|outcome| outcome.exit_code).unwrap_or(OWN_FAILURE));
    }
    if let Some(gate) = &gate {
        ensure!(results.job.is_none(), "a gate judges the repeats of one node; give --report a single file");
        results.gate = gate.judge(&results);
        results.warnings.extend(gate.unjudged(&results));
    }
    let errors = outputs.finish(&results, &mut stderr());
    errors.iter().for_each(|error| complain(format_args!("{error:#}")));

    let verdict =
        results.gate.iter().map(|judgement| judgement.verdict).max().unwrap_or(Verdict::CannotMeasure);
    Ok(match failure {
        Some(outcome) if gate.is_none() || outcome.interrupted => {
            outcome.signal.inspect(|&signal| process::die_by(signal));
            outcome.exit_code.unwrap_or(OWN_FAILURE)
        }
        Some(_) => verdict.max(Verdict::CannotMeasure).exit_status(),
        None if gate.is_some() && verdict != Verdict::Pass => verdict.exit_status(),
        None if errors.is_empty() => 0,
        None => OWN_FAILURE,
    })
}

// SAFETY: nothing else in the program has this name.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn main() -> c_int {
    // A closed stream stays closed for the command, and no file of ours must take its number.
    let placeholders = std::iter::repeat_with(|| std::fs::File::open("/dev/null")).map_while(Result::ok);
    let _closed_streams: Vec<_> =
        placeholders.take_while(|file| file.as_raw_fd() <= libc::STDERR_FILENO).collect();
    let status = match Cli::from_arguments(std::env::args_os().skip(1).collect()).map(|cli| run(&cli)) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            complain(format_args!("{error:#}"));
            error.downcast_ref::<Refusal>().map_or(OWN_FAILURE, |refusal| refusal.0.exit_status())
        }
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { OWN_FAILURE } else { 0 }
        }
    };
    let _ = stdout().flush();
    status
}
