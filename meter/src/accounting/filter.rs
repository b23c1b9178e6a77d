//! A Kalman filter that recovers the true power behind a lagging sensor's readings.
//!
//! The power is taken to wander slowly and to jump at marks. A gauge sees it through a first-order
//! lag, and a counter sees the integral of that. A [`Share`] rides along with the filter and so
//! learns the energy of one window from the readings after it as well as from those before.

use std::array::from_fn;

/// The true power.
const POWER: usize = 0;
/// The power as the sensor sees it.
const LAGGED: usize = 1;
/// The true energy so far.
const ENERGY: usize = 2;
/// How much later than supposed the counter steps.
const PHASE: usize = 3;
/// The counter's origin, which its own errors move.
const OFFSET: usize = 4;
const STATES: usize = 5;

type Vector = [f64; STATES];
type Matrix = [Vector; STATES];

/// The variance by which the integral of a gauge strays from the energy, per W² and second.
const INTEGRATION_NOISE: f64 = 0.004 * 0.004;
/// The growth of the variance of the counter's phase, in s² per second.
const PHASE_NOISE: f64 = 1e-7;

fn dot(a: &Vector, b: &Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// How the state moves in a given time.
#[derive(Clone, Copy)]
struct Motion {
    time: f64,
    lag: f64,
    /// The part of a change in power that the sensor has seen after that time.
    seen: f64,
}

impl Motion {
    fn apply(self, mut state: Vector) -> Vector {
        state[LAGGED] += self.seen * (state[POWER] - state[LAGGED]);
        state[ENERGY] += self.time * state[POWER];
        state
    }

    /// The weights on the earlier state that give `weights` on the later one.
    fn undo(self, mut weights: Vector) -> Vector {
        weights[POWER] += self.seen * weights[LAGGED] + self.time * weights[ENERGY];
        weights[LAGGED] *= 1.0 - self.seen;
        weights
    }

    /// The covariance of the first three states that a random walk of 1 W² per second adds.
    fn wander(self) -> [[f64; 3]; 3] {
        let Self { time, lag, seen } = self;
        let power_lagged = time - lag * seen;
        let lagged = power_lagged - lag * seen * seen / 2.0;
        let power_energy = time * time / 2.0;
        let lagged_energy = power_energy - lag * lag * seen + lag * time * (1.0 - seen);
        [
            [time, power_lagged, power_energy],
            [power_lagged, lagged, lagged_energy],
            [power_energy, lagged_energy, time.powi(3) / 3.0],
        ]
    }
}

/// A reading, as a weighted sum of the states plus noise.
#[derive(Clone, Copy)]
pub struct Observation {
    weights: Vector,
    pub value: f64,
    pub variance: f64,
}

/// What a reading taught the filter, to be passed on to each [`Share`].
pub struct Lesson {
    weights: Vector,
    /// The covariance of the states with the reading.
    spread: Vector,
    surprise: f64,
    precision: f64,
}

/// The energy of a window.
#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    pub energy: f64,
    pub variance: f64,
    /// Its covariance with the states at `time`.
    cross: Vector,
    time: f64,
}

/// What the filter expects of a reading that lies ahead.
pub struct Forecast {
    /// The reading less the expected value.
    pub surprise: f64,
    /// The variance of that, were the power steady.
    pub variance: f64,
    /// The variance that a random walk of 1 W² per second adds.
    pub per_wander: f64,
}

#[derive(Debug, Clone)]
pub struct Filter {
    pub time: f64,
    lag: f64,
    state: Vector,
    covariance: Matrix,
    /// The variance per second of the energy that falls between a gauge's values.
    pub unseen_noise: f64,
    /// The last motion: each is used several times, and the exponential is the dearest step.
    last_motion: (f64, f64),
}

impl Filter {
    /// Starts from a power that is known only to within `spread`.
    pub fn new(time: f64, lag: f64, power: f64, spread: f64) -> Self {
        let mut covariance = Matrix::default();
        for row in &mut covariance[POWER..=LAGGED] {
            row[POWER..=LAGGED].fill(spread * spread);
        }
        Self {
            time,
            lag: lag.max(1e-6),
            state: [power, power, 0.0, 0.0, 0.0],
            covariance,
            unseen_noise: 0.0,
            last_motion: (0.0, 0.0),
        }
    }

    fn motion(&self, time: f64) -> Motion {
        let seen = if time == self.last_motion.0 { self.last_motion.1 } else { -(-time / self.lag).exp_m1() };
        Motion { time, lag: self.lag, seen }
    }

    /// The power as the sensor sees it, and the variance of that.
    pub fn sensed_power(&self) -> (f64, f64) {
        (self.state[LAGGED], self.covariance[LAGGED][LAGGED])
    }

    /// Works out the motion up to `time` once, for the several uses that follow.
    pub fn aim_at(&mut self, time: f64) {
        let motion = self.motion((time - self.time).max(0.0));
        self.last_motion = (motion.time, motion.seen);
    }

