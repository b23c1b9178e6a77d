//! Ranks under real launchers, and the merging of their files.

use crate::node::*;
use serde_json::{Value, json};
use std::net::TcpListener;
use std::process::{Child, Stdio};

/// The time in which at least one of the runs was under way.
fn busy_time(results: &Value) -> f64 {
    let span = |run: &Value| {
        (number(&run["start_monotonic_s"]), number(&run["start_monotonic_s"]) + number(&run["wall_s"]))
    };
    let mut spans: Vec<_> = results["runs"].as_array().unwrap().iter().map(span).collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    spans
        .iter()
        .fold((0.0, 0.0), |(sum, reach): (f64, f64), span| {
            (sum + (span.1 - span.0.max(reach)).max(0.0), reach.max(span.1))
        })
        .0
}

/// Merges the files, and checks that the job's total is what a node of 100 W drew while it ran.
fn assert_merges_to_the_nodes(node: &Node, files: &str, runs: usize) -> Value {
    node.sh(&format!("hettime --report {files} --json job.json"))
        .expect(0, &format!("a job of {runs} runs on 1 node"));
    let results = node.json("job.json");
    assert_near(&results["job"]["energy_j"], 100.0 * busy_time(&results), 0.05);
    results
}

#[test]
fn four_staggered_ranks_under_open_mpi() {
    let node = Node::with_cpu();
    node.write("rank.sh", "sleep 0.$((OMPI_COMM_WORLD_RANK * 3)); exec hettime --record run.jsonl --json run.json sh -c 'echo begin work >>$HETTIME_MARKS; sleep 1.5'");
    let _drawing = node.draw(100.0);
    let mpirun = "mpirun --oversubscribe --allow-run-as-root --mca oob_tcp_if_include lo --mca plm isolated";
    node.sh(&format!("{mpirun} -n 4 sh rank.sh")).expect(0, "(rank 3 on ");
    assert_merges_to_the_nodes(&node, "run.*.[0-3].json", 4);
    let job = &assert_merges_to_the_nodes(&node, "run.*.[0-3].jsonl", 4)["job"];
    assert_eq!(job["region_totals"][0]["count"], 4);
    assert_near(&job["region_totals"][0]["energy_j"], number(&job["energy_j"]), 0.05);
    node.sh(&format!("{mpirun} -n 2 hettime --record run.jsonl true; hettime --report run.*.jsonl"))
        .expect(0, "from 2 launches");
    node.sh(&format!("hettime {mpirun} -n 2 true")).expect(0, "this covers this node only");
}

struct Daemons(Vec<Child>);

impl Drop for Daemons {
    fn drop(&mut self) {
        for daemon in &mut self.0 {
            let _ = nix::sys::signal::killpg(
                nix::unistd::Pid::from_raw(daemon.id() as i32),
                nix::sys::signal::SIGKILL,
            );
            let _ = daemon.wait();
        }
    }
}

fn start_slurm(node: &Node) -> Daemons {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [controller, worker] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let (folder, user) = (node.path("").display().to_string(), node.sh("id -un").out.trim().to_owned());
    let template = include_str!("slurm.conf")
        .replace("@CONTROLLER@", &controller.to_string())
        .replace("@WORKER@", &worker.to_string());
    node.write("slurm.conf", &template.replace("@FOLDER@", &folder).replace("@USER@", &user));
    node.sh("mkdir state spool; chmod 755 .; (umask 077; head -c 64 /dev/urandom >munge.key)").expect(0, "");
    let start = |line: &str| {
        let mut command = node.command("bash");
        command.args([
            "-c",
            &format!(
                "export SLURM_CONF=$PWD/slurm.conf PATH=$PATH:/usr/sbin; exec {line} >>daemons.log 2>&1"
            ),
        ]);
        std::os::unix::process::CommandExt::process_group(command.stdin(Stdio::null()), 0).spawn().unwrap()
    };
    let munge =
        "munged -F -f --key-file munge.key --socket $PWD/munge --pid-file munge.pid --seed-file munge.seed";
    let mut daemons = Daemons(vec![start(munge)]);
    node.wait_for("munge");
    daemons.0.extend(["slurmctld -D", "slurmd -D -N localhost"].map(start));
    wait_until("Slurm's node", || node.sh("SLURM_CONF=$PWD/slurm.conf sinfo -h -o %t").out.trim() == "idle");
    daemons
}

#[test]
fn consecutive_steps_of_a_slurm_job() {
    let node = Node::with_cpu();
    let _daemons = start_slurm(&node);
    node.write("rank.sh", "sleep 0.$((SLURM_PROCID * 3)); exec hettime --record run.jsonl sleep 1");
    let _drawing = node.draw(100.0);
    node.sh("export SLURM_CONF=$PWD/slurm.conf; timeout 120 salloc -O -n 3 sh -ec 'srun -O -n 3 sh rank.sh; srun -O -n 2 sh rank.sh'").expect(0, "");
    assert_merges_to_the_nodes(&node, "run.*.jsonl", 5);
}

#[test]
fn nodes_are_summed_and_an_unmeasured_one_leaves_no_total() {
    let nodes = [("a", Node::with_cpu()), ("b", Node::with_cpu()), ("c", Node::bare())];
    let home = &nodes[0].1;
    for ((host, node), work) in nodes.iter().zip(["./burn 10", "./burn 32", "true"]) {
        node.write("proc/sys/kernel/hostname", host);
        node.sh(&format!("hettime --record {} {work}", home.path("on-{host}.jsonl").display())).expect(0, "");
    }
    home.sh("hettime --report on-[ab].jsonl on-a.jsonl --json job.json --csv job.csv --plot job.svg")
        .expect(0, "Job total 42");
    assert_eq!(column(&home.json("job.json")["job"]["nodes"], "host"), json!(["a", "b"]));
    assert!(home.read("job.csv").lines().nth(1).unwrap().starts_with("job,"));
    home.sh("hettime --report on-?.jsonl --json job.json").expect(0, "not measured on 1 node");
    assert!(home.json("job.json")["job"]["energy_j"].is_null());
}

#[test]
fn containers_of_one_node_count_once_and_missing_ranks_are_told_of() {
    let node = Node::with_cpu();
    node.write("proc/sys/kernel/random/boot_id", "one boot");
    node.sh("mkdir -p proc/1/ns; ln -s 'pid:[1]' proc/1/ns/pid");
    let _drawing = node.draw(100.0);
    node.sh("export WORLD_SIZE=4; RANK=0 hettime --record run.jsonl sleep 1 & sleep 0.2
        echo pod >proc/sys/kernel/hostname; RANK=3 hettime --record run.jsonl sleep 1; wait");
    let results = assert_merges_to_the_nodes(&node, "run.*.jsonl", 2);
    assert!(results["job"]["warnings"].to_string().contains("only 2 of 4 ranks"));
}
