//! Several commands, or a job's nodes, side by side in a plot.

use crate::cli::Metric;
use crate::results::Results;
use crate::summary::Series;
use hetmeter::job::Job;
use hetplots::{Axis, Comparison, Entry, Panel};

fn of_job(job: &Job) -> Comparison {
    let (nodes, _) = super::heaviest(&job.nodes, |node| node.energy.energy_j.unwrap_or_default().0);
    let entry = |(energy, error): (hetmeter::units::Joules, hetmeter::units::Joules)| Entry {
        mean: energy.0,
        error: Some(error.0),
        runs: Vec::new(),
    };
    let axis = Axis::from_zero(if job.estimated { "estimated energy (J)" } else { "energy (J)" });
    Comparison {
        title: format!("Energy of {} of {} nodes, with error bounds", nodes.len(), job.nodes.len()),
        names: nodes.iter().map(|node| node.host.clone()).collect(),
        panels: vec![Panel {
            axis,
            entries: nodes.iter().map(|node| node.energy.get().map(entry)).collect(),
        }],
    }
}

fn of_series(results: &Results) -> Comparison {
    let all = Series::of(results);
    let estimated = if results.runs.iter().any(|run| run.estimated) { "estimated " } else { "" };
    let titles = [
        (Metric::Time, "time (s)".to_owned()),
        (Metric::Energy, format!("{estimated}energy (J)")),
        (Metric::AboveIdle, format!("{estimated}energy above idle (J)")),
    ];
    let panel = |(metric, title): (Metric, String)| {
        let entry = |series: &Series| {
            let sample = series
                .whole
                .get(&metric)
                .filter(|_| metric == Metric::Time || series.coverage == all[0].coverage)?;
            Some(Entry { mean: sample.summary.mean, error: sample.summary.ci95, runs: sample.values.clone() })
        };
        let entries: Vec<_> = all.iter().map(entry).collect();
        entries.iter().any(Option::is_some).then(|| Panel {
            axis: if metric == Metric::AboveIdle { Axis::linear(title) } else { Axis::from_zero(title) },
            entries,
        })
    };
    Comparison {
        title: "Means with 95% confidence intervals, and single runs".into(),
        names: super::short_names(&all),
        panels: titles.into_iter().filter_map(panel).collect(),
    }
}

pub fn svg(results: &Results) -> String {
    results.job.as_ref().map_or_else(|| of_series(results), of_job).svg()
}
