//! The first and the last line of the screen.

use super::scene::{Scene, fitted};
use crate::figures::DeviceFigures;
use crate::state::{Metric, Node};
use hetcore::text::printable;
use hetmeter::Energy;
use ratatui::prelude::*;
use std::collections::HashSet;

/// What the screen tells of besides the nodes.
#[derive(Default)]
pub struct Situation {
    /// The speed of a replay, and whether it is over.
    pub replay: Option<(f64, bool)>,
    pub is_recording: bool,
    /// Why a recording has failed.
    pub failure: Option<String>,
    /// The answer to the last key.
    pub notice: Option<String>,
}

pub fn title(scene: &Scene, nodes: &[&Node], situation: &Situation, area: Rect, buffer: &mut Buffer) {
    let mut line = Line::from(" hetmon ".bold().reversed());
    let place = match nodes {
        [node] => node.name().to_owned(),
        _ => format!("{} of {} nodes", scene.nodes.iter().filter(|node| node.is_up).count(), nodes.len()),
    };
    line.push_span(format!(" {}", fitted(&place, area.width / 3)).bold());
    if let Some(node) = scene.nodes.first() {
        let seconds = node.run.wall_s.0 as u64;
        line.push_span(format!(" {}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    match situation.replay {
        _ if scene.view.paused => line.push_span(" paused".yellow().bold()),
        Some((_, true)) => line.push_span(" ended".yellow()),
        Some((speed, false)) => {
            line.push_span(format!(" replay ×{}", (speed * 100.0).round() / 100.0).cyan())
        }
        None => {}
    }
    if situation.is_recording {
        line.push_span(" ● rec".red().bold());
    }
    let room = usize::from(area.width).saturating_sub(line.width() + 1);
    line.render(area, buffer);
    if let Some(total) = totals(scene).into_iter().find(|total| total.width() <= room) {
        total.right_aligned().render(area, buffer);
    }
}

/// The sum over the counted devices of the nodes that are up, in ever fewer words.
fn totals(scene: &Scene) -> Vec<Line<'static>> {
    let mut counted: Vec<&DeviceFigures> =
        scene.devices.iter().filter(|device| device.report.counted && device.node.is_up).collect();
    // A node can be reached under two names.
    let mut seen = HashSet::new();
    counted.retain(|device| {
        let boot = device.node.run.machine.boot_id.as_str();
        boot.is_empty() || seen.insert((boot, device.id()))
    });
    if counted.is_empty() {
        return Vec::new();
    }
    let sign = if counted.iter().any(|device| device.is_estimated()) { "~" } else { "" };
    let power: Option<f64> = counted.iter().map(|device| device.value(Metric::Power)).sum();
    let power = power.map_or(String::new(), |power| format!("{sign}{}  ", Metric::Power.show(power)));
    let energy = Energy::sum(counted.iter().map(|device| device.energy()));
    let ids: Vec<_> = counted.iter().map(|device| scene.label(**device)).collect();
    let line =
        |what: String| Line::from(vec![format!("{what}  ").into(), format!("{power}{sign}{energy} ").bold()]);
    vec![line(format!("total of {}", ids.join(" + "))), line(format!("total of {}", ids.len()))]
}

pub fn keys(scene: &Scene, situation: &Situation, area: Rect, buffer: &mut Buffer) {
    if let Some(notice) = &situation.notice {
        return Line::from(format!(" {}", printable(notice))).bold().render(area, buffer);
    }
    let keys = [
        ("q", "quit"),
        ("?", "help"),
        ("Tab", "page"),
        ("1-5", "curve"),
        ("Space", if scene.view.paused { "go on" } else { "pause" }),
        ("+-", "zoom"),
        ("←→", "scroll"),
        match situation.replay {
            Some(_) => ("[]", "speed"),
            None => ("r", if situation.is_recording { "stop" } else { "record" }),
        },
        ("e", "reset energy"),
        ("↑↓", "device"),
        ("o", if scene.view.solo { "all" } else { "only" }),
    ];
    let mut line = Line::default();
    for (key, what) in keys {
        let spans = [format!(" {key}").cyan().bold(), format!(" {what} ").into()];
        if line.width() + spans.iter().map(Span::width).sum::<usize>() > area.width.into() {
            break;
        }
        line.extend(spans);
    }
    line.render(area, buffer);
}
