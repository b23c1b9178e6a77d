//! Shares the screen out among its parts.

use super::bars::{self, Situation};
use super::scene::{Scene, fitted};
use super::view::{Page, View};
use super::{chart, devices, heat, lists};
use crate::figures::NodeFigures;
use crate::state::{Link, MOST_REGION_NAMES, Metric, Node};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

const SMALLEST: Size = Size::new(40, 10);
/// The least room below the table in which other panels stand beside the chart, and under it.
const ROOM_FOR_SMALL_CHARTS: Size = Size::new(110, 12);
const ROOM_FOR_PANELS: u16 = 17;
const PANEL_WIDTH: u16 = 38;

pub fn draw(nodes: &[&Node], view: &mut View, situation: &Situation, buffer: &mut Buffer) {
    let area = buffer.area;
    if area.width < SMALLEST.width || area.height < SMALLEST.height {
        return Text::from(format!("hetmon needs {}×{}\nq quits", SMALLEST.width, SMALLEST.height))
            .render(area, buffer);
    }
    let figures: Vec<_> = nodes.iter().filter_map(|node| NodeFigures::of(node)).collect();
    let devices: Vec<_> = figures.iter().flat_map(NodeFigures::devices).collect();
    view.selected = view.selected.min(devices.len().saturating_sub(1));
    let scene = Scene { view, nodes: &figures, devices: &devices, several: nodes.len() > 1 };

    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    bars::title(&scene, nodes, situation, top, buffer);
    bars::keys(&scene, situation, bottom, buffer);
    let mut scroll = view.scroll;
    match view.page {
        Page::Help => scroll = lists::help(&scene, body, buffer),
        _ if devices.is_empty() => Paragraph::new(notes(&scene, nodes, situation, u16::MAX))
            .wrap(Wrap { trim: false })
            .render(body, buffer),
        Page::Overview => overview(&scene, notes(&scene, nodes, situation, body.width), body, buffer),
        Page::Heat => heat_maps(&scene, body, buffer),
        Page::Processes => scroll = lists::processes(&scene).draw(scroll, body, buffer),
        Page::Regions => scroll = lists::regions(&scene).draw(scroll, body, buffer),
    }
    view.scroll = scroll;
    if !view.colour {
        buffer.set_style(area, Style::new().fg(Color::Reset).bg(Color::Reset));
    }
}

/// What the user should know to read the figures rightly, the most urgent first.
fn notes(scene: &Scene, nodes: &[&Node], situation: &Situation, width: u16) -> Vec<Line<'static>> {
    let down = nodes.iter().filter_map(|node| match &node.link {
        Link::Down(reason) => Some(format!("{}: {reason}", node.name())),
        Link::Up => None,
    });
    let urgent = situation.failure.clone().into_iter().chain(down).map(|note| (note, Color::Red));
    let mut others = Vec::new();
    if let Some(&device) = scene.devices.get(scene.view.selected) {
        // A counter has to be read twice before it can be blamed for standing still.
        let problem = device.report.problem.as_ref().filter(|_| device.node.run.wall_s.0 > 1.0);
        others.extend(problem.map(|problem| format!("{}: {problem}", scene.label(device))));
        if scene.devices.iter().any(|device| device.is_estimated()) {
            others.push("~ is estimated from declared power".into());
        }
        let is_unmetered = !device.node.devices().any(|device| device.track.device().meters_energy());
        let absent = device.node.run.absent.iter().filter(|absent| absent.present || is_unmetered);
        others.extend(absent.map(lists::absence));
        if device.node.history.has_unshown_regions {
            others.push(format!("Only the first {MOST_REGION_NAMES} region names are shown."));
        }
    }
    let notes = urgent.chain(others.into_iter().map(|note| (note, Color::Yellow)));
    notes.map(|(note, colour)| Line::from(fitted(&format!(" {note}"), width)).fg(colour)).collect()
}

fn overview(scene: &Scene, notes: Vec<Line>, area: Rect, buffer: &mut Buffer) {
    let table_height = 1 + scene.devices.len().min((area.height * 2 / 5).saturating_sub(1).into()) as u16;
    let notes_height = notes.len().min((area.height / 8).min(3).into()) as u16;
    let [table, notes_area, rest] =
        Layout::vertical([Length(table_height), Length(notes_height), Fill(1)]).areas(area);
    devices::draw(scene, table, buffer);
    Text::from(notes).render(notes_area, buffer);
    let panels_height = if rest.height < ROOM_FOR_PANELS { 0 } else { (rest.height * 3 / 10).max(6) };
    let [charts_area, panels_area] = Layout::vertical([Fill(1), Length(panels_height)]).areas(rest);
    charts(scene, charts_area, buffer);
    if panels_height > 0 {
        panels(scene, panels_area, buffer);
    }
}

fn charts(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    let is_known = |metric: &Metric| scene.selected().track.curve(*metric).end().is_some();
    let others = Metric::ALL.into_iter().filter(|&metric| metric != scene.metric()).filter(is_known);
    let others: Vec<_> = others.take((area.height / 5).into()).collect();
    if others.is_empty()
        || area.width < ROOM_FOR_SMALL_CHARTS.width
        || area.height < ROOM_FOR_SMALL_CHARTS.height
    {
        return chart::large(scene, area, buffer);
    }
    let [large, side] = Layout::horizontal([Fill(2), Fill(1)]).areas(area);
    chart::large(scene, large, buffer);
    for (&metric, &area) in others.iter().zip(&*Layout::vertical(others.iter().map(|_| Fill(1))).split(side))
    {
        chart::small(scene, metric, area, buffer);
    }
}

/// As many as fit of the regions, the processes and the heat maps.
fn panels(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    let room = usize::from(area.width / PANEL_WIDTH);
    let lists = [lists::regions(scene), lists::processes(scene)].into_iter().filter(|list| !list.is_empty());
    let lists: Vec<_> = lists.take(room).collect();
    let maps: Vec<_> = heat::metrics(scene).take(room - lists.len()).collect();
    let areas =
        Layout::horizontal(lists.iter().map(|_| Fill(5)).chain(maps.iter().map(|_| Fill(4)))).split(area);
    for (&metric, &area) in maps.iter().zip(&areas[lists.len()..]) {
        heat::draw(scene, metric, area, buffer);
    }
    for (list, &area) in lists.into_iter().zip(&*areas) {
        list.draw(0, area, buffer);
    }
}

fn heat_maps(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    let mut metrics: Vec<_> = heat::metrics(scene).collect();
    if metrics.is_empty() {
        metrics.push(Metric::Utilisation);
    }
    let direction = if area.width >= 2 * PANEL_WIDTH { Direction::Horizontal } else { Direction::Vertical };
    for (&metric, &area) in
        metrics.iter().zip(&*Layout::new(direction, metrics.iter().map(|_| Fill(1))).split(area))
    {
        heat::draw(scene, metric, area, buffer);
    }
}
