//! Measurements and regions.

use crate::results::Results;
use hetmeter::Edge;
use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Weak};

/// The sensors of the node, open for one measurement after another.
pub struct Meter {
    meter: hetmeter::Meter,
    /// Alive while a measurement is under way.
    in_use: Weak<()>,
}

/// A measurement that is under way.
pub struct Measurement {
    measurement: hetmeter::Measurement,
    _in_use: Arc<()>,
}

/// # Safety
/// `name` is null or a C string that outlives `'a`.
unsafe fn text<'a>(name: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy())
}

/// # Safety
/// `name` is null or a C string.
unsafe fn mark(measurement: Option<&Measurement>, edge: Edge, name: *const c_char) {
    // SAFETY: the caller's promise.
    let Some(name) = (unsafe { text(name) }) else { return };
    if let Some(own) = measurement {
        own.measurement.mark(edge, &name);
    }
    hetmeter::marks::mark(edge, &name);
}

/// Opens every sensor that the node has. It never fails: what is missing shows in the results.
#[unsafe(no_mangle)]
pub extern "C" fn hetmeter_open() -> Box<Meter> {
    Box::new(Meter { meter: hetmeter::Meter::open(), in_use: Weak::new() })
}

/// Closes a meter. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn hetmeter_close(meter: Option<Box<Meter>>) {
    drop(meter);
}

/// Starts a measurement. Gives NULL if `meter` is NULL or its last one has not been finished.
#[unsafe(no_mangle)]
pub extern "C" fn hetmeter_start(meter: Option<&mut Meter>) -> Option<Box<Measurement>> {
    let meter = meter.filter(|meter| meter.in_use.strong_count() == 0)?;
    let in_use = Arc::new(());
    meter.in_use = Arc::downgrade(&in_use);
    Some(Box::new(Measurement { measurement: meter.meter.start(), _in_use: in_use }))
}

/// Begins a region in `measurement`, which may be NULL, and for the hettime that runs the program,
/// if one does. Any thread may call it. Regions may nest, repeat and overlap.
///
/// # Safety
/// `name` is NULL or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hetmeter_begin(measurement: Option<&Measurement>, name: *const c_char) {
    // SAFETY: the caller's promise.
    unsafe { mark(measurement, Edge::Begin, name) }
}

/// Ends the latest region of this name, preferring one that this thread began.
///
/// # Safety
/// `name` is NULL or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hetmeter_end(measurement: Option<&Measurement>, name: *const c_char) {
    // SAFETY: the caller's promise.
    unsafe { mark(measurement, Edge::End, name) }
}

/// The result so far, without single regions; the measurement goes on. NULL gives NULL.
#[unsafe(no_mangle)]
pub extern "C" fn hetmeter_so_far(measurement: Option<&Measurement>) -> *const Results {
    measurement.map_or(std::ptr::null(), |own| Results::hand_over(own.measurement.so_far()))
}

/// Ends and frees a measurement, and gives its result. A lagging sensor adds up to 220 ms.
/// NULL gives NULL, as does a failure to read back a long list of regions from its temporary file.
#[unsafe(no_mangle)]
pub extern "C" fn hetmeter_finish(measurement: Option<Box<Measurement>>) -> *const Results {
    measurement.map_or(std::ptr::null(), |own| Results::hand_over(own.measurement.finish()))
}
