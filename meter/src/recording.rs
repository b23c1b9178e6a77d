//! The recording format: one JSON object on a line, each an [`Event`]. docs/formats.md describes it.

use crate::{Accountant, Event, Run};
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufWriter, Read, Write};

/// The version that is written. Every earlier one is read as well.
pub const VERSION: u32 = 1;
const FORMAT: &str = "hetmeter";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The longest line that is read: far above a command line or a machine's description.
const LONGEST_LINE: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    event: String,
    format: String,
    version: u32,
}

/// Something that is told every event of a run as it happens, on the sampler's threads.
pub trait Observer: Send {
    /// Takes the next event.
    fn event(&mut self, event: &Event);

    /// No more events are waiting.
    fn pause(&mut self) {}
}

/// Appends events to a recording. After a failed write it writes no more, so what is there stays whole.
pub struct Recorder<W: Write> {
    out: BufWriter<W>,
    error: Option<io::Error>,
}

impl<W: Write> Recorder<W> {
    /// Begins a recording, which may go on to hold any number of runs.
    pub fn new(out: W) -> Self {
        let mut recorder = Self { out: BufWriter::with_capacity(1 << 16, out), error: None };
        recorder.line(&Header { event: "format".into(), format: FORMAT.into(), version: VERSION });
        recorder
    }

    fn line(&mut self, value: &impl Serialize) {
        if self.error.is_none() {
            let written = serde_json::to_writer(&mut self.out, value).map_err(io::Error::from);
            self.error = written.and_then(|()| self.out.write_all(b"\n")).err();
        }
    }

    /// Writes what is buffered, and tells whether all writes so far succeeded.
    pub fn flush(&mut self) -> Result<(), &io::Error> {
        if self.error.is_none() {
            self.error = self.out.flush().err();
        }
        self.error.as_ref().map_or(Ok(()), Err)
    }
}

impl<W: Write + Send> Observer for Recorder<W> {
    fn event(&mut self, event: &Event) {
        self.line(event);
    }

    fn pause(&mut self) {
        // The error is kept for the owner's own call.
        let _ = self.flush();
    }
}

/// Why a recording cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is something else.
    #[error("it is not a recording; `hettime --record FILE` writes one")]
    NotARecording,
    /// A later release wrote it.
    #[error("it has format version {0}, and this release reads up to {VERSION}; install a newer one")]
    TooNew(u32),
    /// A line is not an event, and is not the last.
    #[error("line {line} is damaged ({cause}); delete that line to read the rest")]
    Damaged {
        /// Its number, from 1.
        line: u64,
        /// What is wrong with it.
        cause: String,
    },
}

/// Reads the events of a recording, or of several that were joined with `cat`. A broken last line
/// is where the recording was cut, and ends it without an error.
pub struct Reader<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
    /// The bytes before the present line.
    offset: u64,
}

impl<R: BufRead> Reader<R> {
    /// Checks that `input` is a recording of a version that can be read.
    pub fn new(input: R) -> Result<Self, ReadError> {
        let mut reader = Self::resume(input);
        reader.next_line()?;
        if reader.is_header()? { Ok(reader) } else { Err(ReadError::NotARecording) }
    }

    /// Goes on reading at an offset that [`located_runs`](Self::located_runs) gave, to which `input` has been moved.
    pub fn resume(input: R) -> Self {
        Self { input, line: Vec::new(), number: 0, offset: 0 }
    }

    fn is_header(&self) -> Result<bool, ReadError> {
        match serde_json::from_slice::<Header>(self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line))
            .ok()
            .filter(|header| header.format == FORMAT)
        {
            Some(header) if header.version > VERSION => Err(ReadError::TooNew(header.version)),
            header => Ok(header.is_some()),
        }
    }

    /// Reads the next line that is not blank, and tells whether there was one.
    fn next_line(&mut self) -> io::Result<bool> {
        loop {
            self.offset += self.line.len() as u64;
            self.line.clear();
            self.number += 1;
            if self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(false);
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn parse(&self) -> serde_json::Result<Event> {
        let line = str::from_utf8(&self.line).map_err(serde::de::Error::custom)?;
        // Going straight to the frequent kinds spares serde a copy of each line as a tree.
        match line.strip_prefix(r#"{"event":""#).and_then(|rest| rest.split_once('"')) {
            Some(("energy", _)) => serde_json::from_str(line).map(Event::Energy),
            Some(("power", _)) => serde_json::from_str(line).map(Event::Power),
            Some(("status", _)) => serde_json::from_str(line).map(Event::Status),
            Some(("mark", _)) => serde_json::from_str(line).map(Event::Mark),
            _ => serde_json::from_str(line),
        }
    }

    fn next_event(&mut self) -> Result<Option<Event>, ReadError> {
        while self.next_line()? {
            match self.parse() {
                Ok(event) => return Ok(Some(event)),
                Err(_) if self.is_header()? => {}
                Err(_) if !self.line.ends_with(b"\n") && self.input.fill_buf()?.is_empty() => break,
                Err(error) => {
                    let cause = error.to_string().replace(" at line 1 ", " at ");
                    return Err(ReadError::Damaged { line: self.number, cause });
                }
            }
        }
        Ok(None)
    }

    /// The figures of each run in the recording, exactly as they were live.
    /// For `keep_regions`, see [`Accountant::new`].
    pub fn runs(self, keep_regions: bool) -> Result<Vec<Run>, ReadError> {
        Ok(self.located_runs(keep_regions)?.into_iter().map(|(run, _)| run).collect())
    }

    /// As [`runs`](Self::runs), each with the offset of its `Setup` in bytes.
    pub fn located_runs(mut self, keep_regions: bool) -> Result<Vec<(Run, u64)>, ReadError> {
        let finish = |(accountant, offset): (Accountant, u64)| Some((accountant.finish()?, offset));
        let (mut runs, mut current) = (Vec::new(), None);
        while let Some(event) = self.next_event()? {
            match (event, &mut current) {
                (Event::Setup(setup), _) => {
                    runs.extend(
                        current
                            .replace((Accountant::new(*setup, keep_regions), self.offset))
                            .and_then(finish),
                    );
                }
                (event, Some((accountant, _))) => accountant.push(&event),
                (_, None) => return Err(ReadError::NotARecording),
            }
        }
        runs.extend(current.and_then(finish));
        Ok(runs)
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Event, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}
