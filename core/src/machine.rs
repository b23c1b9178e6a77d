//! The machine file: what the tools cannot find out about a node by themselves.
//!
//! ```
//! use hetcore::machine::MachineFile;
//!
//! let file: MachineFile = "[declared.cpu]\nidle_w = 40\ncore_w = 6.5".parse()?;
//! assert_eq!(file.declared.cpu.unwrap().power(2.0).0, 53.0);
//! # Ok::<(), hetcore::machine::Invalid>(())
//! ```
//!
//! A tool passes its `--config` option to [`MachineFile::load`]. docs/machine-file.md lists the keys.

use crate::text::printable;
use crate::units::{Seconds, Watts, parse_duration};
use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fmt};

/// The version of the format that this release reads.
const VERSION: u32 = 1;
const LARGEST_FILE_BYTES: u64 = 1 << 20;
const MOST_METERS: usize = 64;
const MOST_WATTS: f64 = 1e5;
const PERIODS_S: std::ops::RangeInclusive<f64> = 0.01..=3600.0;

/// The contents of a machine file. Without a file, everything is empty.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MachineFile {
    /// The version of the format, where the file states it.
    #[serde(default, deserialize_with = "known_version")]
    pub version: Option<u32>,
    /// The node's management controller.
    pub bmc: Option<Bmc>,
    /// Commands that print power or energy.
    #[serde(default, rename = "meter")]
    pub meters: Vec<ExternalMeter>,
    /// The power of devices that have no sensor.
    #[serde(default)]
    pub declared: Declared,
}

/// The `[bmc]` table.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bmc {
    /// `HOST` or `HOST:PORT`. Without it, the local IPMI device is used.
    pub address: Option<String>,
    /// The account on the BMC.
    pub user: Option<String>,
    /// The account's password.
    pub password: Option<Password>,
    /// A file whose first line is the password.
    pub password_file: Option<PathBuf>,
    /// The names of the sensors that add up to the node's power, in place of DCMI's reading.
    #[serde(deserialize_with = "one_or_more")]
    pub power_sensor: Vec<String>,
    /// The name of the sensor that gives the node's temperature.
    pub temperature_sensor: Option<String>,
    /// The time between reads.
    #[serde(deserialize_with = "period")]
    pub period: Option<Seconds>,
}

/// A password, which no message or `Debug` output shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The usual message would quote the value.
        String::deserialize(deserializer)
            .map(Self)
            .map_err(|_| D::Error::custom("put the password in quotes"))
    }
}

/// One `[[meter]]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExternalMeter {
    /// Its name in reports.
    #[serde(deserialize_with = "id")]
    pub id: String,
    /// A shell command that prints one reading and ends.
    pub command: String,
    /// The command keeps running instead, and prints a reading on each line.
    #[serde(default)]
    pub stream: bool,
    /// The unit of what it prints.
    pub unit: MeterUnit,
    /// What it measures.
    #[serde(default, deserialize_with = "any_case")]
    pub covers: Covers,
    /// The ids of the devices whose energy its own includes.
    pub contains: Option<Vec<String>>,
    /// The time between new values.
    #[serde(default, deserialize_with = "period")]
    pub period: Option<Seconds>,
}

/// The unit of an external meter: one of power for a gauge, or of energy for a counter.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct MeterUnit {
    /// Its size in watts or joules.
    pub size: f64,
    /// Whether it is a unit of energy.
    pub is_energy: bool,
}

impl TryFrom<String> for MeterUnit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const UNITS: [(&str, &str, f64, bool); 8] = [
            ("W", "watt", 1.0, false),
            ("mW", "milliwatt", 1e-3, false),
            ("kW", "kilowatt", 1e3, false),
            ("J", "joule", 1.0, true),
            ("mJ", "millijoule", 1e-3, true),
            ("kJ", "kilojoule", 1e3, true),
            ("Wh", "watt-hour", 3.6e3, true),
            ("kWh", "kilowatt-hour", 3.6e6, true),
        ];
        let lower = text.trim().to_lowercase();
        // A capital M is mega.
        let is_mega = text.trim().starts_with('M') && lower.len() == 2;
        UNITS
            .into_iter()
            .find(|(symbol, name, ..)| {
                symbol.eq_ignore_ascii_case(&lower) || *name == lower.trim_end_matches('s')
            })
            .filter(|_| !is_mega)
            .map(|(.., size, is_energy)| Self { size, is_energy })
            .ok_or_else(|| {
                format!("{text:?} is not one of the units {}", UNITS.map(|unit| unit.0).join(", "))
            })
    }
}

/// What an external meter measures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Covers {
    /// The whole node: it is reported beside the total.
    #[default]
    Node,
    /// The processors.
    Cpu,
    /// Main memory.
    Dram,
    /// A graphics or compute card.
    Gpu,
    /// An FPGA board.
    Fpga,
    /// Something that is shown and never counted.
    Part,
}

/// The `[declared]` tables.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Declared {
    /// All processors of the node together.
    #[serde(alias = "CPU")]
    pub cpu: Option<DeclaredCpu>,
    /// Other devices, by name.
    #[serde(flatten)]
    pub devices: BTreeMap<String, DeclaredDevice>,
}

/// The `[declared.cpu]` table.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeclaredCpu {
    /// The power of all processors together while nothing runs.
    #[serde(deserialize_with = "watts")]
    pub idle_w: Watts,
    /// What each busy logical processor adds.
    #[serde(deserialize_with = "watts")]
    pub core_w: Watts,
}

