//! The command cannot tell that it is wrapped.

use crate::node::*;
use std::os::unix::process::ExitStatusExt;

#[test]
fn arguments_and_streams_pass_through() {
    let line = r#"echo in | hettime -o /dev/null sh -c 'cat; printf %s "$1" | od -An -tx1; echo "$2" >&2' sh $'\xff\xfe' --runs"#;
    let ran = Node::bare().sh(line);
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("in\n ff fe\n", "--runs\n"));
}

#[test]
fn signal_state_and_descriptors_are_the_callers() {
    let probe = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let line = format!(
        "trap '' HUP CHLD; {probe}; ls /proc/self/fd 7</dev/null; echo; H='hettime --json a.json --record a.jsonl'; $H {probe}; $H ls /proc/self/fd 7</dev/null"
    );
    let ran = Node::with_cpu().sh(&line).expect(0, "");
    let (plain, wrapped) = ran.out.split_once("\n\n").unwrap();
    assert_eq!(plain, wrapped.trim_end());
}

#[test]
fn a_closed_stream_stays_closed_and_no_output_lands_in_another() {
    let node = Node::bare();
    node.sh("hettime --record a.jsonl -- sh -c 'test ! -e /proc/$$/fd/0' <&- 2>&-").expect(0, "");
    node.sh("hettime --report a.jsonl --json a.json").expect(0, "");
    assert_eq!(node.json("a.json")["runs"][0]["exit_code"], 0);
}

#[test]
fn the_exit_status_is_the_commands() {
    let node = Node::bare();
    node.write("plain", "not a program");
    node.sh("hettime sh -c 'exit 42'").expect(42, "exit status 42");
    node.sh("hettime no-such-program").expect(127, "cannot run no-such-program: No such file");
    node.sh("hettime ./plain").expect(126, "cannot run ./plain: Permission denied");
    node.sh("hettime --no-such-option true").expect(125, "--no-such-option");
    node.sh("hettime --json a.json").expect(125, "there is no command");
}

#[test]
fn death_by_signal_is_passed_on_after_the_report() {
    let node = Node::bare();
    for (name, number) in [("SEGV", 11), ("KILL", 9), ("PIPE", 13)] {
        let output = node
            .command(HETTIME)
            .args(["--json", "a.json", "sh", "-c", &format!("kill -{name} $$")])
            .output()
            .unwrap();
        assert_eq!((output.status.signal(), output.status.core_dumped()), (Some(number), false));
        assert!(Ran::from(output).err.contains(&format!("killed by SIG{name}")));
        assert_eq!(node.json("a.json")["runs"][0]["exit_code"], 128 + number);
    }
}

#[test]
fn without_sensors_time_and_memory_come_with_a_short_reason() {
    let node = Node::bare();
    node.write("proc/cpuinfo", "vendor_id : GenuineIntel\nflags : fpu hypervisor\n");
    let ran =
        node.sh("hettime --json a.json python3 -c 'x = b\"a\" * (64 << 20)'").expect(0, "virtual machine");
    assert!(
        ran.err.lines().count() <= 4 && ran.err.contains("Nothing on this machine cures that"),
        "{}",
        ran.err
    );
    let run = &node.json("a.json")["runs"][0];
    assert!(run["energy_j"].is_null() && run["energy_error_j"].is_null() && run["node_energy_j"].is_null());
    assert!((64.0..100.0).contains(&(number(&run["peak_memory_bytes"]) / 1048576.0)));
    assert!(number(&run["user_s"]) + number(&run["system_s"]) <= number(&run["wall_s"]) + 0.05);
}

#[test]
fn a_sensor_file_that_blocks_holds_up_nothing() {
    let node = Node::with_cpu();
    node.write("sys/class/powercap/intel-rapl:1/name", "package-1\n");
    node.sh("mkfifo sys/class/powercap/intel-rapl:1/energy_uj");
    let run = node.measure("./burn 7");
    assert_near(&run["energy_j"], 7.0, 0.05);
    assert_eq!(sensor(&run, "cpu1")["problem"], "the sensor stopped answering");
}

#[test]
fn sensors_can_be_chosen() {
    let node = Node::with_cpu();
    assert_near(&node.measure("--only CPU --period 10ms ./burn 3")["energy_j"], 3.0, 0.05);
    assert!(node.measure("--only host ./burn 3")["energy_j"].is_null());
    node.sh("hettime --only gpu7 touch ran").expect(125, "this node has: cpu0, host");
    assert!(!node.path("ran").exists());
}
