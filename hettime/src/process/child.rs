//! A child that is forked first and held until the meter is ready.
//!
//! The kernel's figure for peak memory includes what a process had before `exec`. Forking before
//! any driver is loaded keeps that small.

use super::Signals;
use crate::plan::Command;
use anyhow::{Context, Result};
use hetmeter::units::{Bytes, Seconds};
use hetmeter::{MarkFiles, Outcome};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork};
use std::ffi::{CString, OsStr, OsString, c_char};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

pub struct Child {
    pid: Pid,
    /// Carries the word to start one way, and the reason for a failed `exec` the other.
    line: UnixStream,
    reaped: bool,
    /// What it had in memory from this process, where that could pass for its own peak.
    inherited: Bytes,
}

pub struct Ended {
    pub at: Seconds,
    pub outcome: Outcome,
}

/// The exit status that a shell has for a command that cannot be run.
pub fn exec_status(error: &io::Error) -> i32 {
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}

fn c_strings(strings: impl Iterator<Item = Vec<u8>>) -> Result<(Vec<CString>, Vec<*const c_char>)> {
    let strings = strings.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect();
    Ok((strings, pointers))
}

fn environment(command: &Command, marks: Option<&MarkFiles>) -> impl Iterator<Item = Vec<u8>> {
    let parameters = command.parameters.iter().map(|(name, value)| (name.into(), value.into()));
    let marks =
        marks.into_iter().flat_map(MarkFiles::environment).map(|(name, path)| (name.into(), path.into()));
    let added: Vec<(OsString, OsString)> = parameters.chain(marks).collect();
    let kept: Vec<_> =
        std::env::vars_os().filter(|(name, _)| added.iter().all(|(other, _)| other != name)).collect();
    kept.into_iter()
        .chain(added)
        .map(|(name, value)| [&*name, OsStr::new("="), &*value].map(OsStr::as_bytes).concat())
}

/// This process's memory that a fork starts with.
fn private_memory() -> Option<Bytes> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.trim().trim_end_matches(" kB");
    Some(Bytes(kibibytes.parse::<f64>().ok()? * 1024.0))
}

impl Child {
    /// Forks and holds. `drivers_loaded` says that this process has grown since it started.
    pub fn hold(
        command: &Command,
        marks: Option<&MarkFiles>,
        quiet: bool,
        signals: &Signals,
        drivers_loaded: bool,
    ) -> Result<Self> {
        let (_arguments, argv) = c_strings(command.arguments.iter().map(|word| word.as_bytes().to_vec()))?;
        let (_environment, envp) = c_strings(environment(command, marks))?;
        let discard = quiet.then(|| File::create("/dev/null")).transpose()?;
        let inherited = drivers_loaded.then(private_memory).flatten().unwrap_or_default();
        let (line, mut child_line) = UnixStream::pair()?;
        // SAFETY: up to `exec` or `_exit`, the child makes only async-signal-safe calls.
        match unsafe { fork() }.context("cannot start a process")? {
            ForkResult::Parent { child } => Ok(Self { pid: child, line, reaped: false, inherited }),
            ForkResult::Child => {
                drop(line);
                if child_line.read_exact(&mut [0]).is_ok() {
                    signals.restore();
                    // SAFETY: both lists end in a null pointer, and their strings are alive.
                    unsafe {
                        discard.inspect(|null| _ = libc::dup2(null.as_raw_fd(), libc::STDOUT_FILENO));
                        libc::execvpe(argv[0], argv.as_ptr(), envp.as_ptr());
                    }
                    let _ = child_line.write(&nix::errno::Errno::last_raw().to_ne_bytes());
                }
                // SAFETY: it ends the process without running the parent's destructors.
                unsafe { libc::_exit(crate::OWN_FAILURE) }
            }
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Lets it run the command. If it has been killed meanwhile, waiting for it tells.
    pub fn release(&mut self) -> io::Result<()> {
        let mut error = [0; 4];
        // A successful `exec` closes the line without a word.
        match self.line.write_all(&[1]).and_then(|()| self.line.read_exact(&mut error)) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(error))),
            Err(_) => Ok(()),
        }
    }

    /// How it ended, if it has.
    pub fn try_wait(&mut self) -> Option<Ended> {
        let at = hetmeter::now();
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are to live values.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(self.pid.as_raw(), &mut status, libc::WNOHANG, &mut usage) > 0).then_some(usage)?
        };
        self.reaped = true;
        let seconds =
            |time: libc::timeval| Some(Seconds((time.tv_sec * 1_000_000 + time.tv_usec) as f64 / 1e6));
        let signal = libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status));
        let outcome = Outcome {
            exit_code: Some(signal.map_or(libc::WEXITSTATUS(status), |signal| 128 + signal)),
            signal,
            user_s: seconds(usage.ru_utime),
            system_s: seconds(usage.ru_stime),
            peak_memory_bytes: Some(Bytes(usage.ru_maxrss as f64 * 1024.0))
                .filter(|peak| *peak > self.inherited * 1.1),
            ..Outcome::default()
        };
        Some(Ended { at, outcome })
    }
}

impl Drop for Child {
    /// Only a child that never ran the command is still there.
    fn drop(&mut self) {
        if !self.reaped && kill(self.pid, Signal::SIGKILL).is_ok() {
            let _ = nix::sys::wait::waitpid(self.pid, None);
        }
    }
}
