//! The command line.

use crate::sensors::SensorArgs;
use clap::{Args, Parser, ValueEnum};
use hetcore::units::parse_duration;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

const MOST_RUNS: i64 = 100_000;

const EXAMPLES: &str = "\
Examples:
  hettime -- ./app input.dat
  hettime --runs 10 --json base.json -- ./app
  hettime --runs 10 --baseline base.json -- ./app
  hettime -c './app --fast' -c './app --exact'
  hettime --param OMP_NUM_THREADS=1,2,4 -- ./app
  srun hettime --record run.jsonl -- ./app; hettime --report run.*.jsonl

Exit status: the command's; 125 if hettime failed, 126 or 127 if the command cannot be run.
With --baseline: 0 pass, 10 regression, 11 inconclusive, 12 cannot measure, 13 other hardware.";

/// Runs a command and reports its time and energy, with error bounds.
#[derive(Debug, Default, Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(
    override_usage = "hettime [OPTIONS] -- COMMAND...\n       hettime [OPTIONS] --report FILE...\n       hettime --sensors"
)]
pub struct Cli {
    /// The command and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true, conflicts_with_all = ["report", "sensors", "shell"])]
    pub command: Vec<OsString>,

    /// Report on recordings or JSON results; several are merged into a job
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["record", "Repeats", "period", "sensors"])]
    pub report: Vec<PathBuf>,

    #[command(
        flatten,
        next_help_heading = "Output (names may hold {host}, {rank}, {job}, {step}; - is stdout)"
    )]
    pub outputs: OutputArgs,

    #[command(flatten, next_help_heading = "Sensors")]
    pub sensing: SensorArgs,

    /// The time between reads [default: suits each sensor]
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    pub period: Option<Duration>,

    #[command(flatten, next_help_heading = "Repeats")]
    pub repeats: Repeats,

    #[command(flatten, next_help_heading = "Gate")]
    pub gate: GateArgs,
}

#[derive(Debug, Default, Args)]
pub struct OutputArgs {
    /// Write the text report here and not to stderr
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Write every figure as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,

    /// Write a row for each run, region and device
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,

    /// Write the summary as Markdown tables
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,

    /// Draw an SVG: power over time for one run, a comparison for several
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,

    /// Write the raw readings and marks, for --report
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

#[derive(Debug, Default, Args)]
pub struct Repeats {
    /// Run each command this often; with --precision, at most this often
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MOST_RUNS))]
    pub runs: Option<u32>,

    /// Run each command this often first, unmeasured
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MOST_RUNS))]
    pub warmup: Option<u32>,

    /// Repeat until the mean energy is known to within this, as in 2%
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub precision: Option<f64>,

    /// A shell command; give several to compare them
    #[arg(short = 'c', long, value_name = "LINE")]
    pub shell: Vec<OsString>,

    /// Run once for each value, which is put in the environment and in place of {NAME}
    #[arg(short, long, value_name = "NAME=A,B,..", value_parser = parse_parameter)]
    pub param: Vec<Parameter>,

    /// Measure the idle power first, and also give the energy above it [default: 2s]
    #[arg(long, value_name = "TIME", num_args = 0..=1, require_equals = true, default_missing_value = "2s", value_parser = parse_idle)]
    pub idle: Option<Duration>,

    /// Go on after a run that fails, and count it
    #[arg(short, long)]
    pub ignore_failure: bool,

    /// Discard the command's standard output
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Debug, Args)]
pub struct GateArgs {
    /// Compare with an earlier --json or --record file, and tell by the exit status
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,

    /// The rise that counts as a regression
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = parse_percent, requires = "baseline")]
    pub threshold: f64,

    /// What to compare
    #[arg(long, value_enum, default_value = "energy", ignore_case = true, requires = "baseline")]
    pub metric: Metric,

    /// Compare this region and not the whole run
    #[arg(long, value_name = "NAME", requires = "baseline")]
    pub region: Option<String>,
}

