//! The library's state in one process, and the way of a call through it.

use crate::binding::Bound;
use crate::call::Call;
use crate::capture;
use crate::choice::{Chooser, Wish};
use crate::description::{Description, ON_CPU, VERSION};
use crate::execute::execute;
use crate::layout::Area;
use crate::process::{self, Preserved, Threads};
use hetcore::text::printable;
use hetcore::units::{Bytes, Seconds};
use hetmodel::Features;
use hetruntime::{DeviceKind, Error, Program, Value};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

/// A captured call gives way only to one that is heavier by this factor, which bounds what is written.
const CAPTURE_GROWTH: f64 = 1.2;

/// Offers one call of a region to the devices. If this returns true the call is done, and `words` holds its
/// results. If not, nothing has changed and the original loops must run.
///
/// # Safety
/// `json` must be the [`Description`] that `hetcc` of this `version` made of the calling code, and `words` what
/// that code passes.
pub unsafe fn offer(version: u32, json: &[u8], words: &mut [u64]) -> bool {
    static OWNER: OnceLock<u32> = OnceLock::new();
    static SESSION: OnceLock<Mutex<Session>> = OnceLock::new();
    // A driver's threads and locks do not survive `fork`.
    if *OWNER.get_or_init(std::process::id) != std::process::id() {
        return false;
    }
    let Ok(mut session) = SESSION.get_or_init(|| Mutex::new(Session::new())).lock() else { return false };
    let Session { regions, devices } = &mut *session;
    // Not by address: another library may be loaded where an unloaded one was.
    let key = regions.iter().position(|region| region.json == json).unwrap_or_else(|| {
        let parsed: Option<Description> =
            (version == VERSION).then(|| serde_json::from_slice(json).ok()).flatten();
        regions.push(Region {
            json: json.into(),
            parsed: parsed.map(|parsed| (parsed.program.clone(), parsed)),
        });
        regions.len() - 1
    });
    let Some((program, description)) =
        regions[key].parsed.as_mut().filter(|parsed| parsed.1.words == words.len())
    else {
        devices.warn("this program was built by another version of hetcc; build it again");
        return false;
    };
    // SAFETY: the caller vouches for the description and the words.
    match unsafe { devices.run(key, program, description, words) } {
        Ok(results) => {
            words.copy_from_slice(&results);
            true
        }
        Err(reason) => {
            devices.trace(&program.name, || format!("host: {reason}"));
            false
        }
    }
}

struct Region {
    json: Vec<u8>,
    /// With a copy of its program, whose buffers get their roles anew in each call.
    parsed: Option<(Program, Description)>,
}

struct Session {
    regions: Vec<Region>,
    devices: Devices,
}

impl Session {
    fn new() -> Self {
        let is_traced = std::env::var_os("HET_TRACE").is_some_and(|value| !value.is_empty() && value != "0");
        let chooser = Chooser::new(Wish::from_environment());
        let capture = std::env::var_os("HET_CAPTURE")
            .filter(|folder| !folder.is_empty())
            .map(|folder| (folder.into(), 0.0));
        Self {
            regions: Vec::new(),
            devices: Devices {
                looks: BTreeMap::new(),
                chooser,
                capture,
                threads: Threads::default(),
                is_traced,
                has_warned: false,
            },
        }
    }
}

/// What the last look at a region's memory found.
struct Look {
    /// The features of that call, without its transfers.
    work: Features,
    /// The same with them, or the guard that failed.
    found: Result<Features, String>,
    /// How many such calls in a row have stayed on the host because of that guard.
    repeats: u64,
}

fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "hetcc: {message}");
}

struct Devices {
    looks: BTreeMap<usize, Look>,
    chooser: Chooser,
    /// The folder that takes the heaviest call, and the time of the one that it holds.
    capture: Option<(PathBuf, f64)>,
    threads: Threads,
    is_traced: bool,
    has_warned: bool,
}

impl Devices {
    fn trace(&self, place: &str, message: impl FnOnce() -> String) {
        if self.is_traced {
            say(&format!("{}: {}", printable(place), message()));
        }
    }

    /// Tells a user who named a device, once, that it is not being used.
    fn warn(&mut self, message: &str) {
        if matches!(self.chooser.wish, Wish::Device(_)) && !std::mem::replace(&mut self.has_warned, true) {
            say(&format!("running on the host: {message}"));
        }
    }

    /// The words after the call, or why it stays on the host.
    unsafe fn run(
        &mut self,
        key: usize,
        program: &mut Program,
        region: &Description,
        words: &[u64],
    ) -> Result<Vec<u64>, String> {
        if self.chooser.wish == Wish::Host {
            return Err("HET_DEVICE asks for it".into());
        }
        if !process::rounds_to_nearest() {
            return Err("the program has changed the rounding mode".into());
        }
        if process::flushes_subnormals() && !region.may_flush {
            return Err("the program flushes subnormal numbers to zero".into());
        }
        let call = Call::new(region, words);
        if self.capture.is_some() {
            // SAFETY: the caller vouches for the call.
            unsafe { self.capture(&call, program) }?;
            return Err("HET_CAPTURE is set".into());
        }
        let (chosen, areas) = self.choose(key, &call)?;
        // SAFETY: the areas are this call's, and the caller vouches for the rest.
        unsafe { self.run_on(chosen, key, program, &call, &areas) }.map_err(|error| {
            let candidate = &mut self.chooser.candidates[chosen];
            match error {
                Error::DoesNotFit(_) => {}
                Error::Invalid(_) | Error::Build(_) => candidate.refused.push(key),
                Error::NoDevice(_) | Error::Device(_) => candidate.is_broken = true,
            }
            self.warn(&error.to_string());
            error.to_string()
        })
    }

