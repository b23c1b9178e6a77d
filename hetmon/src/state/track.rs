//! One device's quantities over time.

use hetcore::units::{Bytes, Celsius, Fraction, Hertz, Quantity, Seconds, Watts};
use hetmeter::curve::{Curve, PowerCurve, Resolution};
use hetmeter::{Device, Event, Setup, Status, StatusReading};

/// How many values are kept of power, of each other quantity, and of each core.
const POWER_VALUES: usize = 4096;
const LEVEL_VALUES: usize = 1024;
const CORE_VALUES: usize = 256;
const MOST_CORES: usize = 4096;
/// A status is out of date after this many of its periods, and no sooner than this.
const STATUS_PERIODS: f64 = 3.0;
const SHORTEST_PATIENCE: Seconds = Seconds(5.0);
/// How long after its due time a reading of power may still come.
const GRACE: Seconds = Seconds(1.5);

/// A quantity that can be drawn over time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    Power,
    Utilisation,
    Temperature,
    Clock,
    Memory,
}

impl Metric {
    pub const ALL: [Self; 5] = [Self::Power, Self::Utilisation, Self::Temperature, Self::Clock, Self::Memory];

    /// A value in SI units, for people.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Power => Watts(value).to_string(),
            Self::Utilisation => format!("{:.0} %", value * 100.0),
            Self::Temperature => format!("{value:.0} °C"),
            Self::Clock => Hertz(value).to_string(),
            Self::Memory => Bytes(value).to_string(),
        }
    }

    fn of(self, status: &Status) -> Option<f64> {
        match self {
            Self::Power => None,
            Self::Utilisation => status.utilisation.map(Fraction::si),
            Self::Temperature => status.temperature_c.map(Celsius::si),
            Self::Clock => status.frequency_hz.map(Hertz::si),
            Self::Memory => status.memory_bytes.map(Bytes::si),
        }
    }

    fn limit(self, status: &Status) -> Option<f64> {
        match self {
            Self::Power => status.power_limit_w.map(Watts::si),
            Self::Memory => status.memory_total_bytes.map(Bytes::si),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Track {
    power: PowerCurve,
    /// The time between two readings of its power.
    period: Seconds,
    /// The quantities after power, in the order of [`Metric::ALL`].
    levels: [Curve; 4],
    core_utilisations: Vec<Curve>,
    core_temperatures: Vec<Curve>,
    status: Option<StatusReading>,
    /// The time between the last two statuses.
    status_period: Option<Seconds>,
}

impl Track {
    pub fn new(setup: &Setup, device: &Device) -> Self {
        Self {
            power: PowerCurve::new(setup, device, Curve::new(POWER_VALUES, Resolution::Recent)),
            period: Seconds(setup.read_periods_s.get(&device.id).map_or(0.0, |period| period.0).max(0.1)),
            levels: std::array::from_fn(|_| Curve::new(LEVEL_VALUES, Resolution::Recent)),
            core_utilisations: Vec::new(),
            core_temperatures: Vec::new(),
            status: None,
            status_period: None,
        }
    }

    pub fn push(&mut self, event: &Event) {
        let Event::Status(reading) = event else { return self.power.push(event) };
        let (to, status) = (reading.t_s, &reading.status);
        let before = self.status.as_ref().map(|before| before.t_s);
        if let Some(from) =
            before.filter(|&from| self.status_period.is_none() || to - from <= self.patience())
        {
            for (curve, metric) in self.levels.iter_mut().zip(&Metric::ALL[1..]) {
                metric.of(status).into_iter().for_each(|value| curve.push(from, to, value));
            }
            push_cores(&mut self.core_utilisations, from, to, &status.core_utilisations);
            push_cores(&mut self.core_temperatures, from, to, &status.core_temperatures_c);
        }
        self.status_period = before.map(|from| to - from);
        self.status = Some(reading.clone());
    }

    fn patience(&self) -> Seconds {
        Seconds((self.status_period.unwrap_or_default().0 * STATUS_PERIODS).max(SHORTEST_PATIENCE.0))
    }

    pub fn device(&self) -> &Device {
        self.power.device()
    }

    pub fn curve(&self, metric: Metric) -> &Curve {
        (metric as usize).checked_sub(1).map_or(self.power.curve(), |level| &self.levels[level])
    }

    pub fn cores(&self, metric: Metric) -> &[Curve] {
        match metric {
            Metric::Utilisation => &self.core_utilisations,
            Metric::Temperature => &self.core_temperatures,
            _ => &[],
        }
    }

    /// Its latest status, unless that is out of date.
    pub fn status(&self, now: Seconds) -> Option<&Status> {
        self.status
            .as_ref()
            .filter(|reading| now - reading.t_s <= self.patience())
            .map(|reading| &*reading.status)
    }

    /// The latest value, unless that is out of date. Power is the mean since the reading before.
    pub fn value(&self, metric: Metric, now: Seconds) -> Option<f64> {
        if metric != Metric::Power {
            return metric.of(self.status(now)?);
        }
        let curve = self.power.curve();
        let end = curve.end().filter(|&end| now - end <= self.period * 2.0 + GRACE)?;
        curve.mean(end - self.period, end)
    }

    /// The power limit, or all of the memory.
    pub fn limit(&self, metric: Metric) -> Option<f64> {
        metric.limit(&self.status.as_ref()?.status).filter(|&limit| limit > 0.0)
    }
}

fn push_cores(curves: &mut Vec<Curve>, from: Seconds, to: Seconds, values: &[impl Quantity]) {
    let count = values.len().min(MOST_CORES).max(curves.len());
    curves.resize_with(count, || Curve::new(CORE_VALUES, Resolution::Recent));
    curves.iter_mut().zip(values).for_each(|(curve, value)| curve.push(from, to, value.si()));
}
