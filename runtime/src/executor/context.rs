//! A device in use.

use super::build::{BuildReport, Built};
use super::job::{Budget, Job};
use super::queue::Queue;
use super::resident::Resident;
use crate::cache::Cache;
use crate::device::{Device, DeviceKind};
use crate::error::Result;
use crate::memory::Bindings;
use crate::program::{Code, Program};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// How data gets to a device and back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transfers {
    /// The device works on the bound memory itself, so a job that fails may leave its outputs half written.
    InPlace,
    /// Large copies are pipelined through pinned memory by several threads.
    Staged,
    /// Each copy is one OpenCL call.
    Plain,
}

/// Choices for a [`Context`].
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Where built programs are kept.
    pub cache: Cache,
    /// `None` is in place on a CPU and staged elsewhere.
    pub transfers: Option<Transfers>,
}

/// Bytes copied between the host and a device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// From the host.
    pub to_device_bytes: u64,
    /// To the host.
    pub from_device_bytes: u64,
}

/// An open device, with the programs built for it and the data resident on it. It runs one [`Job`] at a time.
///
/// Holding one keeps some GPUs in a raised power state. Dropping it discards resident data.
pub struct Context {
    device: Device,
    cache: Cache,
    pub(super) programs: Vec<Built>,
    pub(super) resident: Resident,
    pub(super) queue: Queue,
}

impl Context {
    /// Opens the device.
    pub fn open(device: &Device, settings: Settings) -> Result<Self> {
        let usual = if device.kind == DeviceKind::Cpu { Transfers::InPlace } else { Transfers::Staged };
        let queue = Queue::open(device, settings.transfers.unwrap_or(usual))?;
        let (programs, resident) = Default::default();
        Ok(Self { device: device.clone(), cache: settings.cache, programs, resident, queue })
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How data moves.
    pub fn transfers(&self) -> Transfers {
        self.queue.transfers
    }

    /// Changes how later jobs move data.
    pub fn set_transfers(&mut self, transfers: Transfers) {
        self.queue.transfers = transfers;
    }

    /// All bytes copied since it was opened.
    pub fn traffic(&self) -> Traffic {
        self.queue.traffic.get()
    }

    /// Builds code ahead of its first job. For code that is built already, tells what that took.
    pub fn build(&mut self, code: &Code) -> Result<BuildReport> {
        self.built_index(code).map(|index| self.programs[index].report)
    }

    /// The code as built for this device, for use as [`Code::Binary`].
    pub fn binary(&mut self, code: &Code) -> Result<Vec<u8>> {
        self.built_index(code).and_then(|index| self.programs[index].binary())
    }

    /// Runs a program through all its stages.
    pub fn run(&mut self, program: &Program, bindings: &mut Bindings) -> Result<()> {
        let mut job = Job::prepare(self, program, bindings)?;
        job.init()?;
        job.compute(Budget::All)?;
        job.fini()
    }

    /// Brings kept results at these addresses back, so that the host can read them. They stay resident.
    pub fn fetch(&mut self, addresses: Range<usize>) -> Result<()> {
        self.resident.download(&self.queue, &addresses)
    }

    /// Declares that the host overwrites these addresses, so that the next job sends them again.
    pub fn invalidate(&mut self, addresses: Range<usize>) {
        self.resident.invalidate(&addresses);
    }

    /// Brings back and frees all kept data that shares an allocation with these addresses.
    pub fn release(&mut self, addresses: Range<usize>) -> Result<()> {
        self.resident.release(&self.queue, &addresses)
    }

    /// Frees the device memory that is held only to speed up a repeat of the last job.
    pub fn free_spare_memory(&mut self) {
        self.resident.free_spares();
    }

    /// Frees the built programs. The next job loads its own from the cache again.
    pub fn forget_programs(&mut self) {
        self.programs.clear();
    }

    pub(super) fn built_index(&mut self, code: &Code) -> Result<usize> {
        if let Some(index) = self.programs.iter().rposition(|built| built.code == *code) {
            return Ok(index);
        }
        self.programs.push(Built::new(&self.queue, code, &self.cache)?);
        Ok(self.programs.len() - 1)
    }
}
