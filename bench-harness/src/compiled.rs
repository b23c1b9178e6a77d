//! C programs as workloads. `hetcc` builds the program, and one run of it yields its heaviest call with real inputs.

use crate::catalogue::Source;
use anyhow::{Context, Result};
use hetruntime::{Error, Manifest};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};
use tempfile::TempDir;

/// The size of a program that states none. It is run without arguments.
const NO_SIZE: i64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CProgram {
    pub path: PathBuf,
    pub is_built_in: bool,
}

/// A call of a program, on disk for as long as this lives.
pub struct Captured {
    pub source: Source,
    pub digest: String,
    _folder: TempDir,
}

impl CProgram {
    pub fn built_in() -> impl Iterator<Item = Self> {
        let programs =
            hetkernels::c_files().filter(|(path, _)| path.extension().is_some_and(|end| end == "c"));
        programs.map(|(path, _)| Self { path: path.into(), is_built_in: true })
    }

    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// A built-in program's file and its headers.
    pub fn files(&self) -> impl Iterator<Item = (&'static Path, &'static [u8])> {
        hetkernels::c_files()
            .filter(|(path, _)| *path == self.path || path.extension().is_some_and(|end| end == "h"))
    }

    /// What a campaign is planned with: the name, sizes, variants and digest that its captures will stand for.
    pub fn outline(&self) -> hetruntime::Result<Manifest> {
        let unreadable = |error: anyhow::Error| Error::Invalid(format!("{}: {error:#}", self.path.display()));
        let (text, everything) = self.texts().map_err(unreadable)?;
        let size = |name: &str| {
            text.lines()
                .find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.trim().parse().ok())
        };
        let headline = size("HEADLINE_SIZE ").unwrap_or(NO_SIZE);
        let description = text.lines().next().and_then(|line| line.strip_prefix("/* ")?.strip_suffix(" */"));
        let manifest = hetcc::outline(
            description.unwrap_or_default(),
            headline,
            size("QUICK_SIZE ").unwrap_or(headline),
        );
        let path = PathBuf::from(format!("{}.toml", self.name()));
        Manifest::load_with(&path, &|wanted| {
            io::Result::Ok(if wanted == path { manifest.clone().into() } else { everything.clone().into() })
        })
    }

    /// Its own text, and a digest of that with all that it includes.
    fn texts(&self) -> Result<(String, String)> {
        let (own, everything) = if self.is_built_in {
            let own =
                self.files().find(|(path, _)| *path == self.path).context("there is no such program")?.1;
            (own.to_vec(), self.files().flat_map(|(_, content)| content).copied().collect())
        } else {
            (fs::read(&self.path)?, hetcc::preprocess(&self.path)?)
        };
        Ok((String::from_utf8_lossy(&own).into(), hetruntime::digest([everything])))
    }

    /// Runs the program with the size as its argument.
    pub fn capture(&self, size: i64, timeout: Duration) -> Result<Captured> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
        let mut path = self.path.clone();
        if self.is_built_in {
            self.files().try_for_each(|(name, content)| fs::write(folder.path().join(name), content))?;
            path = folder.path().join(path);
        }
        let arguments = Vec::from_iter((size != NO_SIZE).then(|| size.to_string()));
        let source = Source::File(hetcc::capture(&path, &arguments, folder.path(), timeout)?);
        Ok(Captured { digest: source.load()?.digest, source, _folder: folder })
    }
}
