//! Energy above what the devices draw when nothing runs.

use crate::{Device, Energy, Kind, Run};
use hetcore::units::{Joules, Quantity, Seconds, Watts};
use serde::{Deserialize, Serialize};
use std::time::Duration;

impl Device {
    /// How long after its last use it may still draw more than its idle power. A card keeps its
    /// clocks up for about two seconds.
    pub fn lingering(&self) -> Duration {
        Duration::from_millis(if matches!(self.kind, Kind::Gpu | Kind::Fpga) { 2500 } else { 0 })
    }
}

/// An energy less the idle power over the same time. It is negative if the devices drew less.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AboveIdle {
    /// The best estimate.
    pub above_idle_j: Joules,
    /// Its error bound, that of the idle power included.
    pub above_idle_error_j: Joules,
}

impl std::fmt::Display for AboveIdle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.above_idle_j.with_error(self.above_idle_error_j))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct IdlePower {
    power: Watts,
    error: Watts,
}

impl IdlePower {
    /// That of the devices with these ids together, if `idle` measured them all.
    fn of<'a>(idle: &Run, ids: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let energies =
            ids.into_iter().map(|id| idle.sensor(id).map(|sensor| sensor.usage.energy).unwrap_or_default());
        let (energy, error) = Energy::sum(energies).get()?;
        Some(Self { power: energy / idle.wall_s, error: error / idle.wall_s })
    }

    pub fn subtract(self, energy: Energy, time: Seconds) -> Option<AboveIdle> {
        let (energy, error) = energy.get()?;
        Some(AboveIdle {
            above_idle_j: energy - self.power * time,
            above_idle_error_j: error + self.error * time,
        })
    }
}

impl Run {
    /// Gives the run, its devices and its regions their energy above that of `idle`, which is a
    /// measurement of the same node doing nothing.
    pub fn subtract_idle(&mut self, idle: &Run) {
        let total = IdlePower::of(idle, self.counted());
        self.above_idle = total.and_then(|total| total.subtract(self.energy, self.wall_s));
        self.regions.idle = total;
        for region in &mut self.region_totals {
            region.above_idle = total.and_then(|total| total.subtract(region.energy, region.wall_s));
        }
        for sensor in &mut self.sensors {
            let own = IdlePower::of(idle, [&*sensor.usage.id]);
            sensor.above_idle = own.and_then(|own| own.subtract(sensor.usage.energy, self.wall_s));
        }
    }
}
