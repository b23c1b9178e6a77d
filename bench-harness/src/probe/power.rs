//! A device's power when it has no work: idle, with a context held, and on the way down after work.

use super::experiments::Designer;
use super::finding::Finding;
use super::{Group, Prober};
use crate::energy::{Draw, Session, is_estimate};
use crate::protocol::{Probed, Task};
use crate::repeat::Goal;
use anyhow::Result;
use hetcore::units::{Joules, Seconds, Watts};
use std::time::Duration;

const SLICE: Duration = Duration::from_millis(100);
/// Power that is no further than this part above a level has reached it.
const NEAR: f64 = 0.05;
const SHARED: &str = "other programs used the device";

impl Prober<'_> {
    pub(super) fn power_states(&mut self) -> Result<Vec<Finding>> {
        let supply = self.energy.supply(Some(self.device));
        let Some(idle) = supply.device.idle.filter(|_| !is_estimate(&supply.device.source())) else {
            let note = if supply.device.idle_was_shared { SHARED } else { "the device has no sensor" };
            return Ok(vec![Finding { note: note.into(), ..self.blank(Group::Power, "idle") }]);
        };
        let (held_slices, released_slices) = if self.method.quick { (10, 30) } else { (20, 80) };
        let time = Duration::from_millis(500);
        let load = Designer { device: self.device, quick: true }.load().experiment;
        let task = Task::Probe(
            self.device.clone(),
            load.into(),
            Goal { precision: 1.0, shortest: time, longest: time },
        );

        let mut session = self.energy.session(&supply)?;
        let answer = self.crew.ask::<Probed>(&self.device.id, &task, Some(&mut session));
        if let Err(failure) = answer {
            return Ok(vec![Finding { note: failure.cause, ..self.blank(Group::Power, "idle") }]);
        }
        let held = watch(&mut session, "held", held_slices);
        self.crew.dismiss(&self.device.id);
        let released = watch(&mut session, "released", released_slices);
        let readings = session.finish();
        if readings.was_shared(&supply.device) {
            return Ok(vec![Finding { note: SHARED.into(), ..self.blank(Group::Power, "idle") }]);
        }
        let draws = |slices: Vec<String>| {
            slices.iter().map(|slice| readings.draw(slice, &supply.device)).collect::<Option<Vec<_>>>()
        };

        let finding =
            |test| Finding { energy_source: supply.device.source(), ..self.blank(Group::Power, test) };
        let level = |test, draw: Draw| Finding {
            value: Some(draw.power.0),
            error: Some(draw.error.0),
            unit: "W".into(),
            ..finding(test)
        };
        let lingering = |test, draws: &[Draw], level: Watts| {
            let (time, energy) = linger(draws, level);
            let is_cut = time.0 >= SLICE.as_secs_f64() * (draws.len() as f64 - 0.5);
            Finding {
                value: Some(time.0),
                error: Some(SLICE.as_secs_f64()),
                unit: "s".into(),
                per: "use".into(),
                energy_above_idle_j: Some(energy),
                note: if is_cut { "at least: it had not settled when the watch ended" } else { "" }.into(),
                ..finding(test)
            }
        };
        // A device that was still coming down from other work at the start shows its true idle power at the end.
        let released = draws(released);
        let idle = released
            .as_deref()
            .map(settled)
            .filter(|end| end.power * (1.0 + NEAR) < idle.power)
            .unwrap_or(idle);
        let mut findings = vec![level("idle", idle)];
        if let Some(held) = draws(held) {
            let holding = settled(&held);
            findings.extend([
                level("context held", holding),
                lingering("lingers after work", &held, holding.power),
            ]);
        }
        findings.extend(released.map(|released| lingering("lingers after release", &released, idle.power)));
        Ok(findings)
    }
}

/// Waits through so many slices, each a region, and returns their names.
fn watch(session: &mut Session, name: &str, slices: usize) -> Vec<String> {
    let names: Vec<_> = (0..slices).map(|slice| format!("{name} {slice}")).collect();
    names.iter().for_each(|name| session.wait(name, SLICE));
    names
}

/// The median of the last quarter of the slices.
fn settled(draws: &[Draw]) -> Draw {
    let mut last = draws[draws.len() * 3 / 4..].to_vec();
    last.sort_by(|a, b| a.power.0.total_cmp(&b.power.0));
    last[last.len() / 2]
}

/// How long the slices stay above `level` before three in a row are near it, and their energy above it.
fn linger(draws: &[Draw], level: Watts) -> (Seconds, Joules) {
    let is_near = |draw: &Draw| draw.power <= level * (1.0 + NEAR);
    let raised =
        &draws[..draws.windows(3).position(|three| three.iter().all(is_near)).unwrap_or(draws.len())];
    (
        Seconds::from(SLICE) * raised.len() as f64,
        raised.iter().map(|draw| (draw.power - level) * Seconds::from(SLICE)).sum(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lingering_ends_when_the_power_stays_near_idle() {
        let draws = [120.0, 80.0, 100.0, 82.0, 80.0, 79.0, 150.0]
            .map(|watts| Draw { power: Watts(watts), error: Watts(1.0) });
        let (time, energy) = linger(&draws, Watts(80.0));
        assert!((time.0 - 0.3).abs() < 1e-9 && (energy.0 - 6.0).abs() < 1e-9);
    }
}
