//! Workers that answer, crash and hang.

use hetruntime::isolation::{Lost, Worker};
use std::process::Command;
use std::time::Duration;

const PATIENT: Duration = Duration::from_secs(60);

fn worker(script: &str) -> Worker {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    Worker::start(command).unwrap()
}

#[test]
fn what_a_worker_prints_is_no_answer_but_explains_its_crash() {
    let mut worker = worker("read n; echo trouble; echo $((n + 1)) >&0; kill -SEGV $$");
    worker.send(&41).unwrap();
    assert_eq!(worker.receive::<u32>(PATIENT).unwrap(), 42);
    let message = worker.receive::<u32>(PATIENT).unwrap_err().to_string();
    assert!(message.contains("SIGSEGV") && message.ends_with("trouble"), "{message}");
}

#[test]
fn a_silent_worker_is_killed() {
    let mut worker = worker("echo $$ >&0; exec sleep 600");
    let process: u32 = worker.receive(PATIENT).unwrap();
    assert!(matches!(worker.receive::<u32>(Duration::from_millis(20)), Err(Lost::TimedOut(_))));
    assert!(!std::path::Path::new(&format!("/proc/{process}")).exists());
}
