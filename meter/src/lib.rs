//! What a piece of work costs in time and energy, with an error bound on every figure.
//!
//! ```
//! let (sum, run) = hetmeter::measure(|_| (0..1_000_000u64).sum::<u64>());
//! println!("{sum} took {} and {}", run.wall_s, run.energy);
//! ```
//!
//! A [`Meter`] keeps the sensors open for many measurements, and regions name parts of one:
//!
//! ```
//! let mut meter = hetmeter::Meter::open();
//! let measurement = meter.start();
//! for _ in 0..3 {
//!     let _step = measurement.region("step");
//!     std::thread::sleep(std::time::Duration::from_millis(5));
//! }
//! let run = measurement.finish();
//! assert_eq!(run.region_total("step").unwrap().count, 3);
//! for sensor in &run.sensors {
//!     println!("{}: {} ({})", sensor.usage.id, sensor.usage.energy, sensor.sharing);
//! }
//! ```
//!
//! A program that runs under `hettime` only marks its regions, with [`region`].
//!
//! Each [`Sensor`] is read on a thread of its own, and its readings become [`Event`]s. An
//! [`Accountant`] folds those into a [`Run`], live or from a [`recording`]. What was not measured
//! is `None` with a reason, never zero. The library only reads from devices, and installs no signal
//! handlers.

mod accounting;
mod clock;
mod counters;
pub mod curve;
mod device;
mod event;
mod idle;
pub mod job;
pub mod marks;
pub mod recording;
mod regions;
mod run;
mod sampling;
mod sensor;
mod sensors;
mod step_clock;

pub use accounting::Accountant;
pub use clock::now;
pub use counters::Counters;
pub use device::{Counter, Device, Gauge, Kind, Response};
pub use event::{
    Edge, EnergyReading, Event, Launch, Machine, Mark, Outcome, PowerReadings, Scope, Setup, StatusReading,
    Stop, Subject,
};
pub use hetcore::machine::MachineFile;
pub use hetcore::units;
pub use idle::AboveIdle;
pub use marks::{MarkFiles, RegionGuard, region};
pub use regions::Regions;
pub use run::{DeviceReport, Energy, Level, Method, Region, RegionTotal, Run, Sharing, Unmarked, Usage};
pub use sampling::{Measurement, Meter, Options, SharedObserver};
pub use sensor::{Absent, Detail, Owner, Process, Sensor, SensorError, Status};
pub use sensors::{Sensors, Survey, Sysroot, Trial, UnknownSensor};

/// Measures `work` with every sensor of the node. It may mark regions in the measurement it is given.
pub fn measure<T>(work: impl FnOnce(&Measurement) -> T) -> (T, Run) {
    let mut meter = Meter::open();
    let measurement = meter.start();
    let value = work(&measurement);
    (value, measurement.finish())
}
