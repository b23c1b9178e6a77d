//! Results for people: a summary, plots, and one HTML page with both.

mod caveat;
mod charts;
pub mod grid;
mod html;
mod series;
mod summary;

pub use summary::outcome;

use crate::row::Row;
use crate::table::replace_file;
use crate::{cli, results};
use anyhow::{Context, Result, bail};
use std::path::Path;

/// With more rows than this, the terminal shows the overview alone.
const MOST_ROWS_SHOWN: usize = 40;

/// `hetbench report`.
pub fn run(options: &cli::Report) -> Result<()> {
    let out = match (&options.out, &options.inputs[..]) {
        (Some(out), _) => out,
        (None, [only]) if only.is_dir() => only,
        (None, [only]) if !only.exists() => bail!("{} does not exist", only.display()),
        _ => bail!("name the folder to write to with --out"),
    };
    crate::print(&results::merge(&options.inputs, out, |rows| publish(rows, out))?);
    Ok(())
}

/// Writes the summary, the plots and the HTML report, and returns what the terminal should show.
pub fn publish(rows: &[Row], out: &Path) -> Result<String> {
    let workloads = series::by_workload(rows);
    let overview = charts::overview(&workloads);
    let plots: Vec<_> = workloads.iter().map(charts::of_workload).collect();
    for plot in overview.iter().chain(plots.iter().flatten()) {
        let path = out.join("plots").join(&plot.file);
        match &plot.svg {
            Some(svg) => replace_file(&path, svg.as_bytes())?,
            // It would show rows that have been replaced.
            None if path.exists() => {
                std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?
            }
            None => {}
        }
    }
    replace_file(&out.join("report.html"), html::page(rows, &workloads, &overview, &plots).as_bytes())?;

    let details: String = (workloads.iter())
        .map(|workload| {
            format!("{}\n{}\n", hetcore::text::printable(workload.name), summary::details(workload).text())
        })
        .collect();
    let remarks = summary::remarks(rows)
        .iter()
        .map(|remark| format!("{}\n", hetcore::text::printable(remark)))
        .collect::<String>();
    let (devices, best) = (summary::devices(rows).text(), summary::overview(&workloads).text());
    let whole = format!("{devices}\n{details}{best}\n{remarks}");
    replace_file(&out.join("summary.txt"), whole.as_bytes())?;
    let shown = if rows.len() > MOST_ROWS_SHOWN { format!("{devices}\n{best}\n{remarks}") } else { whole };
    let replaced = match out.join(results::REPLACED).exists() {
        true => format!("\nRows from earlier sources, settings or nodes are in {}.", results::REPLACED),
        false => String::new(),
    };
    Ok(format!("{shown}\nIn {}: results.csv, summary.txt, report.html, plots/{replaced}", out.display()))
}
