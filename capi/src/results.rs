//! A run's figures as plain structures.

use hetmeter::Run;
use hetmeter::units::Quantity;
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::OnceLock;

/// An energy. Both fields are NaN where it was not measured.
#[repr(C)]
pub struct Energy {
    pub joules: f64,
    /// The true value lies within this of `joules` in 90% of cases or more.
    pub error_joules: f64,
}

/// How a quantity moved during the run. All fields are NaN where it was not read.
#[repr(C)]
pub struct Level {
    pub current: f64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

/// What one device did.
#[repr(C)]
pub struct Device {
    /// Such as "gpu0".
    pub id: *const c_char,
    /// The model.
    pub name: *const c_char,
    /// How its energy was found, such as "counter" or "estimated"; NULL if it has none.
    pub method: *const c_char,
    /// "alone", "shared" or "unknown".
    pub sharing: *const c_char,
    /// Why its energy is missing or has a gap; NULL if nothing is wrong.
    pub problem: *const c_char,
    /// Whether its energy is in the total.
    pub counted: bool,
    pub energy: Energy,
    pub power_w: Level,
    pub temperature_c: Level,
    /// From 0 to 1.
    pub utilisation: Level,
    pub frequency_hz: Level,
    pub memory_bytes: Level,
}

/// One occurrence of a region.
#[repr(C)]
pub struct Region {
    pub name: *const c_char,
    /// From the start of the measurement.
    pub start_s: f64,
    pub wall_s: f64,
    pub energy: Energy,
}

/// All occurrences of one name. Time that they share counts once.
#[repr(C)]
pub struct RegionTotal {
    pub name: *const c_char,
    pub count: u64,
    pub wall_s: f64,
    pub energy: Energy,
}

/// What a measurement found. It and all that it points to live until `hetmeter_result_free`.
#[repr(C)]
pub struct Results {
    pub wall_s: f64,
    /// The sum over the counted devices.
    pub energy: Energy,
    /// What a meter for the whole node says. It includes `energy`.
    pub node_energy: Energy,
    /// A counted device's energy is an estimate from declared power.
    pub estimated: bool,
    pub devices: *const Device,
    pub device_count: usize,
    /// In the order of their ends.
    pub regions: *const Region,
    pub region_count: usize,
    /// In the order of first use.
    pub region_totals: *const RegionTotal,
    pub region_total_count: usize,
}

/// What the caller's pointer points to the start of.
/// cbindgen:ignore
#[repr(C)]
struct Owner {
    results: Results,
    run: Run,
    json: OnceLock<Option<CString>>,
    _storage: (Strings, Vec<Device>, Vec<Region>, Vec<RegionTotal>),
}

#[derive(Default)]
struct Strings(HashMap<String, CString>);

impl Strings {
    fn keep(&mut self, text: &str) -> *const c_char {
        if let Some(kept) = self.0.get(text) {
            return kept.as_ptr();
        }
        self.0
            .entry(text.to_owned())
            .or_insert(CString::new(text.replace('\0', " ")).unwrap_or_default())
            .as_ptr()
    }

    fn keep_any(&mut self, text: Option<impl ToString>) -> *const c_char {
        text.map_or(std::ptr::null(), |text| self.keep(&text.to_string()))
    }
}

impl From<hetmeter::Energy> for Energy {
    fn from(energy: hetmeter::Energy) -> Self {
        let (joules, error_joules) =
            energy.get().map_or((f64::NAN, f64::NAN), |(energy, error)| (energy.0, error.0));
        Self { joules, error_joules }
    }
}

impl<T: Quantity> From<Option<hetmeter::Level<T>>> for Level {
    fn from(level: Option<hetmeter::Level<T>>) -> Self {
        let [current, min, mean, max] =
            level.map_or([f64::NAN; 4], |level| [level.current, level.min, level.mean, level.max].map(T::si));
        Self { current, min, mean, max }
    }
}

impl Results {
    pub(crate) fn hand_over(run: Run) -> *const Self {
        let mut strings = Strings::default();
        let device = |sensor: &hetmeter::DeviceReport| Device {
            id: strings.keep(&sensor.usage.id),
            name: strings.keep(&sensor.name),
            method: strings.keep_any(sensor.method),
            sharing: strings.keep_any(Some(sensor.sharing)),
            problem: strings.keep_any(sensor.problem.as_ref()),
            counted: sensor.counted,
            energy: sensor.usage.energy.into(),
            power_w: sensor.usage.power_w.into(),
            temperature_c: sensor.usage.temperature_c.into(),
            utilisation: sensor.usage.utilisation.into(),
            frequency_hz: sensor.usage.frequency_hz.into(),
            memory_bytes: sensor.usage.memory_bytes.into(),
        };
        let devices: Vec<Device> = run.sensors.iter().map(device).collect();
        let total = |total: &hetmeter::RegionTotal| RegionTotal {
            name: strings.keep(&total.name),
            count: total.count,
            wall_s: total.wall_s.0,
            energy: total.energy.into(),
        };
        let totals: Vec<RegionTotal> = run.region_totals.iter().map(total).collect();
        let mut region = |region: hetmeter::Region| Region {
            name: strings.keep(&region.name),
            start_s: region.start_s.0,
            wall_s: region.wall_s.0,
            energy: region.energy.into(),
        };
        let Ok(regions) = run.regions.iter().map(|read| read.map(&mut region)).collect::<Result<Vec<_>, _>>()
        else {
            return std::ptr::null();
        };
        let results = Self {
            wall_s: run.wall_s.0,
            energy: run.energy.into(),
            node_energy: hetmeter::Energy {
                energy_j: run.node_energy_j,
                energy_error_j: run.node_energy_error_j,
            }
            .into(),
            estimated: run.estimated,
            devices: devices.as_ptr(),
            device_count: devices.len(),
            regions: regions.as_ptr(),
            region_count: regions.len(),
            region_totals: totals.as_ptr(),
            region_total_count: totals.len(),
        };
        Box::into_raw(Box::new(Owner {
            results,
            run,
            json: OnceLock::new(),
            _storage: (strings, devices, regions, totals),
        }))
        .cast()
    }
}

/// Every figure of a result, as one of the `runs` of `hettime --json`. The text is the result's.
/// NULL gives NULL.
///
/// # Safety
/// `result` is NULL, or came from this library and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hetmeter_result_json(result: *const Results) -> *const c_char {
    // SAFETY: every result is the first field of an `Owner`, and the caller vouches for its life.
    let owner = unsafe { result.cast::<Owner>().as_ref() };
    let json = owner.and_then(|owner| {
        owner.json.get_or_init(|| CString::new(serde_json::to_vec(&owner.run).ok()?).ok()).as_ref()
    });
    json.map_or(std::ptr::null(), |json| json.as_ptr())
}

/// Frees a result. NULL is ignored.
///
/// # Safety
/// `result` is NULL, or came from this library and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hetmeter_result_free(result: *const Results) {
    if !result.is_null() {
        // SAFETY: it is the pointer that `hand_over` took from a `Box<Owner>`.
        drop(unsafe { Box::from_raw(result.cast_mut().cast::<Owner>()) });
    }
}
