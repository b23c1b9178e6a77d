//! Takes in a child's marks as soon as that matters, without making each of them wake a thread.

use super::hub::Hub;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

/// Closing a watch delays a process's exit by up to 15 ms, so a short run is polled instead.
const FIRST_POLLS: usize = 30;
const FIRST_POLL_PERIOD: Duration = Duration::from_micros(500);
/// The period where the user has no inotify instance left.
const UNWATCHED_PERIOD: Duration = Duration::from_millis(5);
/// The period while marks keep coming.
const BUSY_PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Runs until the measurement ends. The files' removal wakes it for that.
pub fn watch(hub: &Hub, [plain, timed]: &[PathBuf; 2]) {
    let book = || {
        hub.book(&mut hub.ledger.lock(), false);
        !hub.is_finishing()
    };
    let sleep_and_book = |period| {
        std::thread::sleep(period);
        book()
    };
    if !(0..FIRST_POLLS).all(|_| sleep_and_book(FIRST_POLL_PERIOD)) {
        return;
    }
    let watched = |watcher: &OwnedFd| {
        inotify::add_watch(watcher, plain, WatchFlags::MODIFY | WatchFlags::ATTRIB).is_ok()
    };
    let Some(watcher) = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().filter(watched)
    else {
        while sleep_and_book(UNWATCHED_PERIOD) {}
        return;
    };
    loop {
        // Timed marks need a wake-up only to end a quiet spell.
        let armed = !hub.is_attentive()
            && inotify::add_watch(&watcher, timed, WatchFlags::MODIFY | WatchFlags::ONESHOT).is_ok();
        if !book() {
            return;
        }
        let timeout = (!armed || hub.is_attentive()).then_some(&BUSY_PERIOD);
        // Whatever ended the wait, looking at the files is the answer.
        let _ = poll(&mut [PollFd::new(&watcher, PollFlags::IN)], timeout);
        let _ = rustix::io::read(&watcher, &mut [0; 4096]);
    }
}
