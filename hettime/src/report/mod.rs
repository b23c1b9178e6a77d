//! One set of results, in each of the forms that it can be written in.

pub mod comparison;
pub mod csv;
mod job;
pub mod json;
pub mod run;
mod series;
pub mod table;

use crate::gate::{Judgement, ONE_SIDED_CONFIDENCE, Verdict};
use crate::results::Results;
use crate::summary::Series;
use table::Document;

/// The most regions or nodes that a report for people lists.
const MOST_ROWS: usize = 40;
/// The most characters of a command or a name that it shows.
const LONGEST_TEXT: usize = 100;
/// The most that it shows in a table's cell.
const SHORT_NAME: usize = 32;

/// The report for people.
pub fn document(results: &Results) -> Document {
    let mut document = Document::default();
    if let Some(job) = &results.job {
        job::describe(job, results, &mut document);
    } else if results.is_series() {
        series::describe(results, &mut document);
    } else if let Some(run) = results.runs.first().or(results.idle.first()) {
        run::describe(run, &mut document);
    }
    if let Some(idle) = results.idle.last().filter(|_| results.job.is_none() && !results.runs.is_empty()) {
        run::describe_idle(idle, &mut document);
    }
    for warning in &results.warnings {
        document.line(format!("Warning: {warning}"));
    }
    for judgement in &results.gate {
        describe_verdict(judgement, results.gate.len() > 1, &mut document);
    }
    document
}

fn describe_verdict(judgement: &Judgement, names_command: bool, document: &mut Document) {
    let Judgement { command, verdict, metric, region, threshold, ratio, interval, reason } = judgement;
    let whose =
        if names_command { format!(" for {}", shortened(command, LONGEST_TEXT)) } else { String::new() };
    document.heading(format!("Gate{whose}: {}", verdict.name()));
    let Some(ratio) = ratio else { return document.line(reason) };
    let change = |ratio: f64| format!("{:+.1}%", (ratio - 1.0) * 100.0);
    let of_region = region.as_ref().map(|region| format!(" of {region}")).unwrap_or_default();
    document.line(format!(
        "{metric}{of_region} went {reason}: {}, against a threshold of {}",
        change(*ratio),
        change(1.0 + threshold)
    ));
    if let Some([low, high]) = interval {
        let confidence = ONE_SIDED_CONFIDENCE * 100.0;
        document.line(format!(
            "With {confidence}% confidence each, it is above {} and below {}.",
            change(*low),
            change(*high)
        ));
    }
    if *verdict == Verdict::Inconclusive {
        document.line("More --runs, here and for the baseline, would tell.");
    }
}

fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Short names for commands that stand side by side: long ones lose the words that all share.
fn short_names(all: &[Series]) -> Vec<String> {
    let labels: Vec<Vec<&str>> = all.iter().map(|series| series.label.split(' ').collect()).collect();
    let Some(first) =
        labels.first().filter(|_| all.len() > 1 && all.iter().any(|series| series.label.len() > SHORT_NAME))
    else {
        return all.iter().map(|series| shortened(&series.label, SHORT_NAME)).collect();
    };
    let spare = labels.iter().map(Vec::len).min().unwrap_or(1) - 1;
    let head = (0..spare).take_while(|&word| labels.iter().all(|label| label[word] == first[word])).count();
    let is_shared =
        |back: &usize| labels.iter().all(|label| label[label.len() - back] == first[first.len() - back]);
    let tail = (1..=spare - head).take_while(is_shared).count();
    let (before, after) = (if head > 0 { "… " } else { "" }, if tail > 0 { " …" } else { "" });
    let name = |label: &Vec<&str>| format!("{before}{}{after}", label[head..label.len() - tail].join(" "));
    labels.iter().map(|label| shortened(&name(label), SHORT_NAME)).collect()
}

/// A value's cell, empty if there is none.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// At most [`MOST_ROWS`] of `items`, those of the greatest weight, in their own order; and a line
/// about the rest.
fn heaviest<T>(items: &[T], weight: impl Fn(&T) -> f64) -> (Vec<&T>, Option<String>) {
    let mut order: Vec<usize> = (0..items.len()).collect();
    let rest = items.len().checked_sub(MOST_ROWS).filter(|&rest| rest > 0);
    if rest.is_some() {
        order.select_nth_unstable_by(MOST_ROWS, |&a, &b| {
            weight(&items[b]).total_cmp(&weight(&items[a])).then(a.cmp(&b))
        });
        order.truncate(MOST_ROWS);
        order.sort();
    }
    (
        order.into_iter().map(|index| &items[index]).collect(),
        rest.map(|rest| format!("{rest} smaller ones are only in --json and --csv.")),
    )
}
