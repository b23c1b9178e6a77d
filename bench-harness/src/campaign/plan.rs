//! Which rows a campaign has, and which of them an earlier one has left.

use crate::catalogue::Source;
use crate::crew::HOST;
use crate::energy::Energy;
use crate::part::Part;
use crate::repeat::Goal;
use crate::row::{Key, Row};
use crate::{cli, table};
use anyhow::{Result, bail};
use hetruntime::{Device, DeviceKind, Manifest, digest};
use std::collections::HashMap;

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
    /// The rounds that it needs no more.
    pub rounds: u8,
}

pub struct Planner<'a, 'e> {
    pub options: &'a cli::Run,
    pub all_devices: &'a [Device],
    pub devices: &'a [Device],
    pub energy: &'e Energy,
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
            format: Some(table::FORMAT),
            ..Row::default()
        };
        let run = |device: Option<&'a Device>, variant, row: Row| {
            let driver = device.map_or(String::new(), Device::platform_and_driver);
            let (goal, sensors) = (Goal::of(method, None), self.energy.fingerprint(device));
            let how = format!("{goal:?} {:?} {sensors}", self.options.transfers);
            let fingerprint =
                format!("f{:.15}", digest([&manifest.digest, &driver, &how, env!("CARGO_PKG_VERSION")]));
            Run { device, variant, blank: Row { driver, fingerprint, ..row }, result: None, rounds: 0 }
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
    /// Takes over the rows that were measured in the same way. A speedup holds only with the baseline that it was
    /// computed from, so a row that is older than its baseline is measured again.
    pub fn resume(&mut self, known: &HashMap<Key, Row>) {
        let earlier = |run: &Run| {
            known.get(&run.blank.key()).filter(|row| row.verified && row.fingerprint == run.blank.fingerprint)
        };
        let Some(baseline) = earlier(&self.runs[0]) else { return };
        for run in &mut self.runs {
            if let Some(row) = earlier(run).filter(|row| row.finished_unix_ms >= baseline.finished_unix_ms) {
                (run.rounds, run.result) = (row.rounds.unwrap_or(1), Some(row.clone()));
            }
        }
    }
}
