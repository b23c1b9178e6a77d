//! This node's sensors, and the marks of the programs that run on it.

use anyhow::{Context, Result};
use hetcore::units::Seconds;
use hetmeter::{Detail, MarkFiles, Measurement, Meter, Options, Scope, Sensors, SharedObserver, Subject};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub struct Local {
    measurement: Measurement,
    _link: Option<MarksLink>,
}

impl Local {
    pub fn start(
        sensors: Sensors,
        period: Seconds,
        marks: Option<&Path>,
        observers: Vec<SharedObserver>,
    ) -> Result<Self> {
        let open = |path: &Path| {
            MarksLink::create(path)
                .with_context(|| format!("cannot make {} for marks; choose a new name", path.display()))
        };
        let (link, mark_files) = marks.map(open).transpose()?.unzip();
        let measurement = Meter::new(sensors).start_with(Options {
            subject: Subject { scope: Scope::Node, label: Some("hetmon".into()), ..Subject::default() },
            period: Some(period),
            detail: Detail::Full,
            without_regions: true,
            observers,
            mark_files,
            ..Options::default()
        });
        // Asking hands the first readings to the observers, in time for the first screen.
        measurement.so_far();
        Ok(Self { measurement, _link: link })
    }

    pub fn finish(self) {
        self.measurement.finish();
    }
}

/// A link from the path that the user chose to the meter's file of marks.
struct MarksLink {
    path: PathBuf,
    target: PathBuf,
}

impl MarksLink {
    fn create(path: &Path) -> io::Result<(Self, MarkFiles)> {
        let files = MarkFiles::create()?;
        let [(_, target), _] = files.environment();
        // One that was killed leaves its link behind. One that still runs loses its marks to this.
        if fs::read_link(path).is_ok_and(|old| old.to_string_lossy().contains("/hettime-marks-")) {
            fs::remove_file(path)?;
        }
        std::os::unix::fs::symlink(target, path)?;
        Ok((Self { path: path.into(), target: target.into() }, files))
    }
}

impl Drop for MarksLink {
    fn drop(&mut self) {
        if fs::read_link(&self.path).is_ok_and(|target| target == self.target) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
