//! `hetbench run`: every workload at each size, in each variant, on each device.
//!
//! A case is one workload at one size. Its baseline runs first and leaves the reference for the other rows.

use crate::catalogue::{self, Source};
use crate::cli::{self};
use crate::crew::{self, Crew, Failure, HOST};
use crate::energy::Energy;
use crate::part::Part;
use crate::progress::{Progress, say};
use crate::protocol::{Outcome, RowTask, Task};
use crate::repeat::Goal;
use crate::results::{self, Journal};
use crate::row::{Key, Row, Status};
use crate::{report, table};
use anyhow::{Context, Result, bail, ensure};
use hetruntime::{Device, DeviceKind, Manifest, Type, digest};
use std::collections::HashMap;
use std::path::Path;

struct Case<'a> {
    source: &'a Source,
    manifest: &'a Manifest,
    size: i64,
    /// The baseline first.
    runs: Vec<Run<'a>>,
    /// The baseline's row, if an earlier campaign left it.
    known_baseline: Option<Row>,
}

struct Run<'a> {
    /// `None` is the host version in C.
    device: Option<&'a Device>,
    variant: usize,
    /// With the columns that are known beforehand.
    row: Row,
}

/// Returns whether no row has a fault.
pub fn run(options: &cli::Run) -> Result<bool> {
    let method = &options.method;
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
    let planner = Planner { options, all_devices: &all_devices, devices: &devices, energy: &energy };
    let mut cases = planner.cases(&workloads, part)?;

    let (journal, known) = Journal::open(&method.out, part)?;
    let planned = cases.iter().map(|case| case.runs.len()).sum::<usize>();
    if !options.fresh {
        let known: HashMap<_, _> = known.into_iter().map(|row| (row.key(), row)).collect();
        cases.retain_mut(|case| case.drop_finished(&known));
    }
    let pending = cases.iter().map(|case| case.runs.len() - usize::from(case.known_baseline.is_some())).sum();
    if let Some(Part { number, count }) = part {
        say(&format!("This is part {number} of {count}, with {planned} rows; --part 1/1 runs everything."));
    }
    if pending < planned {
        say(&format!(
            "{} of {planned} rows are there already; --fresh measures them again.",
            planned - pending
        ));
    }
    let mut faults = 0;
    if pending > 0 {
        energy.measure_idle(&devices)?;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
        let reference = &scratch.path().join("reference");
        let (crew, progress) = (Crew::new(method.timeout), Progress::new(pending));
        let mut bench =
            Bench { options, energy: &energy, crew, journal: &journal, progress, reference, faults: 0 };
        cases.iter().try_for_each(|case| bench.measure_case(case))?;
        faults = bench.faults;
    }
    if planned > 0 {
        let out = &method.out;
        crate::print(&results::merge(std::slice::from_ref(out), out, |rows| report::publish(rows, out))?);
    }
    Ok(faults == 0)
}

struct Planner<'a, 'e> {
    options: &'a cli::Run,
    all_devices: &'a [Device],
    devices: &'a [Device],
    energy: &'e Energy<'e>,
}

impl<'a> Planner<'a, '_> {
    fn cases(&self, workloads: &'a [(Source, Manifest)], part: Option<Part>) -> Result<Vec<Case<'a>>> {
        let mut cases = Vec::new();
        for (number, (source, manifest)) in workloads.iter().enumerate() {
            let own_sizes = if self.options.method.quick { &manifest.quick_sizes } else { &manifest.sizes };
            let mut sizes =
                if self.options.sizes.is_empty() { own_sizes } else { &self.options.sizes }.clone();
            sizes.sort_unstable();
            sizes.dedup();
            for (place, size) in sizes.into_iter().enumerate() {
                let runs = self.runs(manifest, size)?;
                if part.is_none_or(|part| part.has(number, place)) {
                    cases.push(Case { source, manifest, size, runs, known_baseline: None });
                }
            }
        }
        Ok(cases)
    }

    fn runs(&self, manifest: &Manifest, size: i64) -> Result<Vec<Run<'a>>> {
        let (machine, method, variants) = (self.energy.machine(), &self.options.method, &manifest.variants);
        let (baseline_device, baseline_variant) = self.baseline(manifest)?;
        let values = manifest.values(size)?;
        let work = manifest
            .work
            .as_ref()
            .map(|(amount, unit)| amount.evaluate(&values).map(|amount| (amount.float(), unit.clone())));
        let (work, work_unit) = work.transpose()?.unzip();
        let common = Row {
            workload: manifest.name.clone(),
            size,
            work,
            work_unit: work_unit.unwrap_or_default(),
            reference: baseline_device.map_or("c", |_| &variants[baseline_variant].name).into(),
            host_name: machine.cpu.clone(),
            node: machine.host.clone(),
            format: Some(table::FORMAT),
            ..Row::default()
        };
        let run = |device: Option<&'a Device>, variant, row: Row| {
            let driver = device.map_or(String::new(), Device::platform_and_driver);
            let supply = self.energy.supply(device);
            let how = format!(
                "{:?}",
                (
                    Goal::of(method, None),
                    self.options.transfers,
                    supply.device.source(),
                    supply.host.source()
                )
            );
            let fingerprint =
                format!("f{:.15}", digest([&manifest.digest, &driver, &how, env!("CARGO_PKG_VERSION")]));
            Run { device, variant, row: Row { driver, fingerprint, ..row } }
        };
        let row = Row {
            device: HOST.into(),
            device_name: machine.cpu.clone(),
            variant: common.reference.clone(),
            ..common.clone()
        };
        let mut runs = vec![run(baseline_device, baseline_variant, row)];
        let is_wanted = |name| self.options.variants.is_empty() || self.options.variants.contains(name);
        for device in self.devices {
            for (index, variant) in variants
                .iter()
                .enumerate()
                .filter(|(_, variant)| variant.suits(device) && is_wanted(&variant.name))
            {
                let (id, device_name) = (device.id.clone(), device.name.clone());
                runs.push(run(
                    Some(device),
                    index,
                    Row { device: id, device_name, variant: variant.name.clone(), ..common.clone() },
                ));
            }
        }
        Ok(runs)
    }

    /// The host version in C, or else the first variant that an OpenCL CPU device can run on one core.
    fn baseline(&self, manifest: &Manifest) -> Result<(Option<&'a Device>, usize)> {
        if manifest.variants[0].program.host.as_ref().is_some_and(|host| host.run.is_some()) {
            return Ok((None, 0));
        }
        for cpu in self.all_devices.iter().filter(|device| device.kind == DeviceKind::Cpu) {
            if let Some(variant) = manifest.variants.iter().position(|variant| variant.suits(cpu)) {
                return Ok((Some(cpu), variant));
            }
        }
        bail!(
            "nothing can check the results of {}: give its manifest a [host] version in C, or a variant for an \
             OpenCL CPU device (pocl-opencl-icd)",
            manifest.name
        )
    }
}

