//! A closer look at a node's sensors than a measurement can afford: each is tried, and timed.

use super::sysroot::{entries, read_start};
use super::{CPU_ENERGY, CPU_ESTIMATE, Sensors, rapl};
use crate::{Absent, Detail, Device, Kind, Sensor, SensorError, clock};
use hetcore::units::{Celsius, Seconds, Watts};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// The longest that a survey waits for a sensor.
const PATIENCE: Duration = Duration::from_secs(10);
/// A counter is watched for this many of its periods, within these times.
const WATCHED_PERIODS: f64 = 3.0;
const WATCH_S: (f64, f64) = (0.25, 4.0);

/// Cards that need a driver before they show a sensor: PCI vendor, the start of the PCI class, what
/// they are, and the command that loads it.
const DRIVERS: [(&str, &str, &str, &str); 4] = [
    (
        "0x10ee",
        "0x",
        "AMD/Xilinx FPGA",
        "install XRT or AMI, then `sudo modprobe xocl` or `sudo modprobe ami`",
    ),
    ("0x8086", "0x1200", "Intel FPGA", "sudo modprobe -a dfl-pci intel-m10-bmc-hwmon"),
    ("0x1002", "0x03", "AMD GPU", "sudo modprobe amdgpu"),
    ("0x1002", "0x1200", "AMD GPU", "sudo modprobe amdgpu"),
];

/// What [`Sensors::survey`] found.
#[derive(Debug, Clone)]
pub struct Survey {
    /// Each device, tried once.
    pub trials: Vec<Trial>,
    /// All that was looked for and cannot be used, in more detail than [`Sensors::absent`] gives.
    pub absent: Vec<Absent>,
}

/// What one sensor gave when it was tried.
#[derive(Debug, Clone)]
pub struct Trial {
    /// Its description.
    pub device: Device,
    /// Its power, or why it gave none. `None` if it has no counter or gauge.
    pub power: Option<Result<Watts, SensorError>>,
    /// Its temperature.
    pub temperature: Option<Celsius>,
    /// How long one read took.
    pub read_time: Option<Seconds>,
    /// Its [`Sensor::details`].
    pub details: Vec<(String, String)>,
}

/// Reads twice, since the first read may open or log in, and keeps the shorter time.
fn timed<T>(
    least: &mut Option<Seconds>,
    mut read: impl FnMut() -> Result<T, SensorError>,
) -> Result<T, SensorError> {
    let mut once = || {
        let began = clock::now();
        let value = read()?;
        let took = clock::now() - began;
        *least = least.filter(|&least| least < took).or(Some(took));
        Ok(value)
    };
    once().and_then(|_| once())
}

fn counter_power(trial: &mut Trial, sensor: &mut dyn Sensor) -> Result<Watts, SensorError> {
    let counter = trial.device.counter.unwrap_or_default();
    let first = timed(&mut trial.read_time, || sensor.energy())?;
    let began = clock::now();
    let watch = Seconds((WATCHED_PERIODS * counter.update_period_s.0).clamp(WATCH_S.0, WATCH_S.1));
    std::thread::sleep(Duration::from_secs_f64(watch.0));
    let step = (sensor.energy()? - first).0;
    let step = if step < 0.0 { step + counter.wrap_j.unwrap_or_default().0 } else { step };
    match step / (clock::now() - began).0 {
        0.0 if counter.update_period_s > watch => {
            Err(SensorError("its counter steps too seldom to try".into()))
        }
        0.0 if !counter.may_rest => Err(SensorError(format!("dead: its counter stood still for {watch}"))),
        watts => Ok(Watts(watts)),
    }
}

