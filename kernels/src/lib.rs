//! The benchmark programs, embedded so that an installed binary has them.
//!
//! Each is a manifest in `opencl/` beside its kernels and its host version. The applications for `hetcc`
//! are C programs in `c/`. A new one of either kind needs no code here.

use include_dir::{Dir, include_dir};
use std::path::Path;

static OPENCL: Dir = include_dir!("$CARGO_MANIFEST_DIR/opencl");
static C: Dir = include_dir!("$CARGO_MANIFEST_DIR/c");

/// The file names of all manifests, in alphabetical order.
pub fn manifests() -> impl Iterator<Item = &'static Path> {
    OPENCL.files().map(|file| file.path()).filter(|path| path.extension().is_some_and(|end| end == "toml"))
}

/// The content of a manifest, or of a file that one names.
pub fn file(path: &Path) -> Option<&'static [u8]> {
    OPENCL.get_file(path).map(|file| file.contents())
}

/// The C programs and their headers, each with its content.
pub fn c_files() -> impl Iterator<Item = (&'static Path, &'static [u8])> {
    C.files().map(|file| (file.path(), file.contents()))
}
