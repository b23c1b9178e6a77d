//! The screen, driven in tmux.

use crate::node::{HETMON, Node, eventually, recorded, signal};
use rustix::process::Signal;
use std::fs;

struct Tmux(Node);

impl Tmux {
    /// Types a command into a shell. `hetmon` stands for the binary, which leaves its id in `pid`.
    fn run(command: &str) -> Self {
        let tmux = Self(Node::new());
        tmux.0.write("hetmon", &format!("echo $$ > pid; exec '{HETMON}' \"$@\""));
        tmux.call(&["new", "-d", "-x", "100", "-y", "30", "bash --norc"]);
        tmux.keys(&[&command.replace("hetmon", "sh hetmon"), "Enter"]);
        tmux
    }

    fn call(&self, arguments: &[&str]) -> String {
        let output =
            self.0.command("tmux").args(["-u", "-S", "socket", "-f", "/dev/null"]).args(arguments).output();
        String::from_utf8(output.expect("tmux is installed").stdout).unwrap()
    }

    fn keys(&self, keys: &[&str]) {
        self.call(&[&["send-keys"], keys].concat());
    }

    fn shows(&self, text: &str) -> String {
        eventually(|| {
            let screen = self.call(&["capture-pane", "-p"]);
            if screen.contains(text) { Ok(screen) } else { Err(format!("{text}\n{screen}")) }
        })
    }

    fn pid(&self) -> u32 {
        fs::read_to_string(self.0.path("pid")).unwrap().trim().parse().unwrap()
    }

    fn is_restored(&self) {
        eventually(|| {
            let state = self.call(&["display", "-p", "#{alternate_on} #{cursor_flag}"]);
            if state.trim() == "0 1" { Ok(()) } else { Err(state) }
        });
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.call(&["kill-server"]);
    }
}

#[test]
fn the_demo_plays_and_answers_keys() {
    let tmux = Tmux::run("hetmon --demo --speed 100");
    assert!(tmux.shows("ended").contains("14.945 ± 0.07"));
    for (key, answer) in [
        ("3", "Temperature of gpu0"),
        ("+", "-10 s"),
        ("Left", "-25 s"),
        ("End", " now "),
        ("Space", "paused"),
        ("Down", "▶host"),
        ("Tab", "core 15"),
        ("?", "count energy from now"),
    ] {
        tmux.keys(&[key]);
        tmux.shows(answer);
    }
    tmux.call(&["resize-window", "-x", "30", "-y", "8"]);
    tmux.shows("hetmon needs 40×10");
}

#[test]
fn no_color_is_honoured() {
    for (variable, coloured) in [("NO_COLOR=", true), ("NO_COLOR=1", false)] {
        let tmux = Tmux::run(&format!("{variable} hetmon --demo --speed 100"));
        tmux.shows("ended");
        assert_eq!(tmux.call(&["capture-pane", "-p", "-e"]).contains("38;5;"), coloured);
    }
}

#[test]
fn the_terminal_is_restored_however_it_ends() {
    for ending in
        [Ok("q"), Ok("C-c"), Err(Signal::TERM), Err(Signal::INT), Err(Signal::QUIT), Err(Signal::HUP)]
    {
        let tmux = Tmux::run("before=$(stty -g); hetmon; [ $before = $(stty -g) ] && echo same$?");
        tmux.shows("q quit");
        ending.map_or_else(|ending| signal(tmux.pid(), ending), |key| tmux.keys(&[key]));
        tmux.shows("same0");
        tmux.is_restored();
    }
}

#[test]
fn a_damaged_recording_ends_with_a_message_on_a_restored_terminal() {
    let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/demo.jsonl");
    let tmux = Tmux::run("");
    tmux.0.write("bad", &fs::read_to_string(demo).unwrap().replacen(r#"{"event":"mark""#, "oops", 1));
    tmux.keys(&["sh hetmon --replay bad --speed 10", "Enter"]);
    tmux.shows("is damaged");
    tmux.is_restored();
}

#[test]
fn it_can_be_suspended_and_resumed() {
    let tmux = Tmux::run("hetmon");
    tmux.shows("q quit");
    tmux.keys(&["C-z"]);
    tmux.shows("Stopped");
    tmux.is_restored();
    tmux.keys(&["fg", "Enter"]);
    assert!(tmux.shows("q quit").contains("testnode"));
}

#[test]
fn a_hang_up_ends_it_and_its_recording_even_without_the_signal() {
    for prefix in ["", "trap '' HUP; "] {
        let tmux = Tmux::run(&format!("{prefix}hetmon --record run.jsonl"));
        tmux.shows("● rec");
        let stat = format!("/proc/{}/stat", tmux.pid());
        tmux.call(&["kill-server"]);
        eventually(|| {
            fs::read_to_string(&stat).ok().filter(|stat| !stat.contains(") Z")).map_or(Ok(()), Err)
        });
        assert!(!recorded(&tmux.0.path("run.jsonl")).cut);
    }
}

#[test]
fn a_key_records_live_power_and_marks() {
    let tmux = Tmux::run("hetmon -i 200ms --marks marks");
    tmux.shows("total of cpu0");
    let mark =
        |line: &str| tmux.0.command("sh").args(["-c", &format!("echo {line} >> marks")]).status().unwrap();
    mark("begin solve");
    tmux.shows("solve");
    tmux.keys(&["r"]);
    tmux.shows("● rec");
    tmux.keys(&["e"]);
    tmux.shows("Energy counts from now");
    tmux.shows("r stop");
    mark("end solve");
    mark("begin last");
    tmux.shows("last");
    tmux.keys(&["r"]);
    tmux.shows("The recording is stopped");
    tmux.keys(&["q"]);
    let screen = tmux.shows("hetmon: recorded");
    let run =
        recorded(&tmux.0.path(screen.split_whitespace().find(|word| word.ends_with(".jsonl")).unwrap()));
    let watts = run.energy.energy_j.unwrap() / run.wall_s;
    assert!(!run.cut && (80.0..120.0).contains(&watts.0), "{watts}");
    assert_eq!(run.region_total("solve").unwrap().count, 1);
    eventually(|| fs::read_link(tmux.0.path("marks")).map_or(Ok(()), |_| Err("the link is left".into())));
}