/// Fills in `trial`, and passes it on after each step, since any may hang.
fn try_out(mut trial: Trial, sensor: &mut dyn Sensor, pass_on: impl Fn(&Trial)) {
    let power = match (trial.device.counter, trial.device.gauge) {
        (Some(_), _) => Some(counter_power(&mut trial, sensor)),
        (None, Some(_)) => Some(timed(&mut trial.read_time, || sensor.power())),
        (None, None) => None,
    };
    let possible = |watts: Watts| match watts.0 {
        value if (0.0..=trial.device.kind.power_ceiling().0).contains(&value) => Ok(watts),
        _ => Err(SensorError("it gave an impossible value".into())),
    };
    trial.power = power.map(|power| power.and_then(possible));
    pass_on(&trial);
    trial.details = sensor.details();
    if trial.device.has_status {
        let mut status_time = None;
        let status = timed(&mut status_time, || sensor.status(Detail::Basic));
        trial.temperature = status.ok().and_then(|status| status.temperature_c);
        trial.read_time = trial.read_time.or(status_time.filter(|_| trial.power.is_none()));
    }
    pass_on(&trial);
}

/// The cards on the PCI bus that no sensor belongs to.
fn driverless_cards(found: &Sensors) -> Vec<Absent> {
    let mut slots: Vec<String> = found.devices().filter_map(|device| device.pci.clone()).collect();
    let mut cards = Vec::new();
    for (address, function) in entries(&found.root.path("/sys/bus/pci/devices")) {
        let read = |file: &str| read_start(&function.join(file)).unwrap_or_default();
        let (vendor, class) = (read("vendor"), read("class"));
        let slot = address.split('.').next().unwrap_or_default();
        let driver = DRIVERS.iter().find(|driver| driver.0 == vendor && class.starts_with(driver.1));
        let is_new = slots.iter().all(|known| !known.starts_with(slot));
        if let Some((.., what, cure)) = driver.filter(|_| is_new && !function.join("driver").exists()) {
            let reason = "it has no driver".into();
            cards.push(Absent {
                what: format!("{what} at {address}"),
                reason,
                cure: Some((*cure).into()),
                present: true,
            });
            slots.push(address);
        }
    }
    cards
}

/// What discovery passes over in silence, to keep reports short.
fn unmentioned(found: &Sensors) -> Vec<Absent> {
    let mut absent = driverless_cards(found);
    let none = |what: &str, reason: &str, cure: Option<&str>| Absent {
        what: what.into(),
        reason: reason.into(),
        cure: cure.map(Into::into),
        present: false,
    };
    let has_card = found.devices().any(|device| device.pci.is_some() && device.source == "hwmon");
    if absent.is_empty() && !has_card {
        absent.push(none("FPGAs, AMD and Intel GPUs", "no driver shows one", None));
    }
    absent.extend(found.asides.iter().cloned());

    if !found.covers(Kind::Cpu) && found.absent.iter().all(|absent| absent.what != CPU_ESTIMATE) {
        let cure = "declare idle_w and core_w under [declared.cpu] in the machine file, and add --estimate";
        absent.push(none(CPU_ESTIMATE, "it is made only on request", Some(cure)));
    }
    absent
}

impl Sensors {
    /// Tries every sensor at once. It takes a quarter of a second, or up to ten if one hangs.
    pub fn survey(self) -> Survey {
        let deadline = Instant::now() + PATIENCE;
        let mut absent = self.absent.clone();
        if !self.is_narrowed {
            let after_cpu =
                absent.iter().position(|absent| absent.what == CPU_ENERGY).map_or(0, |index| index + 1);
            absent.splice(after_cpu..after_cpu, rapl::explain_routes(&self));
            absent.extend(unmentioned(&self));
        }

        let (sender, receiver) = mpsc::channel();
        let mut trials = Vec::new();
        for (index, (device, mut sensor)) in self.sensors.into_iter().enumerate() {
            let power = device.meters_energy().then(|| Err(SensorError("it does not answer".into())));
            let trial = Trial { device, power, temperature: None, read_time: None, details: Vec::new() };
            trials.push(trial.clone());
            let sender = sender.clone();
            let pass_on = move |trial: &Trial| _ = sender.send((index, trial.clone()));
            _ = std::thread::Builder::new().spawn(move || try_out(trial, &mut *sensor, pass_on));
        }
        drop(sender);
        while let Ok((index, trial)) =
            receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            trials[index] = trial;
        }
        Survey { trials, absent }
    }
}
