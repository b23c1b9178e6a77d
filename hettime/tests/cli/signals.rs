//! Each signal reaches the command exactly once.

use crate::node::*;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

/// Notes every signal at once, so that two never merge, and ends when the file `done` appears.
const NOTER: &str = r#"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static int notes;
static void note(int number) { dprintf(notes, "%d\n", number); }
int main(int argc, char **argv) {
    if (argc > 1) setsid();
    for (int number = 1; number < 16; number++) signal(number, note);
    notes = open("notes", O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (access("done", F_OK)) usleep(1000);
    return !isatty(0) * 3;
}"#;
const SIGNALS: [Signal; 6] = [SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGUSR1];

fn node_with_noter() -> Node {
    let node = Node::bare();
    node.write("noter.c", NOTER);
    node.sh("cc noter.c -o noter").expect(0, "");
    node
}

fn arrives_once(arguments: &[&str], send: impl Fn(Pid, Signal)) {
    let node = node_with_noter();
    let mut command = node.command(HETTIME);
    let hettime = command
        .arg("./noter")
        .args(arguments)
        .process_group(0)
        .stdin(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    node.wait_for("notes");
    for (earlier, signal) in SIGNALS.into_iter().enumerate() {
        send(Pid::from_raw(hettime.id() as i32), signal);
        wait_until("the signal", || node.read("notes").lines().count() > earlier);
        std::thread::sleep(Duration::from_millis(150));
    }
    node.write("done", "");
    Ran::from(hettime.wait_with_output().unwrap()).expect(3, "real");
    assert_eq!(node.read("notes"), SIGNALS.map(|signal| format!("{}\n", signal as i32)).concat());
}

#[test]
fn when_only_hettime_is_signalled() {
    arrives_once(&[], |pid, signal| kill(pid, signal).unwrap());
}

#[test]
fn when_the_group_is_signalled() {
    arrives_once(&[], |pid, signal| killpg(pid, signal).unwrap());
}

#[test]
fn when_the_command_has_left_the_group() {
    arrives_once(&["setsid"], |pid, signal| killpg(pid, signal).unwrap());
}

#[test]
fn when_ctrl_c_is_typed_at_a_terminal() {
    let node = node_with_noter();
    let ran = node.sh(
        "T='tmux -S socket'; $T new-session -d 'trap : INT; hettime ./noter 2>report; echo $? >next; mv next status'
        until [ -e notes ]; do sleep 0.01; done; $T send-keys C-c
        until [ -s notes ]; do sleep 0.01; done; sleep 0.2; touch done
        until [ -e status ]; do sleep 0.01; done; cat notes status report",
    );
    assert!(ran.out.starts_with("2\n0\nhettime: ./noter"), "{}", ran.out);
}

#[test]
fn nothing_is_left_behind() {
    let node = Node::bare();
    let ran = node.sh("hettime sh -c 'echo $HETTIME_MARKS $HETTIME_TIMED_MARKS; sleep 0.1; cat /proc/$PPID/task/*/children'");
    let (files, children) = ran.out.split_once('\n').unwrap();
    let left = files
        .split(' ')
        .map(String::from)
        .chain(children.split_whitespace().map(|pid| format!("/proc/{pid}")));
    assert_eq!(left.map(|path| std::path::Path::new(&path).exists()).collect::<Vec<_>>(), [false; 4]);
}

#[test]
fn limits_and_real_time_signals_are_passed_on_too() {
    for name in ["XCPU", "RTMIN+2"] {
        let line = format!(
            "hettime bash -c 'trap \"exit 5\" {name}; kill -s {name} $PPID; for _ in $(seq 500); do sleep 0.02; done'"
        );
        Node::bare().sh(&line).expect(5, "exit status 5");
    }
}
