//! Builds C programs with `cc` and with `hetcc`, and compares what they do.

mod driver;
mod fallback;
mod generator;
mod programs;
mod random;

use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const HETCC: &str = env!("CARGO_BIN_EXE_hetcc");
const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

/// Runs a command that must succeed, and returns its stdout and stderr.
fn run(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?} ended with {}:\n{err}", output.status);
    (out, err)
}

/// One program, built by both compilers.
struct Built {
    folder: TempDir,
    explanation: String,
    arguments: Vec<String>,
    expected: String,
}

impl Built {
    fn new(source: &Path, flags: &[&str], arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let build = |command: &mut Command, name: &str| {
            run(command
                .args(["-O2", "-ffp-contract=off"])
                .args(flags)
                .arg(source)
                .args(["-lm", "-o"])
                .arg(folder.path().join(name)))
            .1
        };
        build(&mut Command::new("cc"), "original");
        let explanation = build(Command::new(HETCC).arg("--explain"), "offloading");
        assert!(!explanation.contains("left to cc"), "{explanation}");
        let expected = run(Command::new(folder.path().join("original")).args(arguments)).0;
        Self {
            folder,
            explanation,
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
            expected,
        }
    }

    fn program(name: &str, flags: &[&str]) -> Self {
        Self::new(&Path::new(TESTS).join("programs").join(name), flags, &[])
    }

    fn command(&self, device: &str) -> Command {
        let mut command = Command::new(self.folder.path().join("offloading"));
        command
            .args(&self.arguments)
            .envs([("HET_DEVICE", device), ("HET_TRACE", "1")])
            .env("HET_CACHE", self.folder.path());
        command
    }

    fn fake_gpu(&self) -> PathBuf {
        let library = self.folder.path().join("fake_gpu.so");
        let flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-o"];
        run(Command::new("cc").arg(format!("{TESTS}/suite/fake_gpu.c")).args(flags).arg(&library));
        library
    }

    /// The command for the device that `fake_gpu.c` makes.
    fn on_fake_gpu(&self) -> Command {
        let mut command = self.command(std::env::var("HETCC_TEST_DEVICE").as_deref().unwrap_or("gpu"));
        command.envs(
            std::env::var_os("HETCC_TEST_DEVICE").is_none().then(|| ("OPENCL_DYLIB_PATH", self.fake_gpu())),
        );
        command
    }

    /// Checks that the command prints what `cc`'s program does, and returns its trace.
    fn agrees(&self, command: &mut Command) -> String {
        let (out, trace) = run(command);
        let difference = out.lines().zip(self.expected.lines()).find(|(got, expected)| got != expected);
        assert!(
            out == self.expected,
            "the output differs first in {difference:?}\n{}{trace}",
            self.explanation
        );
        trace
    }
}

/// The number of calls that ran on a device.
fn offloaded(trace: &str) -> usize {
    trace.matches(" launched, ").count()
}
