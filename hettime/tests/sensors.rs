//! The options that choose sensors, through the real program.

#[path = "../../meter/tests/sensors/tree.rs"]
mod tree;

use serde_json::{Value, json};
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use tree::Tree;

const DECLARED: &str = "[declared.cpu]\\nidle_w = 40\\ncore_w = 6";

fn hettime(tree: &Tree, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hettime"));
    command.args(arguments).current_dir(tree.root()).env_clear().env("PATH", "/usr/bin:/bin");
    command.env("HET_SYSROOT", tree.root()).env("HOME", tree.root());
    command
}

fn text(output: std::io::Result<Output>) -> String {
    let output = output.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn saved_run(tree: &Tree) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(tree.root().join("run.json")).unwrap()).unwrap()["runs"][0]
        .take()
}

/// Lines that hold all of `words`.
fn lines_with(text: &str, words: &[&str]) -> usize {
    text.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
}

#[test]
fn the_list_says_what_contains_what_and_what_is_dead() {
    let list = text(hettime(&Tree::of("grace-hopper"), &["--sensors"]).output());
    assert_eq!(lines_with(&list, &["cpu0 ", "inside module0", "50.0 ms", "75.0 W"]), 1, "{list}");
    let list = text(hettime(&Tree::of("xeon-9242"), &["--sensors"]).output());
    assert_eq!(lines_with(&list, &["gives no reading: dead"]), 2, "{list}");
    let list = text(hettime(&Tree::of("docker"), &["--sensors"]).output());
    assert_eq!(lines_with(&list, &["Cure", "HET_SYSROOT=/host"]), 1, "{list}");
}

#[test]
fn the_option_outranks_the_variable_and_that_the_usual_place() {
    let tree = Tree::of("kria");
    for (file, id) in
        [(".config/hetmeter/machine.toml", "usual"), ("variable", "second"), ("option", "first")]
    {
        tree.add(&format!("{file} = [[meter]]\\nid = '{id}'\\ncommand = 'echo 9'\\nunit = 'W'"));
    }
    let lists =
        |command: &mut Command, id| lines_with(&text(command.output()), &[id, "external meter", "9.00 W"]);
    assert_eq!(lists(&mut hettime(&tree, &["--sensors"]), "usual"), 1);
    assert_eq!(lists(hettime(&tree, &["--sensors"]).env("HET_CONFIG", "variable"), "second"), 1);
    assert_eq!(
        lists(hettime(&tree, &["--sensors", "--config", "option"]).env("HET_CONFIG", "variable"), "first"),
        1
    );
}

#[test]
fn a_faulty_machine_file_is_refused_before_the_command_starts() {
    let tree = Tree::of("kria");
    tree.add("m.toml = [bmc]\\npassword = 8675309");
    let output = hettime(&tree, &["--config", "m.toml", "--", "touch", "ran"]).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert_eq!(text(Ok(output)), "hettime: machine file m.toml: line 2: put the password in quotes\n");
    assert!(!tree.root().join("ran").exists());
}

#[test]
fn an_estimate_is_marked_in_every_output() {
    let tree = Tree::of("cloud-guest");
    tree.add(&format!(".config/hetmeter/machine.toml = {DECLARED}"));
    let outputs = ["--json", "run.json", "--csv", "run.csv", "--record", "run.jsonl", "--", "sleep", "0.2"];
    assert!(text(hettime(&tree, &outputs).output()).contains("Energy is not measured"));

    let report = text(hettime(&tree, &[&["--estimate"], &outputs[..]].concat()).output());
    let replayed = text(hettime(&tree, &["--report", "run.jsonl"]).output());
    for report in [report, replayed] {
        assert_eq!(lines_with(&report, &["J (estimated)"]), 2, "{report}");
    }
    let run = saved_run(&tree);
    let watts = run["energy_j"].as_f64().unwrap() / run["wall_s"].as_f64().unwrap();
    assert!(run["estimated"] == true && (36.0..44.0).contains(&watts), "{run}");
    let mut table = csv::Reader::from_path(tree.root().join("run.csv")).unwrap();
    let rows = table.deserialize::<std::collections::HashMap<String, String>>().map(Result::unwrap);
    let marks: Vec<_> =
        rows.filter(|row| !row["energy_j"].is_empty()).map(|row| row["estimated"].clone()).collect();
    assert_eq!(marks, ["true", "true"]);
}