impl DeclaredCpu {
    /// The power with this many logical processors busy on average.
    pub fn power(&self, busy_cores: f64) -> Watts {
        self.idle_w + self.core_w * busy_cores
    }
}

/// A `[declared.NAME]` table, for a device that runs one piece of work at a time.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeclaredDevice {
    /// Its power while nothing runs on it.
    #[serde(deserialize_with = "watts")]
    pub idle_w: Watts,
    /// Its whole power while it works.
    #[serde(deserialize_with = "watts")]
    pub busy_w: Watts,
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(Some(VERSION)),
        other => Err(D::Error::custom(format!("this release reads version {VERSION}, not {other}"))),
    }
}

fn any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Covers, D::Error> {
    Covers::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(name) => Ok(vec![name]),
        list => list.try_into().map_err(|_| D::Error::custom("give a name in quotes, or a list of them")),
    }
}

fn watts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Watts, D::Error> {
    let watts = f64::deserialize(deserializer).ok().filter(|watts| (0.0..=MOST_WATTS).contains(watts));
    watts.map(Watts).ok_or_else(|| {
        D::Error::custom(format!("write watts as a plain number from 0 to {MOST_WATTS}, such as 6.5"))
    })
}

fn period<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Seconds>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let period = Seconds::from(parse_duration(&text).map_err(D::Error::custom)?);
    if PERIODS_S.contains(&period.0) {
        Ok(Some(period))
    } else {
        Err(D::Error::custom("a period lies between 10ms and 1h"))
    }
}

fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let id = String::deserialize(deserializer)?;
    let is_word = id.starts_with(char::is_alphanumeric)
        && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && id.len() <= 32;
    if is_word {
        Ok(id)
    } else {
        Err(D::Error::custom("an id is up to 32 letters, digits, `-`, `_` and `.`"))
    }
}

/// What is wrong with the text of a machine file. It never quotes a line, which may hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}", line.map_or(String::new(), |line| format!("line {line}: ")), printable(problem))]
pub struct Invalid {
    line: Option<usize>,
    problem: String,
}

/// A machine file that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("machine file {}: {problem}", printable(&path.to_string_lossy()))]
pub struct MachineFileError {
    path: PathBuf,
    problem: String,
}

impl std::str::FromStr for MachineFile {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let file: Self = toml::from_str(text).map_err(|error| Invalid {
            line: error.span().map(|span| 1 + text.bytes().take(span.start).filter(|&b| b == b'\n').count()),
            problem: error.message().trim().replace('\n', "; "),
        })?;
        file.contradiction().map_or(Ok(file), |problem| Err(Invalid { line: None, problem }))
    }
}

impl MachineFile {
    /// Reads the file that `config` names, else that in `HET_CONFIG`, else that at the
    /// [`usual_place`](Self::usual_place). Only the last may be missing.
    pub fn load(config: Option<&Path>) -> Result<Self, MachineFileError> {
        let named = config.map(Path::to_owned).or_else(|| variable("HET_CONFIG"));
        match named.or_else(|| Self::usual_place().filter(|path| path.exists())) {
            Some(path) => Self::read(&path).map_err(|problem| MachineFileError { path, problem }),
            None => Ok(Self::default()),
        }
    }

    /// `hetmeter/machine.toml` in `$XDG_CONFIG_HOME`, else in `~/.config`.
    pub fn usual_place() -> Option<PathBuf> {
        let folder = variable("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
        Some(folder.or_else(|| Some(variable("HOME")?.join(".config")))?.join("hetmeter/machine.toml"))
    }

    fn read(path: &Path) -> Result<Self, String> {
        let opened = std::fs::File::open(path).map_err(|error| error.to_string())?;
        let text =
            io::read_to_string(opened.take(LARGEST_FILE_BYTES + 1)).map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => "it is not UTF-8 text; save it as such".into(),
                _ => error.to_string(),
            })?;
        if text.len() as u64 > LARGEST_FILE_BYTES {
            return Err("it is larger than 1 MiB".into());
        }
        let mut file: Self = text.parse().map_err(|invalid: Invalid| invalid.to_string())?;
        if let Some(named) = file.bmc.as_mut().and_then(|bmc| bmc.password_file.as_mut()) {
            let in_home = named.strip_prefix("~").ok().and_then(|rest| Some(variable("HOME")?.join(rest)));
            *named = in_home.unwrap_or_else(|| path.parent().unwrap_or(path).join(&*named));
        }
        Ok(file)
    }

    fn contradiction(&self) -> Option<String> {
        if self.meters.len() > MOST_METERS {
            return Some(format!("it has more than {MOST_METERS} meters"));
        }
        for (index, meter) in self.meters.iter().enumerate() {
            if self.meters[..index].iter().any(|earlier| earlier.id == meter.id) {
                return Some(format!("two meters have the id {:?}", meter.id));
            }
            if meter.command.trim().is_empty() {
                return Some(format!("the meter {:?} has an empty command", meter.id));
            }
        }
        if let Some((name, _)) = self.declared.devices.iter().find(|(_, power)| power.busy_w < power.idle_w) {
            return Some(format!(
                "in [declared.{name}], busy_w is the whole power, so it is at least idle_w"
            ));
        }
        let bmc = self.bmc.as_ref()?;
        let problem = match (&bmc.address, &bmc.user) {
            _ if bmc.password.is_some() && bmc.password_file.is_some() => {
                "give password or password_file, not both"
            }
            (Some(_), None) => "an address needs a user",
            (None, Some(_)) => "a user needs an address; the local device needs neither",
            _ => return None,
        };
        Some(format!("in [bmc], {problem}"))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
