//! Axes: which values they span and where their ticks stand.

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use std::ops::Range;

/// An axis and its title. Its range follows the data.
#[derive(Debug, Clone)]
pub struct Axis {
    pub(crate) title: String,
    kind: Kind,
    included: Vec<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Linear,
    FromZero,
    Log,
}

impl Axis {
    /// An axis that spans just the data.
    pub fn linear(title: impl Into<String>) -> Self {
        Self { title: title.into(), kind: Kind::Linear, included: Vec::new() }
    }

    /// A linear axis that includes zero and leaves room beyond the data.
    pub fn from_zero(title: impl Into<String>) -> Self {
        Self { title: title.into(), kind: Kind::FromZero, included: Vec::new() }
    }

    /// A logarithmic axis. Values that are not positive are gaps.
    pub fn log(title: impl Into<String>) -> Self {
        Self { title: title.into(), kind: Kind::Log, included: Vec::new() }
    }

    /// Also spans these values, so that several plots can share one scale.
    pub fn including(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { included: values.into_iter().collect(), ..self }
    }

    /// Where bars start: at 0, or for ratios on a logarithmic axis at 1.
    pub(crate) fn origin(&self) -> f64 {
        if self.kind == Kind::Log { 1.0 } else { 0.0 }
    }

    pub(crate) fn shows(&self, value: f64) -> bool {
        value.abs() < 1e100 && (self.kind != Kind::Log || value > 1e-100)
    }

    pub(crate) fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        let shown = values.chain(self.included.iter().copied()).filter(|&value| self.shows(value));
        let ends = shown.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let span = match self.kind {
            Kind::Log => {
                let room = (high / low).powf(0.05).max(1.25);
                low / room..high * room
            }
            Kind::FromZero if low == 0.0 && high == 0.0 => 0.0..1.0,
            Kind::FromZero => low.min(0.0) * 1.06..high.max(0.0) * 1.06,
            Kind::Linear if high - low <= high.abs() * 1e-12 => {
                let room = (high.abs() * 0.1).max(1.0);
                low - room..high + room
            }
            Kind::Linear => low..high,
        };
        Scale { span, log: self.kind == Kind::Log }
    }
}

/// An axis fitted to its data.
#[derive(Debug, Clone)]
pub(crate) struct Scale {
    pub span: Range<f64>,
    log: bool,
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        let position = |value: f64| if self.log { value.ln() } else { value };
        let (start, end) = (position(self.span.start), position(self.span.end));
        let part = (position(*value) - start) / (end - start);
        pixels.0 + (part * f64::from(pixels.1 - pixels.0)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let most = hint.max_num_points();
        if most == 0 {
            return Vec::new();
        }
        if !self.log || self.span.end / self.span.start < 5.0 {
            return RangedCoordf64::from(self.span.clone()).key_points(most);
        }
        let decades = self.span.start.log10().floor() as i32..=self.span.end.log10().ceil() as i32;
        let ticks = |factors: &[f64]| -> Vec<f64> {
            let all = decades.clone().flat_map(|decade| factors.iter().map(move |f| f * 10f64.powi(decade)));
            all.filter(|tick| self.span.contains(tick)).collect()
        };
        let (fine, coarse) = (ticks(&[1.0, 2.0, 5.0]), ticks(&[1.0]));
        if fine.len() <= most || coarse.is_empty() {
            return fine;
        }
        let step = coarse.len().div_ceil(most);
        coarse.into_iter().step_by(step).collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        const PREFIXES: [&str; 9] = ["p", "n", "µ", "m", "", "k", "M", "G", "T"];
        let plain = match self.log {
            true if self.span.start < 0.005 => 1.0..1000.0,
            true => 0.005..1000.0,
            false => 0.001..100_000.0,
        };
        let sized_by = if self.log { value.abs() } else { self.span.end.abs().max(self.span.start.abs()) };
        if *value == 0.0 || plain.contains(&sized_by) {
            return rounded(*value);
        }
        let thousands = ((sized_by.log10() + 1e-9) / 3.0).floor() as i32;
        match usize::try_from(thousands + 4).ok().and_then(|index| PREFIXES.get(index)) {
            Some(prefix) => format!("{}{prefix}", rounded(value / 1000f64.powi(thousands))),
            None => format!("{value:.1e}"),
        }
    }
}

fn rounded(value: f64) -> String {
    // Adding zero turns -0 into 0.
    ((value * 1e9).round() / 1e9 + 0.0).to_string()
}
