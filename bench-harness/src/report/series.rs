//! Rows grouped for showing: by workload, and within it by device and variant.

use super::caveat::Caveat;
use crate::row::Row;
use hetcore::units::Seconds;

pub struct Workload<'a> {
    pub name: &'a str,
    pub rows: Vec<(String, &'a Row)>,
    /// Of the verified rows.
    pub series: Vec<Series<'a>>,
}

/// One variant on one device, by ascending size.
pub struct Series<'a> {
    pub device: String,
    pub rows: Vec<&'a Row>,
}

/// The size from which a ratio to the baseline stays at 1 or more.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BreakEven {
    Always,
    At(f64),
    Never,
}

/// `rows` are sorted by workload and size.
pub fn by_workload(rows: &[Row]) -> Vec<Workload<'_>> {
    let devices = devices(rows);
    let label =
        |row: &Row| devices.iter().find(|(_, known)| same_device(known, row)).map(|(label, _)| label.clone());
    let workloads = rows.chunk_by(|a, b| a.workload == b.workload).map(|rows| {
        let labelled: Vec<_> = rows.iter().map(|row| (label(row).unwrap_or_default(), row)).collect();
        let mut series: Vec<Series> = Vec::new();
        for (device, row) in labelled.iter().filter(|(_, row)| row.verified && row.hotspot_s.is_some()) {
            match series
                .iter_mut()
                .find(|series| series.device == *device && series.rows[0].variant == row.variant)
            {
                Some(series) => series.rows.push(row),
                None => series.push(Series { device: device.clone(), rows: vec![row] }),
            }
        }
        Workload { name: &rows[0].workload, rows: labelled, series }
    });
    workloads.collect()
}

/// Each device's label with one of its rows. Where machines of several kinds gave one id, the label is numbered.
pub fn devices(rows: &[Row]) -> Vec<(String, &Row)> {
    let mut firsts: Vec<&Row> = Vec::new();
    for row in rows {
        match firsts.iter_mut().find(|first| same_device(first, row)) {
            Some(first) if first.energy_j.is_none() => *first = row,
            Some(_) => {}
            None => firsts.push(row),
        }
    }
    let label = |(place, row): (usize, &&Row)| {
        let namesakes = |rows: &[&Row]| rows.iter().filter(|other| other.device == row.device).count();
        if namesakes(&firsts) == 1 {
            row.device.clone()
        } else {
            format!("{}#{}", row.device, namesakes(&firsts[..=place]))
        }
    };
    firsts.iter().enumerate().map(label).zip(firsts.iter().copied()).collect()
}

fn same_device(a: &Row, b: &Row) -> bool {
    (&a.device, &a.device_name, &a.host_name, a.compute_units)
        == (&b.device, &b.device_name, &b.host_name, b.compute_units)
}

impl<'a> Workload<'a> {
    /// For a series' energy saving, which rests on the baseline too.
    pub fn saving_caveat(&self, series: &Series<'a>) -> Caveat {
        let is_its_baseline = |row: &&Row| row.is_baseline() && row.host_name == series.last().host_name;
        let baselines = self.rows.iter().map(|(_, row)| *row).filter(is_its_baseline);
        Caveat::of_all(baselines.chain(series.rows.iter().copied()))
    }

    /// For each device, the variant that is fastest at the largest size that the device ran.
    pub fn best(&self) -> Vec<&Series<'a>> {
        let rank = |series: &Series| {
            (-series.last().size, series.last().hotspot_s.unwrap_or(Seconds(f64::INFINITY)))
        };
        let mut best: Vec<&Series> = Vec::new();
        for series in &self.series {
            match best.iter_mut().find(|other| other.device == series.device) {
                Some(other) if rank(series) < rank(other) => *other = series,
                Some(_) => {}
                None => best.push(series),
            }
        }
        best
    }
}

impl<'a> Series<'a> {
    pub fn name(&self) -> String {
        match self.last() {
            row if row.is_baseline() || row.variant == "default" => self.device.clone(),
            row => format!("{} {}", self.device, row.variant),
        }
    }

    pub fn last(&self) -> &'a Row {
        self.rows[self.rows.len() - 1]
    }

    /// A figure over size, where there is one.
    pub fn points(&self, figure: impl Fn(&Row) -> Option<f64>) -> Vec<(f64, f64)> {
        self.rows.iter().filter_map(|row| Some((row.size as f64, figure(row)?))).collect()
    }
}

impl BreakEven {
    /// Interpolates between sizes on logarithmic axes.
    pub fn of(ratios: &[(f64, f64)]) -> Option<Self> {
        let Some(last_loss) = ratios.iter().rposition(|&(_, ratio)| ratio < 1.0) else {
            return ratios.first().map(|_| Self::Always);
        };
        let ((size, ratio), next) = (ratios[last_loss], ratios.get(last_loss + 1));
        Some(next.map_or(Self::Never, |(next_size, next_ratio)| {
            Self::At(size * (next_size / size).powf(ratio.ln() / (ratio / next_ratio).ln()))
        }))
    }
}

/// Two digits, as it is interpolated.
impl std::fmt::Display for BreakEven {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Always => f.write_str("all sizes"),
            Self::At(size) => write!(f, "n ≥ {:.0}", format!("{size:.1e}").parse().unwrap_or(*size)),
            Self::Never => f.write_str("no"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn break_even_is_where_the_ratio_last_rises_through_one() {
        let of = |ratios: &[f64]| {
            BreakEven::of(&[1.0, 100.0, 1e4].into_iter().zip(ratios.iter().copied()).collect::<Vec<_>>())
        };
        assert_eq!(of(&[2.0, 0.5, 2.0]).unwrap().to_string(), "n ≥ 1000");
        assert_eq!(
            [of(&[1.0, 3.0]), of(&[2.0, 0.9]), of(&[])],
            [Some(BreakEven::Always), Some(BreakEven::Never), None]
        );
    }
}
