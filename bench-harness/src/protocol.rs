//! What the harness and its worker processes say to each other.

use crate::catalogue::Source;
use crate::probe::Experiment;
use crate::repeat::{Goal, Timing};
use hetcore::units::Seconds;
use hetmeter::Edge;
use hetruntime::{BuildReport, Device, Traffic, Transfers};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Answered with `Vec<Device>`.
    Devices,
    /// Answered with an [`Outcome`].
    Row(RowTask),
    /// Answered with [`Probed`].
    Probe(Device, Box<Experiment>, Goal),
}

impl Task {
    pub fn goal(&self) -> Option<Goal> {
        match self {
            Self::Devices => None,
            Self::Row(task) => task.goal,
            Self::Probe(.., goal) => Some(*goal),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct RowTask {
    pub source: Source,
    /// The manifest's digest when the campaign began.
    pub digest: String,
    pub variant: usize,
    pub size: i64,
    /// `None` runs the host version.
    pub device: Option<Device>,
    /// `None` is the device's usual way.
    pub transfers: Option<Transfers>,
    /// The file that holds the right outputs.
    pub reference: PathBuf,
    /// Whether this run writes that file.
    pub is_reference: bool,
    /// `None` only computes the outputs.
    pub goal: Option<Goal>,
}

#[derive(Serialize, Deserialize)]
pub enum Event<Answer> {
    /// What the worker does now, as in "while building".
    Doing(String),
    Mark(Edge, Window),
    /// The processor time that the task took.
    Spent(Seconds),
    Done(hetruntime::Result<Answer>),
}

/// A stretch of repeated calls, which is metered as one region.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Window {
    /// Whole calls, with their transfers.
    Hotspot,
    /// Kernels on resident data.
    Kernels,
}

impl Window {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hotspot => "hotspot",
            Self::Kernels => "kernels",
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Measured {
    pub window: Window,
    pub timing: Timing,
    /// The worker's processor time over the window's length.
    pub busy_cores: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// Says where the result differs.
    Wrong(String),
    Right(Box<Figures>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    /// The largest relative difference from the reference.
    pub max_error: f64,
    pub build: Option<BuildReport>,
    pub hotspot: Option<Measured>,
    /// Absent where nothing is transferred, as the hotspot is then the kernels.
    pub kernels: Option<Measured>,
    /// Of one call.
    pub traffic: Traffic,
    pub launches: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Probed {
    pub measured: Measured,
    /// The value of `rounds` that made a call long enough.
    pub rounds: i64,
}
