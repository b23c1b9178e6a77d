//! Physical quantities as types. Each holds its SI value and is serialised as that bare number.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::time::Duration;

/// A unit's multiples, from the smallest up.
type Multiples = &'static [(f64, &'static str)];

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $multiples:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub f64);

        impl Quantity for $name {
            const MULTIPLES: Multiples = $multiples;
            fn from_si(value: f64) -> Self {
                Self(value)
            }
            fn si(self) -> f64 {
                self.0
            }
        }
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (size, unit) = self.multiple();
                let value = self.0 / size;
                f.pad(&format!("{value:.*} {unit}", decimals(value, 3)))
            }
        }
        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0 + other.0)
            }
        }
        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                self.0 += other.0;
            }
        }
        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0 - other.0)
            }
        }
        impl Mul<f64> for $name {
            type Output = Self;
            fn mul(self, factor: f64) -> Self {
                Self(self.0 * factor)
            }
        }
        impl Div<f64> for $name {
            type Output = Self;
            fn div(self, divisor: f64) -> Self {
                Self(self.0 / divisor)
            }
        }
        impl Div for $name {
            type Output = f64;
            fn div(self, other: Self) -> f64 {
                self.0 / other.0
            }
        }
        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
                values.fold(Self(0.0), Add::add)
            }
        }
    };
}

/// A number with a unit. Its `Display` gives three significant digits in a fitting multiple.
pub trait Quantity: Copy + fmt::Display {
    /// The sizes and symbols that the quantity is shown in, from the smallest up.
    const MULTIPLES: Multiples;

    /// The quantity with this value in its SI unit.
    fn from_si(value: f64) -> Self;

    /// The value in the SI unit.
    fn si(self) -> f64;

    /// The size and symbol of the multiple that suits this value.
    fn multiple(self) -> (f64, &'static str) {
        let magnitude = if self.si() == 0.0 { 1.0 } else { self.si().abs() };
        let fitting = Self::MULTIPLES.iter().rfind(|(size, _)| magnitude >= *size);
        *fitting.unwrap_or(&Self::MULTIPLES[0])
    }

    /// `412.0 ± 3.1 J`: both in one unit, with the digits that the error leaves meaningful.
    fn with_error(self, error: Self) -> String {
        if error.si() == 0.0 {
            return self.to_string();
        }
        let (size, unit) = Self::from_si(self.si().abs().max(error.si())).multiple();
        let (value, error) = (self.si() / size, error.si() / size);
        let places = decimals(error, 2).min(decimals(value, 6));
        // Rounded up, so that the printed bound never claims more than the computed one.
        let step = 10f64.powi(places as i32);
        let error = (error * step - 1e-9).ceil() / step;
        format!("{value:.places$} ± {error:.places$} {unit}")
    }
}

/// The decimal places that show `digits` significant digits of `value`.
fn decimals(value: f64, digits: usize) -> usize {
    if value == 0.0 || !value.is_finite() {
        return 0;
    }
    let wanted = 10f64.powi(digits as i32 - 1);
    (0..9).find(|&places| value.abs() * 10f64.powi(places) >= wanted).unwrap_or(9) as usize
}

quantity!(
    /// A time or a duration.
    Seconds,
    &[(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s")]
);
quantity!(
    /// An energy.
    Joules,
    &[(1e-9, "nJ"), (1e-6, "µJ"), (1e-3, "mJ"), (1.0, "J"), (1e3, "kJ"), (1e6, "MJ"), (1e9, "GJ")]
);
quantity!(
    /// A power.
    Watts,
    &[(1e-3, "mW"), (1.0, "W"), (1e3, "kW"), (1e6, "MW")]
);
quantity!(
    /// An energy-delay product.
    JouleSeconds,
    &[(1e-6, "µJ·s"), (1e-3, "mJ·s"), (1.0, "J·s"), (1e3, "kJ·s"), (1e6, "MJ·s"), (1e9, "GJ·s")]
);
quantity!(
    /// A temperature.
    Celsius,
    &[(1.0, "°C")]
);
quantity!(
    /// A frequency.
    Hertz,
    &[(1.0, "Hz"), (1e3, "kHz"), (1e6, "MHz"), (1e9, "GHz")]
);
quantity!(
    /// An amount of memory.
    Bytes,
    &[(1.0, "B"), (1024.0, "KiB"), (1_048_576.0, "MiB"), (1_073_741_824.0, "GiB"), (1_099_511_627_776.0, "TiB")]
);
quantity!(
    /// A part of a whole, from 0 to 1, shown in percent.
    Fraction,
    &[(0.01, "%")]
);

impl Mul<Seconds> for Watts {
    type Output = Joules;
    fn mul(self, time: Seconds) -> Joules {
        Joules(self.0 * time.0)
    }
}

impl Mul<Seconds> for Joules {
    type Output = JouleSeconds;
    fn mul(self, time: Seconds) -> JouleSeconds {
        JouleSeconds(self.0 * time.0)
    }
}

impl Div<Seconds> for Joules {
    type Output = Watts;
    fn div(self, time: Seconds) -> Watts {
        Watts(self.0 / time.0)
    }
}

impl From<Duration> for Seconds {
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs_f64())
    }
}

/// Reads a duration as people type it: `100ms`, `1.5 s`, `2min`, `1h`, or bare seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let size = match &lower[number.len()..] {
        "us" | "µs" => Some(1e-6),
        "ms" => Some(1e-3),
        "" | "s" | "sec" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    };
    size.zip(number.trim().parse::<f64>().ok())
        .and_then(|(size, number)| Duration::try_from_secs_f64(number * size).ok())
        .ok_or_else(|| format!("{text:?} is not a duration; write it like 100ms, 1.5s or 2min"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_show_three_digits_in_a_fitting_multiple() {
        assert_eq!(Joules(412.04).to_string(), "412 J");
        assert_eq!(Joules(0.01234).to_string(), "12.3 mJ");
        assert_eq!(Seconds(0.0).to_string(), "0 s");
        assert_eq!(Seconds(86400.0).to_string(), "86400 s");
        assert_eq!(Bytes(1_572_864.0).to_string(), "1.50 MiB");
        assert_eq!(Fraction(0.257).to_string(), "25.7 %");
    }

    #[test]
    fn an_error_sets_the_digits_and_is_rounded_up() {
        assert_eq!(Joules(412.04).with_error(Joules(3.11)), "412.0 ± 3.2 J");
        assert_eq!(Joules(41204.0).with_error(Joules(310.0)), "41.20 ± 0.31 kJ");
        assert_eq!(Joules(0.5).with_error(Joules(12.0)), "0 ± 12 J");
    }

    #[test]
    fn durations_are_read_as_people_type_them() {
        for text in ["1500ms", "1.5", "1.5 S", " 1.5s ", "0.025min"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(1500)), "{text}");
        }
        for text in ["", "fast", "-1s", "1,5s", "inf", "1e400"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