    fn host_time(&self, region: &Description, features: &Features) -> f64 {
        self.chooser.host_time(features, region.is_threaded, region.vector_gain)
    }

    /// The candidate that is to run a call, and the call's layout.
    fn choose(&mut self, key: usize, call: &Call) -> Result<(usize, Vec<Area>), String> {
        let work = call.features(&[]);
        let host = self.host_time(call.region, &work);
        if !self.chooser.could_gain(key, &work, host) {
            return Err(self.no_gain(host));
        }
        // Finding a layout can take as long as the loops, so it is not done again only to say no again.
        let earlier =
            self.looks.remove(&key).filter(|look| look.work == work && self.chooser.wish == Wish::Auto);
        let repeats = earlier.as_ref().map_or(0, |look| look.repeats) + 1;
        let is_hopeless = |look: &Look| match &look.found {
            Ok(features) => self.chooser.best(key, features, self.host_time(call.region, features)).is_none(),
            Err(_) => !repeats.is_power_of_two(),
        };
        let mut areas = Vec::new();
        let found = match earlier.filter(is_hopeless) {
            Some(look) => look.found,
            None => call.layout().map(|layout| {
                areas = layout;
                call.features(&areas)
            }),
        };
        self.looks.insert(
            key,
            Look { work, repeats: if found.is_ok() { 0 } else { repeats }, found: found.clone() },
        );
        let features = found?;
        let host = self.host_time(call.region, &features);
        let mut chosen = self.chooser.best(key, &features, host);
        if chosen.is_some() && !self.chooser.is_listed {
            let listed = self.with_driver(true, Chooser::list);
            listed.inspect_err(|error| self.warn(&error.to_string())).map_err(|error| error.to_string())?;
            chosen = self.chooser.best(key, &features, host);
        }
        // The parts will note what they forgo themselves.
        if chosen.is_some() || !call.region.has_parts {
            self.chooser.note(key, &features, host, chosen);
        }
        chosen.map(|chosen| (chosen, areas)).ok_or_else(|| self.no_gain(host))
    }

    /// Writes the call as a workload if it is the heaviest so far.
    unsafe fn capture(&mut self, call: &Call, program: &mut Program) -> Result<(), String> {
        let time = self.host_time(call.region, &call.features(&[]));
        let Some((folder, heaviest)) =
            self.capture.as_mut().filter(|capture| time > capture.1 * CAPTURE_GROWTH)
        else {
            return Ok(());
        };
        // SAFETY: the areas are this call's, and `bound` ends with it.
        let bound =
            unsafe { Bound::new(call, &call.layout()?, program, true) }.map_err(|error| error.to_string())?;
        match capture::write(folder, program, &bound.bindings) {
            Ok(()) => *heaviest = time,
            Err(error) => {
                say(&format!("{}: cannot capture it in {}: {error}", program.name, folder.display()))
            }
        }
        Ok(())
    }

    fn no_gain(&self, host: f64) -> String {
        match self.chooser.wish {
            Wish::Auto => format!("no device is expected to beat about {}, start-up included", Seconds(host)),
            _ => "the device is not usable".into(),
        }
    }

    unsafe fn run_on(
        &mut self,
        chosen: usize,
        key: usize,
        program: &mut Program,
        call: &Call,
        areas: &[Area],
    ) -> hetruntime::Result<Vec<u64>> {
        let start = Instant::now();
        // SAFETY: the caller vouches for the areas, and `bound` ends with this call.
        let mut bound = unsafe { Bound::new(call, areas, program, self.threads.caller_is_alone()) }?;
        let is_new = !self.chooser.candidates[chosen].built.contains(&key);
        let (device, launches, before, after) = self.with_driver(is_new, |chooser| {
            let context = chooser.candidates[chosen].context()?;
            bound.bindings.set(ON_CPU, Value::Int((context.device().kind == DeviceKind::Cpu).into()));
            let before = context.traffic();
            let launches = execute(context, program, &mut bound)?;
            Ok((context.device().id.clone(), launches, before, context.traffic()))
        })?;
        self.chooser.candidates[chosen].built.extend(is_new.then_some(key));
        // SAFETY: the job ran this call's program.
        let results = unsafe { bound.deliver(call) };
        self.trace(&program.name, || {
            let sent = Bytes((after.to_device_bytes - before.to_device_bytes) as f64);
            let received = Bytes((after.from_device_bytes - before.from_device_bytes) as f64);
            format!(
                "{device}: {launches} launched, {sent} sent, {received} received, {}",
                Seconds::from(start.elapsed())
            )
        });
        Ok(results)
    }

    /// Does work that enters a driver. `may_compile` says that it loads one, or builds kernels.
    fn with_driver<T: Send>(
        &mut self,
        may_compile: bool,
        work: impl FnOnce(&mut Chooser) -> hetruntime::Result<T> + Send,
    ) -> hetruntime::Result<T> {
        let was_alone = self.threads.caller_is_alone();
        // A driver may compile at any launch, but swapping `rand`'s state would race with other threads that use it.
        let _preserved = (may_compile || was_alone).then(Preserved::new);
        let result = process::apart(|| work(&mut self.chooser));
        if was_alone {
            self.threads.adopt_new();
        }
        result.unwrap_or_else(|| Err(Error::Device("the thread that calls the driver failed".into())))
    }
}
