//! Quantities over time, for drawing. Energies come from the [`Accountant`](crate::Accountant) alone.

use crate::accounting::readings::{Reading, Readings, Value};
use crate::accounting::unwrap::Link;
use crate::{Device, Event, Setup};
use hetcore::units::Seconds;

/// A counter's step gives a power only over a time this much longer than the doubt about its ends.
const LENGTH_PER_JITTER: f64 = 25.0;

/// Where a full [`Curve`] keeps its detail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resolution {
    /// The same throughout, as for a plot of a whole run.
    Even,
    /// Finest at the end, and coarser in proportion to age, as for a live view.
    Recent,
}

#[derive(Debug, Clone, Copy)]
struct Piece {
    from: f64,
    to: f64,
    mean: f32,
    /// The part of it that readings cover.
    covered: f32,
}

impl Piece {
    fn weight(&self) -> f64 {
        (self.to - self.from) * f64::from(self.covered)
    }

    fn absorb(&mut self, next: &Self) {
        let weight = self.weight() + next.weight();
        let sum = f64::from(self.mean) * self.weight() + f64::from(next.mean) * next.weight();
        let covered = (weight / (next.to - self.from)) as f32;
        *self = Self { from: self.from, to: next.to, mean: (sum / weight) as f32, covered };
    }
}

/// A quantity over time, with gaps, in bounded memory. When it is full, neighbours give way to their
/// mean, which keeps the area under the curve.
#[derive(Debug, Clone)]
pub struct Curve {
    pieces: Vec<Piece>,
    capacity: usize,
    resolution: Resolution,
}

impl Curve {
    /// An empty curve that holds up to `capacity` values, at 24 bytes each.
    pub fn new(capacity: usize, resolution: Resolution) -> Self {
        Self { pieces: Vec::new(), capacity: capacity.max(16), resolution }
    }

    /// Says that the quantity had this mean between two times. What lies before the end is ignored.
    pub fn push(&mut self, from: Seconds, to: Seconds, mean: f64) {
        let from = self.end().map_or(from.0, |end| from.0.max(end.0));
        let piece = Piece { from, to: to.0, mean: mean as f32, covered: 1.0 };
        if !(piece.to > from && (piece.weight() as f32).is_finite() && piece.mean.is_finite()) {
            return;
        }
        if self.pieces.len() == self.capacity {
            self.coarsen();
        }
        self.pieces.push(piece);
    }

    fn coarsen(&mut self) {
        let (start, end) = (self.pieces[0].from, self.pieces[self.pieces.len() - 1].to);
        let mut part = 1.0 / self.capacity as f64;
        while self.pieces.len() > self.capacity * 3 / 4 {
            self.pieces.dedup_by(|next, kept| {
                let reach = if self.resolution == Resolution::Even { start } else { kept.from };
                let fits = next.to - kept.from <= part * (end - reach);
                if fits {
                    kept.absorb(next);
                }
                fits
            });
            part *= 1.3;
        }
    }

    /// The last moment that it tells of.
    pub fn end(&self) -> Option<Seconds> {
        self.pieces.last().map(|piece| Seconds(piece.to))
    }

    fn overlapping(&self, from: Seconds, to: Seconds) -> impl Iterator<Item = &Piece> {
        let first = self.pieces.partition_point(|piece| piece.to <= from.0);
        self.pieces[first..].iter().take_while(move |piece| piece.from < to.0)
    }

    /// The mean of what is known between two times; `None` if nothing is.
    pub fn mean(&self, from: Seconds, to: Seconds) -> Option<f64> {
        let (sum, weight) = self.overlapping(from, to).fold((0.0, 0.0), |(sum, weight), piece| {
            let inside = (piece.to.min(to.0) - piece.from.max(from.0)) * f64::from(piece.covered);
            (sum + inside * f64::from(piece.mean), weight + inside)
        });
        (weight > 0.0).then(|| sum / weight)
    }

