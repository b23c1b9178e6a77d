//! Runs OpenCL workloads on every device, and tabulates their time and energy.

mod campaign;
mod catalogue;
mod cli;
mod compiled;
mod crew;
mod energy;
mod listing;
mod part;
mod probe;
mod progress;
mod protocol;
mod repeat;
mod report;
mod results;
mod row;
mod table;
mod worker;

use clap::Parser;
use cli::{Cli, Command};
use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    let all_worked = match Cli::parse().command {
        Command::Run(options) => campaign::run(&options),
        Command::Probe(options) => probe::run(&options),
        Command::Report(options) => report::run(&options).map(|()| true),
        Command::Devices(options) => listing::devices(&options).map(|()| true),
        Command::Workloads(options) => listing::workloads(&options).map(|()| true),
        Command::Worker { one_core } => worker::serve(one_core).map(|()| true),
    };
    match all_worked {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            progress::say(&format!("hetbench: {error:#}"));
            ExitCode::from(2)
        }
    }
}

/// Prints a result. Everything that matters is in files too, so a closed output is no error.
fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}
