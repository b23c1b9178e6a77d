//! The command line.

use crate::part::Part;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use hetcore::units::parse_duration;
use hetruntime::{Expr, Transfers, Values};
use std::path::PathBuf;
use std::time::Duration;

/// Runs OpenCL workloads on every device, and tabulates their time and energy.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 if all went well, 1 if a row failed, 2 if nothing could be done."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure workloads at each size, in each variant, on each device and on one host core
    Run(Run),
    /// Characterise each device: arithmetic, memory, transfers, overheads and idle power
    Probe(Probe),
    /// Merge results, and write their summary, plots and HTML report again
    #[command(visible_alias = "merge")]
    Report(Report),
    /// List the OpenCL devices and the sensor of each
    Devices(Metering),
    /// List the built-in workloads, or copy one to start your own from
    Workloads(Workloads),
    #[command(hide = true)]
    Worker {
        #[arg(long)]
        one_core: bool,
    },
}

#[derive(Args)]
pub struct Run {
    /// Built-in workloads, or paths of manifests or C programs [default: all the built-in ones]
    #[arg(value_name = "WORKLOAD")]
    pub workloads: Vec<String>,
    /// Sizes in place of each workload's own, such as 512,1e6,'1<<20'
    #[arg(long, visible_alias = "size", value_delimiter = ',', value_parser = size)]
    pub sizes: Vec<i64>,
    /// Only these variants
    #[arg(long = "variant", visible_alias = "variants", value_delimiter = ',', value_name = "NAME")]
    pub variants: Vec<String>,
    /// Copy data this way on every device [default: in place on a CPU, staged elsewhere]
    #[arg(long, value_name = "HOW", value_parser = PossibleValuesParser::new(["staged", "plain"]).map(transfers))]
    pub transfers: Option<Transfers>,
    /// Go through the campaign this often and keep each row's fastest round
    /// [default: 3 for the host's cores, whose speed drifts; 1 for cards and with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub rounds: Option<u8>,
    /// Measure rows again that the folder already has
    #[arg(long)]
    pub fresh: bool,
    /// Run only part I of N, counted from 1 [default: this task's share of a Slurm job array]
    #[arg(long, value_name = "I/N")]
    pub part: Option<Part>,
    #[command(flatten)]
    pub method: Method,
}

#[derive(Args)]
pub struct Probe {
    /// Only these groups
    #[arg(value_name = "GROUP", ignore_case = true)]
    pub groups: Vec<crate::probe::Group>,
    #[command(flatten)]
    pub method: Method,
}

/// What campaigns and probes share.
#[derive(Args)]
pub struct Method {
    /// The folder for the results
    #[arg(long, short, value_name = "DIR", default_value = "hetbench-results")]
    pub out: PathBuf,
    /// Fewer and smaller cases, at a precision of 5%
    #[arg(long)]
    pub quick: bool,
    /// Only these devices: cpu, gpu, fpga, an id such as gpu1, a part of a name, or host for the baseline alone
    #[arg(long = "device", visible_alias = "devices", short, value_delimiter = ',', value_name = "DEVICE")]
    pub devices: Vec<String>,
    /// Repeat until the 95% interval of the mean time is within this [default: 2%]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub precision: Option<f64>,
    /// Stop repeating after this, even short of the precision [default: 1s, or 250ms with --quick]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub max_time: Option<Duration>,
    /// Give a row up when a build or a single run takes longer than this
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub timeout: Duration,
    #[command(flatten)]
    pub metering: Metering,
}

#[derive(Args)]
pub struct Metering {
    /// Estimate the energy of devices without a sensor, from the power declared in the machine file
    #[arg(long)]
    pub estimate: bool,
    /// The machine file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
pub struct Report {
    /// Folders of campaigns, with their parts, or CSV files
    #[arg(required = true, value_name = "DIR")]
    pub inputs: Vec<PathBuf>,
    /// The folder to write to [default: the one input]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Workloads {
    /// Write this workload's manifest and sources into the current folder
    #[arg(long, value_name = "WORKLOAD")]
    pub copy: Option<String>,
}

fn size(text: &str) -> Result<i64, String> {
    let size = text.parse::<Expr>().and_then(|size| size.evaluate(&Values::new())?.int());
    match size.map_err(|error| error.to_string())? {
        _ if text.trim().starts_with('0') && !text.contains('x') => {
            Err("a size is at least 1, and has no thousands separators".into())
        }
        ..1 => Err("a size is at least 1".into()),
        size => Ok(size),
    }
}

fn transfers(name: String) -> Transfers {
    if name == "plain" { Transfers::Plain } else { Transfers::Staged }
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    let sensible = number.filter(|number| *number > 0.0 && *number <= 100.0);
    sensible.map(|number| number / 100.0).ok_or_else(|| "write a percentage above 0, like 2%".into())
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration =
        Some(parse_duration(text)?).filter(|time| !time.is_zero() && time.as_secs() <= 1000 * 3600);
    duration.ok_or_else(|| "give a time above zero and up to 1000h".into())
}
