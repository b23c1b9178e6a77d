//! What programs built by `hetcc` call. They declare it themselves, so it is not in the header.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Offers one call of a region to the devices. Returns 1 if it is done, and 0 if the original loops must run.
///
/// # Safety
/// The arguments must be those that `hetcc` generates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hetmeter_offload(
    version: u32,
    text: *const u8,
    bytes: usize,
    words: *mut u64,
    count: usize,
) -> i32 {
    // SAFETY: the text is a string literal of the program, and the words are an array in the caller's frame.
    let offer = || unsafe {
        hetregion::offer(
            version,
            std::slice::from_raw_parts(text, bytes),
            std::slice::from_raw_parts_mut(words, count),
        )
    };
    catch_unwind(AssertUnwindSafe(offer)).unwrap_or(false).into()
}
