//! Turns the text of a chip's files into SI values, or says why it holds none.

use super::chips::{Chip, old_rail, sibling};
use super::table::{Row, Unit};
use crate::SensorError;
use crate::sensors::reader::{Levels, Reader, whole_number};
use crate::sensors::sysroot::{read_number, read_start};
use hetcore::units::Watts;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// What firmware gives for a value that it does not know: 32 bits of ones, or that many milliwatts.
const UNKNOWN: [u64; 2] = [0xffff_ffff, 0xffff_ffff * 1000];
/// No board runs on so few microwatts, and every board on so many milliwatts.
const BOARD_MILLIWATTS: Range<f64> = 1e3..4e5;
const VALID: &str = "Sensor Present and Valid";

fn known_number(file: &Path) -> Result<f64, SensorError> {
    match read_number::<u64>(file)? {
        number if UNKNOWN.contains(&number) => {
            Err(SensorError("the firmware says that the value is unknown".into()))
        }
        number => Ok(number as f64),
    }
}

fn check_valid(status: &Path) -> Result<(), SensorError> {
    match read_start(status) {
        Ok(status) if status == VALID => Ok(()),
        Ok(status) => Err(SensorError(format!("the board says {status:.40?}"))),
        Err(error) => Err(SensorError(format!("cannot read {}: {error}", status.display()))),
    }
}

fn scaled(file: &Path) -> Result<f64, SensorError> {
    let number = known_number(file)?;
    // Reading the value is what refreshes the status.
    check_valid(&sibling(file, "status"))?;
    Ok(number * 10f64.powi(read_number::<i8>(&sibling(file, "unitm"))?.into()))
}

fn cray_joules(file: &Path) -> Result<f64, SensorError> {
    let text =
        read_start(file).map_err(|error| SensorError(format!("cannot read {}: {error}", file.display())))?;
    let joules = text.split_once(" J").and_then(|(number, _)| number.parse::<u64>().ok());
    joules
        .map(|joules| joules as f64)
        .ok_or_else(|| SensorError(format!("{} holds no joules", file.display())))
}

fn value(unit: Unit, file: &Path) -> Result<f64, SensorError> {
    Ok(match unit {
        Unit::Microjoules => read_number::<u64>(file)? as f64 / 1e6,
        Unit::CrayJoules => cray_joules(file)?,
        Unit::Microwatts => known_number(file)? / 1e6,
        Unit::MicrowattsOrMilliwatts => match known_number(file)? {
            number if BOARD_MILLIWATTS.contains(&number) => number / 1e3,
            number => number / 1e6,
        },
        Unit::ScaledWatts => scaled(file)?,
        Unit::Rail if old_rail(file).is_some() => known_number(file)? / 1e3,
        Unit::Rail => {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            known_number(file)? * known_number(&file.with_file_name(name.replacen("in", "curr", 1)))? / 1e6
        }
    })
}

/// The reader of a row's counter or gauge.
pub fn meter(row: &'static Row, file: PathBuf) -> Reader {
    let status =
        Some(sibling(&file, "status")).filter(|status| row.unit == Unit::Microwatts && status.exists());
    Box::new(move || {
        let value = value(row.unit, &file)?;
        status.as_deref().map_or(Ok(()), check_valid)?;
        if value < row.least_w {
            return Err(SensorError(format!("it reads {}, on which it cannot run", Watts(value))));
        }
        Ok(value)
    })
}

/// The readers of whatever else a card's chip and its `thermometer` tell.
pub fn levels(chip: &Chip, thermometer: &Chip) -> Levels {
    let temperature = thermometer.temperature_file().map(|file| -> Reader {
        if sibling(&file, "unitm").exists() {
            Box::new(move || scaled(&file))
        } else {
            whole_number(file, 1e3)
        }
    });
    if !chip.name.starts_with("amdgpu") {
        return Levels { temperature, ..Levels::default() };
    }
    let of_device = |name: &str, per_unit| {
        Some(chip.folder.join("device").join(name))
            .filter(|file| file.exists())
            .map(|file| whole_number(file, per_unit))
    };
    Levels {
        temperature,
        utilisation: of_device("gpu_busy_percent", 100.0),
        frequency: chip.file("freq1_input").map(|file| whole_number(file, 1.0)),
        memory: of_device("mem_info_vram_used", 1.0),
        memory_total: of_device("mem_info_vram_total", 1.0),
        power_limit: chip.file("power1_cap").map(|file| whole_number(file, 1e6)),
    }
}
