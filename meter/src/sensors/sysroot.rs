//! The place that `/sys`, `/proc` and `/dev` are read from.

use crate::{Absent, SensorError};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The root's own `/sys`, `/proc` and `/dev`, or those under another folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sysroot(PathBuf);

impl Sysroot {
    /// The folder in `HET_SYSROOT`, else the root.
    pub fn from_env() -> Self {
        Self::at(
            std::env::var_os("HET_SYSROOT").filter(|folder| !folder.is_empty()).unwrap_or_else(|| "/".into()),
        )
    }

    /// A folder that holds `sys`, `proc` and `dev`.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// A mistyped root would otherwise pass for a machine without sensors.
    pub(crate) fn absence(&self) -> Option<Absent> {
        (self.0 != Path::new("/") && !self.0.is_dir()).then(|| Absent {
            what: "Host energy".into(),
            reason: format!("there is no folder {}", self.0.display()),
            cure: Some("correct or unset HET_SYSROOT".into()),
            present: true,
        })
    }

    /// Where an absolute path such as `/sys/class/hwmon` lies under this root.
    pub fn path(&self, absolute: impl AsRef<Path>) -> PathBuf {
        self.0.join(absolute.as_ref().strip_prefix("/").unwrap_or(absolute.as_ref()))
    }
}

/// The beginning of a kernel file as text, without the space around it.
pub(crate) fn read_start(path: &Path) -> io::Result<String> {
    // One read gives a whole attribute, and spares the kernel from formatting all of a long file.
    let mut bytes = [0; 4096];
    let length = File::open(path)?.read(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes[..length]).trim().to_owned())
}

/// The number that a kernel file holds.
pub(crate) fn read_number<T: FromStr>(path: &Path) -> Result<T, SensorError> {
    let text =
        read_start(path).map_err(|error| SensorError(format!("cannot read {}: {error}", path.display())))?;
    text.parse().map_err(|_| SensorError(format!("{} holds no number", path.display())))
}

/// The entries of a folder with their names, sorted so that `hwmon2` comes before `hwmon10`.
pub(crate) fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect();
    entries.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    entries
}

/// The value of the first `key: value` line with this key, as in `/proc/cpuinfo`.
pub(crate) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim())
}

/// Whether a file may be read. Opening it could hang, and only a sensor's own thread may wait for that.
pub(crate) fn check_readable(path: &Path) -> io::Result<()> {
    use rustix::fs::{Access, AtFlags, CWD, accessat};
    Ok(accessat(CWD, path, Access::READ_OK, AtFlags::EACCESS)?)
}
