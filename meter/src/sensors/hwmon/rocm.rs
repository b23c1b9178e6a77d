//! Which AMD cards ROCm leaves to a program.

use crate::sensors::Sensors;
use crate::sensors::sysroot::entries;
use crate::{Kind, Sysroot};

/// A card as the compute driver lists it, in the order that ROCm counts them in.
#[derive(Clone)]
struct Agent {
    pci: String,
    uuid: String,
}

fn agents(root: &Sysroot) -> Vec<Agent> {
    // The nodes that a job's control group withholds cannot be read, and ROCm skips them too.
    let nodes = entries(&root.path("/sys/class/kfd/kfd/topology/nodes"));
    let agent = |properties: String| {
        let number = |key: &str| {
            properties.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse::<u64>().ok())
        };
        number("simd_count").filter(|&count| count > 0)?;
        let (domain, place) = (number("domain").unwrap_or(0), number("location_id")?);
        // The function's bits number the partitions of one card.
        let pci = format!("{domain:04x}:{:02x}:{:02x}.0", place >> 8, place >> 3 & 0x1f);
        Some(Agent { pci, uuid: format!("GPU-{:016x}", number("unique_id").unwrap_or(0)) })
    };
    nodes
        .iter()
        .filter_map(|(_, node)| agent(std::fs::read_to_string(node.join("properties")).ok()?))
        .collect()
}

/// The agents that a list of indices and identifiers names. An invalid entry ends it.
fn select(agents: &[Agent], list: &str) -> Vec<Agent> {
    let named = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => agents.get(index),
        Err(_) => agents.iter().find(|agent| entry.len() > "GPU-".len() && agent.uuid.starts_with(entry)),
    };
    list.split(',').map_while(|entry| named(entry.trim()).cloned()).collect()
}

/// Marks those of the cards at `addresses` that the variables hide.
pub fn hide_unselected(found: &mut Sensors, addresses: &[&str], variable: impl Fn(&str) -> Option<String>) {
    let first_set = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, variable(name)?)));
    // HIP chooses among what the runtime below it leaves. Beside NVIDIA's cards, CUDA's list is theirs.
    let has_nvidia = found.devices().any(|device| device.source == "nvml");
    let of_hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    let lists = [first_set(&["ROCR_VISIBLE_DEVICES"]), first_set(&of_hip[..if has_nvidia { 1 } else { 2 }])];
    let Some(&(by, _)) = lists.iter().flatten().last().filter(|_| !addresses.is_empty()) else { return };
    let all = agents(&found.root);
    let left = lists.iter().flatten().fold(all.clone(), |agents, (_, list)| select(&agents, list));
    let is_metered =
        |pci: &str| found.devices().any(|card| card.pci.as_deref() == Some(pci) && card.meters_energy());
    // The second die of an MI250 is metered by the first, which must then stay in the total.
    if all.is_empty() || !left.iter().all(|agent| is_metered(&agent.pci)) {
        return;
    }
    for (card, _) in found.sensors.iter_mut().filter(|(card, _)| card.kind == Kind::Gpu) {
        let is_hidden = |pci: &str| addresses.contains(&pci) && left.iter().all(|agent| agent.pci != pci);
        if card.pci.as_deref().is_some_and(is_hidden) {
            card.hidden_by = Some(by.into());
        }
    }
}
