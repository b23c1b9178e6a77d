//! The total of a parallel job, in which a device that several ranks share counts once.
//!
//! Runs that overlap in time on one node form a group. The job's energy is the sum over its
//! groups, so time in which no rank ran on a node is left out.

mod completeness;
mod overlap;
mod replay;

pub use overlap::from_results;
pub use replay::from_recordings;

use crate::device::free_id;
use crate::{Energy, Kind, Method, Run, Sharing};
use hetcore::units::{Joules, Seconds};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// What a job cost.
#[derive(Debug, Clone, Serialize)]
pub struct Job {
    /// The sum over its nodes; missing if that of one is.
    #[serde(flatten)]
    pub energy: Energy,
    /// The sum over the nodes' whole-node meters; missing if one node has none.
    pub node_energy_j: Option<Joules>,
    /// From the first start to the last end, by the nodes' own times of day.
    pub wall_s: Seconds,
    /// A counted device's energy is an estimate.
    pub estimated: bool,
    /// One of its recordings ends early.
    pub cut: bool,
    /// Each node, by host name.
    pub nodes: Vec<Node>,
    /// Each region name, over all nodes. Overlapping ranks' regions need their recordings.
    pub region_totals: Vec<JobRegion>,
    /// What the total may lack or have too much of.
    pub warnings: Vec<String>,
}

/// What a job cost on one node.
#[derive(Debug, Clone, Serialize)]
pub struct Node {
    /// Its host name.
    pub host: String,
    /// How many runs were measured on it.
    pub runs: usize,
    /// The time in which at least one of them was under way.
    pub wall_s: Seconds,
    /// The sum over the counted devices in that time.
    #[serde(flatten)]
    pub energy: Energy,
    /// What its whole-node meter says of that time.
    pub node_energy_j: Option<Joules>,
    /// Each device with an energy sensor.
    pub sensors: Vec<NodeDevice>,
}

/// What a job cost on one device.
#[derive(Debug, Clone, Serialize)]
pub struct NodeDevice {
    /// Its id.
    pub id: Arc<str>,
    /// What it is.
    pub kind: Kind,
    /// Its energy in the time in which it was counted, or in all the time if it never was.
    #[serde(flatten)]
    pub energy: Energy,
    /// Whether that is in the total.
    pub counted: bool,
    /// How it was found.
    pub method: Option<Method>,
    /// Whether anybody outside the job used it.
    pub sharing: Sharing,
}

/// One region name in a job.
#[derive(Debug, Clone, Serialize)]
pub struct JobRegion {
    /// The name.
    pub name: Arc<str>,
    /// How often it occurred.
    pub count: u64,
    /// The sum over the nodes of the energy while it was open there.
    #[serde(flatten)]
    pub energy: Energy,
}

fn end(run: &Run) -> Seconds {
    run.start_monotonic_s + run.wall_s
}

/// What tells a device from the others of its node, even where each rank calls its own `gpu0`.
fn identity<'a>(id: &'a str, uuid: &'a Option<String>) -> &'a str {
    uuid.as_deref().unwrap_or(id)
}

/// The indices of the runs in each group.
pub fn groups(runs: &[&Run]) -> Vec<Vec<usize>> {
    // Each container has a host name of its own. Cloned virtual machines can share a boot id.
    let boot = |index: usize| {
        let machine = &runs[index].machine;
        (&machine.boot_id, (!machine.contained || machine.boot_id.is_empty()).then_some(&machine.host))
    };
    let mut order: Vec<usize> = (0..runs.len()).collect();
    order.sort_by(|&a, &b| {
        boot(a).cmp(&boot(b)).then(runs[a].start_monotonic_s.0.total_cmp(&runs[b].start_monotonic_s.0))
    });
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut reach = 0.0;
    for index in order {
        match groups.last_mut() {
            Some(group) if boot(group[0]) == boot(index) && runs[index].start_monotonic_s.0 <= reach => {
                group.push(index)
            }
            _ => {
                groups.push(vec![index]);
                reach = f64::NEG_INFINITY;
            }
        }
        reach = reach.max(end(runs[index]).0);
    }
    groups
}

impl Job {
    /// Sums groups, each given as its one merged run and the number of runs in it; `all` are
    /// the runs before they were merged.
    pub fn of(groups: &[(&Run, usize)], all: &[Run]) -> Self {
        let warnings = completeness::warnings(all, groups.iter().map(|(run, _)| *run));
        let mut hosts: BTreeMap<&str, Vec<(&Run, usize)>> = BTreeMap::new();
        groups.iter().for_each(|group| hosts.entry(&group.0.machine.host).or_default().push(*group));
        let nodes: Vec<Node> = hosts.into_iter().map(|(host, groups)| Node::of(host, &groups)).collect();
        let runs = || groups.iter().map(|(run, _)| run);
        let first = runs().map(|run| run.start_unix_s.0).fold(f64::INFINITY, f64::min);
        let last = runs().map(|run| (run.start_unix_s + run.wall_s).0).fold(f64::NEG_INFINITY, f64::max);

        let (mut region_totals, mut places) = (Vec::<JobRegion>::new(), HashMap::new());
        for total in runs().flat_map(|run| &run.region_totals) {
            let place = *places.entry(&total.name).or_insert(region_totals.len());
            match region_totals.get_mut(place) {
                Some(region) => {
                    (region.count, region.energy) =
                        (region.count + total.count, Energy::sum([region.energy, total.energy]))
                }
                None => region_totals.push(JobRegion {
                    name: total.name.clone(),
                    count: total.count,
                    energy: total.energy,
                }),
            }
        }
        Self {
            energy: Energy::sum(nodes.iter().map(|node| node.energy)),
            node_energy_j: nodes.iter().map(|node| node.node_energy_j).sum(),
            wall_s: Seconds((last - first).max(0.0)),
            estimated: runs().any(|run| run.estimated),
            cut: runs().any(|run| run.cut),
            nodes,
            region_totals,
            warnings,
        }
    }
}

impl Node {
    fn of(host: &str, groups: &[(&Run, usize)]) -> Self {
        let runs = || groups.iter().map(|(run, _)| run);
        let (mut sensors, mut places) = (Vec::<NodeDevice>::new(), HashMap::new());
        for sensor in runs().flat_map(|run| &run.sensors).filter(|sensor| sensor.kind != Kind::Host) {
            let (energy, counted, method, sharing) =
                (sensor.usage.energy, sensor.counted, sensor.method, sensor.sharing);
            let place = *places.entry(identity(&sensor.usage.id, &sensor.uuid)).or_insert(sensors.len());
            match sensors.get_mut(place) {
                Some(device) if device.counted == counted => {
                    device.energy = Energy::sum([device.energy, energy]);
                    device.sharing = device.sharing.max(sharing);
                }
                Some(device) if counted => {
                    *device = NodeDevice { energy, counted, method, sharing, ..device.clone() }
                }
                Some(_) => {}
                None => {
                    let id =
                        free_id(&sensor.usage.id, |id| sensors.iter().any(|other| &*other.id == id)).into();
                    sensors.push(NodeDevice { id, kind: sensor.kind, energy, counted, method, sharing });
                }
            }
        }
        Self {
            host: host.to_owned(),
            runs: groups.iter().map(|(_, count)| count).sum(),
            wall_s: runs().map(|run| run.wall_s).sum(),
            energy: Energy::sum(runs().map(|run| run.energy)),
            node_energy_j: runs().map(|run| run.node_energy_j).sum(),
            sensors,
        }
    }
}