    /// Moves on to `time`, the power wandering by `wander` W² per second.
    pub fn advance(&mut self, time: f64, wander: f64) {
        if time <= self.time {
            return;
        }
        self.aim_at(time);
        let motion = self.motion(time - self.time);
        self.time = time;
        self.state = motion.apply(self.state);
        let half = self.covariance.map(|row| motion.apply(row));
        self.covariance = from_fn(|column| motion.apply(half.map(|row| row[column])));
        for (row, added) in self.covariance.iter_mut().zip(motion.wander()) {
            for (entry, added) in row.iter_mut().zip(added) {
                *entry += wander * added;
            }
        }
        self.covariance[ENERGY][ENERGY] +=
            (INTEGRATION_NOISE * self.state[LAGGED].powi(2) + self.unseen_noise) * motion.time;
        self.covariance[PHASE][PHASE] += PHASE_NOISE * motion.time;
    }

    /// Lets the power jump now.
    pub fn allow_jump(&mut self, variance: f64) {
        self.covariance[POWER][POWER] += variance;
    }

    /// Lets the counter's origin move by `shift`, give or take `variance`.
    pub fn move_counter(&mut self, shift: f64, variance: f64) {
        self.state[OFFSET] += shift;
        self.covariance[OFFSET][OFFSET] += variance;
    }

    /// Forgets when the counter steps, but for `variance`.
    pub fn forget_phase(&mut self, variance: f64) {
        self.covariance[PHASE][PHASE] += variance;
    }

    /// A gauge's reading.
    pub fn power_reading(watts: f64, variance: f64) -> Observation {
        Observation { weights: [0.0, 1.0, 0.0, 0.0, 0.0], value: watts, variance }
    }

    /// A counter's reading. `power_at_step` is zero unless it was taken at one of the steady steps.
    pub fn counter_reading(&self, joules: f64, variance: f64, power_at_step: f64) -> Observation {
        Observation { weights: [0.0, -self.lag, 1.0, power_at_step, 1.0], value: joules, variance }
    }

    /// Looks ahead to a reading at `time`, over jumps given as their times and variances.
    pub fn forecast(
        &self,
        time: f64,
        reading: &Observation,
        jumps: impl Iterator<Item = (f64, f64)>,
    ) -> Forecast {
        let motion = self.motion((time - self.time).max(0.0));
        let weights = motion.undo(reading.weights);
        let jumped: f64 = jumps
            .map(|(at, variance)| variance * self.motion(time - at).undo(reading.weights)[POWER].powi(2))
            .sum();
        let quadratic = |row: &[f64]| row.iter().zip(&reading.weights).map(|(a, b)| a * b).sum::<f64>();
        Forecast {
            surprise: reading.value - dot(&weights, &self.state),
            variance: dot(&weights, &self.covariance.map(|row| dot(&row, &weights)))
                + jumped
                + reading.variance,
            per_wander: quadratic(&motion.wander().map(|row| quadratic(&row))),
        }
    }

    fn lesson(&self, reading: &Observation) -> Lesson {
        let spread = self.covariance.map(|row| dot(&row, &reading.weights));
        let variance = dot(&reading.weights, &spread).max(0.0) + reading.variance;
        let surprise = reading.value - dot(&reading.weights, &self.state);
        Lesson { weights: reading.weights, spread, surprise, precision: 1.0 / variance.max(1e-30) }
    }

    /// The square of the rate at which the sensed power would be changing, given `reading`.
    pub fn squared_slope_given(&self, reading: &Observation) -> f64 {
        let lesson = self.lesson(reading);
        let gap = self.state[POWER] - self.state[LAGGED];
        let learned = (lesson.spread[POWER] - lesson.spread[LAGGED]) * lesson.precision * lesson.surprise;
        ((gap + learned) / self.lag).powi(2)
    }

    /// Learns from a reading that is taken now.
    pub fn observe(&mut self, reading: &Observation) -> Lesson {
        let lesson = self.lesson(reading);
        for (row, (state, spread)) in self.covariance.iter_mut().zip(self.state.iter_mut().zip(lesson.spread))
        {
            *state += spread * lesson.precision * lesson.surprise;
            for (entry, other) in row.iter_mut().zip(lesson.spread) {
                *entry -= spread * other * lesson.precision;
            }
        }
        lesson
    }

    fn catch_up(&self, share: &mut Share) {
        if share.time != self.time {
            share.cross = self.motion(self.time - share.time).apply(share.cross);
            share.time = self.time;
        }
    }

    /// The share of a window that has not opened yet.
    pub fn empty_share(&self) -> Share {
        Share { time: self.time, ..Share::default() }
    }

    /// Opens or closes the window now: the energy so far is taken off or added.
    pub fn cut(&self, share: &mut Share, opens: bool) {
        self.catch_up(share);
        let sign = if opens { -1.0 } else { 1.0 };
        share.energy += sign * self.state[ENERGY];
        share.variance += self.covariance[ENERGY][ENERGY] + 2.0 * sign * share.cross[ENERGY];
        share.cross = from_fn(|index| share.cross[index] + sign * self.covariance[ENERGY][index]);
    }

    /// Passes on what the latest reading taught.
    pub fn teach(&self, share: &mut Share, lesson: &Lesson) {
        self.catch_up(share);
        let link = dot(&share.cross, &lesson.weights);
        share.energy += link * lesson.precision * lesson.surprise;
        share.variance -= link * link * lesson.precision;
        share.cross = from_fn(|index| share.cross[index] - link * lesson.precision * lesson.spread[index]);
    }
}
