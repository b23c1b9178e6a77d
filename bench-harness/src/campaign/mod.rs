//! `hetbench run`: every workload at each size, in each variant, on each device.

mod bench;
mod plan;

use crate::energy::Energy;
use crate::part::Part;
use crate::progress::say;
use crate::results::{self, Journal};
use crate::{catalogue, cli, crew, report};
use anyhow::{Result, ensure};
use bench::Bench;
use hetruntime::HostProgram;
use plan::{Planner, Run};

/// Returns whether no row has a fault.
pub fn run(options: &cli::Run) -> Result<bool> {
    let (method, out) = (&options.method, &options.method.out);
    let workloads = catalogue::load(&options.workloads)?;
    for wanted in &options.variants {
        let mut variants = workloads.iter().flat_map(|(_, manifest)| &manifest.variants);
        ensure!(
            variants.any(|variant| variant.name == *wanted),
            "there is no variant {wanted:?}; `hetbench workloads` lists them"
        );
    }
    let part =
        options.part.map_or_else(Part::of_slurm_array, |part| Ok(Some(part)))?.filter(|part| part.count > 1);
    let mut energy = Energy::open(&method.metering)?;
    let all_devices = crew::devices()?;
    let devices = crew::select(&all_devices, &method.devices)?;
    let compiler = HostProgram::compiler().unwrap_or_default();
    let planner =
        Planner { options, all_devices: &all_devices, devices: &devices, energy: &energy, compiler };
    let mut cases = planner.cases(&workloads, part)?;
    for (_, manifest) in workloads.iter().filter(|_| !devices.is_empty()) {
        if cases.iter().any(|case| case.manifest.name == manifest.name && case.runs.len() == 1) {
            say(&format!(
                "No chosen variant of {} is meant for these devices; only its baseline runs.",
                manifest.name
            ));
        }
    }

    let (mut journal, known) = Journal::open(out, part)?;
    if !options.fresh {
        let known = known.into_iter().map(|row| (row.key(), row)).collect();
        cases.iter_mut().for_each(|case| case.resume(&known));
    }
    let rounds_left: Vec<_> = cases.iter().flat_map(|case| &case.runs).map(Run::rounds_left).collect();
    let (planned, finished) = (rounds_left.len(), rounds_left.iter().filter(|&&left| left == 0).count());
    if let Some(Part { number, count }) = part {
        say(&format!("This is part {number} of {count}, with {planned} rows; --part 1/1 runs everything."));
    }
    if finished > 0 {
        say(&format!("{finished} of {planned} rows are there already; --fresh measures them again."));
    }
    if finished < planned {
        energy.measure_idle(&devices)?;
        let mut bench = Bench::new(
            options,
            &energy,
            &mut journal,
            rounds_left.iter().map(|&left| usize::from(left)).sum(),
        )?;
        let rounds = cases.iter().flat_map(|case| &case.runs).map(|run| run.rounds_wanted).max();
        for round in 1..=rounds.unwrap_or(0) {
            cases.iter_mut().try_for_each(|case| bench.measure_case(case, round))?;
        }
    }
    if planned > 0 {
        crate::print(&results::merge(std::slice::from_ref(out), out, |rows| report::publish(rows, out))?);
    }
    Ok(!cases.iter().flat_map(|case| &case.runs).flat_map(|run| &run.result).any(|row| row.status.is_fault()))
}
