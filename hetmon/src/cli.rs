//! The command line.

use crate::address::{Address, DEFAULT_ADDRESS};
use clap::{ArgGroup, Parser};
use hetcore::units::parse_duration;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(3600);
pub const SPEEDS: RangeInclusive<f64> = 0.01..=10_000.0;

/// Watch the power of CPUs, GPUs and FPGAs: here, on other nodes, or in a recording.
///
/// Press ? on the screen for the keys. Off a terminal, it prints rows of CSV.
#[derive(Parser)]
#[command(version, group = ArgGroup::new("playback").conflicts_with_all(["connect", "record"]))]
#[command(group = ArgGroup::new("sensing").multiple(true).conflicts_with_all(["playback", "connect"]))]
pub struct Cli {
    /// The time between readings and redraws, from 100ms to 1h [default: 1s]
    #[arg(short, long, value_name = "TIME", value_parser = interval)]
    pub interval: Option<Duration>,
    /// Print rows of CSV, also on a terminal
    #[arg(long, conflicts_with = "serve")]
    pub plain: bool,
    /// Print this many rows for each device, then stop
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "serve", value_parser = clap::value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// Record to a new file, which `hettime --report` and `--replay` read
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,

    /// Only these sensors: ids (gpu0), kinds (gpu) or sources (nvml)
    #[arg(long, value_name = "LIST", value_delimiter = ',', group = "sensing", help_heading = "This node")]
    pub only: Vec<String>,
    /// Show the regions that programs mark when they run with HETTIME_MARKS=PATH
    #[arg(long, value_name = "PATH", group = "sensing", help_heading = "This node")]
    pub marks: Option<PathBuf>,
    /// The machine file [default: $HET_CONFIG, else the user's own]
    #[arg(long, value_name = "FILE", group = "sensing", help_heading = "This node")]
    pub config: Option<PathBuf>,
    /// Estimate the power of processors without a sensor from the machine file
    #[arg(long, group = "sensing", help_heading = "This node")]
    pub estimate: bool,

    /// Play a recording of hetmon's or hettime's
    #[arg(long, value_name = "FILE", group = "playback", help_heading = "Recordings")]
    pub replay: Option<PathBuf>,
    /// Play a built-in recording of PyTorch on a real GPU
    #[arg(long, group = "playback", help_heading = "Recordings")]
    pub demo: bool,
    /// How many times faster than life to play it [default: 1]
    #[arg(long, value_name = "FACTOR", requires = "playback", value_parser = speed, help_heading = "Recordings")]
    pub speed: Option<f64>,

    /// Draw nothing, and serve Prometheus /metrics and a /stream [default: 127.0.0.1:9847]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = DEFAULT_ADDRESS)]
    #[arg(conflicts_with = "connect", help_heading = "Other nodes")]
    pub serve: Option<Address>,
    /// Watch nodes that run `hetmon --serve`, each as HOST or HOST:PORT
    #[arg(long, value_name = "ADDR", num_args = 1.., value_delimiter = ',', help_heading = "Other nodes")]
    pub connect: Vec<Address>,
    /// A file with the token to demand or to send [default: the token in $HETMON_TOKEN]
    #[arg(long, value_name = "FILE", help_heading = "Other nodes")]
    pub token_file: Option<PathBuf>,
}

impl Cli {
    pub fn replays(&self) -> bool {
        self.demo || self.replay.is_some()
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|interval| INTERVALS.contains(interval))
        .ok_or_else(|| "it must be between 100ms and 1h; a bare number is in seconds".into())
}

fn speed(text: &str) -> Result<f64, String> {
    let factor = text.trim().trim_end_matches(['x', 'X', '×']).parse().ok();
    factor
        .filter(|factor| SPEEDS.contains(factor))
        .ok_or_else(|| format!("it must be a number from {} to {}", SPEEDS.start(), SPEEDS.end()))
}
