//! Shows how far a campaign has come: a bar on a terminal, and one line for each row in a log.

use hetcore::text::printable;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::time::Duration;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(rows: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(rows as u64).with_style(style.expect("the template is valid"));
        // Rarely, as drawing disturbs the measurement.
        bar.enable_steady_tick(Duration::from_secs(1));
        Self(bar)
    }

    pub fn begin(&self, row: &str) {
        self.0.set_message(printable(row).into_owned());
    }

    /// A row that was to be measured `planned` more times will be measured `actual` more times.
    pub fn replan(&self, planned: u8, actual: u8) {
        self.0.inc_length(actual.into());
        self.0.dec_length(planned.into());
    }

    /// A failure stays on the screen.
    pub fn end(&self, outcome: &str, is_failure: bool) {
        self.0.inc(1);
        if is_failure || self.0.is_hidden() {
            let (done, all) = (self.0.position(), self.0.length().unwrap_or(0));
            let line = format!("[{done}/{all}] {}: {outcome}", self.0.message());
            self.0.suspend(|| say(&line));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Writes a message for the user to the standard error.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable_lines(text));
}

/// Like [`printable`], but lines stay lines, indented.
fn printable_lines(text: &str) -> String {
    text.replace('\t', " ").lines().map(printable).collect::<Vec<_>>().join("\n    ")
}
