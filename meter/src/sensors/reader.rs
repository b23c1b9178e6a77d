//! A sensor that is put together from one small reader for each of its quantities.

use super::sysroot::{read_number, read_start};
use crate::{Detail, Device, Sensor, SensorError, Status};
use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Joules, Watts};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

/// Gives a quantity's present value in its SI unit.
pub type Reader = Box<dyn FnMut() -> Result<f64, SensorError> + Send>;

/// Reads a file that holds a whole number, of which `per_unit` make one SI unit.
pub fn whole_number(file: PathBuf, per_unit: f64) -> Reader {
    Box::new(move || Ok(read_number::<i64>(&file)? as f64 / per_unit))
}

/// The readers of a [`Status`].
#[derive(Default)]
pub struct Levels {
    pub temperature: Option<Reader>,
    pub utilisation: Option<Reader>,
    pub frequency: Option<Reader>,
    pub memory: Option<Reader>,
    pub memory_total: Option<Reader>,
    pub power_limit: Option<Reader>,
}

pub struct Assembled {
    pub device: Device,
    /// The counter or the gauge, whichever the device announces.
    pub meter: Reader,
    pub levels: Levels,
    /// The file that says whether the card is suspended. Any other read would wake it.
    pub runtime_status: Option<PathBuf>,
}

impl Assembled {
    pub fn new(device: Device, meter: Reader) -> Self {
        Self { device, meter, levels: Levels::default(), runtime_status: None }
    }

    fn check_awake(&self) -> Result<(), SensorError> {
        match self.runtime_status.as_deref().map(read_start) {
            Some(Ok(status)) if status.starts_with("suspend") => {
                Err(SensorError("the card is suspended, and is left asleep".into()))
            }
            _ => Ok(()),
        }
    }
}

impl Sensor for Assembled {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn energy(&mut self) -> Result<Joules, SensorError> {
        self.check_awake()?;
        (self.meter)().map(Joules)
    }

    fn power(&mut self) -> Result<Watts, SensorError> {
        self.check_awake()?;
        (self.meter)().map(Watts)
    }

    fn status(&mut self, detail: Detail) -> Result<Status, SensorError> {
        self.check_awake()?;
        let read = |reader: &mut Option<Reader>, most: f64| {
            reader.as_mut()?().ok().filter(|value| (0.0..=most).contains(value))
        };
        let levels = &mut self.levels;
        let mut status = Status {
            // Boards print 0 for a probe that has failed.
            temperature_c: read(&mut levels.temperature, 200.0).filter(|&degrees| degrees > 0.0).map(Celsius),
            utilisation: read(&mut levels.utilisation, 1.0).map(Fraction),
            frequency_hz: read(&mut levels.frequency, 1e11).map(Hertz),
            memory_bytes: read(&mut levels.memory, 1e15).map(Bytes),
            ..Status::default()
        };
        if detail == Detail::Full {
            status.memory_total_bytes = read(&mut levels.memory_total, 1e15).map(Bytes);
            status.power_limit_w = read(&mut levels.power_limit, 1e4).map(Watts);
        }
        Ok(status)
    }
}

/// The result of `read`, unless it takes longer than `patience`, as that of a hanging file does.
pub fn within<T: Send + 'static>(patience: Duration, read: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(read()).is_ok()).ok()?;
    receiver.recv_timeout(patience).ok()
}
