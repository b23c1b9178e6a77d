//! The trait that every back end implements, and what it returns.

use crate::Device;
use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Joules, Seconds, Watts};
use serde::{Deserialize, Serialize};

/// One device's raw readings. A sensor never integrates, unwraps or retries on its own.
///
/// Each sensor is read on a thread of its own, so a call may block without harm to the others.
/// Only the methods that its [`Device`] announces are called.
pub trait Sensor: Send {
    /// Describes the device. Called once.
    fn device(&self) -> Device;

    /// The counter's present value.
    fn energy(&mut self) -> Result<Joules, SensorError> {
        Err(SensorError::unsupported())
    }

    /// The gauge's present value.
    fn power(&mut self) -> Result<Watts, SensorError> {
        Err(SensorError::unsupported())
    }

    /// The device's own log of its power, oldest first, stamped on the clock of [`now`](crate::now).
    /// It may repeat samples of earlier calls.
    fn power_history(&mut self) -> Result<Vec<(Seconds, Watts)>, SensorError> {
        Err(SensorError::unsupported())
    }

    /// Everything besides energy and power.
    fn status(&mut self, _detail: Detail) -> Result<Status, SensorError> {
        Err(SensorError::unsupported())
    }

    /// Further readings as names and values, which only a [`Survey`](crate::Survey) asks for.
    fn details(&mut self) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// Why a read gave no value. The sampler tries again, and the time between shows as a gap.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SensorError(pub String);

impl SensorError {
    fn unsupported() -> Self {
        Self("the sensor announces a reading that it does not implement".into())
    }
}

/// How much a [`Status`] should hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Detail {
    /// What a report needs.
    #[default]
    Basic,
    /// Also limits, throttling, process names and single cores, which cost more to read.
    Full,
}

/// A device's state at one moment. What it cannot tell is `None` or empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// Its temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature_c: Option<Celsius>,
    /// How busy it has lately been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utilisation: Option<Fraction>,
    /// Its clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency_hz: Option<Hertz>,
    /// Its memory in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<Bytes>,
    /// All its memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_total_bytes: Option<Bytes>,
    /// The power that it is held below.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_limit_w: Option<Watts>,
    /// What slows it down now, such as `power` or `heat`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub throttling: Vec<String>,
    /// The host's CPU time since boot, summed over its cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_s: Option<Seconds>,
    /// The utilisation of each core.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub core_utilisations: Vec<Fraction>,
    /// The temperature of each core or die that has a sensor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub core_temperatures_c: Vec<Celsius>,
    /// The processes that hold it; `None` where the device cannot list them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<Vec<Process>>,
}

/// A process that holds a device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// Its id, as the driver gives it.
    pub pid: u32,
    /// Its memory on the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<Bytes>,
    /// Its name. The sampler fills it in under [`Detail::Full`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whose it is. The sampler fills it in.
    pub owner: Owner,
}

/// Whose a process is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The measured program's.
    Ours,
    /// Somebody else's.
    Other,
    /// It cannot be told, as from inside a container.
    #[default]
    Unknown,
}

/// A sensor that was looked for and cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absent {
    /// What would have been measured, such as `CPU energy`.
    pub what: String,
    /// Why it is not.
    pub reason: String,
    /// The command or step that cures it, if there is one.
    pub cure: Option<String>,
    /// The hardware seems to be there, so that a total without it is incomplete.
    pub present: bool,
}
