//! A scratch folder that is both the working directory and the `HET_SYSROOT` of a test.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const HETTIME: &str = env!("CARGO_BIN_EXE_hettime");
pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");
pub const COUNTER: &str = "sys/class/powercap/intel-rapl:0/energy_uj";

pub struct Node(TempDir);

pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32, message: &str) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.err);
        assert!(self.err.contains(message), "no {message:?} in:\n{}", self.err);
        self
    }
}

impl Node {
    /// A machine without any sensor.
    pub fn bare() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A machine with one CPU package, whose counter `./burn JOULES` moves.
    pub fn with_cpu() -> Self {
        let node = Self::bare();
        node.write("sys/class/powercap/intel-rapl:0/name", "package-0\n");
        node.write("sys/class/powercap/intel-rapl:0/max_energy_range_uj", "262143328850\n");
        node.write(COUNTER, "5000000\n");
        node.write(
            "burn.sh",
            &format!(
                "sleep 0.05; echo $(($(cat {COUNTER}) + $1 * 1000000)) >next; mv next {COUNTER}; sleep 0.05"
            ),
        );
        node.sh("(echo '#!/bin/sh'; cat burn.sh) >burn; chmod +x burn");
        node
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A program in this node's environment, with `hettime` on its path.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path =
            format!("{}:{}", Path::new(HETTIME).parent().unwrap().display(), std::env::var("PATH").unwrap());
        command
            .current_dir(&self.0)
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.0.path())
            .env("HET_SYSROOT", self.0.path());
        command
            .env("CRATE", CRATE)
            .env("PYTHONPATH", format!("{CRATE}/../python"))
            .env("PYTHONDONTWRITEBYTECODE", "1");
        command.env("LD_LIBRARY_PATH", self.0.path()).env("FAKE_NVML", self.path("cards"));
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.command("bash").args(["-c", line]).output().unwrap().into()
    }

    /// Runs `hettime --json` with these further arguments, and gives its first run.
    #[track_caller]
    pub fn measure(&self, arguments: &str) -> Value {
        self.sh(&format!("hettime --json out.json {arguments}")).expect(0, "");
        self.json("out.json")["runs"][0].take()
    }

    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.path(name).exists());
    }

    /// Moves the CPU's counter at a steady power until the guard is dropped.
    pub fn draw(&self, watts: f64) -> Drawing {
        let (stop, counter, next) =
            (Arc::new(AtomicBool::new(false)), self.path(COUNTER), self.path("drawn"));
        let (stopped, began) = (stop.clone(), Instant::now());
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                fs::write(&next, format!("{:.0}\n", 5e6 + began.elapsed().as_secs_f64() * watts * 1e6))
                    .unwrap();
                fs::rename(&next, &counter).unwrap();
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        Drawing(stop, Some(thread))
    }
}

pub struct Drawing(Arc<AtomicBool>, Option<std::thread::JoinHandle<()>>);

impl Drop for Drawing {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
        self.1.take().map(std::thread::JoinHandle::join);
    }
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, part: f64) {
    assert!(
        (number(value) - expected).abs() <= part * expected,
        "{value} is not within {part} of {expected}"
    );
}

#[track_caller]
pub fn sensor<'a>(run: &'a Value, id: &str) -> &'a Value {
    run["sensors"].as_array().unwrap().iter().find(|sensor| sensor["id"] == id).unwrap()
}

/// One field of each entry of a list.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}
