//! Merges a group's results, which have no readings. Ranks that ran at much the same time merge
//! almost exactly; the more they are staggered, the wider the bound.

use super::{end, identity};
use crate::{DeviceReport, Energy, Run, Sharing, Usage};
use hetcore::units::{Joules, Seconds};

/// A device's energy over all of `uses`: the longest one's, and from each next one the time that
/// it adds, at its mean power.
fn energy_over(mut uses: Vec<(&Run, &DeviceReport)>) -> Energy {
    uses.sort_by(|a, b| b.0.wall_s.0.total_cmp(&a.0.wall_s.0));
    let mut covered: Vec<(f64, f64)> = Vec::new();
    let mut parts = Vec::new();
    for (run, sensor) in uses {
        let Some((energy, error)) = sensor.usage.energy.get() else { continue };
        let (mut from, mut to, length) = (run.start_monotonic_s.0, end(run).0, run.wall_s.0.max(1e-9));
        let shared: f64 = covered.iter().map(|span| (span.1.min(to) - span.0.max(from)).max(0.0)).sum();
        let added = (length - shared).max(0.0);
        let swing = sensor.usage.power_w.map_or(energy.0 / length, |power| (power.max - power.min).0);
        parts.push(Energy::new(
            energy * (added / length),
            error * (added / length) + Joules(swing * added.min(shared)),
        ));
        for touched in
            covered.extract_if(.., |span| span.0 <= end(run).0 && span.1 >= run.start_monotonic_s.0)
        {
            (from, to) = (from.min(touched.0), to.max(touched.1));
        }
        covered.push((from, to));
    }
    Energy::sum(parts)
}

/// The one run that a group makes, without regions. Gives `None` for an empty group.
pub fn from_results(group: &[&Run]) -> Option<Run> {
    let first = *group.iter().min_by(|a, b| a.start_monotonic_s.0.total_cmp(&b.start_monotonic_s.0))?;
    let last = group.iter().map(|run| end(run).0).fold(f64::NEG_INFINITY, f64::max);
    let mut uses: Vec<Vec<(&Run, &DeviceReport)>> = Vec::new();
    for (run, sensor) in group.iter().flat_map(|run| run.sensors.iter().map(move |sensor| (*run, sensor))) {
        let same = |other: &DeviceReport| {
            identity(&other.usage.id, &other.uuid) == identity(&sensor.usage.id, &sensor.uuid)
        };
        match uses.iter_mut().find(|uses| same(uses[0].1)) {
            Some(uses) => uses.push((run, sensor)),
            None => uses.push(vec![(run, sensor)]),
        }
    }
    let merge = |uses: Vec<(&Run, &DeviceReport)>| {
        let model =
            uses.iter().map(|(_, sensor)| *sensor).find(|sensor| sensor.counted).unwrap_or(uses[0].1).clone();
        // A rank cannot tell the other ranks from strangers.
        let sharing = if model.sharing == Sharing::Alone { Sharing::Alone } else { Sharing::Unknown };
        let usage = Usage { id: model.usage.id.clone(), energy: energy_over(uses), ..Usage::default() };
        DeviceReport { usage, sharing, above_idle: None, ..model }
    };
    let sensors: Vec<DeviceReport> = uses.into_iter().map(merge).collect();
    let merged = Run {
        wall_s: Seconds(last) - first.start_monotonic_s,
        above_idle: None,
        cut: group.iter().any(|run| run.cut),
        sensors,
        region_totals: Vec::new(),
        unmarked: None,
        regions: Default::default(),
        ..first.clone()
    };
    Some(merged.totalled())
}
