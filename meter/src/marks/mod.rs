//! Marks that travel from a measured program to the meter as lines in a file.
//!
//! A line is `begin NAME` or `end NAME`. After it may come, each behind a tab, the writer's time on
//! `CLOCK_MONOTONIC` in nanoseconds, its process id and its thread id. A plain file is used because
//! appending to it cannot block or kill the writer, whatever became of the reader.

mod files;
mod writer;

pub use files::MarkFiles;
pub use writer::{RegionGuard, mark, region};

/// Names the file for marks. A line without a time is stamped as it arrives.
pub const MARKS_VARIABLE: &str = "HETTIME_MARKS";
/// Names a second file, for lines that carry their time. Writing to it wakes nobody, so it is cheaper.
pub const TIMED_MARKS_VARIABLE: &str = "HETTIME_TIMED_MARKS";
/// The most bytes of a name that are kept.
pub const LONGEST_NAME: usize = 1000;

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(LONGEST_NAME)]
}

thread_local! {
    static IDS: std::cell::Cell<(u32, u32)> = const { std::cell::Cell::new((0, 0)) };
}

/// The ids of this process and thread. The process id is asked anew, to notice a fork.
pub(crate) fn process_and_thread() -> (u32, u32) {
    let pid = std::process::id();
    if IDS.get().0 != pid {
        IDS.set((pid, rustix::thread::gettid().as_raw_pid() as u32));
    }
    IDS.get()
}
