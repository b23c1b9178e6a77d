//! Whole screens, drawn from recordings.

use super::bars::Situation;
use super::layout;
use super::view::View;
use crate::source::Player;
use crate::state::{Feed, Link, Node, lock};
use hetcore::units::{Bytes, Celsius, Fraction, Seconds, Watts};
use hetmeter::recording::Observer;
use hetmeter::{
    Absent, Device, Edge, Event, Gauge, Kind, Machine, Mark, PowerReadings, Process, Setup, Status,
    StatusReading,
};
use insta::assert_snapshot;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode::{self, Char, Down, Left, PageDown, Tab};
use ratatui::prelude::*;
use std::sync::{Arc, Mutex};

fn demo() -> Node {
    let feed = Arc::new(Mutex::new(Feed::new(None)));
    Player::open(None, 1.0, vec![feed.clone()]).unwrap().skip(Seconds(26.0)).unwrap();
    lock(&feed).node.clone()
}

fn card(number: usize) -> Device {
    let gauge = Some(Gauge { update_period_s: Seconds(1.0), history_s: None });
    Device { gauge, ..Device::new(format!("gpu{number}"), "Card", Kind::Gpu, "test") }
}

/// Forty seconds of 128 cores and of `cards`, each 10 W above the one before, with one process and one
/// region called `name`. The card at `failing` gives no power after twenty seconds.
fn node(cards: Vec<Device>, name: &str, failing: Option<usize>) -> Node {
    let mut feed = Feed::new(None);
    let reason = "only root may read the RAPL counters".into();
    feed.event(&Event::Setup(Box::new(Setup {
        machine: Machine { host: name.into(), boot_id: name.into(), ..Machine::default() },
        devices: cards.iter().cloned().chain([Device::new("host", name, Kind::Host, "test")]).collect(),
        absent: vec![Absent {
            what: "CPU energy".into(),
            reason,
            cure: Some("sudo chmod".into()),
            present: true,
        }],
        read_periods_s: cards.iter().map(|card| (card.id.clone(), Seconds(1.0))).collect(),
        ..Setup::default()
    })));
    feed.event(&Event::Start { t_s: Seconds(0.0), unix_s: Seconds(0.0) });
    for second in 0..=40 {
        let t_s = Seconds(second as f64);
        let status = |id: &str, status| {
            Event::Status(StatusReading { t_s, device: id.into(), status: Box::new(status) })
        };
        if let Some(edge) = [(10, Edge::Begin), (30, Edge::End)].iter().find(|edge| edge.0 == second) {
            feed.event(&Event::Mark(Mark { t_s, edge: edge.1, name: name.into(), pid: None, tid: None }));
        }
        for (number, card) in cards.iter().enumerate() {
            let (age_s, power_w) = (vec![Seconds(0.0)], vec![Watts(100.0 + 10.0 * number as f64)]);
            if failing != Some(number) || second <= 20 {
                feed.event(&Event::Power(PowerReadings {
                    t_s,
                    device: card.id.as_str().into(),
                    age_s,
                    power_w,
                }));
            }
            let process = Process {
                pid: 7,
                name: Some(name.into()),
                memory_bytes: Some(Bytes(1e9)),
                ..Process::default()
            };
            let (temperature_c, processes) = (Some(Celsius((second + number) as f64)), Some(vec![process]));
            feed.event(&status(&card.id, Status { temperature_c, processes, ..Status::default() }));
        }
        let core_utilisations = (0..128).map(|core| Fraction(f64::from(core / 4 < second))).collect();
        let utilisation = Some(Fraction(second as f64 / 40.0));
        feed.event(&status("host", Status { utilisation, core_utilisations, ..Status::default() }));
    }
    feed.node
}

fn cards(count: usize) -> Vec<Device> {
    (0..count).map(card).collect()
}

fn draw(nodes: &[&Node], size: (u16, u16), colour: bool, keys: &[KeyCode]) -> TestBackend {
    let mut view = View::new(colour);
    keys.iter().for_each(|&key| view.press(key));
    let mut terminal = Terminal::new(TestBackend::new(size.0, size.1)).unwrap();
    terminal.draw(|frame| layout::draw(nodes, &mut view, &Situation::default(), frame.buffer_mut())).unwrap();
    terminal.backend().clone()
}

#[test]
fn a_real_gpu_at_several_sizes() {
    let demo = demo();
    for (width, height) in [(40, 10), (80, 24), (132, 36)] {
        assert_snapshot!(
            format!("gpu_{width}x{height}"),
            draw(&[&demo], (width, height), false, &[Char('+')])
        );
    }
}

