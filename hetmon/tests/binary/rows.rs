//! Off a terminal.

use crate::node::{HETMON, Node, Running, recorded};
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

pub type Row = HashMap<String, String>;
pub const DEMO: &str = include_str!("../../demo.jsonl");

fn rows(node: &Node, arguments: &[&str], device: &str) -> Vec<Row> {
    let output = node.command(HETMON).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let rows = csv::Reader::from_reader(&output.stdout[..]).into_deserialize::<Row>();
    rows.map(Result::unwrap).filter(|row| row["device"] == device).collect()
}

#[test]
fn a_replay_ends_on_the_figures_of_the_report() {
    let node = Node::new();
    node.write("demo", DEMO);
    let last = rows(&node, &["--replay", "demo"], "gpu0").pop().unwrap();
    assert_eq!(last["energy_j"], format!("{:.3}", recorded(&node.path("demo")).energy.energy_j.unwrap().0));
    assert_eq!((&*last["power_limit_w"], &*last["processes"]), ("700.0", "python3[631]"));
}

#[test]
fn each_run_of_a_recording_is_played_and_a_cut_one_as_far_as_it_goes() {
    let node = Node::new();
    node.write("twice", &format!("{DEMO}{}", &DEMO[..DEMO.len() / 2]));
    let rows = rows(&node, &["--replay", "twice", "-i", "10s"], "gpu0");
    let seconds: Vec<_> = rows.iter().map(|row| row["elapsed_s"].parse::<f64>().unwrap().round()).collect();
    assert_eq!(seconds.windows(2).filter(|pair| pair[1] < pair[0]).count(), 1, "{seconds:?}");
    assert!(seconds.contains(&31.0), "{seconds:?}");
}

#[test]
fn names_stay_text() {
    let node = Node::new();
    node.write("demo", &DEMO.replace("python3", r#"=1+1,\"\n"#).replace("train", r"@\u001b[2J"));
    let rows = rows(&node, &["--replay", "demo"], "gpu0");
    assert_eq!((&*rows[4]["processes"], &*rows[4]["regions"]), (r#"'=1+1,"\n[631]"#, r"'@\u{1b}[2J"));
}

#[test]
fn an_estimate_is_marked() {
    let node = Node::new();
    node.write("root/proc/stat", "cpu 1 1 1 1 0 0 0 0\n");
    node.write("machine.toml", "[declared.cpu]\nidle_w = 40\ncore_w = 5");
    let mut hetmon = node.command(HETMON);
    hetmon.env("HET_SYSROOT", node.path("root")).args([
        "--config",
        "machine.toml",
        "--estimate",
        "-n2",
        "-i0.5",
    ]);
    let output = hetmon.output().unwrap().stdout;
    let rows = csv::Reader::from_reader(&output[..]).into_deserialize::<Row>().map(Result::unwrap);
    let row = rows.filter(|row| row["device"] == "cpu").last().unwrap();
    assert_eq!(row["estimated"], "true");
    assert!((row["power_w"].parse::<f64>().unwrap() - 40.0).abs() < 4.0, "{row:?}");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let node = Node::new();
    let mut hetmon = Running(node.command(HETMON).arg("-i0.1").stdout(Stdio::piped()).spawn().unwrap());
    let header = BufReader::new(hetmon.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(header.starts_with("unix_s,elapsed_s,node,device,power_w"));
    assert!(hetmon.0.wait().unwrap().success());
}

#[test]
fn mistakes_are_refused_with_their_cure_and_lose_nothing() {
    let node = Node::new();
    node.write("precious", "data");
    for (arguments, cure) in [
        (&["--record", "precious"][..], "choose another name"),
        (&["--marks", "precious"], "choose a new name"),
        (&["--replay", "precious"], "`hettime --record FILE` writes one"),
        (&["--record", "/dev/full", "-i0.1"], "cut short"),
        (&["--only", "fpga"], "this node has: cpu0"),
        (&["-i", "10ms"], "between 100ms and 1h"),
        (&["--serve", "0.0.0.0:0"], "needs a token"),
        (&["--serve", "0", "--token-file", "precious"], "openssl rand"),
    ] {
        let output = node.command(HETMON).args(arguments).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cure),
            "{output:?}"
        );
    }
    assert_eq!(std::fs::read(node.path("precious")).unwrap(), b"data");
}
