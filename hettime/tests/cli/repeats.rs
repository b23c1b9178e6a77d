//! Repeats, comparisons and idle power.

use crate::node::*;
use serde_json::json;

#[test]
fn commands_run_interleaved_after_their_warm_up_and_are_compared() {
    let node = Node::with_cpu();
    let line =
        "hettime -w 1 -r 3 --json a.json --plot a.svg -c 'printf a; ./burn 10' -c 'printf b; ./burn 25'";
    assert_eq!(node.sh(line).expect(0, "Relative to printf a").out, "ababbaab");
    let summaries = &node.json("a.json")["summaries"];
    assert_eq!(column(summaries, "runs"), json!([3, 3]));
    assert_near(&summaries[0]["energy_j"]["median"], 10.0, 0.05);
    assert_near(&summaries[1]["energy_j"]["ratio"], 2.5, 0.05);
    assert!(node.read("a.svg").contains("printf b; ./burn 25"));
}

#[test]
fn parameters_go_into_the_arguments_and_the_environment_as_text() {
    let node = Node::bare();
    let ran = node
        .sh(r#"hettime -r 1 -p 'A=1,$(x) {B}' -p B=7 -- sh -c 'echo "$0 ${B}"' {A}"#)
        .expect(0, "B=7 sh -c");
    assert_eq!(ran.out, "1 7\n$(x) {B} 7\n");
    node.sh("hettime -p 'A=x;touch ran' -c 'echo {A}'").expect(125, "the shell would interpret");
}

#[test]
fn long_commands_are_told_apart_by_what_differs() {
    let line = "hettime -r 2 -p N=1,22 -- true --some-long-option --size {N} --another-long-option";
    Node::bare().sh(line).expect(0, "  … 22 …  ");
}

#[test]
fn an_outlier_is_flagged() {
    let node = Node::with_cpu();
    node.sh(
        "hettime -r 6 --json a.json -c 'echo >>count; [ $(wc -l <count) = 4 ] && ./burn 90 || ./burn 10'",
    )
    .expect(0, "outlying runs");
    let outliers = &node.json("a.json")["summaries"][0]["energy_j"]["outliers"];
    assert!(outliers.as_array().unwrap().contains(&json!(4)), "{outliers}");
}

#[test]
fn repeats_stop_at_the_precision_or_say_that_it_was_missed() {
    let node = Node::with_cpu();
    node.sh("hettime --precision 20% --json a.json ./burn 10").expect(0, "(5 runs)");
    node.sh("hettime --precision 1% -r 6 -c 'echo >>count; ./burn $(wc -l <count)'")
        .expect(0, "precision of ± 1.00 % was not reached");
}

#[test]
fn a_failure_ends_the_series_unless_it_is_ignored() {
    let node = Node::bare();
    let third_fails = "-c 'echo >>count; [ $(wc -l <count) != 3 ] || exit 7'";
    node.sh(&format!("hettime -r 5 {third_fails}")).expect(7, "Left out: 1 run that failed");
    node.sh(&format!("rm count; hettime -r 5 -i {third_fails}")).expect(0, "(5 runs)");
}

#[test]
fn finished_runs_survive_an_interruption() {
    let node = Node::with_cpu();
    for (signal, status, runs) in [("TERM", 143, 3), ("KILL", 137, 2)] {
        let third = format!(
            "[ $(wc -l <count) != 3 ] || {{ rm $HETTIME_MARKS $HETTIME_TIMED_MARKS; kill -{signal} $PPID; exec sleep 1; }}"
        );
        node.sh(&format!("rm -f count; hettime -r 9 --json a.json -c 'echo >>count; {third}; ./burn 10; sleep 0.5'; exit $?")).expect(status, "");
        let results = node.json("a.json");
        assert_eq!(
            (results["runs"].as_array().unwrap().len(), &results["summaries"][0]["runs"]),
            (runs, &json!(2))
        );
    }
}

#[test]
fn energy_above_idle_stands_beside_the_total() {
    let node = Node::with_cpu();
    let _drawing = node.draw(50.0);
    let run = node.measure("--idle=1s sh -c 'echo begin all >>$HETTIME_MARKS; sleep 1'");
    for figures in [&run, sensor(&run, "cpu0"), &run["regions"][0]] {
        assert_near(&figures["energy_j"], 50.0 * number(&run["wall_s"]), 0.15);
        assert!(number(&figures["above_idle_j"]).abs() < 7.0, "{figures}");
    }
    assert_eq!(node.json("out.json")["idle"][0]["idle"], true);
}

#[test]
fn a_run_that_was_paused_is_left_out() {
    let pause_once = "[ -e ran ] || { touch ran; kill -STOP $PPID; sleep 0.2; kill -CONT $PPID; }";
    Node::bare().sh(&format!("hettime -r 3 -c '{pause_once}'")).expect(0, "(2 runs)");
}
