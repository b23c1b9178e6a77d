//! A node of files for the real binary to run on.

use hetmeter::Run;
use hetmeter::recording::Reader;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const HETMON: &str = env!("CARGO_BIN_EXE_hetmon");
const ZONE: &str = "sys/class/powercap/intel-rapl:0";

/// A folder that is a node's root, its user's configuration and the working directory.
pub struct Node(Arc<TempDir>);

impl Node {
    /// Its one processor draws 100 W.
    pub fn new() -> Self {
        let node = Self(Arc::new(TempDir::new().unwrap()));
        node.write(&format!("{ZONE}/name"), "package-0");
        node.write(&format!("{ZONE}/max_energy_range_uj"), "262143328850");
        node.write(&format!("{ZONE}/energy_uj"), "0");
        node.write("proc/sys/kernel/hostname", "testnode");
        let folder = Arc::downgrade(&node.0);
        std::thread::spawn(move || count_energy(&folder));
        node
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("LC_ALL", "C.UTF-8");
        command.envs(["HET_SYSROOT", "HOME", "XDG_CONFIG_HOME"].map(|name| (name, self.0.path())));
        command.current_dir(self.0.path());
        command
    }
}

fn count_energy(folder: &Weak<TempDir>) {
    let start = Instant::now();
    while let Some(folder) = folder.upgrade() {
        let new = folder.path().join("energy");
        fs::write(&new, (100 * start.elapsed().as_micros()).to_string()).unwrap();
        fs::rename(new, folder.path().join(ZONE).join("energy_uj")).unwrap();
        drop(folder);
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A process that does not outlive a failed test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Tries until it gives a value. What it gives otherwise is shown if it never does.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(state) => assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting:\n{state}"),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// The one run of a recording.
pub fn recorded(path: &Path) -> Run {
    let mut runs = Reader::new(BufReader::new(File::open(path).unwrap())).unwrap().runs(false).unwrap();
    assert_eq!(runs.len(), 1);
    runs.remove(0)
}
