//! The sensors behind one row, and how a window's mean power becomes the energy of one call.

use super::session::{Draw, Readings};
use crate::protocol::{Measured, Window};
use hetcore::machine::DeclaredDevice;
use hetcore::units::{Hertz, Joules, Seconds, Watts};
use hetmeter::{Device as Sensor, Kind, Sharing};
use std::time::Duration;

const ESTIMATED: &str = "estimated";
const SHORTEST_WINDOW: Seconds = Seconds(0.14);

/// The sensors that together cover one device.
#[derive(Default)]
pub struct Circuit {
    pub(super) sensors: Vec<Sensor>,
    /// The id and the declared power of a card that has no sensor.
    pub(super) declared: Option<(String, DeclaredDevice)>,
    pub idle: Option<Draw>,
    pub idle_was_shared: bool,
    pub(super) idle_clock: Option<Hertz>,
}

/// What a run on one device draws from. On a CPU the device is the host, and `host` is empty.
pub struct Supply {
    pub device: Circuit,
    pub host: Circuit,
}

/// The energy of one call.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub energy: Joules,
    /// An estimate has no bound.
    error: Option<Joules>,
    above_idle: Option<Joules>,
}

/// Whether figures from this source rest on declared power.
pub fn is_estimate(source: &str) -> bool {
    source.contains(ESTIMATED)
}

/// Long enough for several readings of each sensor, and for its lag to matter little.
pub(super) fn shortest_window<'a>(sensors: impl Iterator<Item = &'a Sensor>) -> Option<Duration> {
    let needed = |sensor: &Sensor| {
        let periods = [
            sensor.counter.map(|counter| counter.update_period_s.0),
            sensor.gauge.map(|gauge| gauge.update_period_s.0),
        ];
        let finest = periods.into_iter().flatten().reduce(f64::min).unwrap_or(0.0);
        Duration::from_secs_f64(SHORTEST_WINDOW.0.max(6.0 * finest).max(10.0 * sensor.response.lag_s.0))
    };
    sensors.map(needed).max()
}

impl Circuit {
    /// Such as `powercap:cpu0+powercap:dram0`; empty if it is not metered.
    pub fn source(&self) -> String {
        let name = |sensor: &Sensor| {
            format!("{}:{}", if sensor.estimated { ESTIMATED } else { &sensor.source }, sensor.id)
        };
        let declared = self.declared.iter().map(|(id, _)| format!("{ESTIMATED}:{id}"));
        self.sensors.iter().map(name).chain(declared).collect::<Vec<_>>().join("+")
    }

    /// The source and the idle power that belong beside a cost, if there is one.
    pub fn describe(&self, cost: Option<Cost>) -> (String, Option<Watts>) {
        cost.map(|_| (self.source(), self.idle.map(|idle| idle.power))).unwrap_or_default()
    }
}

impl Supply {
    /// `None` if nothing is metered.
    pub fn shortest_window(&self) -> Option<Duration> {
        shortest_window(self.sensors())
    }

    /// The device's and the host's energy for `time` at the window's mean power. The error adds up the
    /// sensor's, the time's, and the part of the window that went to something else than typical calls.
    pub fn costs(&self, readings: &Readings, measured: &Measured, time: Seconds) -> [Option<Cost>; 2] {
        let doubt = measured.timing.precision.unwrap_or(0.0) + measured.timing.unexplained();
        [&self.device, &self.host].map(|circuit| {
            let Draw { power, error } = match circuit.declared {
                Some((_, declared)) => Draw { power: declared.busy_w, error: Watts(0.0) },
                None => readings.draw(measured.window.name(), circuit)?,
            };
            let error = Some((error + power * doubt) * time).filter(|_| !is_estimate(&circuit.source()));
            let above_idle = circuit.idle.map(|idle| (power - idle.power) * time);
            Some(Cost { energy: power * time, error, above_idle })
        })
    }

    /// What a reader should know about the conditions of a measurement.
    pub fn notes(&self, readings: &Readings) -> Vec<String> {
        let mut notes: Vec<_> = readings.throttled().map(|id| format!("{id} was throttled")).collect();
        for report in readings.0.sensors.iter().filter(|report| report.kind != Kind::Part) {
            let (id, is_host) = (&report.usage.id, report.kind == Kind::Host);
            if report.sharing == Sharing::Shared && matches!(report.kind, Kind::Host | Kind::Gpu | Kind::Fpga)
            {
                notes.push(format!("other programs used {}", if is_host { "the host" } else { id }));
            }
            notes
                .extend(report.problem.iter().filter(|_| !is_host).map(|problem| format!("{id}: {problem}")));
        }
        if self.device.idle_was_shared || self.host.idle_was_shared {
            notes.push("no idle power, as other programs ran at the start".into());
        }
        let working =
            [Window::Hotspot, Window::Kernels].map(|window| readings.clock(window.name(), &self.device));
        if self
            .device
            .idle_clock
            .is_some_and(|idle| working.iter().flatten().any(|working| idle >= working.max))
        {
            notes.push("idle power was measured at the working clock".into());
        }
        notes
    }

    pub(super) fn sensors(&self) -> impl Iterator<Item = &Sensor> {
        self.device.sensors.iter().chain(&self.host.sensors)
    }
}

impl Cost {
    /// Energy, error and energy above idle.
    pub fn cells(cost: Option<Self>) -> (Option<Joules>, Option<Joules>, Option<Joules>) {
        cost.map(|cost| (Some(cost.energy), cost.error, cost.above_idle)).unwrap_or_default()
    }
}
