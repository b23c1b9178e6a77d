//! Unpacks the sample machines in `trees/`, whose lines are:
//!
//! | Line | Meaning |
//! |---|---|
//! | `[folder]` | The folder of the lines that follow |
//! | `file = text` | A file; `\n` is a new line |
//! | `file @ 0x611 = 0x4000` | A 64-bit register at an offset in a file |
//! | `link -> /target` | A link within the tree |

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../meter/tests/sensors/trees");

pub struct Tree(tempfile::TempDir);

impl Tree {
    pub fn of(machine: &str) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        fs::set_permissions(tree.root(), fs::Permissions::from_mode(0o755)).unwrap();
        tree.add(&fs::read_to_string(format!("{FOLDER}/{machine}.tree")).unwrap());
        tree
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Adds or replaces what `lines` describe.
    pub fn add(&self, lines: &str) {
        let mut folder = "";
        let number = |hex: &str| u64::from_str_radix(hex.trim_start_matches("0x"), 16).unwrap();
        for line in lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                folder = name.trim_end_matches(']');
            } else if let Some((link, target)) = line.split_once(" -> /") {
                symlink(self.root().join(target), self.place(folder, link)).unwrap();
            } else if let Some((file, register)) = line.split_once(" @ ") {
                let (offset, value) = register.split_once(" = ").unwrap();
                let file = fs::File::options()
                    .create(true)
                    .truncate(false)
                    .write(true)
                    .open(self.place(folder, file));
                file.unwrap().write_all_at(&number(value).to_le_bytes(), number(offset)).unwrap();
            } else {
                let (file, text) = line.split_once(" = ").unwrap();
                // Renamed into place, so that a reader never sees it half written.
                let draft = self.place(folder, &format!("{file}.new"));
                fs::write(&draft, text.replace("\\n", "\n") + "\n").unwrap();
                fs::rename(draft, self.place(folder, file)).unwrap();
            }
        }
    }

    fn place(&self, folder: &str, name: &str) -> PathBuf {
        let path = self.root().join(folder).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
