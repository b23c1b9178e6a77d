//! Built programs on disk, shared by processes and machines.

use sha2::{Digest, Sha256};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};

/// Beyond this, the entries that were used longest ago are removed.
const MOST_BYTES: u64 = 1 << 30;
const DIGEST_LENGTH: usize = 64;

/// SHA-256 of the parts and their lengths, in hexadecimal.
pub fn digest<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    format!("{:x}", hash.finalize())
}

/// A folder of built programs, each named by a digest of everything that went into it.
///
/// An entry appears whole or not at all and carries a checksum, so no process ever loads a damaged one. A cache
/// that cannot be read or written only costs the time to build again.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Default for Cache {
    /// `$HET_CACHE`, or else `hetmeter` in the user's cache folder.
    fn default() -> Self {
        let named = std::env::var_os("HET_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        named.or_else(|| Some(dirs::cache_dir()?.join("hetmeter"))).map_or(Self::none(), Self::at)
    }
}

impl Cache {
    /// A cache inside this folder.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into().join("programs")) }
    }

    /// A cache that keeps nothing.
    pub fn none() -> Self {
        Self { folder: None }
    }

    pub(crate) fn keeps_entries(&self) -> bool {
        self.folder.is_some()
    }

    pub(crate) fn load(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.folder.as_ref()?.join(key);
        let entry = fs::read(&path).ok()?;
        let (checksum, content) = entry.split_at_checked(DIGEST_LENGTH)?;
        let _ = fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (checksum == digest([key.as_bytes(), content]).as_bytes()).then(|| content.to_vec())
    }

    pub(crate) fn store(&self, key: &str, content: &[u8]) {
        let _ = self.write(key, content).and_then(|()| self.trim(MOST_BYTES));
    }

    fn write(&self, key: &str, content: &[u8]) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        // Entries are code that gets run, so other users must not be able to add any.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(digest([key.as_bytes(), content]).as_bytes())?;
        file.write_all(content)?;
        file.persist(folder.join(key))?;
        Ok(())
    }

    fn trim(&self, most_bytes: u64) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let ours = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name().len() == DIGEST_LENGTH);
        let described = ours.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        });
        let mut entries: Vec<_> = described.collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.iter().rev() {
            kept += bytes;
            if kept > most_bytes {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_see_whole_entries_while_others_write() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::at(folder.path()), digest(["key"]));
        std::thread::scope(|scope| {
            for byte in 0..4 {
                let (cache, key) = (&cache, &key);
                scope.spawn(move || {
                    for _ in 0..20 {
                        cache.store(key, &[byte; 5000]);
                        let content = cache.load(key).unwrap();
                        assert_eq!(content, [content[0]; 5000]);
                    }
                });
            }
        });
    }

    #[test]
    fn trimming_keeps_what_was_used_last() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, keys) = (Cache::at(folder.path()), [digest(["a"]), digest(["b"])]);
        for key in &keys {
            cache.store(key, &[0; 1000]);
            let file = fs::File::open(folder.path().join("programs").join(key)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        cache.load(&keys[0]).unwrap();
        cache.trim(1500).unwrap();
        assert_eq!(keys.map(|key| cache.load(&key).is_some()), [true, false]);
    }
}
