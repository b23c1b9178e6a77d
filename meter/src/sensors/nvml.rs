//! NVIDIA cards through NVML, which is loaded at run time.

use super::Sensors;
use super::visible::{Identity, visible};
use crate::{
    Absent, Counter, Detail, Device, Gauge, Kind, Process, Response, Sensor, SensorError, Status, clock,
};
use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Joules, Seconds, Watts};
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, Sampling, TemperatureSensor};
use nvml_wrapper::enums::device::{DeviceArchitecture, SampleValue, UsedGpuMemory};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::sys_exports::field_id::NVML_FI_DEV_POWER_INSTANT;
use nvml_wrapper::{Device as Handle, Nvml};
use std::path::Path;
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

/// Containers get only this name, and not `libnvidia-ml.so`.
const LIBRARY: &str = "libnvidia-ml.so.1";
/// Without persistence mode the driver takes seconds to wake each card. Past this it hangs.
const START_PATIENCE: Duration = Duration::from_secs(30);
const CARD_PATIENCE: Duration = Duration::from_secs(3);
const VISIBLE_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

pub(crate) const COUNTER: Counter = Counter {
    update_period_s: Seconds(0.1),
    wrap_j: None,
    steps_steadily: true,
    may_rest: false,
    read_cost_s: Seconds(0.004),
};

/// As measured; docs/method.md says how. Other architectures get a wide margin around it.
pub(crate) const HOPPER_RESPONSE: Response = Response {
    lag_s: Seconds(0.0135),
    delay_s: Seconds(0.0028),
    timing_error_s: Seconds(0.0003),
    settling: Fraction(0.027),
    tolerance: Fraction(0.005),
    resolution_w: Watts(0.0),
};

const THROTTLING: [(ThrottleReasons, &str); 3] = [
    (ThrottleReasons::SW_POWER_CAP.union(ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN), "power"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN.union(ThrottleReasons::HW_THERMAL_SLOWDOWN), "heat"),
    (ThrottleReasons::HW_SLOWDOWN, "hardware"),
];

/// Kept for the life of the process: shutting it down costs as much as a minute of sampling.
static NVML: OnceLock<Result<Nvml, String>> = OnceLock::new();

struct Card {
    device: Device,
    handle: Handle<'static>,
    has_instant_power: bool,
}

fn failed(error: NvmlError) -> SensorError {
    SensorError(format!("NVML: {error}"))
}

fn milliwatts(value: &SampleValue) -> Watts {
    Watts(
        match *value {
            SampleValue::F64(value) => value,
            SampleValue::U32(value) => value.into(),
            SampleValue::U64(value) => value as f64,
            SampleValue::I64(value) => value as f64,
        } / 1e3,
    )
}

fn instant_power(handle: &Handle) -> Result<Watts, NvmlError> {
    let field =
        handle.field_values_for(&[FieldId(NVML_FI_DEV_POWER_INSTANT)])?.pop().ok_or(NvmlError::NoData)??;
    Ok(milliwatts(&field.value?))
}

fn power_log(handle: &Handle) -> Result<Vec<(Seconds, Watts)>, NvmlError> {
    let samples = handle.samples(Sampling::Power, None)?;
    // The driver stamps them with the time of day.
    let offset = clock::unix_now() - clock::now();
    Ok(samples
        .iter()
        .map(|sample| (Seconds(sample.timestamp as f64 / 1e6) - offset, milliwatts(&sample.value)))
        .collect())
}

