//! Which rows a campaign has, and which of them an earlier one has left.

use crate::catalogue::Source;
use crate::crew::HOST;
use crate::energy::Energy;
use crate::part::Part;
use crate::repeat::Goal;
use crate::row::{Key, Row};
use crate::{cli, table};
use anyhow::{Result, bail};
use hetruntime::{Device, DeviceKind, Manifest, Transfers, digest};
use std::collections::HashMap;

/// The speed of a host's cores drifts from one second to the next, which a card's hardly does.
const HOST_ROUNDS: u8 = 3;

/// One workload at one size.
pub struct Case<'a> {
    pub source: &'a Source,
    pub manifest: &'a Manifest,
    pub size: i64,
    /// The baseline comes first, and leaves the reference for the others.
    pub runs: Vec<Run<'a>>,
}

/// One row, over all its rounds.
pub struct Run<'a> {
    /// `None` is the host version in C.
    pub device: Option<&'a Device>,
    pub variant: usize,
    /// With the columns that are known beforehand.
    pub blank: Row,
    pub result: Option<Row>,
    pub rounds_done: u8,
    pub rounds_wanted: u8,
}

impl Run<'_> {
    pub fn rounds_left(&self) -> u8 {
        self.rounds_wanted.saturating_sub(self.rounds_done)
    }

    pub fn is_on_host(&self) -> bool {
        is_on_host(self.device)
    }
}

fn is_on_host(device: Option<&Device>) -> bool {
    device.is_none_or(|device| device.kind == DeviceKind::Cpu)
}

pub struct Planner<'a, 'e> {
    pub options: &'a cli::Run,
    pub all_devices: &'a [Device],
    pub devices: &'a [Device],
    pub energy: &'e Energy,
    /// The C compiler's name and version.
    pub compiler: String,
}

impl<'a> Planner<'a, '_> {
    pub fn cases(&self, workloads: &'a [(Source, Manifest)], part: Option<Part>) -> Result<Vec<Case<'a>>> {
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
                    cases.push(Case { source, manifest, size, runs });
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
            source_digest: format!("s{:.15}", manifest.digest),
            format: Some(table::FORMAT),
            ..Row::default()
        };
        let run = |device: Option<&'a Device>, variant, row: Row| {
            let driver = device.map_or_else(|| self.compiler.clone(), Device::platform_and_driver);
            let (goal, sensors) = (Goal::of(method, None), self.energy.fingerprint(device));
            let how = format!("{goal:?} {:?} {sensors}", row.compute_units);
            let fingerprint =
                format!("f{:.15}", digest([&manifest.digest, &driver, &how, env!("CARGO_PKG_VERSION")]));
            let usual_rounds = if is_on_host(device) && !method.quick { HOST_ROUNDS } else { 1 };
            let (blank, rounds_wanted) =
                (Row { driver, fingerprint, ..row }, self.options.rounds.unwrap_or(usual_rounds));
            Run { device, variant, blank, result: None, rounds_done: 0, rounds_wanted }
        };
        let row = Row {
            device: HOST.into(),
            device_name: machine.cpu.clone(),
            compute_units: Some(1),
            variant: common.reference.clone(),
            ..common.clone()
        };
        let mut runs = vec![run(baseline_device, baseline_variant, row)];
        let is_wanted = |name| self.options.variants.is_empty() || self.options.variants.contains(name);
        let transfers = match self.options.transfers {
            None => "",
            Some(Transfers::Plain) => "+plain",
            Some(_) => "+staged",
        };
        for device in self.devices {
            for (index, variant) in variants
                .iter()
                .enumerate()
                .filter(|(_, variant)| variant.suits(device) && is_wanted(&variant.name))
            {
                let (id, device_name) = (device.id.clone(), device.name.clone());
                let (variant, compute_units) =
                    (format!("{}{transfers}", variant.name), Some(usable_units(device)));
                runs.push(run(
                    Some(device),
                    index,
                    Row { device: id, device_name, variant, compute_units, ..common.clone() },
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

/// A CPU driver may count cores that this job is not allowed to use.
fn usable_units(device: &Device) -> u32 {
    let allowed = std::thread::available_parallelism().ok().filter(|_| device.kind == DeviceKind::Cpu);
    allowed.map_or(device.compute_units, |cores| device.compute_units.min(cores.get() as u32))
}

impl Case<'_> {
    /// Takes over the rows that were measured in the same way. A speedup holds only with the baseline that it was
    /// computed from, so a row that is older than its baseline is measured again, and no case spans two nodes.
    pub fn resume(&mut self, known: &HashMap<Key, Row>) {
        let earlier = |run: &Run| {
            known.get(&run.blank.key()).filter(|row| row.verified && row.fingerprint == run.blank.fingerprint)
        };
        let Some(baseline) = earlier(&self.runs[0]) else { return };
        let belongs =
            |row: &&Row| row.node == baseline.node && row.finished_unix_ms >= baseline.finished_unix_ms;
        let rows: Vec<_> = self.runs.iter().map(|run| earlier(run).filter(belongs)).collect();
        let rounds = |row: &Option<&Row>| row.map_or(0, |row| row.rounds.unwrap_or(1));
        let is_complete = self.runs.iter().zip(&rows).all(|(run, row)| rounds(row) >= run.rounds_wanted);
        if is_complete || baseline.node == self.runs[0].blank.node {
            for (run, row) in self.runs.iter_mut().zip(rows) {
                (run.rounds_done, run.result) = (rounds(&row), row.cloned());
            }
        }
    }
}
