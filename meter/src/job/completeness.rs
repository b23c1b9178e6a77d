//! What a job's total may lack, or have too much of.

use crate::{Launch, Run};
use std::collections::{BTreeMap, BTreeSet};

/// The most warnings of one kind.
const MOST_ALIKE: usize = 5;

pub fn warnings<'a>(runs: &[Run], merged: impl Iterator<Item = &'a Run>) -> Vec<String> {
    let mut launches: BTreeMap<&Launch, BTreeSet<u32>> = BTreeMap::new();
    for (launch, rank) in runs.iter().filter_map(|run| run.subject.launch.as_ref().zip(run.subject.rank)) {
        launches.entry(launch).or_default().insert(rank);
    }
    let jobs: BTreeSet<&str> = launches.keys().filter_map(|launch| launch.job.as_deref()).collect();
    let mixed = match (jobs.len(), launches.len()) {
        (0, count @ 2..) => Some(format!("the files are from {count} launches, and all are summed")),
        (2.., _) => Some(format!(
            "the files are from several jobs ({}), and all are summed",
            Vec::from_iter(jobs).join(", ")
        )),
        _ => None,
    };
    let partial = launches.iter().filter(|(launch, ranks)| ranks.len() < launch.ranks as usize).map(
        |(launch, ranks)| {
            format!(
                "only {} of {} ranks are here; a node without any is not in the total",
                ranks.len(),
                launch.ranks
            )
        },
    );
    let lost = merged.flat_map(|run| {
        let missing = run
            .sensors
            .iter()
            .filter(|sensor| sensor.kind.is_component() && sensor.usage.energy.get().is_none());
        missing.filter_map(|sensor| {
            Some(format!(
                "{} on {} is not in the total: {}",
                sensor.usage.id,
                run.machine.host,
                sensor.problem.as_ref()?
            ))
        })
    });
    let count = |what: &str, test: fn(&&Run) -> bool| {
        let count = runs.iter().filter(test).count();
        (count > 0).then(|| format!("{count} of {} runs {what}", runs.len()))
    };
    let cut = count("end early, since their recordings were cut", |run| run.cut);
    let failed = count("failed", |run| run.outcome.exit_code.is_some_and(|code| code != 0));
    mixed
        .into_iter()
        .chain(partial.take(MOST_ALIKE))
        .chain(lost.take(MOST_ALIKE))
        .chain(cut)
        .chain(failed)
        .collect()
}
