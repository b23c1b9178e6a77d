//! Passes signals on to the child exactly once, and lets `hettime` outlive them to report.

use super::witness::Witness;
use super::{Child, Ended};
use anyhow::Result;
use hetcore::signal::is_ignored;
use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGIO, SIGPIPE, SIGPWR, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
    SIGVTALRM, SIGXCPU, SIGXFSZ,
};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{getpgid, getpgrp};
use std::collections::HashMap;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// A signal's number. Real-time signals have no names.
pub type Signal = std::ffi::c_int;

/// Those that also ask for the end of a series of runs.
const STOPPING: [Signal; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
const ONLY_PASSED_ON: [Signal; 7] = [SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGXCPU, SIGIO, SIGPWR];
/// `timeout`, Slurm and systemd signal one process after another, within this time.
const SWEEP: Duration = Duration::from_millis(20);
/// A signal so soon after the same one for the group is the other half of such a sweep.
const ECHO: Duration = Duration::from_millis(3);

pub struct Signals {
    queue: SignalFd,
    original_mask: SigSet,
    original_on_child: SigHandler,
    witness: Option<Witness>,
    /// The first signal that asked for an end.
    pub stop: Option<Signal>,
    was_paused: bool,
}

impl Signals {
    /// Takes over the signals. It must come before any thread is started, for those to inherit that.
    pub fn take() -> Result<Self> {
        let passed_on = STOPPING.into_iter().chain(ONLY_PASSED_ON).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        let taken = passed_on.chain([SIGCHLD, SIGCONT]);
        // A file size limit is then a failed write, and so are a closed pipe and a lost terminal.
        let original_mask =
            set_of(taken.clone().chain([SIGXFSZ, SIGPIPE])).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: no handler is installed. While it is ignored, the kernel keeps no exit status.
        let original_on_child = unsafe { signal(nix::sys::signal::SIGCHLD, SigHandler::SigDfl) }?;
        let queue = SignalFd::with_flags(&set_of(taken), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { queue, original_mask, original_on_child, witness: None, stop: None, was_paused: false })
    }

    /// Puts back what `hettime` was started with. It is safe between `fork` and `exec`.
    pub fn restore(&self) {
        // SAFETY: after an `exec` the original can only be the default or ignoring.
        let _ = unsafe { signal(nix::sys::signal::SIGCHLD, self.original_on_child) };
        let _ = self.original_mask.thread_set_mask();
    }

    /// Watches the group from now on, which has just got a child.
    pub fn watch_group(&mut self) {
        self.witness = Witness::start();
    }

    /// Waits for signals, and gives each with whether the kernel sent it, as it does for a terminal.
    fn receive(&mut self, timeout: Option<Duration>) -> Vec<(Signal, bool)> {
        // Whatever ends the wait, reading the queue is the answer.
        let _ =
            ppoll(&mut [PollFd::new(self.queue.as_fd(), PollFlags::POLLIN)], timeout.map(Into::into), None);
        let infos = std::iter::from_fn(|| self.queue.read_signal().ok().flatten());
        let mut signals: Vec<_> =
            infos.map(|info| (info.ssi_signo as Signal, info.ssi_code == libc::SI_KERNEL)).collect();
        self.was_paused |= signals.iter().any(|(signal, _)| *signal == SIGCONT);
        signals.retain(|(signal, _)| ![SIGCHLD, SIGCONT].contains(signal));
        let stopping = signals
            .iter()
            .map(|(signal, _)| *signal)
            .find(|&signal| STOPPING.contains(&signal) && !is_ignored(signal));
        self.stop = self.stop.or(stopping);
        signals
    }

    /// Waits for `time`, or less if asked to stop, and tells whether it was.
    pub fn stops_within(&mut self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            self.receive(Some(left));
            if self.stop.is_some() || left.is_zero() {
                return self.stop.is_some();
            }
        }
    }

    /// Waits for the child to end, passing on the signals that did not reach it anyway.
    /// Meanwhile `tend` is called after the times that it gives, until it gives none.
    pub fn attend(&mut self, child: &mut Child, mut tend: impl FnMut() -> Option<Duration>) -> Ended {
        // Each signal that may yet turn out to be the group's, with when it came and from whom.
        let mut undecided: Vec<(Signal, Instant, bool)> = Vec::new();
        let mut seen_by_group: HashMap<Signal, Instant> = HashMap::new();
        loop {
            let signals = self.receive(tend().or((!undecided.is_empty()).then_some(SWEEP / 10)));
            if let Some(mut ended) = child.try_wait() {
                self.witness.iter().for_each(Witness::dismiss);
                ended.outcome.interrupted = std::mem::take(&mut self.was_paused) || self.stop.is_some();
                return ended;
            }
            undecided.extend(
                signals.into_iter().map(|(signal, from_kernel)| (signal, Instant::now(), from_kernel)),
            );
            if undecided.is_empty() {
                continue;
            }
            let witnessed = self.witness.as_ref().and_then(Witness::pending);
            if let Some(signals) = witnessed.as_ref().filter(|signals| !signals.is_empty()) {
                self.watch_group();
                seen_by_group.extend(signals.iter().map(|&signal| (signal, Instant::now())));
            }
            let in_group = getpgid(Some(child.pid())) == Ok(getpgrp());
            undecided.retain(|&(signal, came, from_kernel)| {
                let was_groups = seen_by_group.get(&signal).is_some_and(|seen| came < *seen + ECHO)
                    || witnessed.is_none() && from_kernel;
                if in_group && (was_groups || came.elapsed() < SWEEP) {
                    return !was_groups;
                }
                // SAFETY: it takes no pointer, and the child has not been reaped.
                unsafe { libc::kill(child.pid().as_raw(), signal) };
                false
            });
        }
    }
}

/// Ends this process by the signal with this number, so that its parent sees what the child's would have.
pub fn die_by(number: i32) {
    // A core of ours would be written over the child's.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    // SAFETY: the default action installs no handler.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
    let _ = set_of([number]).thread_unblock();
}

fn set_of(signals: impl IntoIterator<Item = Signal>) -> SigSet {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised, and a number that is no signal is refused.
    unsafe {
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        SigSet::from_sigset_t_unchecked(set)
    }
}
