//! Recordings of benchmarks/gpu_accuracy.py on real cards, which hold just the reads that were made.

use hetmeter::Region;
use hetmeter::recording::Reader;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;

#[derive(serde::Deserialize)]
struct Burst {
    work: String,
    repeats: f64,
    kind: String,
    reference_j: Option<f64>,
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    hetcore::stats::Summary::of(&values.collect::<Vec<_>>()).unwrap().mean
}

fn meets_its_targets(card: &str, at_200_ms: f64) {
    let path = format!("{}/tests/traces/{card}-bursts", env!("CARGO_MANIFEST_DIR"));
    let bursts: Vec<Burst> =
        csv::Reader::from_path(format!("{path}.csv")).unwrap().deserialize().map(Result::unwrap).collect();
    let run = Reader::new(BufReader::new(File::open(format!("{path}.jsonl")).unwrap()))
        .unwrap()
        .runs(true)
        .unwrap()
        .remove(0);
    let regions: Vec<Region> = run.regions.iter().map(Result::unwrap).collect();
    assert_eq!(regions.len(), bursts.len());

    // Each burst's error and bound, as parts of the long runs' energy for as many repeats.
    let mut groups: BTreeMap<(&str, &str), Vec<(f64, f64)>> = BTreeMap::new();
    for (burst, region) in
        bursts.iter().zip(&regions).filter(|(burst, _)| !["warm-up", "reference"].contains(&&*burst.kind))
    {
        let references = bursts.iter().filter(|other| other.work == burst.work);
        let truth =
            burst.repeats * mean(references.filter_map(|other| Some(other.reference_j? / other.repeats)));
        let (energy, bound) = region.energy.get().unwrap();
        groups
            .entry((&burst.kind, &burst.work))
            .or_default()
            .push(((energy.0 / truth - 1.0).abs(), bound.0 / truth));
    }
    for (kind, target) in [("10 ms", 0.10), ("50 ms", 0.035), ("200 ms", at_200_ms), ("back to back", 0.03)] {
        for work in ["compute", "memory"] {
            let error = mean(groups[&(kind, work)].iter().map(|(error, _)| *error));
            assert!(error <= target, "{work}, {kind}: {error}");
        }
    }
    let all = || groups.values().flatten();
    assert!(mean(all().map(|(error, bound)| f64::from(error <= bound))) >= 0.9);
    assert!(mean(all().map(|(_, bound)| *bound)) <= 3.0 * mean(all().map(|(error, _)| *error)));

    let parts = regions.iter().map(|region| region.energy).chain(run.unmarked.map(|rest| rest.energy));
    assert!(
        (hetmeter::Energy::sum(parts).energy_j.unwrap() / run.energy.energy_j.unwrap() - 1.0).abs() < 0.001
    );
}

#[test]
fn an_h200() {
    // This card itself draws 2.5% less in the first 200 ms of a matrix product than once it is hot.
    meets_its_targets("h200", 0.026);
}

#[test]
fn an_h100() {
    meets_its_targets("h100", 0.025);
}
