//! The tables and remarks that the text summary and the HTML report share.

use super::caveat::Caveat;
use super::grid::{Grid, cell, digits, prefixed};
use super::series::{self, BreakEven, Workload};
use crate::row::Row;
use hetcore::units::{Joules, Quantity};

const MOST_FAILURES_LISTED: usize = 12;

pub fn devices(rows: &[Row]) -> Grid {
    let lines = series::devices(rows).into_iter().map(|(label, row)| {
        let source = if row.energy_source.is_empty() { "not measured" } else { &row.energy_source };
        [
            label,
            row.device_name.clone(),
            cell(row.compute_units),
            row.driver.clone(),
            source.into(),
            cell(row.idle_w),
        ]
    });
    Grid::new(["device", "name", ">units", "driver", "energy", ">idle"], lines)
}

/// Each device's best variant at the largest size.
pub fn overview(workloads: &[Workload]) -> Grid {
    let best =
        workloads.iter().flat_map(|workload| workload.best().into_iter().map(move |best| (workload, best)));
    let lines = best.map(|(workload, series)| {
        let row = series.last();
        let pays = |ratio: fn(&Row) -> Option<f64>| {
            BreakEven::of(&series.points(ratio)).filter(|_| !row.is_baseline())
        };
        [
            row.workload.clone(),
            row.size.to_string(),
            series.name(),
            cell(row.hotspot_s),
            ratio(row, row.speedup_hotspot),
            ratio(row, row.speedup_kernel),
            energy(row.energy_j, None, Caveat::of_device(row)),
            cell(pays(|row| row.speedup_hotspot)),
            cell(
                pays(|row| row.energy_saving).map(|even| format!("{even}{}", workload.saving_caveat(series))),
            ),
        ]
    });
    let headings = [
        "workload",
        ">size",
        "best variant",
        ">hotspot",
        ">speedup",
        ">kernels alone",
        ">energy",
        "saves time",
        "saves energy",
    ];
    Grid::new(headings, lines)
}

pub fn details(workload: &Workload) -> Grid {
    let lines = workload.rows.iter().map(|(device, row)| {
        let rate = row
            .work
            .zip(row.kernel_s)
            .map(|(work, time)| prefixed(work / time.0, &format!("{}/s", row.work_unit)));
        [
            row.size.to_string(),
            device.clone(),
            row.variant.clone(),
            cell(row.kernel_s),
            cell(row.transfer_s.filter(|_| !row.is_baseline())),
            cell(row.hotspot_s.map(|time| time.with_error(row.hotspot_error_s.unwrap_or_default()))),
            cell(row.slowest_round_s),
            ratio(row, row.speedup_hotspot),
            ratio(row, row.speedup_kernel),
            cell(rate),
            energy(row.energy_j, row.energy_error_j, Caveat::of_device(row)),
            energy(row.host_energy_j, row.host_energy_error_j, Caveat::of_host(row)),
            if row.verified { row.note.clone() } else { row.status.words().into() },
        ]
    });
    let headings = [
        ">size",
        "device",
        "variant",
        ">kernels",
        ">transfers",
        ">hotspot",
        ">slowest round",
        ">speedup",
        ">kernels alone",
        ">kernel rate",
        ">energy",
        ">host energy",
        "note",
    ];
    Grid::new(headings, lines)
}

/// What the tables do not show, one sentence each.
pub fn remarks(rows: &[Row]) -> Vec<String> {
    let count = |test: fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count();
    let mut remarks = vec![format!(
        "{} of {} rows are verified. Speedups are over one host core; the hotspot includes transfers, not the build.",
        count(|row| row.verified),
        rows.len()
    )];
    if count(|row| row.is_baseline() && row.rounds == Some(1)) > 0 {
        remarks.push("A time's ± covers its own window. On a shared or virtual machine, --rounds 3 shows the drift beyond it.".into());
    }
    let mut self_checked: Vec<_> = rows
        .iter()
        .filter(|row| !["c", ""].contains(&row.reference.as_str()))
        .map(|row| row.workload.as_str())
        .collect();
    self_checked.dedup();
    if !self_checked.is_empty() {
        let names = self_checked.join(", ");
        remarks.push(format!(
            "Without a host version in C, the reference is the kernel itself on one CPU core: {names}."
        ));
    }
    if count(|row| row.energy_j.is_some()) > 0 {
        remarks.push("Energy is the device's own for one hotspot, its idle power included.".into());
    }
    if count(|row| row.shared.or(row.host_shared) == Some(true)) > 0 {
        remarks.push(
            "Energy marked (shared) includes that of other programs, which used the device meanwhile.".into(),
        );
    }
    if count(|row| row.verified && row.energy_j.is_none()) > 0 {
        remarks.push("`hetbench devices` says why a device's energy is not measured.".into());
    }
    match count(|row| row.verified && !row.note.is_empty()) {
        0 => {}
        noted => remarks
            .push(format!("Rows with a note on precision, throttling, sensors or other programs: {noted}.")),
    }
    let failed: Vec<_> = rows.iter().filter(|row| !row.verified).collect();
    for row in failed.iter().take(MOST_FAILURES_LISTED) {
        // A compiler's log has been shown whole, and stays so in the table.
        let outcome = outcome(row).replace("\\n", "\n");
        let gist: Vec<_> = outcome
            .lines()
            .take(1)
            .chain(outcome.lines().skip(1).find(|line| line.contains("error")))
            .collect();
        remarks.push(format!("{}: {}", row.label(), gist.join(" ")));
    }
    if failed.len() > MOST_FAILURES_LISTED {
        remarks.push(format!(
            "{} more rows have no result; see the column `note`.",
            failed.len() - MOST_FAILURES_LISTED
        ));
    }
    remarks
}

/// A row in a few words.
pub fn outcome(row: &Row) -> String {
    if !row.verified {
        return format!("{}: {}", row.status.words(), row.note);
    }
    let parts = [
        cell(row.hotspot_s),
        ratio(row, row.speedup_hotspot),
        energy(row.energy_j, None, Caveat::of_device(row)),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

fn ratio(row: &Row, ratio: Option<f64>) -> String {
    cell(ratio.filter(|_| row.verified && !row.is_baseline()).map(|ratio| digits(ratio) + "×"))
}

fn energy(energy: Option<Joules>, error: Option<Joules>, caveat: Caveat) -> String {
    cell(energy.map(|energy| format!("{}{caveat}", energy.with_error(error.unwrap_or_default()))))
}
