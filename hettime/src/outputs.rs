//! The files that results go to. They are opened before the command starts, and an older file is
//! replaced only by a whole new one.

use crate::cli::Cli;
use crate::power_plot::PowerPlot;
use crate::recording::Recording;
use crate::results::Results;
use crate::{cluster, report};
use anyhow::{Context, Result, bail};
use hetmeter::SharedObserver;
use std::fs::{File, Metadata};
use std::io::{BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// Saving between runs takes at most one part in this many of the time.
const CHECKPOINT_RATIO: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    Plot,
    Recording,
}

struct Target {
    format: Format,
    path: PathBuf,
    file: File,
    /// It is a file of its own, and not a pipe, a device or a stream that others write to.
    replaceable: bool,
    /// It was made just now, and goes again if nothing is written to it.
    fresh: bool,
}

fn is_stream(path: &Path) -> bool {
    path == "-"
        || path.starts_with("/proc")
        || path.starts_with("/dev/fd")
        || path.parent() == Some(Path::new("/dev"))
}

impl Target {
    fn open(format: Format, path: &Path) -> Result<Self> {
        let path = if is_stream(path) { path.to_owned() } else { cluster::output_name(path) };
        let fresh = !is_stream(&path) && path.symlink_metadata().is_err();
        let opened = if path == Path::new("-") {
            std::io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::options().append(true).create(true).open(&path)
        };
        let file = opened.map_err(|error| {
            let cure = if error.kind() == ErrorKind::NotFound {
                "create its folder first"
            } else {
                "choose another place"
            };
            anyhow::anyhow!("cannot write {}: {error}; {cure}", path.display())
        })?;
        let replaceable = !is_stream(&path) && file.metadata()?.is_file();
        Ok(Self { format, path, file, replaceable, fresh })
    }

    fn write(&mut self, content: impl Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            content(&mut out)?;
            anyhow::Ok(out.flush()?)
        };
        let real = self.replaceable.then(|| self.path.canonicalize().ok()).flatten();
        let beside = real
            .as_ref()
            .and_then(|real| tempfile::Builder::new().prefix(".hettime-").tempfile_in(real.parent()?).ok());
        if let Some((real, new)) = real.zip(beside) {
            fill(new.as_file())?;
            new.as_file().set_permissions(self.file.metadata()?.permissions())?;
            // A file that is mounted into a container can only be written in place.
            if new.persist(real).is_ok() {
                self.fresh = false;
                return Ok(());
            }
        }
        if self.replaceable {
            self.file.set_len(0)?;
        }
        self.fresh = false;
        fill(&self.file)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if self.fresh && self.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

pub struct Outputs {
    targets: Vec<Target>,
    recording: Option<Arc<Mutex<Recording>>>,
    /// There if a plot is wanted.
    power: Option<Arc<Mutex<PowerPlot>>>,
    next_checkpoint: Instant,
}

impl Outputs {
    pub fn open(cli: &Cli) -> Result<Self> {
        let args = &cli.outputs;
        let wanted = [
            (Format::Text, &args.output),
            (Format::Json, &args.json),
            (Format::Csv, &args.csv),
            (Format::Markdown, &args.markdown),
            (Format::Plot, &args.plot),
            (Format::Recording, &args.record),
        ];
        let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
        let inputs = cli.report.iter().chain(&cli.gate.baseline);
        let mut taken: Vec<_> = inputs.filter_map(|input| input.metadata().ok()).map(identity).collect();
        let (mut targets, mut recording) = (Vec::new(), None);
        for (format, path) in wanted {
            let Some(path) = path else { continue };
            let target = Target::open(format, path)?;
            let file = identity(target.file.metadata()?);
            if target.replaceable && taken.contains(&file) {
                bail!(
                    "{} would be written over while it is in use as another input or output; choose another name",
                    target.path.display()
                );
            }
            taken.push(file);
            if format == Format::Recording {
                recording =
                    Some(Arc::new(Mutex::new(Recording::new(target.file.try_clone()?, target.replaceable))));
            }
            targets.push(target);
        }
        let mut power = args.plot.as_ref().map(|_| PowerPlot::default());
        if let (Some(power), [recording]) = (&mut power, &cli.report[..]) {
            power.read(recording).with_context(|| format!("cannot read {}", recording.display()))?;
        }
        let power = power.map(|power| Arc::new(Mutex::new(power)));
        Ok(Self { targets, recording, power, next_checkpoint: Instant::now() })
    }

    /// Whether each occurrence of a region is wanted.
    pub fn lists_regions(&self) -> bool {
        self.targets.iter().any(|target| matches!(target.format, Format::Json | Format::Csv | Format::Plot))
    }

    /// Who is to be told the events of the run that starts now.
    pub fn observers(&self) -> Vec<SharedObserver> {
        let power = self.power.iter().map(|power| power.clone() as SharedObserver);
        self.recording.iter().map(|recording| recording.clone() as SharedObserver).chain(power).collect()
    }

    /// Saves the runs so far, so that they outlive even `kill -9`. The final write tells of errors.
    pub fn checkpoint(&mut self, results: &Results) {
        let began = Instant::now();
        if began >= self.next_checkpoint && !results.runs.is_empty() {
            for target in self
                .targets
                .iter_mut()
                .filter(|target| target.replaceable && matches!(target.format, Format::Json | Format::Csv))
            {
                let _ = Self::render(target, results, None);
            }
            self.next_checkpoint = began + began.elapsed() * CHECKPOINT_RATIO;
        }
    }

    fn render(target: &mut Target, results: &Results, power: Option<&PowerPlot>) -> Result<()> {
        match target.format {
            Format::Text => {
                target.write(|out| Ok(out.write_all(report::document(results).text().as_bytes())?))
            }
            Format::Markdown => {
                target.write(|out| Ok(out.write_all(report::document(results).markdown().as_bytes())?))
            }
            Format::Json => target.write(|out| report::json::write(results, out)),
            Format::Csv => target.write(|out| report::csv::write(results, out)),
            Format::Plot => {
                let of_one_run = power.map_or(Ok(None), |power| power.svg(results))?;
                let svg = of_one_run.unwrap_or_else(|| report::comparison::svg(results));
                target.write(|out| Ok(out.write_all(svg.as_bytes())?))
            }
            Format::Recording => Ok(()),
        }
    }

    /// Writes every output, the text to `otherwise` if it has no file, and gives what failed.
    pub fn finish(mut self, results: &Results, otherwise: &mut dyn Write) -> Vec<anyhow::Error> {
        let (mut errors, mut text_is_written) = (Vec::new(), false);
        let power = self.power.as_ref().and_then(|power| power.lock().ok());
        for target in &mut self.targets {
            let written = Self::render(target, results, power.as_deref());
            text_is_written |= target.format == Format::Text && written.is_ok();
            errors.extend(written.with_context(|| format!("cannot write {}", target.path.display())).err());
        }
        if !text_is_written {
            // In one write, so that the reports of several ranks do not mix.
            let _ = otherwise.write_all(report::document(results).text().as_bytes());
        }
        let recorded = self.targets.iter().find(|target| target.format == Format::Recording);
        if let Some((target, Ok(mut recording))) =
            recorded.zip(self.recording.as_ref().map(|recording| recording.lock()))
        {
            errors.extend(
                recording.finish().with_context(|| format!("cannot write {}", target.path.display())).err(),
            );
        }
        errors
    }
}
