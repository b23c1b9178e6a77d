//! The file of `--record`. It is written by a thread of its own, so that a stalled disk or pipe
//! holds up no sensor, and it replaces an older one only once the command runs.

use anyhow::{Result, anyhow};
use hetmeter::Event;
use hetmeter::recording::{Observer, Recorder};
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

/// How much may wait for the file: hours of readings, or a second of the densest marks.
const MOST_WAITING: usize = 64 << 20;
/// How long the end of `hettime` waits for a file that takes nothing.
const PATIENCE: Duration = Duration::from_secs(5);
const CHUNK: usize = 1 << 16;

#[derive(Default)]
struct Backlog {
    waiting: Vec<u8>,
    /// The bytes that have been handed in and not written yet.
    unwritten: usize,
    error: Option<io::Error>,
}

#[derive(Clone, Default)]
struct Spool(Arc<(Mutex<Backlog>, Condvar)>);

impl Spool {
    fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.0.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn drain_into(&self, mut file: File, replace: bool) -> io::Result<()> {
        if replace {
            file.set_len(0)?;
        }
        while let Ok(mut backlog) = self.0.1.wait_while(self.backlog(), |backlog| backlog.waiting.is_empty())
        {
            let bytes = std::mem::take(&mut backlog.waiting);
            drop(backlog);
            for chunk in bytes.chunks(CHUNK) {
                file.write_all(chunk)?;
                self.backlog().unwritten -= chunk.len();
                self.0.1.notify_all();
            }
        }
        Ok(())
    }

    fn fail(&self, error: io::Error) {
        self.backlog().error = Some(error);
        self.0.1.notify_all();
    }

    /// Waits until all is written, for as long as the file takes anything.
    fn wait(&self) -> io::Result<()> {
        let mut backlog = self.backlog();
        while backlog.unwritten > 0 && backlog.error.is_none() {
            let before = backlog.unwritten;
            let stuck = |backlog: &mut Backlog| backlog.unwritten == before && backlog.error.is_none();
            match self.0.1.wait_timeout_while(backlog, PATIENCE, stuck) {
                Ok((later, waited)) if !waited.timed_out() => backlog = later,
                _ => return Err(io::Error::other("it has stopped taking data")),
            }
        }
        backlog.error.take().map_or(Ok(()), Err)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut backlog = self.backlog();
        if backlog.unwritten > MOST_WAITING || backlog.error.is_some() {
            return Err(io::Error::other("it does not keep up"));
        }
        backlog.waiting.extend_from_slice(bytes);
        backlog.unwritten += bytes.len();
        self.0.1.notify_all();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Recording {
    /// The file and whether to empty it, until its thread has started.
    file: Option<(File, bool)>,
    spool: Spool,
    recorder: Recorder<Spool>,
}

impl Recording {
    pub fn new(file: File, replace: bool) -> Self {
        let spool = Spool::default();
        Self { file: Some((file, replace)), recorder: Recorder::new(spool.clone()), spool }
    }

    fn start_writing(&mut self) {
        let Some((file, replace)) = self.file.take() else { return };
        let spool = self.spool.clone();
        let write = move || spool.drain_into(file, replace).unwrap_or_else(|error| spool.fail(error));
        if let Err(error) = std::thread::Builder::new().spawn(write) {
            self.spool.fail(error);
        }
    }

    /// Writes the rest, and tells whether everything was written.
    pub fn finish(&mut self) -> Result<()> {
        self.start_writing();
        let handed_in = self.recorder.flush().map_err(ToString::to_string);
        let written = self.spool.wait().map_err(|error| error.to_string()).and(handed_in);
        written.map_err(|error| anyhow!("{error}; what came before that can be read"))
    }
}

impl Observer for Recording {
    fn event(&mut self, event: &Event) {
        if matches!(event, Event::Setup(setup) if !setup.subject.idle) {
            self.start_writing();
        }
        self.recorder.event(event);
    }

    fn pause(&mut self) {
        self.recorder.pause();
    }
}
