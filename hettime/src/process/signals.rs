//! Passes signals on to the child exactly once, and lets `hettime` outlive them to report.

use super::witness::Witness;
use super::{Child, Ended};
use anyhow::Result;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal::{
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ,
};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, kill, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{getpgid, getpgrp};
use std::collections::HashMap;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// Those that also ask for the end of a series of runs.
const STOPPING: [Signal; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
const ONLY_PASSED_ON: [Signal; 3] = [SIGUSR1, SIGUSR2, SIGALRM];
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
}

impl Signals {
    /// Takes over the signals. It must come before any thread is started, for those to inherit that.
    pub fn take() -> Result<Self> {
        let taken: SigSet = STOPPING.into_iter().chain(ONLY_PASSED_ON).chain([SIGCHLD]).collect();
        // A file size limit is then a failed write, and so are a closed pipe and a lost terminal.
        let original_mask = (taken | SIGXFSZ | SIGPIPE).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: no handler is installed. While it is ignored, the kernel keeps no exit status.
        let original_on_child = unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;
        let queue = SignalFd::with_flags(&taken, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { queue, original_mask, original_on_child, witness: None, stop: None })
    }

    /// Puts back what `hettime` was started with. It is safe between `fork` and `exec`.
    pub fn restore(&self) {
        // SAFETY: after an `exec` the original can only be the default or ignoring.
        let _ = unsafe { signal(SIGCHLD, self.original_on_child) };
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
        let signals = infos.filter_map(|info| {
            Some((Signal::try_from(info.ssi_signo as i32).ok()?, info.ssi_code == libc::SI_KERNEL))
        });
        let signals: Vec<_> = signals.filter(|(signal, _)| *signal != SIGCHLD).collect();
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
                ended.outcome.interrupted = self.stop.is_some();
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
                let _ = kill(child.pid(), signal);
                false
            });
        }
    }
}

/// Whether `hettime` was told to ignore it, as by `nohup`.
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends this process by the signal with this number, so that its parent sees what the child's would have.
pub fn die_by(number: i32) {
    // A core of ours would be written over the child's.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    // SAFETY: the default action installs no handler, and the set is initialised before it is used.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut only, number);
        libc::signal(number, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, std::ptr::null_mut());
        libc::raise(number);
    }
}