impl Case<'_> {
    /// Drops the runs that need no repeat, and returns whether any is left. Speedups need the baseline that they
    /// were computed from, so a new baseline renews the whole case.
    fn drop_finished(&mut self, known: &HashMap<Key, Row>) -> bool {
        let finished = |run: &Run| {
            known.get(&run.row.key()).filter(|row| row.verified && row.fingerprint == run.row.fingerprint)
        };
        let Some(baseline) = finished(&self.runs[0]) else { return true };
        let is_current = |row: &Row| row.finished_unix_ms >= baseline.finished_unix_ms;
        self.runs.retain(|run| run.row.is_baseline() || !finished(run).is_some_and(is_current));
        self.known_baseline = Some(baseline.clone());
        self.runs.len() > 1
    }
}

struct Bench<'a> {
    options: &'a cli::Run,
    energy: &'a Energy<'a>,
    crew: Crew,
    journal: &'a Journal,
    progress: Progress,
    reference: &'a Path,
    faults: usize,
}

impl Bench<'_> {
    fn measure_case(&mut self, case: &Case) -> Result<()> {
        let first = self.measure(case, &case.runs[0], case.known_baseline.is_none())?;
        let baseline = case.known_baseline.as_ref().unwrap_or(&first);
        if case.known_baseline.is_none() || !first.verified {
            self.finish(first.clone(), &first, true)?;
        }
        for run in &case.runs[1..] {
            let row = match first.verified {
                true => self.measure(case, run, true)?,
                false => {
                    self.progress.begin(&run.row.label());
                    Row {
                        status: Status::Skipped,
                        note: "the baseline gave no reference".into(),
                        ..run.row.clone()
                    }
                }
            };
            self.finish(row, baseline, run.device.is_none_or(|device| device.kind == DeviceKind::Cpu))?;
        }
        Ok(())
    }

    fn measure(&mut self, case: &Case, run: &Run, is_timed: bool) -> Result<Row> {
        let mut row = run.row.clone();
        self.progress.begin(&row.label());
        let buffers = &case.manifest.variants[run.variant].program.buffers;
        if run.device.is_some_and(|device| !device.has_double)
            && buffers.iter().any(|buffer| buffer.element == Type::Double)
        {
            return Ok(Row { status: Status::Unsupported, note: "the device has no `double`".into(), ..row });
        }
        let supply = self.energy.supply(run.device);
        let goal = Goal::of(&self.options.method, supply.shortest_window());
        let task = Task::Row(RowTask {
            source: case.source.clone(),
            digest: case.manifest.digest.clone(),
            variant: run.variant,
            size: case.size,
            device: run.device.cloned(),
            transfers: self.options.transfers.filter(|_| !row.is_baseline()),
            reference: self.reference.into(),
            is_reference: row.is_baseline(),
            goal: is_timed.then_some(goal),
        });
        match self.crew.measure(&row.device, &task, self.energy, &supply)? {
            Ok((Outcome::Right(figures), readings)) => row.record(&figures, &goal, &supply, &readings),
            Ok((Outcome::Wrong(difference), _)) => {
                // It may have written anywhere.
                self.crew.dismiss(&row.device);
                (row.status, row.note) = (Status::Wrong, difference);
            }
            Err(Failure { status, cause }) => (row.status, row.note) = (status, cause),
        }
        Ok(row)
    }

    fn finish(&mut self, mut row: Row, baseline: &Row, shares_host: bool) -> Result<()> {
        row.compare_with(baseline, shares_host);
        row.finished_unix_ms = std::time::UNIX_EPOCH.elapsed().ok().map(|time| time.as_millis() as u64);
        self.faults += usize::from(row.status.is_fault());
        self.progress.end(&report::outcome(&row), !row.verified);
        self.journal.add(&row)
    }
}
