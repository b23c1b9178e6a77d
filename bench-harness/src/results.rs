//! A campaign's folder: `results.csv`, and the tables of its parts.

use crate::part::Part;
use crate::row::Row;
use crate::table::{self, Record};
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

const RESULTS: &str = "results.csv";
const PARTS: &str = "parts";

/// The table that a running campaign adds its rows to.
pub struct Journal {
    path: PathBuf,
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
        let known =
            merged(tables_in(folder).iter().map(|table| read_to_rewrite(table)).collect::<Result<_>>()?);
        table::write(&path, &read_to_rewrite::<Row>(&path)?)?;
        Ok((Self { path, _lock: lock }, known))
    }

    pub fn add(&self, row: &Row) -> Result<()> {
        table::append(&self.path, row)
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
    let lock = lock_file(&out.join("report"))?;
    let _ = lock.lock();
    let mut all = tables.iter().map(|table| Ok(table::read(table)?.records)).collect::<Result<Vec<_>>>()?;
    let own = if target.exists() { table::read(&target)?.records } else { Vec::new() };
    all.insert(0, own.clone());
    let rows = merged(all);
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

/// One row for each case and device, the latest, in a fixed order.
fn merged(tables: Vec<Vec<Row>>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    let mut places = HashMap::new();
    for row in tables.into_iter().flatten() {
        match *places.entry(row.key()).or_insert(rows.len()) {
            place if place == rows.len() => rows.push(row),
            place if row.finished_unix_ms >= rows[place].finished_unix_ms => rows[place] = row,
            _ => {}
        }
    }
    rows.sort_by_cached_key(|row| (row.workload.clone(), row.size, !row.is_baseline(), row.device.clone()));
    rows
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

/// A hidden file beside `path`, as that itself gets replaced.
fn lock_file(path: &Path) -> Result<File> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let name = format!(".{}.lock", path.file_stem().unwrap_or_default().display());
    let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(name)));
    lock.with_context(|| format!("cannot write in {}", folder.display()))
}
