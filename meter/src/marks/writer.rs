//! The measured program's side of the marks.

use super::{MARKS_VARIABLE, TIMED_MARKS_VARIABLE, process_and_thread, shortened};
use crate::{Edge, clock};
use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// How many marks pass between two looks at whether anybody still reads them.
const MARKS_PER_LOOK: u32 = 4096;

struct Outlet {
    file: File,
    /// The reader holds a lock on this file for as long as it lives.
    locked_by_reader: bool,
    written: AtomicU32,
    abandoned: AtomicBool,
}

static OUTLET: LazyLock<Option<Outlet>> = LazyLock::new(|| {
    [TIMED_MARKS_VARIABLE, MARKS_VARIABLE].into_iter().find_map(|variable| {
        let file = File::options().append(true).open(std::env::var_os(variable)?).ok()?;
        let locked_by_reader = variable == TIMED_MARKS_VARIABLE;
        Some(Outlet { file, locked_by_reader, written: AtomicU32::new(0), abandoned: AtomicBool::new(false) })
    })
});

/// Tells the `hettime` that runs this program of one edge of a region. Without one it does nothing.
pub fn mark(edge: Edge, name: &str) {
    let Some(outlet) = OUTLET.as_ref().filter(|outlet| !outlet.abandoned.load(Relaxed)) else { return };
    let name = if name.trim().is_empty() { "unnamed" } else { name };
    let (pid, tid) = process_and_thread();
    let mut line = Vec::with_capacity(name.len() + 64);
    line.extend_from_slice(if edge == Edge::Begin { b"begin " } else { b"end " });
    line.extend(shortened(name).bytes().map(|byte| if b"\t\n\r".contains(&byte) { b' ' } else { byte }));
    // A program must not fail for the sake of its measurement. One write keeps the line whole.
    let _ = writeln!(line, "\t{}\t{pid}\t{tid}", clock::nanos());
    let _ = (&outlet.file).write(&line);

    // The file is in memory, and would fill it once its reader is gone.
    let is_time_to_look = outlet.written.fetch_add(1, Relaxed) % MARKS_PER_LOOK == MARKS_PER_LOOK - 1;
    if is_time_to_look && outlet.locked_by_reader && outlet.file.try_lock_shared().is_ok() {
        outlet.abandoned.store(true, Relaxed);
    }
}

/// Marks a region for the `hettime` that runs this program, until the guard is dropped.
/// Without one it does nothing.
///
/// ```
/// let solving = hetmeter::region("solve");
/// // ... the work ...
/// drop(solving);
/// ```
pub fn region<'a>(name: impl Into<Cow<'a, str>>) -> RegionGuard<'a> {
    let name = name.into();
    mark(Edge::Begin, &name);
    RegionGuard { name, measurement: None }
}

/// Ends its region when it is dropped.
#[must_use = "the region ends when this is dropped"]
pub struct RegionGuard<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) measurement: Option<&'a crate::Measurement>,
}

impl Drop for RegionGuard<'_> {
    fn drop(&mut self) {
        match self.measurement {
            Some(measurement) => measurement.mark(Edge::End, &self.name),
            None => mark(Edge::End, &self.name),
        }
    }
}
