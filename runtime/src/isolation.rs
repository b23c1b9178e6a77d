//! Runs code that may crash or hang in a process of its own.
//!
//! The parent starts a [`Worker`]; the child, usually the same executable, calls [`Parent::connect`]. They
//! exchange any serde types as lines of JSON over a socket, so whatever kernels print does not disturb them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// How long a killed worker may take to end. One that is stuck in a driver is left behind.
const TIME_TO_END: Duration = Duration::from_secs(10);
const LAST_WORDS_BYTES: u64 = 600;

/// Why a worker gave no answer. It has been stopped.
#[derive(Debug, thiserror::Error)]
pub enum Lost {
    /// It ended; the text says how, with the last that it printed.
    #[error("{0}")]
    Crashed(String),
    /// It was silent for this long.
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
}

struct Channel(BufReader<UnixStream>);

impl Channel {
    fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_ref().write_all(&line)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        Ok(Some(serde_json::from_str(&line)?))
    }
}

/// A child process. It is killed when this is dropped, and when the thread that started it ends.
pub struct Worker {
    child: Child,
    channel: Channel,
    output: File,
}

impl Worker {
    /// Starts `command`, whose standard streams are replaced.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let output = tempfile::tempfile()?;
        command.stdin(OwnedFd::from(theirs)).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // SAFETY: both calls are plain system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                Ok(())
            });
        }
        Ok(Self { child: command.spawn()?, channel: Channel(BufReader::new(ours)), output })
    }

    /// Sends a message.
    pub fn send(&mut self, message: &impl Serialize) -> Result<(), Lost> {
        self.channel.send(message).map_err(|_| self.crash())
    }

    /// Waits for the next message, and kills the worker if none comes in time.
    pub fn receive<T: DeserializeOwned>(&mut self, patience: Duration) -> Result<T, Lost> {
        let limited = self.channel.0.get_ref().set_read_timeout(Some(patience.max(Duration::from_millis(1))));
        match limited.and_then(|()| self.channel.receive()) {
            Ok(Some(message)) => Ok(message),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.stop();
                Err(Lost::TimedOut(patience))
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                self.stop();
                Err(Lost::Crashed(format!("sent a damaged answer ({error})")))
            }
            Ok(None) | Err(_) => Err(self.crash()),
        }
    }

    fn stop(&mut self) -> Option<ExitStatus> {
        let _ = self.child.kill();
        let start = Instant::now();
        while self.child.try_wait().ok()?.is_none() && start.elapsed() < TIME_TO_END {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.child.try_wait().ok()?
    }

    fn crash(&mut self) -> Lost {
        let how = match self.stop() {
            Some(status) if status.signal() == Some(libc::SIGKILL) => {
                "was killed, probably for lack of memory".into()
            }
            Some(status) => format!("ended with {status}"),
            None => "stopped answering".into(),
        };
        let length = self.output.metadata().map_or(0, |metadata| metadata.len());
        let mut last = vec![0; length.min(LAST_WORDS_BYTES) as usize];
        let _ = self.output.read_exact_at(&mut last, length.saturating_sub(LAST_WORDS_BYTES));
        Lost::Crashed(match String::from_utf8_lossy(&last).trim() {
            "" => how,
            words => format!("{how}, after printing: {words}"),
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A worker's line to the process that started it.
pub struct Parent(Channel);

impl Parent {
    /// Connects, and makes this process the first that the system kills when memory runs out.
    pub fn connect() -> io::Result<Self> {
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.peer_addr()?;
        Ok(Self(Channel(BufReader::new(socket))))
    }

    /// The next message; `None` when the parent has finished.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.0.receive()
    }

    /// Sends a message.
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.0.send(message)
    }
}