impl Default for GateArgs {
    fn default() -> Self {
        Self { baseline: None, threshold: 0.05, metric: Metric::Energy, region: None }
    }
}

impl Cli {
    /// Parses the arguments after the program's name. Without options the parser is not even
    /// built, which would take a tenth of a short command's time.
    pub fn from_arguments(arguments: Vec<OsString>) -> Result<Self, clap::Error> {
        let command = match &arguments[..] {
            [dashes, command @ ..] if dashes == "--" => command,
            [first, ..] if !first.as_encoded_bytes().starts_with(b"-") => &arguments,
            _ => return Self::try_parse_from(std::iter::once("hettime".into()).chain(arguments)),
        };
        Ok(Self { command: command.to_vec(), ..Self::default() })
    }
}

/// A figure that repeats are summarised by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Metric {
    Time,
    Energy,
    AboveIdle,
    Power,
    Edp,
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: String,
    pub values: Vec<String>,
}

fn parse_parameter(text: &str) -> Result<Parameter, String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let (name, values) =
        text.split_once('=').filter(|(name, _)| is_name(name.trim())).ok_or("write it like THREADS=1,2,4")?;
    let values: Vec<String> = values.split(',').map(|value| value.trim().to_owned()).collect();
    match values.iter().enumerate().find(|(index, value)| values[..*index].contains(value)) {
        Some((_, value)) => Err(format!("{value:?} is there twice; use --runs to repeat")),
        None => Ok(Parameter { name: name.trim().to_owned(), values }),
    }
}

/// `5%` and `5` are the same. A bare number below 1 could be either a percentage or a part.
fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim();
    let percent = number
        .parse::<f64>()
        .ok()
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("write it like 5% or 0.5%")?;
    if percent > 0.0 && percent < 1.0 && !text.contains('%') {
        return Err(format!("write {number}% or {}%, whichever is meant", (percent * 1e6).round() / 1e4));
    }
    Ok(percent / 100.0)
}

fn duration_within(text: &str, least: Duration, range: &str) -> Result<Duration, String> {
    let duration = parse_duration(text)?;
    // Other tools take milliseconds here, so a bare 100 is more likely a slip than 100 s.
    if text.trim().ends_with(|c: char| c.is_ascii_digit()) && duration >= Duration::from_secs(10) {
        return Err(format!("write {0}ms or {0}s, whichever is meant", text.trim()));
    }
    (least..=Duration::from_secs(3600))
        .contains(&duration)
        .then_some(duration)
        .ok_or_else(|| format!("it must be from {range}"))
}

fn parse_period(text: &str) -> Result<Duration, String> {
    duration_within(text, Duration::from_millis(1), "1ms to 1h")
}

fn parse_idle(text: &str) -> Result<Duration, String> {
    duration_within(text, Duration::from_millis(100), "100ms to 1h")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        <Cli as clap::CommandFactory>::command().debug_assert();
    }

    #[test]
    fn the_short_cut_gives_what_the_parser_does() {
        for arguments in [&["--", "ls", "--", "-l"][..], &["ls", "--json", "x"]] {
            let parsed = Cli::parse_from(["hettime"].iter().chain(arguments));
            let short = Cli::from_arguments(arguments.iter().map(OsString::from).collect()).unwrap();
            assert_eq!(format!("{short:?}"), format!("{parsed:?}"));
        }
    }

    #[test]
    fn an_ambiguous_number_is_refused_with_both_readings() {
        assert_eq!(
            [parse_percent("5"), parse_percent(" 5 %"), parse_percent("0.5%")],
            [Ok(0.05), Ok(0.05), Ok(0.005)]
        );
        assert_eq!(parse_percent("0.05").unwrap_err(), "write 0.05% or 5%, whichever is meant");
        assert_eq!(parse_period("100").unwrap_err(), "write 100ms or 100s, whichever is meant");
        assert_eq!(parse_period("0.1"), Ok(Duration::from_millis(100)));
    }
}
