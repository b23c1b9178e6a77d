//! What `hettime` needs to know of launchers: being started by one, and being wrapped around one.

use crate::plan::substitute;
use hetmeter::{Launch, Meter, Scope, Sensors, Sysroot};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The variables for a rank and for the number of ranks. MPI's come first, since under `mpirun`
/// in an allocation Slurm's describe its daemons.
const RANK_VARIABLES: [(&str, &str); 6] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", "PALS_NRANKS"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("RANK", "WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];
/// Programs that may start work on other nodes.
const LAUNCHERS: [&str; 10] =
    ["srun", "mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun", "ibrun", "flux", "deepspeed"];
/// Programs whose work is done by a daemon's children and not by their own.
const DELEGATORS: [&str; 12] = [
    "srun",
    "aprun",
    "jsrun",
    "flux",
    "docker",
    "docker-compose",
    "podman",
    "nerdctl",
    "systemd-run",
    "ray",
    "ollama",
    "curl",
];

/// The variables that tell one launch from the next, in the same order.
const STEP_VARIABLES: [&str; 3] = ["OMPI_MCA_ess_base_jobid", "SLURM_STEP_ID", "PMIX_NAMESPACE"];

/// This process's rank, and the launch that it is part of.
pub fn rank() -> Option<(u32, Launch)> {
    let variable = |name| std::env::var(name).ok();
    let number = |name| variable(name)?.parse().ok();
    let (rank, ranks) = RANK_VARIABLES.into_iter().find_map(|(rank, size)| number(rank).zip(number(size)))?;
    Some((
        rank,
        Launch { job: variable("SLURM_JOB_ID"), step: STEP_VARIABLES.into_iter().find_map(variable), ranks },
    ))
}

/// The program of `command` that is one of `programs`, also behind `env`, `sudo` or `sh -c`.
fn find(command: &[String], programs: &[&'static str]) -> Option<&'static str> {
    let base =
        |word: &str| word.rsplit('/').next().unwrap_or(word).split('.').next().unwrap_or(word).to_owned();
    let is_wrapper = ["env", "sudo", "sh", "bash", "nice", "timeout", "numactl", "taskset"]
        .contains(&base(command.first()?).as_str());
    let mut words =
        command.iter().take(if is_wrapper { usize::MAX } else { 1 }).flat_map(|word| word.split_whitespace());
    words.find_map(|word| programs.iter().copied().find(|program| base(word) == *program))
}

pub fn scope(command: &[String]) -> Scope {
    if find(command, &DELEGATORS).is_some() { Scope::Delegated } else { Scope::ProcessTree }
}

/// What to tell the user who wrapped `hettime` around a launcher.
pub fn launcher_warning(command: &[String]) -> Option<String> {
    let spans_nodes = |word: &String| word.starts_with("--nnodes") && word != "--nnodes=1";
    let launcher = find(command, &LAUNCHERS)
        .or(find(command, &["torchrun"]).filter(|_| command.iter().any(spans_nodes)))?;
    Some(format!(
        "this covers this node only; for the whole job run `{launcher} hettime --record run.jsonl -- ...`, then `hettime --report run.*.jsonl`"
    ))
}

/// Fills in an output's name. Among several ranks, a name that does not tell them apart gets the
/// host, the launch and the rank before its extension.
pub fn output_name(path: &Path) -> PathBuf {
    let (rank, launch) = rank().unwrap_or_default();
    let has = |placeholder: &str| path.to_string_lossy().contains(placeholder);
    if launch.ranks <= 1 && !has("{") {
        return path.to_owned();
    }
    let values = [
        ("host", Some(Meter::new(Sensors::none(&Sysroot::from_env())).machine().host.clone())),
        ("job", launch.job.or(std::env::var("SLURM_JOB_ID").ok())),
        ("step", launch.step),
        ("rank", Some(rank.to_string())),
    ];
    let mut template = path.to_owned();
    if let Some(stem) = path.file_stem().filter(|_| launch.ranks > 1 && !has("{rank}")) {
        let mut name = OsString::from(stem);
        let known = values.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| format!("{{{name}}}"));
        known
            .filter(|placeholder| !has(placeholder))
            .for_each(|placeholder| name.push(format!(".{placeholder}")));
        template.set_file_name(name);
        template.add_extension(path.extension().unwrap_or_default());
    }
    substitute(
        template.as_os_str(),
        &values.map(|(name, value)| (name, value.unwrap_or("0".into()).replace('/', "_"))),
    )
    .into()
}