#[test]
fn counters_cover_the_process_tree_or_say_why_not() {
    let tree = Tree::of("kria");
    let count = |script: &str| {
        let report =
            text(hettime(&tree, &["--counters", "--json", "run.json", "--", "sh", "-c", script]).output());
        let counters = saved_run(&tree)["counters"].take();
        for name in ["cycles", "instructions", "cache_misses", "page_faults"] {
            let is_shown_as_missing = report.contains(&format!("{} unsupported", name.replace('_', " ")));
            assert_eq!(counters.get(name).unwrap().is_null(), is_shown_as_missing, "{report}");
            assert!(!is_shown_as_missing || report.contains("some events are not counted"), "{report}");
        }
        counters["page_faults"].as_u64()
    };
    let (alone, with_children) =
        (count(":"), count("for i in 1 2 3 4 5 6 7 8; do sh -c 'cat /dev/null'; done"));
    assert!(with_children >= alone.map(|faults| 4 * faults), "{alone:?} and {with_children:?}");
}

#[test]
fn rocms_variables_choose_among_amd_cards_in_its_own_order() {
    let tree = Tree::of("large-node");
    let counted = |variables: &[(&str, &str)]| {
        let arguments = ["--only", "gpu", "--json", "run.json", "--", "sleep", "0.3"];
        hettime(&tree, &arguments).envs(variables.iter().copied()).output().unwrap();
        let sensors = saved_run(&tree)["sensors"].take();
        let counted = sensors.as_array().unwrap().iter().filter(|sensor| sensor["counted"] == true);
        counted.map(|sensor| sensor["id"].clone()).collect::<Value>()
    };
    assert_eq!(counted(&[("ROCR_VISIBLE_DEVICES", "0,GPU-00000000000000a2,9,1")]), json!(["gpu2", "gpu7"]));
    assert_eq!(counted(&[("ROCR_VISIBLE_DEVICES", "2,3"), ("HIP_VISIBLE_DEVICES", "1")]), json!(["gpu4"]));
}

#[test]
fn a_meters_command_ends_when_hettime_is_killed() {
    let tree = Tree::of("kria");
    tree.add("m.toml = [[meter]]\\nid = 'wall'\\ncommand = 'sleep 600 & echo $! >new; mv new pid; wait'\\nunit = 'W'");
    let mut command = hettime(&tree, &["--config", "m.toml", "--", "cat"]);
    let mut running = command.env("TMPDIR", tree.root()).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(30);
    let wait_for = |condition: &dyn Fn() -> bool| {
        while !condition() {
            assert!(Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    wait_for(&|| tree.root().join("pid").exists());
    running.kill().unwrap();
    running.wait().unwrap();
    let stat = format!("/proc/{}/stat", std::fs::read_to_string(tree.root().join("pid")).unwrap().trim());
    wait_for(&|| std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

#[test]
fn the_local_bmc_is_read_through_the_kernels_interface() {
    let tree = Tree::of("kria");
    tree.add("dev/ipmi0 = the stand-in driver answers for this file");
    let (source, driver) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ipmi_driver.c"), tree.root().join("driver.so"));
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-Wall", "-Werror", source, "-o"])
            .arg(&driver)
            .status()
            .unwrap()
            .success()
    );
    let list = text(hettime(&tree, &["--sensors"]).env("LD_PRELOAD", driver).output());
    assert_eq!(lines_with(&list, &["bmc ", "whole node", "346 W"]), 1, "{list}");
}
