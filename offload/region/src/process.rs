//! The program around the library: its memory and threads, and the state that drivers must not disturb.

use std::collections::BTreeSet;
use std::ffi::{OsString, c_char, c_int, c_uint};
use std::hint::black_box;
use std::ops::Range;
use std::{fs, mem, ptr};

/// Drivers compile kernels on the calling thread.
const STACK_BYTES: usize = 16 << 20;

unsafe extern "C" {
    fn initstate(seed: c_uint, state: *mut c_char, bytes: usize) -> *mut c_char;
    fn setstate(state: *mut c_char) -> *mut c_char;
}

/// Copies the program's memory; `None` if some of it is not readable.
pub(crate) fn read(mut address: usize, mut into: &mut [u8]) -> Option<()> {
    while !into.is_empty() {
        let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = libc::iovec { iov_base: ptr::with_exposed_provenance_mut(address), iov_len: into.len() };
        // SAFETY: only `into` is written, and the kernel checks the other side.
        let copied = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
        let copied = usize::try_from(copied).ok().filter(|&copied| copied > 0)?;
        (address, into) = (address + copied, &mut into[copied..]);
    }
    Some(())
}

/// Whether the calling thread rounds as kernels do. `fegetround` would miss a mode set only for vector registers.
pub(crate) fn rounds_to_nearest() -> bool {
    let one_plus = |ulps: f64| black_box(1.0) + black_box(ulps * f64::EPSILON);
    one_plus(0.25) == 1.0 && one_plus(0.75) > 1.0
}

/// Whether the calling thread takes subnormal operands or results as zero, which kernels do not.
pub(crate) fn flushes_subnormals() -> bool {
    black_box(black_box(f64::MIN_POSITIVE) / 2.0) * 2.0 != f64::MIN_POSITIVE
}

/// Whether this process may write to all of these addresses, and no other.
pub(crate) fn is_own(addresses: &Range<usize>) -> bool {
    let Ok(maps) = fs::read("/proc/self/maps") else { return false };
    let foreign = |line: &str| {
        let (range, permissions) = line.split_once(' ')?;
        let (start, end) =
            range.split_once('-').filter(|_| !matches!(permissions.as_bytes(), [_, b'w', _, b'p', ..]))?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    let maps = String::from_utf8_lossy(&maps);
    !maps
        .lines()
        .filter_map(foreign)
        .any(|mapped| mapped.start < addresses.end && addresses.start < mapped.end)
}

/// Tells the program's threads from those of the library and its drivers.
#[derive(Default)]
pub(crate) struct Threads {
    ours: BTreeSet<OsString>,
}

impl Threads {
    fn all() -> BTreeSet<OsString> {
        fs::read_dir("/proc/self/task").into_iter().flatten().flatten().map(|task| task.file_name()).collect()
    }

    /// Whether the caller is the program's only thread.
    pub fn caller_is_alone(&self) -> bool {
        Self::all().difference(&self.ours).count() == 1
    }

    /// Notes that the program has started no thread since its caller was alone.
    pub fn adopt_new(&mut self) {
        self.ours = Self::all();
        // SAFETY: the call only returns a number.
        self.ours.remove(&OsString::from(unsafe { libc::gettid() }.to_string()));
    }
}

/// Runs `work` on a thread with a stack of known size and no signals, which the driver's threads inherit.
pub(crate) fn apart<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        // SAFETY: both sets are plain data, and the caller's mask is put back.
        let spawned = unsafe {
            let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let spawned = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
            spawned
        };
        spawned.ok()?.join().ok()
    })
}

/// Puts back, when dropped, what compilers inside drivers change: signal handlers and the state of `rand`.
pub(crate) struct Preserved {
    handlers: Vec<(c_int, libc::sigaction)>,
    random: *mut c_char,
    _stand_in: Box<[u32; 32]>,
}

impl Preserved {
    pub fn new() -> Self {
        let mut stand_in = Box::new([0; 32]);
        // SAFETY: the stand-in lives until `drop` has put the program's state back.
        let random = unsafe { initstate(1, stand_in.as_mut_ptr().cast(), size_of_val(&*stand_in)) };
        Self {
            handlers: (1..32).map(|signal| (signal, handler(signal))).collect(),
            random,
            _stand_in: stand_in,
        }
    }
}

fn handler(signal: c_int) -> libc::sigaction {
    // SAFETY: the structure is plain data, and the call only fills it.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

impl Drop for Preserved {
    fn drop(&mut self) {
        let changed =
            self.handlers.iter().filter(|(signal, old)| handler(*signal).sa_sigaction != old.sa_sigaction);
        // SAFETY: both calls get back what they gave out.
        unsafe {
            changed.for_each(|(signal, old)| _ = libc::sigaction(*signal, old, ptr::null_mut()));
            setstate(self.random);
        }
    }
}
