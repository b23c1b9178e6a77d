//! Recordings give the live figures again, and survive being cut.

use crate::node::*;

const WORK: &str =
    "import hettime, time\nfor _ in range(20):\n    with hettime.region('step'): time.sleep(0.06)";

#[test]
fn a_report_repeats_the_live_figures_exactly() {
    let node = Node::with_cpu();
    node.write("work.py", WORK);
    let _drawing = node.draw(80.0);
    node.sh(
        "set -e; hettime --idle=100ms --runs 2 --record a.jsonl --json a.json --csv a.csv -o a.txt python3 work.py
        hettime --report a.jsonl --json b.json --csv b.csv -o b.txt
        hettime --report <(cat a.json) --json c.json --csv c.csv -o c.txt",
    )
    .expect(0, "");
    for (copy, form) in
        ["b", "c"].into_iter().flat_map(|copy| ["json", "csv", "txt"].map(|form| (copy, form)))
    {
        assert_eq!(node.read(&format!("a.{form}")), node.read(&format!("{copy}.{form}")), "{copy}.{form}");
    }
    node.write(
        "read.py",
        "import pandas; t = pandas.read_json('a.jsonl', lines=True); print((t.event == 'mark').sum())",
    );
    assert_eq!(node.sh("/usr/bin/python3 read.py").out, "80\n");
}

#[test]
fn after_kill_9_all_but_the_last_moments_can_be_read() {
    let node = Node::with_cpu();
    let _drawing = node.draw(80.0);
    node.sh(
        "hettime --record a.jsonl sh -c 'sleep 4; kill -9 $PPID; rm $HETTIME_MARKS $HETTIME_TIMED_MARKS'",
    );
    node.sh("hettime --report a.jsonl --json a.json").expect(0, "The recording was cut");
    let run = &node.json("a.json")["runs"][0];
    assert!(run["cut"] == true && run["exit_code"].is_null() && number(&run["wall_s"]) > 2.0, "{run}");
    assert_near(&run["energy_j"], 80.0 * number(&run["wall_s"]), 0.1);
}

#[test]
fn a_full_disk_cuts_the_recording_and_not_the_run() {
    let node = Node::with_cpu();
    let _drawing = node.draw(80.0);
    node.sh("ulimit -f 6; hettime --period 10ms --record a.jsonl sleep 1")
        .expect(125, "what came before that can be read");
    node.sh("hettime --report a.jsonl").expect(0, "The recording was cut");
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let node = Node::bare();
    node.sh("hettime --record a.jsonl --json a.json true").expect(0, "");
    for (making, message) in [
        ("echo time,power", "neither a recording nor JSON results"),
        ("true", "neither a recording nor JSON results"),
        ("head -1 a.jsonl", "ends before its first run"),
        ("sed '1s/:1/:2/' a.jsonl", "version 2"),
        ("sed '2s/: 1/: 2/' a.json", "version 2"),
        ("sed '3s/t_s/time/' a.jsonl", "line 3 is damaged"),
        ("head -20 a.json", "not as `hettime --json` wrote it"),
    ] {
        node.sh(&format!("{making} >bad; hettime --report bad")).expect(125, message);
    }
    for making in [
        "sed 's/$/\\r\\n/' a.jsonl",
        "printf '\\xef\\xbb\\xbf' | cat - a.json",
        "printf '\\xef\\xbb\\xbf' | cat - a.jsonl",
    ] {
        node.sh(&format!("{making} >good; hettime --report good --json b.json; cmp a.json b.json"))
            .expect(0, "");
    }
}

#[test]
fn a_pipe_that_is_not_read_holds_up_no_sensor() {
    let node = Node::with_cpu();
    node.write(
        "work.py",
        "import hettime, time\nfor _ in range(2000):\n    with hettime.region('step'): pass\ntime.sleep(1.5)",
    );
    let _drawing = node.draw(80.0);
    let run =
        node.measure("--record >(until [ -s out.json ]; do sleep 0.1; done; cat >a.jsonl) python3 work.py");
    assert!(sensor(&run, "cpu0")["problem"].is_null(), "{run}");
}

#[test]
fn ignored_failures_are_counted_in_a_report_too() {
    let node = Node::bare();
    node.sh("hettime -i -r 2 --record a.jsonl -o /dev/null -c '[ ! -e ran ] && touch ran'; hettime --report a.jsonl").expect(0, "Counted all the same: 1 run");
}

/// The files are as that version wrote them, and are never written anew.
#[test]
fn results_and_recordings_of_version_1_open_whole() {
    let node = Node::bare();
    let stored: serde_json::Value = serde_json::from_str(include_str!("formats/version-1.json")).unwrap();
    for form in ["json", "jsonl"] {
        node.sh(&format!("hettime --report $CRATE/tests/cli/formats/version-1.{form} --json a.json"))
            .expect(0, "(2 runs)");
        let read = node.json("a.json");
        for figure in
            ["wall_s", "energy_j", "above_idle_j", "user_s", "regions/0/energy_j", "sensors/0/power_w/mean"]
        {
            let figure = format!("/runs/1/{figure}");
            assert_near(read.pointer(&figure).unwrap(), number(stored.pointer(&figure).unwrap()), 0.02);
        }
    }
}