    /// The [`mean`](Self::mean) of each of `count` equal parts of the time between `from` and `to`.
    pub fn means(&self, from: Seconds, to: Seconds, count: usize) -> impl Iterator<Item = Option<f64>> {
        let edge = move |index: usize| from + (to - from) * (index as f64 / count as f64);
        (0..count).map(move |index| self.mean(edge(index), edge(index + 1)))
    }

    /// Each value between two times, with when it begins and ends. Time between two is a gap.
    pub fn steps(&self, from: Seconds, to: Seconds) -> impl Iterator<Item = (Seconds, Seconds, f64)> {
        self.overlapping(from, to).map(move |piece| {
            (Seconds(piece.from.max(from.0)), Seconds(piece.to.min(to.0)), piece.mean.into())
        })
    }
}

/// One device's power in watts: its gauge's values where it has a live one, else its counter's steps.
/// Where the sensor failed, stalled or was never alive there is a gap.
#[derive(Debug, Clone)]
pub struct PowerCurve {
    device: Device,
    patience: f64,
    readings: Readings,
    /// The readings that the next piece begins at.
    last_sample: Option<f64>,
    last_count: Option<(Reading, f64)>,
    curve: Curve,
}

impl PowerCurve {
    /// Begins the curve of one of the devices of `setup`. It is drawn into `curve`.
    pub fn new(setup: &Setup, device: &Device, curve: Curve) -> Self {
        Self {
            device: device.clone(),
            patience: device.patience(setup.read_periods_s.get(&device.id).copied().unwrap_or_default()),
            readings: Readings::new(device),
            last_sample: None,
            last_count: None,
            curve,
        }
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The power so far.
    pub fn curve(&self) -> &Curve {
        &self.curve
    }

    /// Takes the run's next event. Those of other devices are passed over.
    pub fn push(&mut self, event: &Event) {
        let id = self.device.id.as_str();
        match event {
            Event::Energy(reading) if &*reading.device == id => _ = self.readings.add_energy(reading),
            Event::Power(readings) if &*readings.device == id => _ = self.readings.add_power(readings),
            _ => return,
        }
        while let Some(reading) = self.readings.next(f64::INFINITY) {
            match reading.value {
                Value::Power(watts) => self.take_sample(reading.time, watts),
                Value::Count { .. } if self.readings.gauge_lives() => {}
                Value::Count { total, link, .. } => self.take_count(reading, total, link),
            }
        }
    }

    fn take_sample(&mut self, time: f64, watts: f64) {
        let before = self.last_sample.replace(time).filter(|before| time - before <= self.patience);
        let period = self.device.gauge.unwrap_or_default().update_period_s.0;
        if self.readings.gauge_lives() {
            self.curve.push(Seconds(before.unwrap_or(time - period)), Seconds(time), watts);
        }
    }

    fn take_count(&mut self, reading: Reading, total: f64, link: Link) {
        let rests = self.device.counter.is_some_and(|counter| counter.may_rest);
        match (link, self.last_count) {
            (Link::Same, _) if !rests => return,
            (Link::Grew | Link::Same, Some((before, total_before))) => {
                let length = reading.time - before.time;
                let shortest = LENGTH_PER_JITTER * reading.jitter.max(before.jitter);
                if length <= shortest {
                    return;
                }
                if length <= shortest + self.patience {
                    self.curve.push(
                        Seconds(before.time),
                        Seconds(reading.time),
                        (total - total_before) / length,
                    );
                }
            }
            _ => {}
        }
        self.last_count = Some((reading, total));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Counter, EnergyReading, Gauge, Kind, PowerReadings};
    use hetcore::units::{Joules, Watts};

    fn rounded(curve: &Curve, to: f64, count: usize) -> Vec<Option<i64>> {
        curve.means(Seconds(0.0), Seconds(to), count).map(|mean| Some(mean?.round() as i64)).collect()
    }

    fn power_curve(device: &Device) -> PowerCurve {
        let setup = Setup { read_periods_s: [("d".into(), Seconds(1.0))].into(), ..Setup::default() };
        PowerCurve::new(&setup, device, Curve::new(1000, Resolution::Even))
    }

    /// The power in each second, for a counter that is read at whole seconds.
    fn counted(values: &[(u32, f64)]) -> Vec<Option<i64>> {
        let counter = Counter { wrap_j: Some(Joules(1e5)), ..Counter::default() };
        let mut power =
            power_curve(&Device { counter: Some(counter), ..Device::new("d", "", Kind::Cpu, "") });
        for &(time, value) in values {
            let (t_s, counter_j) = (Seconds(time.into()), Joules(value));
            power.push(&Event::Energy(EnergyReading {
                t_s,
                device: "d".into(),
                read_s: Seconds(0.0),
                counter_j,
            }));
        }
        let last = values[values.len() - 1].0;
        rounded(power.curve(), last.into(), last as usize)
    }

    #[test]
    fn a_counter_is_followed_through_a_wrap() {
        assert_eq!(counted(&[(0, 99_900.0), (1, 99_980.0), (2, 20.0)]), [Some(80), Some(40)]);
    }

    #[test]
    fn a_dead_stalled_reset_or_silent_counter_leaves_a_gap() {
        assert_eq!(counted(&[(0, 5.0), (1, 5.0), (2, 5.0)]), [None, None]);
        let stalled = [(0, 0.0), (1, 50.0), (2, 50.0), (3, 150.0), (4, 200.0)];
        assert_eq!(counted(&stalled), [Some(50), None, None, Some(50)]);
        assert_eq!(counted(&[(0, 900.0), (1, 950.0), (2, 10.0), (3, 70.0)]), [Some(50), None, Some(60)]);
        assert_eq!(counted(&[(0, 0.0), (1, 50.0), (4, 200.0)]), [Some(50), None, None, None]);
    }

    #[test]
    fn a_log_gives_each_of_its_samples_and_a_gap_where_some_were_lost() {
        let gauge = Gauge { update_period_s: Seconds(0.25), history_s: Some(Seconds(2.0)) };
        let mut power = power_curve(&Device { gauge: Some(gauge), ..Device::new("d", "", Kind::Gpu, "") });
        for (time, watts) in [(0.5, [100.0, 600.0]), (2.0, [300.0, 200.0])] {
            let (age_s, power_w) = (vec![Seconds(0.25), Seconds(0.0)], watts.map(Watts).into());
            power.push(&Event::Power(PowerReadings {
                t_s: Seconds(time),
                device: "d".into(),
                age_s,
                power_w,
            }));
        }
        let expected = [Some(100), Some(600), None, None, None, None, Some(300), Some(200)];
        assert_eq!(rounded(power.curve(), 2.0, 8), expected);
    }

    #[test]
    fn a_full_curve_keeps_its_size_its_area_and_its_long_gaps() {
        for resolution in [Resolution::Even, Resolution::Recent] {
            let mut curve = Curve::new(512, resolution);
            for second in (0..100_000).filter(|second| !(40_000..60_000).contains(second)) {
                curve.push(
                    Seconds(second.into()),
                    Seconds((second + 1).into()),
                    f64::from(second % 2) * 200.0,
                );
            }
            assert_eq!(curve.pieces.capacity(), 512);
            assert!((curve.mean(Seconds(0.0), Seconds(1e5)).unwrap() - 100.0).abs() < 1e-3);
            assert_eq!(curve.mean(Seconds(41e3), Seconds(59e3)), None);
            let lengths = |from| curve.steps(Seconds(from), Seconds(1e5)).map(|step| (step.1 - step.0).0);
            match resolution {
                Resolution::Even => assert!(lengths(0.0).all(|length| length < 500.0)),
                Resolution::Recent => assert!(lengths(1e5 - 30.0).eq([1.0; 30])),
            }
        }
    }
}
