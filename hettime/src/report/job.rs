//! A merged job, for people.

use super::run::{absence, energy_cell, power};
use super::table::{Document, Table};
use super::{cell, heaviest, shortened};
use crate::results::Results;
use crate::summary::grouped;
use hetmeter::job::{Job, Node};

fn covered(node: &Node) -> String {
    let counted = node.sensors.iter().filter(|sensor| sensor.counted);
    let groups = grouped(counted.map(|sensor| (sensor.sharing, &*sensor.id))).into_iter();
    groups.map(|(sharing, ids)| format!("{} ({sharing})", ids.join(", "))).collect::<Vec<_>>().join("; ")
}

pub fn describe(job: &Job, results: &Results, document: &mut Document) {
    let plural = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    document.heading(format!(
        "hettime: a job of {} on {}, over {}",
        plural(results.runs.len(), "run"),
        plural(job.nodes.len(), "node"),
        job.wall_s
    ));
    let mut table = Table::new(&["node", ">runs", ">time", ">energy", ">mean", ">whole node", "covers"]);
    let (nodes, rest) =
        heaviest(&job.nodes, |node| node.energy.energy_j.map_or(f64::INFINITY, |energy| energy.0));
    for node in nodes {
        table.row([
            shortened(&node.host, 40),
            node.runs.to_string(),
            node.wall_s.to_string(),
            energy_cell(node.energy, job.estimated),
            cell(power(node.energy, node.wall_s)),
            cell(node.node_energy_j),
            covered(node),
        ]);
    }
    document.table(table);
    rest.into_iter().for_each(|rest| document.line(rest));
    let unmeasured = job.nodes.iter().filter(|node| node.energy.get().is_none()).count();
    document.line(match unmeasured {
        0 => format!(
            "Job total {}; a device that ranks share counts once",
            energy_cell(job.energy, job.estimated)
        ),
        _ => format!("There is no job total: energy is not measured on {}", plural(unmeasured, "node")),
    });
    if let Some(whole) = job.node_energy_j {
        document.line(format!("Whole nodes {whole}, which is not added to the total"));
    }

    let mut table = Table::new(&["region", ">count", ">energy"]);
    let (regions, rest) = heaviest(&job.region_totals, |region| region.energy.energy_j.unwrap_or_default().0);
    for region in regions {
        table.row([
            shortened(&region.name, 40),
            region.count.to_string(),
            energy_cell(region.energy, job.estimated),
        ]);
    }
    document.table(table);
    rest.into_iter().for_each(|rest| document.line(rest));

    job.warnings.iter().for_each(|warning| document.line(format!("Warning: {warning}")));
    let absent = results.runs.iter().flat_map(|run| &run.absent).filter(|absent| absent.present);
    grouped(absent.map(|absent| (absence(absent), ())))
        .into_iter()
        .take(5)
        .for_each(|(line, _)| document.line(line));
}
