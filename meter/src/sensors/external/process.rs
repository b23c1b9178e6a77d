//! Runs a meter's command, and sees to it that nothing of it outlives the meter.

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const SHELL: &str = "/bin/sh";
/// How much of the end of each output is kept.
const KEPT_BYTES: usize = 4096;

/// A process group of its own, out of reach of the terminal's signals. Its leader waits on a pipe
/// and ends the group when that closes, even if this process is killed.
pub struct Group(Child);

impl Group {
    pub fn new() -> io::Result<Self> {
        let mut leader = Command::new(SHELL);
        leader.args(["-c", "read -r line; kill -s KILL 0"]).process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn run(&self, command: &str) -> io::Result<Running> {
        let mut shell = Command::new(SHELL);
        shell.args(["-c", command]).process_group(Pid::from_child(&self.0).as_raw_pid());
        let mut child = shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let output = |pipe: Option<OwnedFd>| Output { pipe: pipe.map(File::from), bytes: Vec::new() };
        let (out, errors) =
            (output(child.stdout.take().map(Into::into)), output(child.stderr.take().map(Into::into)));
        Ok(Running { child, out, errors })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}

pub struct Output {
    /// `None` after its end.
    pipe: Option<File>,
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn has_ended(&self) -> bool {
        self.pipe.is_none()
    }

    fn take_in(&mut self) {
        let mut chunk = [0; KEPT_BYTES];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => self.bytes.extend(&chunk[..length]),
            _ => self.pipe = None,
        }
        self.bytes.drain(..self.bytes.len().saturating_sub(KEPT_BYTES));
    }
}

pub struct Running {
    child: Child,
    pub out: Output,
    pub errors: Output,
}

impl Running {
    /// Takes in the next piece of output, and tells whether one came by `deadline`.
    pub fn listen(&mut self, deadline: Instant) -> bool {
        let open = [&mut self.out, &mut self.errors].into_iter().filter(|output| !output.has_ended());
        let open: Vec<&mut Output> = open.collect();
        let mut polled: Vec<_> = open
            .iter()
            .flat_map(|output| &output.pipe)
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .collect();
        let left = || deadline.saturating_duration_since(Instant::now()).try_into().ok();
        if polled.is_empty()
            || rustix::io::retry_on_intr(|| poll(&mut polled, left().as_ref())).unwrap_or(0) == 0
        {
            return false;
        }
        let ready: Vec<bool> = polled.iter().map(|polled| !polled.revents().is_empty()).collect();
        open.into_iter().zip(ready).filter(|(_, ready)| *ready).for_each(|(output, _)| output.take_in());
        true
    }

    /// How it ended, if it does by `deadline`.
    pub fn finish(&mut self, deadline: Instant) -> io::Result<Option<ExitStatus>> {
        while !self.out.has_ended() && Instant::now() < deadline && self.listen(deadline) {}
        loop {
            let status = self.child.try_wait()?;
            self.listen(Instant::now());
            if status.is_some() || Instant::now() >= deadline {
                return Ok(status);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
