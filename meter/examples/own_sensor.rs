//! A sensor from outside the crate: an accelerator whose daemon keeps its milliwatts in a file.
//!
//! `echo 42000 > /tmp/npu-mw && cargo run -p hetmeter --example own_sensor /tmp/npu-mw`

use hetmeter::units::{Seconds, Watts};
use hetmeter::{Device, Gauge, Kind, MachineFile, Meter, Response, Sensor, SensorError, Sensors};
use std::path::PathBuf;

struct Accelerator {
    file: PathBuf,
}

impl Sensor for Accelerator {
    fn device(&self) -> Device {
        Device {
            gauge: Some(Gauge { update_period_s: Seconds(0.05), history_s: None }),
            // The error bound is made from this, so say what is not known.
            response: Response { timing_error_s: Seconds(0.025), ..Response::default() },
            ..Device::new("npu0", "example accelerator", Kind::Gpu, "npud")
        }
    }

    // One raw value, or an error, which shows as a gap. The meter samples and integrates.
    fn power(&mut self) -> Result<Watts, SensorError> {
        let text = std::fs::read_to_string(&self.file).map_err(|error| SensorError(error.to_string()))?;
        let milliwatts: u32 = text.trim().parse().map_err(|_| SensorError("it holds no number".into()))?;
        Ok(Watts(f64::from(milliwatts) / 1e3))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args_os().nth(1).ok_or("name the file that holds the milliwatts")?.into();
    let mut sensors = Sensors::open(&MachineFile::load(None)?, false);
    sensors.add(Accelerator { file });

    let measurement = Meter::new(sensors).start();
    std::thread::sleep(std::time::Duration::from_secs(2));
    let run = measurement.finish();

    let npu = run.sensor("npu0").ok_or("the sensor was added above")?;
    println!("npu0: {} {}", npu.usage.energy, npu.problem.as_deref().unwrap_or_default());
    Ok(())
}
