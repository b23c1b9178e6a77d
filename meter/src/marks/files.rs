//! The meter's side of the marks.

use super::{LONGEST_NAME, MARKS_VARIABLE, TIMED_MARKS_VARIABLE, shortened};
use crate::{Edge, Event, Mark, clock};
use hetcore::units::Seconds;
use rustix::fs::{FallocateFlags, fallocate};
use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A longer line is not a mark.
const LONGEST_LINE: usize = 64 * LONGEST_NAME;
const MEMORY: &str = "/dev/shm";
const CHUNK: u64 = 1 << 16;
/// Lines that were read are cleared from the file in pieces of this size.
const CLEARED_AT_ONCE: u64 = 1 << 18;

/// The two files that a child process appends its marks to. Both are removed on drop.
pub struct MarkFiles {
    plain: Inlet,
    timed: Inlet,
}

impl MarkFiles {
    /// Creates them, in memory where the system allows.
    pub fn create() -> io::Result<Self> {
        let timed = Inlet::create()?;
        timed.file.as_file().lock()?;
        Ok(Self { plain: Inlet::create()?, timed })
    }

    /// The variables that lead a child to the files: first the plain one, then the timed one.
    pub fn environment(&self) -> [(&'static str, &Path); 2] {
        [(MARKS_VARIABLE, self.plain.file.path()), (TIMED_MARKS_VARIABLE, self.timed.file.path())]
    }

    /// Hands over what has been written. At the `last` call a line need not have its line feed.
    pub(crate) fn read(&mut self, last: bool, take: &mut impl FnMut(Event)) {
        self.plain.read(last, take);
        self.timed.read(last, take);
    }
}

struct Inlet {
    file: NamedTempFile,
    created: Seconds,
    /// What has been read and does not end in a line feed yet.
    rest: Vec<u8>,
    position: u64,
    cleared: u64,
}

/// Root's commands often go on as another user, who must be able to mark too. So root's files are
/// open to all who know their names, in a folder that only root can list.
fn root_folder() -> Option<PathBuf> {
    let folder = rustix::process::geteuid().is_root().then(|| Path::new(MEMORY).join("hettime-root"))?;
    if std::fs::create_dir(&folder).is_ok() {
        std::fs::set_permissions(&folder, Permissions::from_mode(0o711)).ok()?;
    }
    let found = folder.symlink_metadata().ok()?;
    (found.is_dir() && found.uid() == 0 && found.mode() & 0o777 == 0o711).then_some(folder)
}

impl Inlet {
    fn create() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("hettime-marks-").rand_bytes(10);
        let shared = root_folder().and_then(|folder| builder.tempfile_in(folder).ok());
        if let Some(file) = &shared {
            file.as_file().set_permissions(Permissions::from_mode(0o622))?;
        }
        let file = shared.map_or_else(|| builder.tempfile_in(MEMORY).or_else(|_| builder.tempfile()), Ok)?;
        Ok(Self { file, created: clock::now(), rest: Vec::new(), position: 0, cleared: 0 })
    }

    fn read(&mut self, last: bool, take: &mut impl FnMut(Event)) {
        let mut bad: Option<(u64, String)> = None;
        // Only what is there now, so that a fast writer cannot keep the readings waiting.
        let size = self.file.as_file().metadata().map_or(self.position, |metadata| metadata.len());
        if size < self.position {
            bad = Some((1, "the marks file was emptied by `>`, where `>>` appends".into()));
            (self.position, self.cleared) = (io::Seek::rewind(&mut self.file).map_or(size, |()| 0), 0);
        }
        let arrival = clock::now();
        loop {
            let wanted = CHUNK.min(size.saturating_sub(self.position));
            let got = self.file.as_file().take(wanted).read_to_end(&mut self.rest).unwrap_or(0);
            self.position += got as u64;
            let whole = match self.rest.iter().rposition(|&byte| byte == b'\n') {
                _ if last && got == 0 => self.rest.len(),
                Some(feed) => feed + 1,
                None if self.rest.len() > LONGEST_LINE => self.rest.len(),
                None => 0,
            };
            for line in
                String::from_utf8_lossy(&self.rest[..whole]).lines().filter(|line| !line.trim().is_empty())
            {
                match parse(line, self.created, arrival) {
                    Some(mark) => take(Event::Mark(mark)),
                    None => bad.get_or_insert_with(|| (0, line.chars().take(60).collect())).0 += 1,
                }
            }
            self.rest.drain(..whole);
            if got == 0 {
                break;
            }
        }
        if let Some((count, example)) = bad {
            take(Event::BadMarks { count, example });
        }
        self.clear_what_was_read();
    }

    fn clear_what_was_read(&mut self) {
        if self.position - self.cleared >= CLEARED_AT_ONCE {
            // Where the file system cannot do it, the file just grows.
            let _ = fallocate(
                &self.file,
                FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
                0,
                self.position,
            );
            self.cleared = self.position;
        }
    }
}

/// A time outside `earliest..=arrival` is from another clock, and gives way to `arrival`.
fn parse(line: &str, earliest: Seconds, arrival: Seconds) -> Option<Mark> {
    let (word, rest) = line.trim().split_once([' ', '\t']).filter(|_| line.len() <= LONGEST_LINE)?;
    let edges = [("begin", Edge::Begin), ("end", Edge::End)];
    let (_, edge) = edges.into_iter().find(|(known, _)| word.eq_ignore_ascii_case(known))?;
    let mut fields = rest.trim_start().split('\t').map(str::trim);
    let name = shortened(fields.next()?).to_owned();
    let time = fields.next().map(str::parse).transpose().ok()?.map(clock::from_nanos);
    let pid = fields.next().map(str::parse).transpose().ok()?;
    let tid = fields.next().map(str::parse).transpose().ok()?;
    let t_s = time.filter(|time| (earliest..=arrival).contains(time)).unwrap_or(arrival);
    Some(Mark { t_s, edge, name, pid, tid })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn parsed(line: &str) -> Option<(Edge, String, f64, Option<u32>)> {
        parse(line, Seconds(1.0), Seconds(9.0)).map(|mark| (mark.edge, mark.name, mark.t_s.0, mark.tid))
    }

    #[test]
    fn lines_are_read_as_people_type_them() {
        for line in ["begin load data", "  BEGIN   load data \r", "Begin\tload data"] {
            assert_eq!(parsed(line), Some((Edge::Begin, "load data".into(), 9.0, None)), "{line:?}");
        }
        for line in ["begin", "begin  ", "start x", "end x\tsoon"] {
            assert_eq!(parsed(line), None, "{line:?}");
        }
    }

    #[test]
    fn a_time_is_kept_unless_it_is_from_another_clock() {
        assert_eq!(parsed("end x\t2500000000\t7\t8"), Some((Edge::End, "x".into(), 2.5, Some(8))));
        assert_eq!(parsed("end x\t1798761600000000000").unwrap().2, 9.0);
    }

    #[test]
    fn a_line_written_in_pieces_waits_for_its_end() {
        let mut files = MarkFiles::create().unwrap();
        let mut writer = std::fs::File::options().append(true).open(files.environment()[0].1).unwrap();
        let mut names = Vec::new();
        for (piece, last) in [("begin so", false), ("lve\nend solve", false), ("", true)] {
            writer.write_all(piece.as_bytes()).unwrap();
            files.read(last, &mut |event| {
                names.push(if let Event::Mark(mark) = event { mark.name } else { "?".into() })
            });
        }
        assert_eq!(names, ["solve", "solve"]);
    }
}