impl Card {
    /// Finds out what the card can tell by trying it, since NVML has no list of abilities.
    fn open(index: usize, handle: Handle<'static>) -> Self {
        let name = handle.name().unwrap_or_else(|_| "NVIDIA GPU".into());
        let mut device = Device::new(format!("gpu{index}"), name, Kind::Gpu, "nvml");
        device.uuid = handle.uuid().ok();
        device.pci = handle
            .pci_info()
            .ok()
            .map(|pci| pci.bus_id.to_lowercase())
            .map(|id| id.get(id.len().saturating_sub(12)..).unwrap_or(&id).to_owned());
        device.has_status = true;

        let architecture = handle.architecture().unwrap_or(DeviceArchitecture::Unknown);
        let measured = architecture == DeviceArchitecture::Hopper;
        // A read is dear, so the cards that are known to have a counter are not tried.
        let unsupported =
            |read| matches!(read, Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)));
        device.counter = (measured || !unsupported(handle.total_energy_consumption())).then_some(COUNTER);
        device.response = HOPPER_RESPONSE;
        if !measured {
            device.response.timing_error_s = Seconds(0.03);
        }
        if device.counter.is_none() {
            device.response.tolerance = Fraction(0.02);
        }
        let mut has_instant_power = false;
        device.gauge = power_log(&handle).ok().and_then(|log| logged_gauge(&log));
        if device.gauge.is_none() && device.counter.is_none() {
            has_instant_power = instant_power(&handle).is_ok();
            if has_instant_power || handle.power_usage().is_ok() {
                device.gauge = Some(Gauge { update_period_s: Seconds(0.1), history_s: None });
            }
            use DeviceArchitecture::{Kepler, Maxwell, Pascal, Turing, Volta};
            if !has_instant_power && !matches!(architecture, Kepler | Maxwell | Pascal | Volta | Turing) {
                // From Ampere on, the plain reading is a mean over a second.
                device.response.lag_s = Seconds(0.5);
            }
        }
        Self { device, handle, has_instant_power }
    }

    fn identity(&self, with_slices: bool) -> Identity {
        let count = if with_slices { self.handle.mig_device_count().unwrap_or(0) } else { 0 };
        Identity {
            name: self.device.name.clone(),
            uuid: self.device.uuid.clone().unwrap_or_default(),
            slices: (0..count)
                .filter_map(|index| self.handle.mig_device_by_index(index).ok()?.uuid().ok())
                .collect(),
        }
    }

    fn processes(&self) -> Option<Vec<Process>> {
        let mut listed = self.handle.running_compute_processes().ok()?;
        listed.extend(self.handle.running_graphics_processes().unwrap_or_default());
        listed.sort_by_key(|process| process.pid);
        listed.dedup_by_key(|process| process.pid);
        let memory =
            |used| if let UsedGpuMemory::Used(bytes) = used { Some(Bytes(bytes as f64)) } else { None };
        Some(
            listed
                .into_iter()
                .map(|process| Process {
                    pid: process.pid,
                    memory_bytes: memory(process.used_gpu_memory),
                    ..Process::default()
                })
                .collect(),
        )
    }
}

/// The period and reach of a power log, as one reading of it shows them.
fn logged_gauge(log: &[(Seconds, Watts)]) -> Option<Gauge> {
    let mut spacings: Vec<f64> = log.windows(2).map(|pair| (pair[1].0 - pair[0].0).0).collect();
    spacings.sort_by(f64::total_cmp);
    let period = (spacings.get(spacings.len() / 2)? * 1e3).round() / 1e3;
    let (first, last) = (log.first()?.0, log.last()?.0);
    let is_current = (-0.01..1.0).contains(&(clock::now() - last).0);
    let history = ((last - first).0 * 10.0).round() / 10.0;
    (is_current && history >= 0.2 && (0.001..=0.2).contains(&period))
        .then_some(Gauge { update_period_s: Seconds(period), history_s: Some(Seconds(history)) })
}

impl Sensor for Card {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn energy(&mut self) -> Result<Joules, SensorError> {
        Ok(Joules(self.handle.total_energy_consumption().map_err(failed)? as f64 / 1e3))
    }

    fn power(&mut self) -> Result<Watts, SensorError> {
        let plain = || self.handle.power_usage().map(|value| milliwatts(&SampleValue::U32(value)));
        if self.has_instant_power { instant_power(&self.handle) } else { plain() }.map_err(failed)
    }

    fn power_history(&mut self) -> Result<Vec<(Seconds, Watts)>, SensorError> {
        power_log(&self.handle).map_err(failed)
    }

    fn status(&mut self, detail: Detail) -> Result<Status, SensorError> {
        let handle = &self.handle;
        let memory = handle.memory_info().ok();
        let mut status = Status {
            temperature_c: handle
                .temperature(TemperatureSensor::Gpu)
                .ok()
                .map(|degrees| Celsius(degrees.into())),
            utilisation: handle.utilization_rates().ok().map(|rates| Fraction(f64::from(rates.gpu) / 100.0)),
            frequency_hz: handle
                .clock_info(Clock::SM)
                .ok()
                .map(|megahertz| Hertz(f64::from(megahertz) * 1e6)),
            memory_bytes: memory.as_ref().map(|memory| Bytes(memory.used as f64)),
            memory_total_bytes: memory.map(|memory| Bytes(memory.total as f64)),
            processes: self.processes(),
            ..Status::default()
        };
        if detail == Detail::Full {
            status.power_limit_w =
                handle.enforced_power_limit().ok().map(|limit| milliwatts(&SampleValue::U32(limit)));
            let reasons = handle.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
            status.throttling = THROTTLING
                .iter()
                .filter(|(bits, _)| reasons.intersects(*bits))
                .map(|(_, name)| (*name).into())
                .collect();
        }
        Ok(status)
    }
}

