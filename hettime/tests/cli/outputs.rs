//! What is written, and that nothing is lost by it.

use crate::node::*;

const TRACE: &str = "\"$CRATE/../meter/tests/traces/h200-bursts.jsonl\"";

#[test]
fn the_report_of_a_real_run() {
    let node = Node::bare();
    node.sh(&format!("hettime --report {TRACE} -o a.txt --markdown a.md")).expect(0, "");
    insta::assert_snapshot!(node.read("a.txt"));
    assert!(node.read("a.md").contains("| gpu0   | NVIDIA H200 |"));
}

#[test]
fn an_unwritable_path_is_refused_before_the_command_and_spares_other_files() {
    let node = Node::bare();
    node.write("old.json", "precious");
    node.write("old.jsonl", "precious");
    for option in ["--csv", "--markdown", "--plot", "-o"] {
        let line = format!("hettime --json old.json --record old.jsonl {option} no/such/file touch ran");
        node.sh(&line).expect(125, "cannot write no/such/file");
    }
    node.sh("hettime --csv new.csv --record . touch ran").expect(125, "Is a directory");
    node.sh("hettime --json old.json --csv ./old.json touch ran").expect(125, "would be written over");
    node.sh("hettime --report old.jsonl --json old.jsonl").expect(125, "would be written over");
    node.sh("hettime --json old.json --record old.jsonl no-such-program").expect(127, "cannot run");
    node.sh("hettime --idle=100ms --record old.jsonl no-such-program").expect(127, "cannot run");
    assert_eq!(node.sh("ls -A; cat old.json old.jsonl").out, "old.json\nold.jsonl\npreciousprecious");
}

#[test]
fn a_failed_write_is_told_of_and_the_report_still_comes() {
    let ran = Node::bare()
        .sh("hettime -o /dev/full --record /dev/full true")
        .expect(125, "cannot write /dev/full: No space left");
    assert!(ran.err.contains("real "));
}

#[test]
fn stdout_can_take_an_output_after_the_commands_own() {
    let node = Node::bare();
    node.sh("hettime --csv - echo first >a; hettime --csv /dev/stdout echo first >b").expect(0, "");
    assert!(["a", "b"].iter().all(|file| node.read(file).starts_with("first\nscope,run,")));
}

#[test]
fn csv_has_the_same_columns_everywhere_and_names_stay_text() {
    let node = Node::with_cpu();
    node.write("work.sh", r#"printf 'begin =1+1,"\033[2J<b>|\n' >>"$HETTIME_MARKS"; ./burn 4"#);
    let ran = node
        .sh(&format!(
            "hettime --csv a.csv --markdown a.md sh work.sh && hettime --report {TRACE} --csv b.csv"
        ))
        .expect(0, "");
    assert_eq!(node.read("a.csv").lines().next(), node.read("b.csv").lines().next());
    assert!(!ran.err.contains('\x1b') && node.read("a.md").contains(r"\<b\>\|"));
    let script = "import pandas; t = pandas.read_csv('a.csv'); print(t.region.dropna().iloc[0], round(t.energy_j[0]), t.sharing[0])";
    node.write("read.py", script);
    assert_eq!(node.sh("/usr/bin/python3 read.py").out, "'=1+1,\"\\u{1b}[2J<b>| 4 unknown\n");
}

#[test]
fn one_run_is_plotted_as_power_over_time_live_and_from_its_recording() {
    let node = Node::with_cpu();
    node.write("work", "for i in 1 2; do echo 'begin <b>' >>$HETTIME_MARKS; ./burn 10; echo 'end <b>' >>$HETTIME_MARKS; done");
    node.sh("hettime --plot live.svg --record run.jsonl --json run.json sh work").expect(0, "");
    node.sh("hettime --report run.jsonl --plot later.svg").expect(0, "");
    let svg = node.read("live.svg");
    assert!(["power (W)", "cpu0", "&lt;b&gt;"].iter().all(|text| svg.contains(text)), "{svg}");
    assert_eq!(svg, node.read("later.svg"));
    // Results hold no readings, so they give the plot that compares runs.
    node.sh("hettime --report run.json --plot bars.svg").expect(0, "");
    assert!(node.read("bars.svg").starts_with("<svg") && node.read("bars.svg") != svg);
}
