//! NVIDIA cards, behind a stand-in for the driver's library.

use crate::node::*;
use serde_json::{Value, json};

const MODERN: &str = "watts 200\nlog 200\ncounter 1\n";

/// Only `libnvidia-ml.so.1` is there, as in a container (nvml-wrapper#47).
fn node_with(cards: &[&str]) -> Node {
    let node = Node::bare();
    node.sh("cc -Wall -Werror -shared -fPIC \"$CRATE/tests/fake_nvml.c\" -o libnvidia-ml.so.1").expect(0, "");
    cards.iter().enumerate().for_each(|(index, card)| node.write(&format!("cards/{index}"), card));
    node
}

#[track_caller]
fn assert_power(run: &Value, figures: &Value, watts: f64) {
    let (expected, error) = (watts * number(&run["wall_s"]), number(&figures["energy_error_j"]));
    assert!(
        (number(&figures["energy_j"]) - expected).abs() <= error && error < 0.5 * expected,
        "{expected} J: {figures}"
    );
}

#[test]
fn a_card_gives_energy_and_levels() {
    let run = node_with(&[MODERN]).measure("sleep 0.5");
    assert_power(&run, &run, 200.0);
    assert_near(&run["energy_j"], 200.0 * number(&run["wall_s"]), 0.01);
    let card = sensor(&run, "gpu0");
    assert_eq!((&card["method"], &card["sharing"]), (&json!("counter_and_power"), &json!("alone")));
    assert_eq!(card["temperature_c"], json!({"current": 50.0, "min": 50.0, "mean": 50.0, "max": 50.0}));
    assert!(card["frequency_hz"].is_null());
}

/// codecarbon#608, #667 and #1316: a Titan X or a P100.
#[test]
fn a_card_without_a_counter_has_its_power_integrated() {
    let run = node_with(&["watts 150\n"]).measure("sleep 1");
    assert_power(&run, &run, 150.0);
    assert_eq!(sensor(&run, "gpu0")["method"], "integrated_power");
}

#[test]
fn a_card_without_a_log_has_its_counter_read() {
    let run = node_with(&["watts 150\ncounter 1\n"]).measure("sleep 1.5");
    assert_power(&run, &run, 150.0);
    assert_eq!(sensor(&run, "gpu0")["method"], "counter");
}

/// zeus#181: 187 J by the counter and 327 J by integration, over 5 s.
#[test]
fn a_counter_and_a_log_that_disagree_are_told_of() {
    let node = node_with(&["watts 37.48\nlog 65.38\ncounter 1\n"]);
    let run = node.measure("sleep 2");
    let (energy, error, wall) =
        (number(&run["energy_j"]), number(&run["energy_error_j"]), number(&run["wall_s"]));
    assert!((energy - 37.48 * wall).abs() < 0.15 * energy && energy + error > 0.95 * 65.38 * wall, "{run}");
    assert!(sensor(&run, "gpu0")["problem"].as_str().unwrap().contains("disagree"));
}

/// codecarbon#567: a job with one card of eight was charged for all.
#[test]
fn only_the_visible_cards_are_counted() {
    let node = node_with(&[MODERN; 8]);
    for (list, counted) in [("5", vec![5]), ("GPU-2a,MIG-7a-0", vec![2, 7]), ("", vec![])] {
        node.sh(&format!("CUDA_VISIBLE_DEVICES={list} hettime --json a.json sleep 0.2"))
            .expect(0, "hidden by CUDA_VISIBLE_DEVICES");
        let run = &node.json("a.json")["runs"][0];
        assert_eq!(
            (0..8).filter(|index| sensor(run, &format!("gpu{index}"))["counted"] == true).collect::<Vec<_>>(),
            counted
        );
        if counted.is_empty() {
            assert!(run["energy_j"].is_null());
        } else {
            assert_power(run, run, 200.0 * counted.len() as f64);
        }
    }
}

#[test]
fn a_card_that_only_others_hold_is_left_out() {
    let holders = ["pid 7001", "pid 7002", "pid 7001\npid 7002", "pid 7003", ""];
    let node = node_with(&holders.map(|holders| format!("{MODERN}{holders}")).each_ref().map(String::as_str));
    node.write("proc/7002/stat", "7002 (a) b) S 1 0");
    // The first process is made ours before the first look, and the third is in no /proc.
    node.sh("sh -c 'mkdir proc/7001; echo \"7001 (train) R $$ 0\" >proc/7001/stat; exec hettime --json a.json sleep 0.3'")
        .expect(0, "gpu1 (held only by other processes)");
    let run = &node.json("a.json")["runs"][0];
    assert_eq!(column(&run["sensors"], "counted"), json!([true, false, true, true, true, false]));
    assert_eq!(
        column(&run["sensors"], "sharing"),
        json!(["alone", "shared", "shared", "unknown", "alone", "unknown"])
    );
    assert_power(run, run, 800.0);
}

