//! The raw facts of a run. A recording is these events, and every figure is computed from them.

use crate::{Absent, Device, Status};
use hetcore::units::{Bytes, Joules, Seconds, Watts};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// One fact of a run. Times are on the clock of [`now`](crate::now).
///
/// A run is `Setup`, then readings and marks around a `Start` and a `Stop`, then `End`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// What is measured, where, and with which sensors.
    Setup(Box<Setup>),
    /// The measured work begins.
    Start {
        /// When.
        t_s: Seconds,
        /// The same moment in seconds since 1970.
        unix_s: Seconds,
    },
    /// A value of an energy counter.
    Energy(EnergyReading),
    /// Values of a power gauge.
    Power(PowerReadings),
    /// A device's other readings.
    Status(StatusReading),
    /// A read of energy or power that failed.
    Failure {
        /// When.
        t_s: Seconds,
        /// The device's id.
        device: Arc<str>,
        /// Why.
        reason: String,
    },
    /// An edge of a region.
    Mark(Mark),
    /// Lines in the marks file that were not marks.
    BadMarks {
        /// How many.
        count: u64,
        /// The beginning of the first.
        example: String,
    },
    /// The measured work is over. The last readings follow.
    Stop(Stop),
    /// Nothing follows. A run without it was cut.
    End,
}

impl Event {
    /// When it happened, if it has a time.
    pub fn time(&self) -> Option<Seconds> {
        match self {
            Self::Start { t_s, .. }
            | Self::Failure { t_s, .. }
            | Self::Energy(EnergyReading { t_s, .. })
            | Self::Power(PowerReadings { t_s, .. })
            | Self::Status(StatusReading { t_s, .. })
            | Self::Mark(Mark { t_s, .. })
            | Self::Stop(Stop { t_s, .. }) => Some(*t_s),
            Self::Setup(_) | Self::BadMarks { .. } | Self::End => None,
        }
    }
}

/// What a run measures, where, and with which sensors.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The node.
    pub machine: Machine,
    /// The work.
    pub subject: Subject,
    /// The devices that are read.
    pub devices: Vec<Device>,
    /// The sensors that are not.
    pub absent: Vec<Absent>,
    /// The longest planned time between two reads of each device's energy or power, by id.
    pub read_periods_s: BTreeMap<String, Seconds>,
}

/// The node that a run was measured on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// Its host name.
    pub host: String,
    /// The kernel's id for this boot: runs with the same one share a clock.
    pub boot_id: String,
    /// The kernel's release.
    pub kernel: String,
    /// The processor's model.
    pub cpu: String,
    /// The number of logical processors.
    pub cores: usize,
    /// The meter ran in a container, where other people's processes are hidden.
    pub contained: bool,
}

/// The work that a run measures.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// The command line, if it is a command.
    pub command: Vec<String>,
    /// Whose use of the devices is wanted.
    pub scope: Scope,
    /// Its rank in a parallel job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The launch of that job which it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
    /// A failure of it is to be counted like any other run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_fail: bool,
    /// The name under which repeats of it are summarised, where that is not the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// It is no work, but a wait that measures the idle power.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub idle: bool,
}

/// One start of a parallel program.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// The batch system's id for the job.
    pub job: Option<String>,
    /// The launcher's id for this start.
    pub step: Option<String>,
    /// How many ranks were started.
    pub ranks: u32,
}

/// Whose use of the devices is wanted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// That of this process and its descendants.
    #[default]
    ProcessTree,
    /// That of a command which has a daemon do its work, so that its processes cannot be told.
    Delegated,
    /// Everybody's: every card is counted.
    Node,
}

/// A value of an energy counter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EnergyReading {
    /// When the read returned.
    pub t_s: Seconds,
    /// The device's id.
    pub device: Arc<str>,
    /// How long the read took.
    pub read_s: Seconds,
    /// The value as it was read, wraps included.
    pub counter_j: Joules,
}

/// One value of a power gauge, or several from its history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PowerReadings {
    /// When the read returned.
    pub t_s: Seconds,
    /// The device's id.
    pub device: Arc<str>,
    /// How long before `t_s` each value was taken, oldest first.
    pub age_s: Vec<Seconds>,
    /// The values.
    pub power_w: Vec<Watts>,
}

impl PowerReadings {
    /// Each value with its time.
    pub fn samples(&self) -> impl Iterator<Item = (Seconds, Watts)> {
        self.age_s.iter().map(|&age| self.t_s - age).zip(self.power_w.iter().copied())
    }
}

/// A device's status at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StatusReading {
    /// When the read returned.
    pub t_s: Seconds,
    /// The device's id.
    pub device: Arc<str>,
    /// What it gave.
    pub status: Box<Status>,
}

/// An edge of a region.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// When.
    pub t_s: Seconds,
    /// Which edge.
    pub edge: Edge,
    /// The region's name.
    pub name: String,
    /// The process that set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The thread that set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
}

/// The two edges of a region.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    /// Its first moment.
    Begin,
    /// Its last moment.
    End,
}

/// The end of the measured work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    /// When.
    pub t_s: Seconds,
    /// How it went.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The CPU time that the meter's own process took meanwhile.
    pub own_cpu_s: Option<Seconds>,
}

/// What the operating system says of the measured work. What it does not say is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The exit status as a shell gives it: 128 plus the number of a fatal signal.
    pub exit_code: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// It was asked to stop or was paused meanwhile, so it does not compare with other runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// CPU time in the program.
    pub user_s: Option<Seconds>,
    /// CPU time in the kernel.
    pub system_s: Option<Seconds>,
    /// The greatest resident size of any one of its processes.
    pub peak_memory_bytes: Option<Bytes>,
    /// Hardware event counts by name, where they were asked for; `None` if one is unsupported.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, Option<u64>>,
}
