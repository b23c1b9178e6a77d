//! Plain series in, SVG out. No fonts or other files are read, and every name stays text.
//!
//! - [`Chart`]: lines, steps and dots over two axes, with shaded regions and labelled marks.
//! - [`Comparison`]: several things side by side, each as a mean, an error bar and its single runs.
//!
//! ```
//! use hetplots::{Axis, Chart, Region, Series, Style};
//!
//! let mut chart = Chart::new("./solver", Axis::linear("time (s)"), Axis::from_zero("power (W)"));
//! let watts = vec![(0.0, 80.0), (1.0, 650.0), (2.0, f64::NAN), (2.5, 120.0), (3.0, 120.0)];
//! chart.series.push(Series::new("gpu0", Style::Steps, watts));
//! chart.regions.push(Region { name: "solve".into(), start: 1.0, end: 2.0 });
//! assert!(chart.svg().starts_with("<svg"));
//! ```

mod axis;
mod canvas;
mod chart;
mod comparison;

pub use axis::Axis;
pub use chart::{Chart, Mark, Region, Series, Style};
pub use comparison::{Comparison, Entry, Panel};
