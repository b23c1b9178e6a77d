//! The worker processes: one for each device, started on need and replaced after a fault.

use crate::energy::{Energy, Readings, Session, Supply};
use crate::protocol::{Event, Task};
use crate::row::Status;
use anyhow::{Result, anyhow};
use hetruntime::isolation::{Lost, Worker};
use hetruntime::{Device, Error};
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

/// The baseline's name in tables, and its worker's.
pub const HOST: &str = "host";

/// Why a task has no answer.
#[derive(Debug, Clone)]
pub struct Failure {
    pub status: Status,
    pub cause: String,
}

pub struct Crew {
    workers: HashMap<String, Worker>,
    timeout: Duration,
}

impl Crew {
    /// `timeout` is how long a worker may be silent, beyond the length of a window.
    pub fn new(timeout: Duration) -> Self {
        Self { workers: HashMap::new(), timeout }
    }

    /// Has the worker of the device with this id, or [`HOST`]'s, do a task under the meter.
    pub fn measure<Answer: DeserializeOwned>(
        &mut self,
        who: &str,
        task: &Task,
        energy: &Energy,
        supply: &Supply,
    ) -> Result<Result<(Answer, Readings), Failure>> {
        let is_used = self.workers.contains_key(who);
        let mut session = energy.session(supply)?;
        match self.ask(who, task, Some(&mut session)) {
            // An earlier kernel may have damaged the process, so only a fresh one's crash counts.
            Err(Failure { status: Status::Crashed, .. }) if is_used => {
                drop(session);
                self.measure(who, task, energy, supply)
            }
            answer => Ok(answer.map(|answer| (answer, session.finish()))),
        }
    }

    /// Ends a worker, which frees its device.
    pub fn dismiss(&mut self, who: &str) {
        self.workers.remove(who);
    }

    pub fn ask<Answer: DeserializeOwned>(
        &mut self,
        who: &str,
        task: &Task,
        mut session: Option<&mut Session>,
    ) -> Result<Answer, Failure> {
        let mut worker = self.workers.remove(who).map_or_else(|| start(who), Ok)?;
        let mut doing = String::from("starting");
        let answer = worker.send(task).and_then(|()| {
            loop {
                match worker
                    .receive(self.timeout + task.goal().map_or(Duration::ZERO, |goal| goal.longest))?
                {
                    Event::Doing(what) => doing = what,
                    Event::Mark(edge, window) => {
                        session.iter_mut().for_each(|session| session.mark(edge, window))
                    }
                    Event::Spent(time) => session.iter_mut().for_each(|session| session.worker_time += time),
                    Event::Done(answer) => break Ok(answer),
                }
            }
        });
        let answer = answer.map_err(|lost| match lost {
            Lost::Crashed(how) => {
                Failure { status: Status::Crashed, cause: format!("while {doing}, the process {how}") }
            }
            Lost::TimedOut(_) => Failure {
                status: Status::Timeout,
                cause: format!(
                    "no answer within {:?} while {doing}; if it is only slow, raise --timeout",
                    self.timeout
                ),
            },
        })?;
        if !matches!(answer, Err(Error::Device(_))) {
            self.workers.insert(who.into(), worker);
        }
        answer.map_err(|error| {
            let status =
                if matches!(error, Error::DoesNotFit(_)) { Status::TooLarge } else { Status::Failed };
            Failure { status, cause: error.to_string() }
        })
    }
}

fn start(who: &str) -> Result<Worker, Failure> {
    // This path stays valid when the executable is replaced during a campaign.
    let mut command = Command::new("/proc/self/exe");
    command.arg("worker");
    if who == HOST {
        command.arg("--one-core").envs([("POCL_MAX_PTHREAD_COUNT", "1"), ("POCL_CPU_MAX_CU_COUNT", "1")]);
    }
    Worker::start(command)
        .map_err(|error| Failure { status: Status::Failed, cause: format!("cannot start a worker: {error}") })
}

/// Lists the devices in a worker, so that this process never loads a driver.
pub fn devices() -> Result<Vec<Device>> {
    Crew::new(Duration::from_secs(120))
        .ask("list", &Task::Devices, None)
        .map_err(|failure| anyhow!(failure.cause))
}

/// The devices that any of the selectors matches; all if there is no selector.
pub fn select(all: &[Device], selectors: &[String]) -> Result<Vec<Device>> {
    for selector in selectors.iter().filter(|selector| !selector.eq_ignore_ascii_case(HOST)) {
        Device::select(all, selector)?;
    }
    let wanted =
        |device: &&Device| selectors.is_empty() || selectors.iter().any(|selector| device.matches(selector));
    Ok(all.iter().filter(wanted).cloned().collect())
}
