//! The benchmark programs, embedded so that an installed binary has them.
//!
//! Each is a manifest in `opencl/` beside its kernels and its host version. A new one needs no code here.

use include_dir::{Dir, include_dir};
use std::path::Path;

static OPENCL: Dir = include_dir!("$CARGO_MANIFEST_DIR/opencl");

/// The file names of all manifests, in alphabetical order.
pub fn manifests() -> impl Iterator<Item = &'static Path> {
    OPENCL.files().map(|file| file.path()).filter(|path| path.extension().is_some_and(|end| end == "toml"))
}

/// The content of a manifest, or of a file that one names.
pub fn file(path: &Path) -> Option<&'static [u8]> {
    OPENCL.get_file(path).map(|file| file.contents())
}
