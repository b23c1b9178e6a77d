//! Runs one call on an open device, all or nothing.

use crate::binding::Bound;
use hetruntime::{Budget, Context, Error, Job, Memory, Program, Result, Transfers};
use std::ops::Range;
use std::ptr;

/// What the memory that a job overwrites held before it.
struct Backup(Vec<(usize, Memory<'static>)>);

impl Backup {
    /// # Safety
    /// The addresses must be readable, and nothing may write to them meanwhile.
    unsafe fn of(stretches: &[Range<usize>]) -> Result<Self> {
        let saved = stretches.iter().map(|stretch| {
            // SAFETY: the caller vouches for the addresses.
            let live =
                unsafe { Memory::from_raw(ptr::with_exposed_provenance_mut(stretch.start), stretch.len()) };
            Ok((stretch.start, Memory::copy_of(live.bytes())?))
        });
        saved.collect::<Result<_>>().map(Self)
    }

    /// # Safety
    /// The addresses must still be writable, and no job may be running on them.
    unsafe fn restore(&self) {
        for (start, saved) in &self.0 {
            let saved = saved.bytes();
            // SAFETY: the caller vouches for the addresses, and the backup is apart from them.
            unsafe {
                ptr::copy_nonoverlapping(
                    saved.as_ptr(),
                    ptr::with_exposed_provenance_mut(*start),
                    saved.len(),
                )
            };
        }
    }
}

/// Returns the number of launches. After an error, the original loops can run as if nothing had happened.
pub(crate) fn execute(context: &mut Context, program: &Program, bound: &mut Bound) -> Result<u64> {
    let (in_place, at_risk) = (context.transfers() == Transfers::InPlace, &bound.at_risk);
    // SAFETY: the memory is bound for this call, and the job writes to it only after the backup is whole.
    let back_up = || unsafe { Backup::of(at_risk) };
    let mut backup = None;
    let mut run = || {
        let mut job = Job::prepare(context, program, &mut bound.bindings)?;
        let mut compute = || job.init().and_then(|()| job.compute(Budget::All));
        let progress = if in_place || at_risk.is_empty() {
            backup = Some(back_up()?);
            compute()?
        } else {
            // Such a device leaves the host's memory alone until `fini`, so the backup costs no time.
            std::thread::scope(|scope| {
                let failed = || Error::DoesNotFit("cannot start a thread".into());
                let saving =
                    std::thread::Builder::new().spawn_scoped(scope, back_up).map_err(|_| failed())?;
                let progress = compute();
                backup = Some(saving.join().map_err(|_| failed())??);
                progress
            })?
        };
        job.fini().map(|()| progress.launches)
    };
    let result = run();
    if let (Err(_), Some(backup)) = (&result, &backup) {
        // SAFETY: the job has been dropped, which waits for the device.
        unsafe { backup.restore() };
    }
    result
}