#[test]
fn every_page_and_the_past() {
    let demo = demo();
    assert_snapshot!("heat", draw(&[&demo], (80, 24), false, &[Char('+'), Tab]));
    assert_snapshot!("processes", draw(&[&demo], (40, 10), false, &[Tab, Tab]));
    assert_snapshot!("regions", draw(&[&demo], (40, 10), false, &[Tab, Tab, Tab]));
    assert_snapshot!("help", draw(&[&demo], (80, 24), false, &[Char('?')]));
    let keys = [Char('4'), Char('+'), Char('+'), Char('+'), Left, Left];
    assert_snapshot!("clock_in_the_past", draw(&[&demo], (60, 16), false, &keys));
}

#[test]
fn sixty_four_devices() {
    let node = node(cards(64), "solve", None);
    assert_snapshot!("many_40x10", draw(&[&node], (40, 10), true, &[PageDown; 7]));
    assert_snapshot!("many_120x40", draw(&[&node], (120, 40), true, &[Down]));
}

#[test]
fn without_an_energy_sensor_it_shows_the_load_and_the_cure() {
    assert_snapshot!("no_sensor", draw(&[&node(Vec::new(), "solve", None)], (80, 24), false, &[]));
}

#[test]
fn a_failed_sensor_an_estimate_and_a_lost_node_show_as_such() {
    let estimated = Device { estimated: true, ..card(1) };
    let first = Node { address: Some("a".into()), ..node(vec![card(0), estimated], "solve", Some(0)) };
    let lost =
        Node { address: Some("b".into()), link: Link::Down("no answer".into()), ..node(cards(1), "x", None) };
    assert_snapshot!("trouble", draw(&[&first, &lost], (80, 26), false, &[]));
}

#[test]
fn the_total_adds_up_nodes_and_takes_each_once() {
    let reached = |address: &str, name| Node { address: Some(address.into()), ..node(cards(1), name, None) };
    let nodes = [reached("a", "one"), reached("a.example", "one"), reached("b", "two")];
    let screen = draw(&nodes.each_ref(), (100, 24), false, &[]).to_string();
    assert!(screen.contains("total of a/gpu0 + b/gpu0  200 W  8.000 ±"), "{screen}");
}

#[test]
fn region_names_past_the_limit_are_left_out_aloud() {
    let mut node = node(cards(1), "solve", None);
    let history = node.history.as_mut().unwrap();
    for name in (0..1000).map(|step| format!("step {step}")) {
        history.push(&Event::Mark(Mark {
            t_s: Seconds(40.0),
            edge: Edge::Begin,
            name,
            pid: None,
            tid: None,
        }));
    }
    assert_eq!(history.so_far().unwrap().region_totals.len(), 256);
    assert!(draw(&[&node], (80, 24), false, &[]).to_string().contains("Only the first 256 region names"));
}

#[test]
fn names_stay_text_on_every_page_at_every_size() {
    let node = node(cards(3), &"大\x1b[2J\u{202e}\n".repeat(30), None);
    let waiting = Feed::new(Some("far".into())).node;
    for width in [0, 39, 40, 41, 75, 76, 110, 300] {
        for height in [0, 9, 10, 11, 17, 24, 25, 60] {
            for keys in [&[][..], &[Tab], &[Tab, Tab, PageDown], &[Tab, Tab, Tab], &[Char('?'), PageDown]] {
                for nodes in [&[&node][..], &[&node, &waiting], &[&waiting]] {
                    let screen = draw(nodes, (width, height), true, keys);
                    let acts = |c: char| c.is_control() || c == '\u{202e}';
                    assert!(!screen.buffer().content.iter().any(|cell| cell.symbol().contains(acts)));
                }
            }
        }
    }
}

#[test]
fn a_reset_counts_energy_and_open_regions_from_that_moment() {
    let feed = Arc::new(Mutex::new(Feed::new(None)));
    let mut player = Player::open(None, 1.0, vec![feed.clone()]).unwrap();
    let so_far = || lock(&feed).node.history.as_ref().unwrap().so_far().unwrap();
    player.skip(Seconds(11.0)).unwrap();
    let before = so_far();
    lock(&feed).node.history.as_mut().unwrap().reset_energy();
    player.skip(Seconds(60.0)).unwrap();
    let after = so_far();
    // The whole recording has 14.945 kJ.
    let (sum, error) = hetmeter::Energy::sum([before.energy, after.energy]).get().unwrap();
    let between = (after.start_monotonic_s - before.start_monotonic_s - before.wall_s).0;
    assert!((sum.0 + 700.0 * between - 14_945.0).abs() < error.0, "{sum} {error} {between}");
    assert_eq!(after.region_total("train").unwrap().count, 4);
}
