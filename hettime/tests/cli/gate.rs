//! The gate's verdicts and exit statuses.

use crate::node::*;

fn node_with_baseline() -> Node {
    let node = Node::with_cpu();
    node.sh("hettime -r 3 --json base.json ./burn 100").expect(0, "");
    node
}

#[test]
fn each_verdict_has_its_status() {
    let node = node_with_baseline();
    node.sh("hettime -r 3 --baseline base.json ./burn 101").expect(0, "Gate: pass");
    node.sh("hettime -r 3 --baseline base.json --json new.json ./burn 120").expect(10, "Gate: regression");
    assert_eq!(node.json("new.json")["gate"][0]["verdict"], "regression");
    node.sh("hettime --report new.json --baseline base.json --threshold 30%").expect(0, "Gate: pass");
    node.sh("hettime -r 3 --baseline base.json -c 'echo >>count; ./burn $((65 + 20 * $(wc -l <count)))'")
        .expect(11, "Gate: inconclusive");
}

#[test]
fn what_cannot_be_measured_never_passes() {
    let node = node_with_baseline();
    node.sh("hettime -r 2 --baseline base.json sleep 0.05").expect(12, "no figure for energy");
    node.sh("hettime -r 2 --baseline base.json -c './burn 1; exit 10'").expect(12, "a run failed");
    node.sh("hettime -r 2 --baseline base.json --region solve ./burn 1").expect(12, "no region \"solve\"");
    node.sh("hettime --baseline base.json --only host touch ran").expect(12, "no energy sensor");
    node.sh("hettime --baseline missing.json touch ran").expect(125, "cannot read missing.json");
    assert!(!node.path("ran").exists());
}

#[test]
fn a_baseline_from_other_hardware_is_refused() {
    let node = node_with_baseline();
    node.write("proc/cpuinfo", "model name : Another CPU\n");
    node.sh("hettime --baseline base.json touch ran").expect(13, "Another CPU here");
    assert!(!node.path("ran").exists());
    let second_socket = "rm proc/cpuinfo; cd sys/class/powercap; cp -r intel-rapl:0 intel-rapl:1; echo package-1 >intel-rapl:1/name; ln -sf ../intel-rapl:0/energy_uj intel-rapl:1";
    node.sh(second_socket).expect(0, "");
    node.sh("hettime -r 2 --baseline base.json ./burn 50").expect(13, "other hardware");
}

#[test]
fn a_saving_that_comes_from_a_fault_never_passes() {
    let node = node_with_baseline();
    node.sh("hettime -i -r 2 --baseline base.json -c './burn 1; false'").expect(12, "ended with status 1");
    node.sh("hettime -r 2 --baseline base.json -c './burn 1; sleep 1.5'").expect(12, "a sensor was at fault");
    let marked = "echo begin a >>$HETTIME_MARKS; ./burn 9";
    node.sh(&format!("hettime -r 2 --json a.json -c '{marked}'")).expect(0, "");
    let sometimes = format!("[ -e ran ] && exec ./burn 9; touch ran; {marked}");
    node.sh(&format!("hettime -r 2 --baseline a.json --region a -c '{sometimes}'"))
        .expect(12, "only 1 of 2 runs");
}
