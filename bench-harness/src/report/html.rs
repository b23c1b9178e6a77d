//! The report as one page that needs no other file and no script.

use super::charts::Plot;
use super::series::Workload;
use super::summary;
use crate::row::Row;
use hetcore::text::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = "
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1500px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
th, td { padding: 2px 10px; text-align: left; border-bottom: 1px solid #e4e4e4 }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
svg { max-width: 100%; height: auto }
nav a { margin-right: .8em; display: inline-block }
h2 { margin-top: 1.8em }";

/// `plots` has the plots of each workload.
pub fn page(rows: &[Row], workloads: &[Workload], overview: &[Plot], plots: &[Vec<Plot>]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "hetbench report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "hetbench report" }
                (summary::devices(rows).html())
                ul { @for remark in summary::remarks(rows) { li { (printable(&remark)) } } }
                nav { @for (number, workload) in workloads.iter().enumerate() { a href={ "#w" (number) } { (printable(workload.name)) } } }
                h2 { "Overview" }
                (inline(overview))
                (summary::overview(workloads).html())
                @for (number, (workload, plots)) in workloads.iter().zip(plots).enumerate() {
                    h2 id={ "w" (number) } { (printable(workload.name)) }
                    (inline(plots))
                    (summary::details(workload).html())
                }
            }
        }
    };
    page.into_string()
}

fn inline(plots: &[Plot]) -> Markup {
    html! { div { @for svg in plots.iter().flat_map(|plot| &plot.svg) { (PreEscaped(svg)) } } }
}
