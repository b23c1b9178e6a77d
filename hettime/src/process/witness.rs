//! Tells a signal for the whole process group from one for `hettime` alone.
//!
//! The two look the same to their receiver. So an idle process stands in the group with signals
//! blocked, and what is pending for it was sent to the group. It turns into `cat` on a silent pipe,
//! so that `pkill hettime` does not hit it and it ends when `hettime` does.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::ffi::{c_int, c_void};
use std::io::PipeWriter;
use std::os::fd::AsRawFd;

/// Most commands that end within this time are spared the cost of starting `cat`.
const EXEC_DELAY_MS: c_int = 20;

#[repr(C, align(16))]
struct Memory {
    stack: [u8; 16 << 10],
    /// The pipe's ends, for reading and for writing.
    pipe: [c_int; 2],
}

pub struct Witness {
    pid: Pid,
    _memory: Box<Memory>,
    _pipe: PipeWriter,
}

/// Shares the parent's memory until `exec`, so it touches nothing but its own stack.
extern "C" fn stand_by(pipe: *mut c_void) -> c_int {
    // SAFETY: `pipe` points to two descriptors that outlive this process. Only system calls follow.
    unsafe {
        let [reading, writing] = *pipe.cast::<[c_int; 2]>();
        libc::syscall(libc::SYS_close, writing);
        libc::syscall(libc::SYS_dup3, reading, 0, 0);
        let mut hang_up = libc::pollfd { fd: 0, events: libc::POLLIN, revents: 0 };
        let mut delay = libc::timespec { tv_sec: 0, tv_nsec: (EXEC_DELAY_MS * 1_000_000).into() };
        libc::syscall(libc::SYS_ppoll, &raw mut hang_up, 1, &raw mut delay, 0, 0);
        let arguments = [c"cat".as_ptr(), std::ptr::null()];
        libc::syscall(libc::SYS_execve, c"/bin/cat".as_ptr(), arguments.as_ptr(), arguments[1..].as_ptr());
        libc::syscall(libc::SYS_ppoll, &raw mut hang_up, 1, 0, 0, 0);
    }
    0
}

impl Witness {
    /// Starts one. The signals of interest must be blocked in this thread.
    pub fn start() -> Option<Self> {
        let (reading, writing) = std::io::pipe().ok()?;
        let mut memory = Box::new(Memory { stack: [0; _], pipe: [reading.as_raw_fd(), writing.as_raw_fd()] });
        let (stack_top, pipe) = (memory.stack.as_mut_ptr_range().end.cast(), (&raw mut memory.pipe).cast());
        // SAFETY: `stand_by` runs on `memory`, which is freed only after the process is reaped.
        // Sharing the address space makes this several times cheaper than a fork.
        let pid = unsafe { libc::clone(stand_by, stack_top, libc::CLONE_VM | libc::SIGCHLD, pipe) };
        (pid > 0).then(|| Self { pid: Pid::from_raw(pid), _memory: memory, _pipe: writing })
    }

    /// Ends it without waiting, so that it dies while the report is made.
    pub fn dismiss(&self) {
        let _ = kill(self.pid, Signal::SIGKILL);
    }

    /// The signals that have been sent to it. They stay pending, so it tells of each only once.
    pub fn pending(&self) -> Option<Vec<c_int>> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        let mask =
            u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?.trim(), 16)
                .ok()?;
        Some((1..=64).filter(|signal| mask >> (signal - 1) & 1 == 1).collect())
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.dismiss();
        let _ = nix::sys::wait::waitpid(self.pid, None);
    }
}
