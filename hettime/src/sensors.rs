//! The choice of sensors, and the list that `--sensors` prints.

use crate::report::table::Table;
use anyhow::Result;
use clap::Args;
use hetmeter::{Sensors, Sysroot};

#[derive(Args)]
pub struct SensorArgs {
    /// List the sensors that were found, and how to get those that were not
    #[arg(long)]
    pub sensors: bool,

    /// Read only these sensors, by id, kind or source, as in gpu0,cpu
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub only: Vec<String>,
}

impl SensorArgs {
    pub fn open(&self) -> Result<Sensors> {
        let mut sensors = Sensors::discover(&Sysroot::from_env());
        if !self.only.is_empty() {
            sensors.keep_only(&self.only)?;
        }
        Ok(sensors)
    }

    pub fn list(&self) -> Result<String> {
        let sensors = self.open()?;
        let mut table = Table::new(&["sensor", "model", "source", "inside"]);
        for device in sensors.devices() {
            table.row(
                [&device.id, &device.name, &device.source, device.within.as_deref().unwrap_or("")]
                    .map(String::from),
            );
        }
        let absent = sensors.absent().iter().map(|absent| crate::report::run::absence(absent) + "\n");
        Ok(table.text() + &absent.collect::<String>())
    }
}
