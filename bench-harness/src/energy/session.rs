//! One measurement, and what it read.

use super::supply::Circuit;
use crate::protocol::Window;
use hetcore::units::{Hertz, Seconds, Watts};
use hetmeter::{Device as Sensor, Edge, Kind, Level, Measurement, Outcome, Run, Sharing, Usage};
use std::time::Duration;

/// Mean power, with its error bound.
#[derive(Debug, Clone, Copy)]
pub struct Draw {
    pub power: Watts,
    pub error: Watts,
}

/// A measurement under way.
pub struct Session {
    pub(super) measurement: Measurement,
    /// The worker's processor time, which tells its use of the host from other programs'.
    pub worker_time: Seconds,
}

pub struct Readings(pub(super) Run);

impl Session {
    pub fn mark(&mut self, edge: Edge, window: Window) {
        self.measurement.mark(edge, window.name());
    }

    /// Does nothing for a time, as a region.
    pub fn wait(&mut self, name: &str, time: Duration) {
        let _region = self.measurement.region(name);
        std::thread::sleep(time);
    }

    pub fn finish(self) -> Readings {
        let outcome = Outcome { user_s: Some(self.worker_time), ..Outcome::default() };
        Readings(self.measurement.finish_child(hetmeter::now(), outcome))
    }
}

impl Readings {
    /// `None` unless every sensor of the circuit covered the region.
    pub fn draw(&self, region: &str, circuit: &Circuit) -> Option<Draw> {
        let total = self.0.region_total(region)?;
        let energy_of = |sensor: &Sensor| self.usage(region, sensor).map(|usage| usage.energy);
        let (energy, error) =
            hetmeter::Energy::sum(circuit.sensors.iter().map(|sensor| energy_of(sensor).unwrap_or_default()))
                .get()?;
        Some(Draw { power: energy / total.wall_s, error: error / total.wall_s })
    }

    /// The devices that were seen throttled in a window.
    pub fn throttled(&self) -> impl Iterator<Item = &str> {
        let usages = self.0.region_totals.iter().flat_map(|total| &total.sensors);
        usages.filter(|usage| usage.throttled).map(|Usage { id, .. }| &**id)
    }

    /// A card's clock in a region.
    pub(super) fn clock(&self, region: &str, circuit: &Circuit) -> Option<Level<Hertz>> {
        let card = circuit.sensors.iter().find(|sensor| sensor.kind == Kind::Gpu)?;
        self.usage(region, card)?.frequency_hz
    }

    fn usage(&self, region: &str, sensor: &Sensor) -> Option<&Usage> {
        self.0.region_total(region)?.sensors.iter().find(|usage| *usage.id == sensor.id)
    }

    /// Whether the circuit's sensors also measured other programs.
    pub fn was_shared(&self, circuit: &Circuit) -> bool {
        let mut reports = circuit.sensors.iter().filter_map(|sensor| self.0.sensor(&sensor.id));
        reports.any(|report| report.sharing == Sharing::Shared)
    }
}
