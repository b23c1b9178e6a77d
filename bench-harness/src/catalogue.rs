//! Finds the workloads that the user names.

use crate::compiled::CProgram;
use anyhow::{Result, bail, ensure};
use hetruntime::Manifest;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

/// Where a manifest is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Source {
    BuiltIn(PathBuf),
    File(PathBuf),
    /// One that is made from a run of this program, for each size.
    C(CProgram),
}

impl Source {
    pub fn load(&self) -> hetruntime::Result<Manifest> {
        match self {
            Self::BuiltIn(path) => Manifest::load_with(path, &built_in_file),
            Self::File(path) => Manifest::load(path),
            Self::C(program) => program.outline(),
        }
    }

    /// A built-in workload's name, a C program's path, a manifest's, or that of the `.cl` file beside it.
    pub fn named(name: &str) -> Result<Self> {
        let manifest = PathBuf::from(format!("{}.toml", name.to_lowercase()));
        if hetkernels::file(&manifest).is_some() {
            return Ok(Self::BuiltIn(manifest));
        }
        if let Some(program) = CProgram::built_in().find(|program| program.name().eq_ignore_ascii_case(name))
        {
            return Ok(Self::C(program));
        }
        let path = Path::new(name);
        if path.extension().is_some_and(|end| end == "c") {
            return Ok(Self::C(CProgram { path: path.into(), is_built_in: false }));
        }
        if path.extension().is_none() && !path.is_file() && !path.with_extension("toml").is_file() {
            let known: Vec<_> = hetkernels::manifests()
                .filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
                .chain(CProgram::built_in().map(|program| program.name()))
                .collect();
            bail!("{name:?} is neither a manifest nor a built-in workload; those are {}", known.join(", "));
        }
        if path.is_file() && path.extension().is_none_or(|end| end != "cl") {
            return Ok(Self::File(path.into()));
        }
        let manifest = path.with_extension("toml");
        ensure!(
            manifest.is_file(),
            "there is no manifest {}; `hetbench workloads --copy stream` writes one to start from",
            manifest.display()
        );
        Ok(Self::File(manifest))
    }
}

pub fn built_in_file(path: &Path) -> io::Result<Vec<u8>> {
    hetkernels::file(path).map(Vec::from).ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// Refuses a built-in workload's name where the user may well mean their own file of that name.
fn unambiguous(name: &str) -> Result<Source> {
    let source = Source::named(name)?;
    let (manifest, program) = (PathBuf::from(format!("{name}.toml")), PathBuf::from(format!("{name}.c")));
    let rival = match &source {
        Source::File(_) | Source::C(CProgram { is_built_in: false, .. }) => None,
        _ if manifest.is_file() => {
            let built_in = source.load()?.digest;
            Some(manifest).filter(|own| !Manifest::load(own).is_ok_and(|own| own.digest == built_in))
        }
        Source::C(built_in) if program.is_file() => {
            let is_copy = |(path, content)| std::fs::read(path).is_ok_and(|own| own == content);
            Some(program).filter(|_| !built_in.files().all(is_copy))
        }
        _ => None,
    };
    let Some(own) = rival else { return Ok(source) };
    bail!(
        "{name:?} is a built-in workload, but {0} here differs from it; write {0} for yours, or run the built-in one \
         from another folder",
        own.display()
    )
}

/// The named workloads; all built-in ones if none is named.
pub fn load(names: &[String]) -> Result<Vec<(Source, Manifest)>> {
    let sources: Vec<_> = match names {
        [] => hetkernels::manifests()
            .map(|path| Source::BuiltIn(path.into()))
            .chain(CProgram::built_in().map(Source::C))
            .collect(),
        _ => names.iter().map(|name| unambiguous(name)).collect::<Result<_>>()?,
    };
    let mut workloads: Vec<(Source, Manifest)> = Vec::new();
    for source in sources {
        let manifest = source.load()?;
        match workloads.iter().find(|(_, other)| other.name == manifest.name) {
            Some((_, other)) if other.digest == manifest.digest => {}
            Some(_) => {
                bail!("two workloads are called {:?}; give one another `name` in its manifest", manifest.name)
            }
            None => workloads.push((source, manifest)),
        }
    }
    Ok(workloads)
}
