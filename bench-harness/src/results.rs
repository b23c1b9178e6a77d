//! A campaign's folder: `results.csv`, and the tables of its parts.

use crate::part::Part;
use crate::row::{Key, Row};
use crate::table::{self, Record};
use anyhow::{Context, Result, bail, ensure};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Instant;

const RESULTS: &str = "results.csv";
const PARTS: &str = "parts";
/// Where rows go when others from different sources, settings or nodes take their place.
pub const REPLACED: &str = "replaced.csv";
/// A campaign spends at most one part in so many on tidying its table.
const TIDYING_SHARE: u32 = 20;

/// The table that a running campaign adds its rows to.
pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
    next_tidying: Instant,
    _lock: File,
}

impl Journal {
    /// Also returns all the rows that the folder has.
    pub fn open(folder: &Path, part: Option<Part>) -> Result<(Self, Vec<Row>)> {
        let path = match part {
            Some(Part { number, count }) => folder.join(PARTS).join(format!("{number}-of-{count}.csv")),
            None => folder.join(RESULTS),
        };
        let lock = lock_for_writing(&path)?;
        let _turn = take_turn(folder)?;
        let tables =
            tables_in(folder).iter().map(|table| read_to_rewrite(table)).collect::<Result<Vec<_>>>()?;
        let mut journal = Self { folder: folder.into(), path, next_tidying: Instant::now(), _lock: lock };
        journal.tidy()?;
        Ok((journal, Sifted::of(tables.concat()).current))
    }

    pub fn add(&mut self, rows: &[Row]) -> Result<()> {
        let _turn = take_turn(&self.folder)?;
        table::append(&self.path, rows)?;
        if Instant::now() >= self.next_tidying { self.tidy() } else { Ok(()) }
    }

    /// Leaves one row for each case and device.
    fn tidy(&mut self) -> Result<()> {
        let start = Instant::now();
        let rows = Sifted::of(read_to_rewrite(&self.path)?).set_aside(&self.folder)?;
        table::write(&self.path, &rows)?;
        self.next_tidying = Instant::now() + start.elapsed() * TIDYING_SHARE;
        Ok(())
    }
}

/// Merges the inputs, which are folders or tables, and what `out` has into its `results.csv`, and hands the rows
/// to `publish`. Parts that finish together take turns.
pub fn merge<T>(inputs: &[PathBuf], out: &Path, publish: impl FnOnce(&[Row]) -> Result<T>) -> Result<T> {
    let (target, mut tables) = (out.join(RESULTS), Vec::new());
    for input in inputs {
        let found = if input.is_dir() { tables_in(input) } else { vec![input.clone()] };
        ensure!(!found.is_empty(), "{} holds no {RESULTS} and no parts", input.display());
        tables.extend(found.into_iter().filter(|table| !same_file(table, &target)));
    }
    let _turn = take_turn(out)?;
    let mut all = tables.iter().map(|table| Ok(table::read(table)?.records)).collect::<Result<Vec<_>>>()?;
    let own = if target.exists() { table::read(&target)?.records } else { Vec::new() };
    all.insert(0, own.clone());
    let rows = Sifted::of(all.concat()).set_aside(out)?;
    ensure!(!rows.is_empty(), "there are no rows to report");
    if rows != own {
        read_to_rewrite::<Row>(&target)?;
        table::write(&target, &rows)?;
    }
    publish(&rows)
}

/// The records of a table that is about to be replaced; none if it does not exist.
pub fn read_to_rewrite<R: Record>(path: &Path) -> Result<Vec<R>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let loaded = table::read(path)?;
    let foreign = loaded.foreign_columns.join(", ");
    ensure!(
        foreign.is_empty(),
        "{} has columns that would be lost ({foreign}); choose another --out",
        path.display()
    );
    Ok(loaded.records)
}

struct Sifted {
    /// One row for each case and device, the latest, in a fixed order.
    current: Vec<Row>,
    /// Good rows that are not merely earlier measurements of a current one, the latest first.
    replaced: Vec<Row>,
}

impl Sifted {
    /// Rows from an earlier version of a workload's sources are not current, even at a size or in a variant that
    /// the latest has not run: a curve or a best variant would mix two programs.
    fn of(rows: Vec<Row>) -> Self {
        let mut rows: Vec<_> = rows.into_iter().enumerate().collect();
        rows.sort_by_key(|(place, row)| Reverse((row.finished_unix_ms, *place)));
        let (mut sources, mut keys, mut origins) = (HashMap::new(), HashSet::new(), HashSet::new());
        let (mut current, mut replaced) = (Vec::new(), Vec::new());
        for (_, row) in rows {
            let workload = (row.workload.clone(), row.host_name.clone());
            let is_latest_source =
                *sources.entry(workload).or_insert(row.source_digest.clone()) == row.source_digest;
            let is_first_of_origin = origins.insert(origin(&row));
            if is_latest_source && keys.insert(row.key()) {
                current.push(row);
            } else if is_first_of_origin && row.verified {
                replaced.push(row);
            }
        }
        current.sort_by_cached_key(|row| (row.workload.clone(), row.size, !row.is_baseline(), row.key()));
        Self { current, replaced }
    }

    /// Adds the replaced rows to the folder's table of them, and returns the current ones.
    fn set_aside(self, folder: &Path) -> Result<Vec<Row>> {
        if !self.replaced.is_empty() {
            let path = folder.join(REPLACED);
            let (mut all, mut seen) = ([read_to_rewrite(&path)?, self.replaced].concat(), HashSet::new());
            all.retain(|row| seen.insert((origin(row), row.finished_unix_ms)));
            table::write(&path, &all)?;
        }
        Ok(self.current)
    }
}

/// What was measured, how and where.
fn origin(row: &Row) -> (Key, String, String) {
    (row.key(), row.fingerprint.clone(), row.node.clone())
}

fn tables_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join(PARTS)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut tables: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|end| end == "csv")).collect();
    tables.sort();
    tables.extend(Some(folder.join(RESULTS)).filter(|path| path.exists()));
    tables
}

fn same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// Keeps other campaigns from a table for as long as the result lives.
pub fn lock_for_writing(path: &Path) -> Result<File> {
    let lock = lock_file(path)?;
    // A file system without locks, as on some clusters, does not stop the campaign.
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        bail!("another hetbench is writing {}; wait for it, or choose another --out", path.display());
    }
    Ok(lock)
}

/// Waits until no other process changes the folder's files.
fn take_turn(folder: &Path) -> Result<File> {
    let lock = lock_file(&folder.join("report"))?;
    let _ = lock.lock();
    Ok(lock)
}

/// A hidden file beside `path`, as that itself gets replaced.
fn lock_file(path: &Path) -> Result<File> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let name = format!(".{}.lock", path.file_stem().unwrap_or_default().display());
    let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(name)));
    lock.with_context(|| format!("cannot write in {}", folder.display()))
}
