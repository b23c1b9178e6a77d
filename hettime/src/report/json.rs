//! The results as JSON, written and read back. docs/formats.md describes it.

use crate::cli::Metric;
use crate::gate::Judgement;
use crate::results::Results;
use crate::summary::{Samples, Series, ratio_error};
use anyhow::{Result, bail};
use hetmeter::Run;
use hetmeter::job::Job;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::io::{Read, Write};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Written<'a> {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<&'a Job>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    gate: &'a [Judgement],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    summaries: Vec<Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    idle: &'a [Run],
    runs: &'a [Run],
}

/// What of a file is not computed anew from its runs.
#[derive(Deserialize)]
pub struct Saved {
    #[serde(default)]
    pub idle: Vec<Run>,
    pub runs: Vec<Run>,
}

fn metrics(
    series: &Series,
    base: Option<&Series>,
    region: Option<&str>,
    samples: &Samples,
) -> Map<String, Value> {
    let describe = |metric: Metric| {
        let Some(sample) = samples.get(&metric) else { return Value::Null };
        let mut fields = json!(sample.summary);
        fields["outliers"] = json!(sample.outliers);
        if let Some(ratio) = base.and_then(|base| series.ratio(base, region, metric)) {
            (fields["ratio"], fields["ratio_ci95"]) = (json!(ratio.value), json!(ratio_error(&ratio)));
        }
        fields
    };
    Metric::ALL.into_iter().map(|metric| (metric.key().to_owned(), describe(metric))).collect()
}

fn summaries(results: &Results) -> Vec<Value> {
    let all = Series::of(results);
    let summarise = |(index, series): (usize, &Series)| {
        let base = all.first().filter(|_| index > 0);
        let region = |(name, samples): &(&str, Samples)| {
            let mut fields = metrics(series, base, Some(name), samples);
            fields.insert("name".into(), json!(name));
            fields
        };
        let mut fields = Value::from(metrics(series, base, None, &series.whole));
        fields["command"] = json!(series.label);
        fields["runs"] = json!(series.runs.len());
        fields["covers"] = json!(series.coverage);
        fields["estimated"] = json!(series.runs.iter().any(|run| run.estimated));
        fields["regions"] = series.regions.iter().map(region).collect();
        fields
    };
    all.iter().enumerate().map(summarise).collect()
}

pub fn write(results: &Results, out: &mut dyn Write) -> Result<()> {
    let written = Written {
        version: VERSION,
        job: results.job.as_ref(),
        gate: &results.gate,
        summaries: if results.is_series() { summaries(results) } else { Vec::new() },
        warnings: &results.warnings,
        idle: &results.idle,
        runs: &results.runs,
    };
    serde_json::to_writer_pretty(&mut *out, &written)?;
    Ok(writeln!(out)?)
}

pub fn read(mut input: impl Read) -> Result<Saved> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut bytes = Vec::new();
    // A look at the start first, so that a large file of another kind is refused at once.
    input.by_ref().take(64).read_to_end(&mut bytes)?;
    if !String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_start().starts_with('{') {
        bail!(
            "it is neither a recording nor JSON results in UTF-8; `hettime --record` and `--json` write those"
        );
    }
    input.read_to_end(&mut bytes)?;
    let text = str::from_utf8(&bytes)?.trim_start_matches('\u{feff}');
    match serde_json::from_str(text) {
        Ok(Versioned { version }) if version > VERSION => {
            bail!(
                "it has format version {version}, and this release reads up to {VERSION}; install a newer one"
            )
        }
        versioned => versioned
            .and_then(|_| serde_json::from_str(text))
            .or_else(|error| bail!("it is not as `hettime --json` wrote it: {error}")),
    }
}
