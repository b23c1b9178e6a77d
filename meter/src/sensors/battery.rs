//! The batteries as a meter for the whole node, while they alone feed it.

use super::Sensors;
use super::reader::{Assembled, within};
use super::sysroot::{entries, read_number, read_start};
use crate::{Absent, Device, Gauge, Kind, Response, SensorError};
use hetcore::units::{Fraction, Seconds};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The firmware may take long to tell the state. Then each reading checks it instead.
const PATIENCE: Duration = Duration::from_millis(3);

#[derive(Clone, Default)]
struct Supplies {
    batteries: Vec<PathBuf>,
    chargers: Vec<PathBuf>,
}

fn says(supply: &Path, file: &str, text: &str) -> bool {
    read_start(&supply.join(file)).is_ok_and(|found| found == text)
}

fn watts(battery: &Path) -> Result<f64, SensorError> {
    // Drivers differ in the sign that they give to a discharge.
    let micro = |file: &str| read_number::<i64>(&battery.join(file)).map(|value| (value as f64 / 1e6).abs());
    micro("power_now").or_else(|_| Ok(micro("voltage_now")? * micro("current_now")?))
}

impl Supplies {
    /// The batteries that feed the node. A weak charger may help them, and then they tell too little.
    fn feeding(&self) -> Result<Vec<&PathBuf>, SensorError> {
        let discharging: Vec<_> =
            self.batteries.iter().filter(|battery| says(battery, "status", "Discharging")).collect();
        if discharging.is_empty() || self.chargers.iter().any(|charger| says(charger, "online", "1")) {
            return Err(SensorError("the node is not running on its battery".into()));
        }
        Ok(discharging)
    }

    fn power(&self) -> Result<f64, SensorError> {
        match self.feeding()?.into_iter().map(|battery| watts(battery)).sum::<Result<f64, _>>()? {
            0.0 => Err(SensorError("the battery reports no power yet".into())),
            watts => Ok(watts),
        }
    }
}

pub fn discover(found: &mut Sensors) {
    let mut supplies = Supplies::default();
    for (_, supply) in entries(&found.root.path("/sys/class/power_supply")) {
        match read_start(&supply.join("type")).as_deref() {
            // That of a mouse, say.
            _ if says(&supply, "scope", "Device") => {}
            Ok("Battery") => supplies.batteries.push(supply),
            Ok("Mains" | "USB") => supplies.chargers.push(supply),
            _ => {}
        }
    }
    if supplies.batteries.is_empty() {
        return;
    }
    let probed = supplies.clone();
    if let Some(Some(error)) = within(PATIENCE, move || probed.feeding().err()) {
        let cure = Some("unplug the charger".into());
        return found.asides.push(Absent { what: "battery".into(), reason: error.0, cure, present: false });
    }
    let device = Device {
        gauge: Some(Gauge { update_period_s: Seconds(1.0), history_s: None }),
        // Its gauge smooths over some seconds, and does not say how many.
        response: Response { timing_error_s: Seconds(2.0), tolerance: Fraction(0.03), ..Response::default() },
        slow: true,
        ..Device::new("battery", "battery", Kind::Node, "power_supply")
    };
    found.add(Assembled::new(device, Box::new(move || supplies.power())));
}
