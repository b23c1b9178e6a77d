//! `hetbench probe`: what each kind of work costs on a device.

mod experiments;
mod finding;
mod power;

pub use experiments::{Experiment, Input, ROUNDS, empty_kernel};

use crate::cli::{self, Method};
use crate::crew::{self, Crew, Failure};
use crate::energy::{Cost, Energy};
use crate::progress::Progress;
use crate::protocol::{Probed, Task};
use crate::repeat::Goal;
use crate::{results, row, table};
use anyhow::{Result, ensure};
use clap::ValueEnum;
use experiments::{Designer, Probe};
use finding::Finding;
use hetcore::text::printable;
use hetruntime::Device;
use serde::{Deserialize, Serialize};

/// In the order in which they run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    /// Opening the device, building and launching
    #[default]
    Overhead,
    /// Copies to and from the device, by size
    Transfer,
    /// One dependent load, by the size of the data
    Latency,
    /// Global, local and constant memory, by vector width and stride
    Bandwidth,
    /// Neighbouring work items on different paths
    Divergence,
    /// Each operation, type and vector width
    Arithmetic,
    /// Idle power, and how long the device stays above it after work
    Power,
}

impl Group {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Returns whether every experiment ran.
pub fn run(options: &cli::Probe) -> Result<bool> {
    let method = &options.method;
    let mut energy = Energy::open(&method.metering)?;
    let devices = crew::select(&crew::devices()?, &method.devices)?;
    ensure!(!devices.is_empty(), "the probe needs an OpenCL device; the host's is `cpu`");
    let is_wanted = |group: &Group| options.groups.is_empty() || options.groups.contains(group);
    let plan = |device| {
        let designer = Designer { device, quick: method.quick };
        let groups = Group::value_variants().iter().copied().filter(is_wanted);
        groups
            .flat_map(|group| designer.probes(group).into_iter().map(move |probe| (group, probe)))
            .collect::<Vec<_>>()
    };
    let plans: Vec<_> = devices.iter().map(plan).collect();
    let path = method.out.join("probe.csv");
    let _lock = results::lock_for_writing(&path)?;
    let mut all: Vec<Finding> = results::read_to_rewrite(&path)?;
    let mut record = |finding: Finding| {
        match all.iter_mut().find(|known| known.is_same_test(&finding)) {
            Some(known) => *known = finding,
            None => all.push(finding),
        }
        table::write(&path, &all)
    };

    energy.measure_idle(&devices)?;
    let progress = Progress::new(plans.iter().map(Vec::len).sum());
    let mut all_ran = true;
    for (device, plan) in devices.iter().zip(plans) {
        let mut prober = Prober { method, energy: &energy, device, crew: Crew::new(method.timeout) };
        let mut undivided = None;
        for (group, probe) in plan {
            let mut finding = prober.blank(group, &probe.test);
            (finding.element, finding.width, finding.setting) =
                (probe.element.into(), probe.width, probe.setting);
            progress.begin(&format!("{} {} {}", device.id, group.name(), finding.label()));
            if let Err(Failure { status, cause }) = prober.measure(&probe, &mut finding)? {
                finding.note = format!("{}: {cause}", status.words());
                all_ran &= !status.is_fault();
            }
            progress.end(
                &finding.value.map_or(finding.note.clone(), |_| finding.figure()),
                finding.value.is_none(),
            );
            record(finding.clone())?;
            if group == Group::Divergence && probe.setting == Some(1) {
                undivided = finding.value;
            } else if let (Group::Divergence, Some((undivided, rate))) = (group, undivided.zip(finding.value))
            {
                let (value, setting) = (Some(undivided / rate), probe.setting);
                record(Finding { value, setting, unit: "ratio".into(), ..prober.blank(group, "penalty") })?;
            }
        }
        if is_wanted(&Group::Power) {
            progress.begin(&format!("{} power", device.id));
            prober.power_states()?.into_iter().try_for_each(&mut record)?;
        }
    }
    drop(progress);
    all.sort_by_key(|finding| finding.group);
    for device in &devices {
        let is_shown = |finding: &&Finding| {
            finding.device == device.id && finding.device_name == device.name && is_wanted(&finding.group)
        };
        let findings: Vec<_> = all.iter().filter(is_shown).collect();
        crate::print(&format!(
            "\n{}: {}\n{}",
            device.id,
            printable(&device.name),
            finding::grid(&findings).text()
        ));
    }
    crate::print(&format!("\nIn {}: probe.csv", method.out.display()));
    Ok(all_ran)
}

struct Prober<'a> {
    method: &'a Method,
    energy: &'a Energy,
    device: &'a Device,
    crew: Crew,
}

impl Prober<'_> {
    fn blank(&self, group: Group, test: &str) -> Finding {
        Finding {
            device: self.device.id.clone(),
            group,
            test: test.into(),
            device_name: self.device.name.clone(),
            driver: self.device.platform_and_driver(),
            node: self.energy.machine().host.clone(),
            format: Some(table::FORMAT),
            ..Finding::default()
        }
    }

    fn measure(&mut self, probe: &Probe, finding: &mut Finding) -> Result<Result<(), Failure>> {
        let supply = self.energy.supply(Some(self.device));
        let goal = Goal::of(self.method, supply.shortest_window());
        let task = Task::Probe(self.device.clone(), probe.experiment.clone().into(), goal);
        let answer = self.crew.measure(&self.device.id, &task, self.energy, &supply)?;
        Ok(answer.map(|(Probed { measured, rounds }, readings)| {
            let stages = measured.timing.mean;
            let time =
                if finding.group == Group::Transfer { stages.init + stages.fini } else { stages.total() };
            let each = time / (probe.amount * rounds as f64);
            let (value, unit) = match probe.unit {
                "op" | "B" => (1.0 / each.0, format!("{}/s", probe.unit)),
                _ => (each.0, "s".into()),
            };
            (finding.value, finding.unit, finding.per) = (Some(value), unit, probe.unit.into());
            (finding.error, finding.window_s) =
                (measured.timing.precision.map(|part| value * part), Some(measured.timing.window));
            let [device, host] = supply.costs(&readings, &measured, each);
            (finding.energy_j, finding.energy_error_j, finding.energy_above_idle_j) = Cost::cells(device);
            (finding.host_energy_j, _, finding.host_energy_above_idle_j) = Cost::cells(host);
            (finding.energy_source, finding.host_energy_source) =
                (supply.device.describe(device).0, supply.host.describe(host).0);
            finding.power_w = finding.energy_j.map(|energy| energy / each);
            finding.note = [supply.notes(&readings), row::notes(&measured, &goal)].concat().join("; ");
        }))
    }
}
