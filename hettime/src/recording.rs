//! The file of `--record`, which replaces an older one only when there is something to record.

use anyhow::{Result, anyhow};
use hetmeter::Event;
use hetmeter::recording::{Observer, Recorder};
use std::fs::File;

pub struct Recording {
    /// The file, until the first event.
    waiting: Option<File>,
    replaceable: bool,
    recorder: Option<Recorder<File>>,
}

impl Recording {
    pub fn new(file: File, replaceable: bool) -> Self {
        Self { waiting: Some(file), replaceable, recorder: None }
    }

    /// Tells whether everything was written.
    pub fn finish(&mut self) -> Result<()> {
        let flushed = self.recorder.as_mut().map_or(Ok(()), Recorder::flush);
        flushed.map_err(|error| anyhow!("{error}; what came before that can be read"))
    }
}

impl Observer for Recording {
    fn event(&mut self, event: &Event) {
        if let Some(file) = self.waiting.take() {
            // A file that cannot be emptied is appended to, which is still a recording.
            let _ = self.replaceable.then(|| file.set_len(0));
            self.recorder = Some(Recorder::new(file));
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.event(event));
    }

    fn pause(&mut self) {
        self.recorder.iter_mut().for_each(Observer::pause);
    }
}
