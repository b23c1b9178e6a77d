//! A C program as a workload, for the benchmark harness.

use super::arguments::Arguments;
use super::{INSTALL, LIBRARY, cc, compile, library, translate_all};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use wait_timeout::ChildExt;

/// A source with all that it includes.
pub fn preprocess(source: &Path) -> Result<Vec<u8>> {
    let output = cc()
        .args(["-E", "-P"])
        .arg(source)
        .stdin(Stdio::null())
        .output()
        .context("cannot run cc; install gcc")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

/// Builds a one-file program with `-O3 -march=native`, runs it on the host with these arguments, and writes its
/// heaviest offloadable call into `folder` as a workload. Returns the manifest's path.
pub fn capture(source: &Path, arguments: &[String], folder: &Path, timeout: Duration) -> Result<PathBuf> {
    let library = library().with_context(|| format!("{LIBRARY} is not installed; {INSTALL}"))?;
    let [program, log, manifest] = ["program", "log", hetregion::MANIFEST].map(|name| folder.join(name));
    let has_openmp = String::from_utf8_lossy(&fs::read(source)?).contains("pragma omp");
    let flags = ["--capturable", "-O3", "-march=native"].into_iter().chain(has_openmp.then_some("-fopenmp"));
    let files = ["-o".into(), program.clone().into(), source.into(), "-lm".into()];
    let command = Arguments::parse(flags.map(OsString::from).chain(files).collect())?;
    let translations =
        translate_all(&command, &library).map_err(|why| anyhow!("hetcc leaves it to cc: {why}"))?;
    ensure!(
        translations.iter().any(|translation| translation.text.is_some()),
        "no loop can be offloaded; `hetcc --explain -c {}` says why",
        source.display()
    );
    compile(&command, &translations)?;

    let mut run = Command::new(&program);
    run.args(arguments)
        .envs([("HET_CAPTURE", folder), ("HET_TRACE", Path::new("1"))])
        .env_remove("HET_DEVICE");
    run.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let mut child = run.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let Some(status) = child.wait_timeout(timeout)? else {
        child.kill().and_then(|()| child.wait())?;
        bail!("the program did not end within the timeout");
    };
    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let last_words = log.lines().rfind(|line| !line.contains("HET_CAPTURE")).unwrap_or_default();
    ensure!(status.success(), "the program failed ({status}) {last_words}");
    ensure!(manifest.exists(), "the program ran no loop that could be captured {last_words}");
    Ok(manifest)
}