fn absent(what: impl Into<String>, reason: impl Into<String>, cure: Option<&str>, present: bool) -> Absent {
    Absent { what: what.into(), reason: reason.into(), cure: cure.map(Into::into), present }
}

/// Does `work` on a thread of its own, and gives the means to wait for it until a deadline. A card
/// that has fallen off its bus can hang the driver, and must not hang the command.
fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> impl FnOnce(Instant) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().spawn(move || sender.send(work()).is_ok());
    move |deadline| {
        let result = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()?;
        thread.ok()?.join().ok().map(|_| result)
    }
}

fn start_driver() -> Result<(&'static Nvml, u32), String> {
    let nvml = NVML
        .get_or_init(|| Nvml::builder().lib_path(LIBRARY.as_ref()).init().map_err(|error| error.to_string()));
    let nvml = nvml.as_ref().map_err(String::clone)?;
    Ok((nvml, nvml.device_count().map_err(|error| error.to_string())?))
}

/// Each card, or why it cannot be opened.
fn open_cards() -> Result<Vec<Result<Card, Absent>>, String> {
    let began = Instant::now();
    let (nvml, count) = aside(start_driver)(began + START_PATIENCE).ok_or("the driver does not answer")??;
    let open =
        |index| aside(move || nvml.device_by_index(index).map(|handle| Card::open(index as usize, handle)));
    let opening: Vec<_> = (0..count).map(open).collect();
    // A driver that was slow to start is slow with each card too.
    let deadline = Instant::now() + began.elapsed() + CARD_PATIENCE;
    let opened: Vec<_> = opening.into_iter().map(|wait| wait(deadline)).collect();
    // Without one card's place, the indices of the others are not known either.
    let all_answered = opened.iter().all(Option::is_some);
    let explain = |(index, card): (usize, Option<Result<Card, NvmlError>>)| {
        let card =
            card.map_or(Err("the card does not answer".into()), |card| card.map_err(|error| failed(error).0));
        card.map_err(|reason| {
            absent(format!("gpu{index}"), reason, Some("see what `nvidia-smi` says of it"), true)
        })
    };
    let mut cards: Vec<_> = opened.into_iter().enumerate().map(explain).collect();
    if all_answered {
        hide_unselected(&mut cards);
    }
    Ok(cards)
}

fn hide_unselected(cards: &mut [Result<Card, Absent>]) {
    let Some(list) = std::env::var_os(VISIBLE_VARIABLE) else { return };
    let list = list.to_string_lossy();
    let pci_order = std::env::var_os("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID");
    // CUDA does not number the cards that cannot be opened either.
    let mut cards: Vec<&mut Card> = cards.iter_mut().flatten().collect();
    cards.sort_by(|a, b| a.device.pci.cmp(&b.device.pci));
    let identities: Vec<_> = cards.iter().map(|card| card.identity(list.contains("MIG-"))).collect();
    for (card, visible) in cards.into_iter().zip(visible(&list, pci_order, &identities)) {
        card.device.hidden_by = (!visible).then(|| VISIBLE_VARIABLE.into());
    }
}

pub fn discover(found: &mut Sensors) {
    let what = "NVIDIA GPU energy";
    let has_driver = found.root.path("/proc/driver/nvidia").exists();
    // Looking for the library in vain takes a hundred system calls.
    let may_be_there = has_driver
        || ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists())
        || std::env::var_os("LD_LIBRARY_PATH").is_some();
    // SAFETY: loading runs only the initialisers of NVIDIA's own library, as `Nvml::init` does next.
    let Some(Ok(_loaded)) = may_be_there.then(|| unsafe { libloading::Library::new(LIBRARY) }) else {
        let cure = "install the driver's utilities, or give the container NVIDIA_DRIVER_CAPABILITIES=compute,utility";
        let reason = if has_driver {
            format!("{LIBRARY} cannot be loaded")
        } else {
            "there is no NVIDIA driver".into()
        };
        return found.absent.push(absent(what, reason, has_driver.then_some(cure), has_driver));
    };
    match open_cards() {
        Ok(cards) => {
            for card in cards {
                match card {
                    Ok(card) => {
                        if !card.device.meters_energy() {
                            found.absent.push(absent(
                                format!("{} energy", card.device.id),
                                "the card reports no power",
                                None,
                                true,
                            ));
                        }
                        found.add(card);
                    }
                    Err(absent) => found.absent.push(absent),
                }
            }
        }
        Err(reason) => found.absent.push(absent(
            what,
            format!("NVML: {reason}"),
            Some("see what `nvidia-smi` says"),
            has_driver,
        )),
    }
}
