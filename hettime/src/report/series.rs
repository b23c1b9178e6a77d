//! Repeats and comparisons, for people.

use super::run::{grouped_ids, remarks};
use super::table::{Document, Table};
use super::{LONGEST_TEXT, cell, heaviest, short_names, shortened};
use crate::cli::Metric;
use crate::results::Results;
use crate::summary::{Samples, Series, coverage, grouped, ratio_error};
use hetcore::stats::Ratio;
use hetcore::units::Fraction;
use hetmeter::Run;

pub fn describe(results: &Results, document: &mut Document) {
    let all = Series::of(results);
    all.iter().for_each(|series| describe_one(series, document));
    if let [base, _, ..] = &all[..] {
        compare(&all, base, document);
    }
    let lines = results.runs.iter().flat_map(|run| {
        remarks(run).into_iter().chain(run.warnings.iter().map(|warning| format!("Warning: {warning}")))
    });
    grouped(lines.map(|line| (line, ()))).into_iter().take(10).for_each(|(line, _)| document.line(line));
}

/// The whole run, and the regions that there is room for.
fn parts<'a>(series: &'a Series) -> (Vec<(Option<&'a str>, &'a Samples)>, Option<String>) {
    let weight = |(_, samples): &(&str, Samples)| {
        samples.get(&Metric::Energy).or(samples.get(&Metric::Time)).map_or(0.0, |sample| sample.summary.mean)
    };
    let (regions, rest) = heaviest(&series.regions, weight);
    let regions = regions.into_iter().map(|(name, samples)| (Some(*name), samples));
    (std::iter::once((None, &series.whole)).chain(regions).collect(), rest)
}

fn describe_one(series: &Series, document: &mut Document) {
    let runs = |count| if count == 1 { "1 run".into() } else { format!("{count} runs") };
    document.heading(format!(
        "hettime: {} ({})",
        shortened(&series.label, LONGEST_TEXT),
        runs(series.runs.len())
    ));
    let estimated = series.runs.iter().any(|run| run.estimated);
    let mut table = Table::new(&["region", "", ">mean ± 95% CI", ">median", ">min", ">max", "outlying runs"]);
    let (parts, rest) = parts(series);
    for (region, samples) in parts {
        for (row, (&metric, sample)) in samples.iter().enumerate() {
            let summary = sample.summary;
            let name = region.unwrap_or(if series.regions.is_empty() { "" } else { "(whole run)" });
            table.row([
                cell((row == 0).then(|| shortened(name, 40))),
                format!(
                    "{}{}",
                    metric.name(),
                    if estimated && metric != Metric::Time { " (estimated)" } else { "" }
                ),
                metric.show(summary.mean, summary.ci95),
                metric.show(summary.median, None),
                metric.show(summary.min, None),
                metric.show(summary.max, None),
                shortened(&sample.outliers.iter().map(usize::to_string).collect::<Vec<_>>().join(", "), 24),
            ]);
        }
    }
    document.table(table);
    rest.into_iter().chain(sources(series)).for_each(|line| document.line(line));
    if series.left_out > 0 {
        document
            .line(format!("Left out: {} that failed, was paused or did not finish.", runs(series.left_out)));
    }
    let failed = series.runs.iter().filter(|run| run.outcome.exit_code.is_some_and(|code| code != 0)).count();
    if failed > 0 {
        document.line(format!("Counted all the same: {} that failed.", runs(failed)));
    }
    if series.other_coverage > 0 {
        document.line(format!(
            "Left out of the energies: {} whose total covers other devices.",
            runs(series.other_coverage)
        ));
    }
}

/// What the energies cover, who else used that, and how good a single figure is.
fn sources(series: &Series) -> Option<String> {
    let alike: Vec<&Run> =
        series.runs.iter().copied().filter(|run| coverage(run) == series.coverage).collect();
    let devices = grouped_ids(alike.first()?.sensors.iter().filter(|sensor| sensor.counted), |sensor| {
        let sharing = alike.iter().filter_map(|run| Some(run.sensor(&sensor.usage.id)?.sharing)).max()?;
        Some(format!("{}, {sharing}", sensor.method?))
    })?;
    let (energy, error) = hetmeter::Energy::sum(alike.iter().map(|run| run.energy)).get()?;
    Some(format!("Energy over {devices}; each run's is good to ± {}", Fraction(error / energy)))
}

fn show(ratio: Ratio) -> String {
    let error = ratio_error(&ratio);
    if error.is_some_and(|error| error > ratio.value) {
        return format!("{:.2} ± more", ratio.value);
    }
    let places = if error.is_some_and(|error| error < 0.02) { 3 } else { 2 };
    format!("{:.places$}{}", ratio.value, cell(error.map(|error| format!(" ± {error:.places$}"))))
}

fn compare(all: &[Series], base: &Series, document: &mut Document) {
    document.heading(format!("Relative to {} (± 95% CI)", shortened(&base.label, LONGEST_TEXT)));
    let titles = Metric::ALL.map(|metric| format!(">{}", metric.name()));
    let mut table = Table::new(
        &["command", "region"].into_iter().chain(titles.iter().map(String::as_str)).collect::<Vec<_>>(),
    );
    for (series, name) in all.iter().zip(short_names(all)).skip(1) {
        for (region, _) in parts(base).0.into_iter().filter(|(region, _)| series.part(*region).is_some()) {
            let names = [cell(region.is_none().then_some(&name)), shortened(region.unwrap_or(""), 40)];
            table.row(
                names
                    .into_iter()
                    .chain(Metric::ALL.map(|metric| cell(series.ratio(base, region, metric).map(show)))),
            );
        }
    }
    document.table(table);
    if all.iter().any(|series| series.coverage != base.coverage && !series.runs.is_empty()) {
        document.line("Energies that cover different devices are not compared.");
    }
}
