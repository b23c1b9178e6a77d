//! Reads recordings and JSON results, and merges several into a job.

use crate::report::json;
use crate::results::Results;
use anyhow::{Context, Result, ensure};
use hetmeter::Run;
use hetmeter::job::{self, Job};
use hetmeter::recording::{ReadError, Reader};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rayon::prelude::*;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

/// A recording's first line, and so what tells it from JSON results, is within this many bytes.
const FIRST_LINE_BYTES: u64 = 256;

/// Each run of a file, with where it starts there if that is a recording and can be read again.
type Loaded = Vec<(Run, Option<u64>)>;

fn load(path: &Path, keep_regions: bool) -> Result<Loaded> {
    let file = File::open(path)?;
    let can_seek = file.metadata()?.is_file();
    let mut input = BufReader::with_capacity(1 << 16, file);
    let mut start = Vec::new();
    input.by_ref().take(FIRST_LINE_BYTES).read_until(b'\n', &mut start)?;
    let is_recording = !matches!(Reader::new(&start[..]), Err(ReadError::NotARecording));
    let input = start.chain(input);
    let loaded: Loaded = if is_recording {
        let runs = Reader::new(input)?.located_runs(keep_regions)?;
        runs.into_iter().map(|(run, offset)| (run, can_seek.then_some(offset))).collect()
    } else {
        let saved = json::read(input)?;
        saved.idle.into_iter().chain(saved.runs).map(|run| (run, None)).collect()
    };
    ensure!(!loaded.is_empty(), "it ends before its first run starts");
    Ok(loaded)
}

/// The one run that overlapping `runs` make, each with its recording and its offset there.
fn merge(runs: &[(&Run, Option<(&Path, u64)>)]) -> Result<Run> {
    let open = |(path, offset): (&Path, u64)| {
        let mut file = File::open(path).with_context(|| format!("cannot read {} again", path.display()))?;
        file.seek(SeekFrom::Start(offset))?;
        anyhow::Ok(Reader::resume(BufReader::new(file)))
    };
    let merged = match runs.iter().map(|&(run, place)| Some((run, place?))).collect::<Option<Vec<_>>>() {
        Some(recorded) => job::from_recordings(
            recorded.into_iter().map(|(run, place)| Ok((run, open(place)?))).collect::<Result<_>>()?,
        )?,
        None => job::from_results(&runs.iter().map(|(run, _)| *run).collect::<Vec<_>>()),
    };
    merged.context("a recording changed while it was read")
}

fn job(runs: &[Run], places: &[Option<(&Path, u64)>]) -> Result<Job> {
    // All the ranks of several nodes are open at once.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    let groups = job::groups(&runs.iter().collect::<Vec<_>>());
    let merge_group = |group: &Vec<usize>| {
        let members: Vec<_> = group.iter().map(|&index| (&runs[index], places[index])).collect();
        (group.len() > 1).then(|| merge(&members)).transpose()
    };
    let merged: Vec<Option<Run>> = groups.par_iter().map(merge_group).collect::<Result<_>>()?;
    let wholes = groups
        .iter()
        .zip(&merged)
        .map(|(group, merged)| (merged.as_ref().unwrap_or(&runs[group[0]]), group.len()));
    Ok(Job::of(&wholes.collect::<Vec<_>>(), runs))
}

/// The runs in `paths`; those of several files, or of several ranks, also as a job.
pub fn results(paths: &[PathBuf], keep_regions: bool) -> Result<Results> {
    let load =
        |path: &PathBuf| load(path, keep_regions).with_context(|| format!("cannot read {}", path.display()));
    // One file needs no threads, which must not be there yet when a baseline is read.
    let files: Vec<Loaded> = if let [path] = paths {
        vec![load(path)?]
    } else {
        paths.par_iter().map(load).collect::<Result<_>>()?
    };
    let (mut results, mut places) = (Results::default(), Vec::new());
    for (path, file) in paths.iter().zip(files) {
        for (run, offset) in file {
            places.extend((!run.subject.idle).then_some(offset.map(|offset| (path.as_path(), offset))));
            results.add(run);
        }
    }
    let origin = |run: &Run| (run.machine.host.clone(), run.subject.rank);
    if paths.len() > 1 || results.runs.windows(2).any(|pair| origin(&pair[0]) != origin(&pair[1])) {
        results.job = Some(job(&results.runs, &places)?);
    }
    Ok(results)
}
