//! `hetbench` as its users run it, on PoCL.

mod campaigns;
mod compiled;
mod energy;
mod faults;
mod probe;
mod reports;
mod resuming;

use assert_cmd::Command;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

const MANIFEST: &str = r#"sizes = [64, 256]
[buffers]
x = { type = "float", length = "n", role = "in", random = [0, 1] }
y = { type = "float", length = "n", role = "out" }
[[steps]]
kernel = "twice"
global = "n"
"#;
const HOST: &str = "[host]\nrun = 'for (long i = 0; i < n; i++) y[i] = 2 * x[i]'\n";
const KERNEL: &str =
    "kernel void twice(global float *x, global float *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }";

type Row = HashMap<String, String>;

/// A user's folder, with a workload `own.toml` in it and an empty machine around it.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("own.toml", &format!("{MANIFEST}{HOST}"));
        folder.write("own.cl", KERNEL);
        folder.write("machine.toml", "");
        folder.write("root/proc/cpuinfo", "model name : Test CPU\n");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hetbench"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("SLURM_ARRAY_TASK_ID");
        command.env("HET_CACHE", env!("CARGO_TARGET_TMPDIR")).env("HET_SYSROOT", self.path("root"));
        command.env("HET_CONFIG", self.path("machine.toml"));
        command
    }

    /// `hetbench run` on the CPU into `out`, with as few repeats as possible.
    fn campaign(&self, arguments: &str) -> Command {
        let rounds = if arguments.contains("--rounds") { "" } else { "--rounds 1" };
        self.command(&format!("run --out out --device cpu --max-time 2ms {rounds} {arguments}"))
    }

    fn table(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    fn rows(&self) -> Vec<Row> {
        self.table("out/results.csv")
    }
}

/// Runs a command that must end with `status`, and returns all that it printed.
#[track_caller]
fn output(command: &mut Command, status: i32) -> String {
    let output = command.assert().code(status).get_output().clone();
    String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
}

#[track_caller]
fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("no {column} in {row:?}"))
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 1e-3, "{actual} is not {expected}");
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