#[test]
fn a_hidden_card_that_the_command_takes_is_counted() {
    let node = node_with(&[MODERN, &format!("{MODERN}pid 7001")]);
    let adopt = r#"mkdir -p proc/7001; echo "7001 (train) R $$ 0" >proc/7001/stat"#;
    node.sh(&format!("{adopt}; CUDA_VISIBLE_DEVICES= exec hettime --json a.json sleep 0.3"))
        .expect(0, "over gpu1");
}

#[test]
fn the_counter_bridges_a_time_in_which_hettime_was_stopped() {
    let run = node_with(&[MODERN])
        .measure("sh -c 'sleep 0.2; kill -STOP $PPID; sleep 4; kill -CONT $PPID; sleep 2'");
    assert_power(&run, &run, 200.0);
    assert!(number(&sensor(&run, "gpu0")["gap_s"]) > 1.0);
}

#[test]
fn a_daemons_process_is_not_taken_for_a_strangers() {
    let node = node_with(&[&format!("{MODERN}pid 7002")]);
    node.write("proc/7002/stat", "7002 (train) S 1 0");
    node.sh("ln -s /bin/sleep docker");
    let run = node.measure("./docker 0.2");
    assert_eq!(
        (&sensor(&run, "gpu0")["counted"], &sensor(&run, "gpu0")["sharing"]),
        (&json!(true), &json!("unknown"))
    );
}

#[test]
fn a_card_that_is_lost_or_hangs_affects_only_itself() {
    let node = node_with(&[MODERN; 3]);
    let run = node.measure("sh -c 'sleep 0.3; echo lost 1 >>cards/1; echo hang 1 >>cards/2; sleep 1'");
    assert_power(&run, &run, 200.0);
    for id in ["gpu1", "gpu2"] {
        assert!(sensor(&run, id)["energy_j"].is_null() && number(&sensor(&run, id)["gap_s"]) > 0.9, "{run}");
    }
}

#[test]
fn the_counter_bridges_failed_reads() {
    let fail_for_a_while =
        "cp cards/0 sound; sleep 1.9; echo lost 1 >>cards/0; sleep 1.2; mv sound cards/0; sleep 2.5";
    let run = node_with(&[MODERN]).measure(&format!("sh -c '{fail_for_a_while}'"));
    assert_power(&run, &run, 200.0);
}

#[test]
fn a_card_that_hangs_from_the_start_leaves_the_others() {
    let run = node_with(&[MODERN, &format!("{MODERN}hang 1")]).measure("sleep 0.3");
    assert_power(&run, &run, 200.0);
    assert!(run["absent"].to_string().contains("the card does not answer"), "{run}");
}

#[test]
fn a_short_use_long_after_a_strangers_is_seen() {
    let node = node_with(&[&format!("{MODERN}pid 7002\n")]);
    node.write("proc/7002/stat", "7002 (other) S 1 0");
    node.write("free", MODERN);
    node.write(
        "work.sh",
        r#"sleep 0.3; cp free next; mv next cards/0; sleep 4.6; mkdir proc/7001; echo "7001 (train) R $PPID 0" >proc/7001/stat
        echo pid 7001 >>cards/0; sleep 1; mv free cards/0"#,
    );
    assert_eq!(sensor(&node.measure("sh work.sh"), "gpu0")["counted"], true);
}

#[test]
fn ranks_that_each_see_their_own_card_merge_however_long_they_ran() {
    let node = node_with(&[MODERN]);
    node.sh("hettime --record a.jsonl sleep 2 & sleep 0.3; hettime --record b.jsonl sleep 0.7; wait; sed -i s/GPU-0a/GPU-9a/ b.jsonl");
    node.sh("hettime --report a.jsonl b.jsonl --json job.json").expect(0, "gpu0, gpu0-2");
    let results = node.json("job.json");
    assert_near(
        &results["job"]["energy_j"],
        number(&results["runs"][0]["energy_j"]) + number(&results["runs"][1]["energy_j"]),
        0.01,
    );
}
