//! Checks a run against the reference, and that it left alone what it must not write.

use super::compare::{Verdict, compare, spoiled_byte};
use hetruntime::{Buffer, Error, Result, Role, Value, Workload};
use std::io::Write;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// The bytes after each buffer, in which an index that runs past the end shows.
pub const MARGIN: usize = 4096;

/// A workload's inputs as they were at the start. Its memory has a [`MARGIN`].
pub struct Start {
    overwritten: Vec<(String, Vec<u8>)>,
    read_only: Vec<(String, u64)>,
    margins: Vec<(String, u64)>,
}

impl Start {
    pub fn of(workload: &Workload) -> Self {
        Self {
            overwritten: with_role(workload, Role::InOut)
                .map(|(buffer, bytes)| (buffer.name.clone(), bytes.into()))
                .collect(),
            read_only: with_role(workload, Role::In)
                .map(|(buffer, bytes)| (buffer.name.clone(), xxh3_64(bytes)))
                .collect(),
            margins: Vec::new(),
        }
    }

    /// The inputs that each run overwrites, with their first content.
    pub fn overwritten(&self) -> &[(String, Vec<u8>)] {
        &self.overwritten
    }

    pub fn restore(&self, workload: &mut Workload) {
        for (name, content) in &self.overwritten {
            let memory = workload.bindings.memory.get_mut(name);
            memory
                .into_iter()
                .for_each(|memory| memory.bytes_mut()[..content.len()].copy_from_slice(content));
        }
    }

    /// Restores the inputs, and spoils the outputs so that an element that is not written shows. The margins get
    /// new numbers, so a result that depends on them differs from the last.
    pub fn reset(&mut self, workload: &mut Workload) {
        self.restore(workload);
        self.margins.clear();
        for buffer in &workload.program.buffers {
            let Some(memory) = workload.bindings.memory.get_mut(&buffer.name) else { continue };
            let (element, end) = (buffer.element, memory.bytes().len() - MARGIN);
            let (content, margin) = memory.bytes_mut().split_at_mut(end);
            if buffer.role == Role::Out {
                content.fill(spoiled_byte(element));
            }
            for slot in margin.chunks_exact_mut(element.size()) {
                element.write(Value::Int(fastrand::i64(1..128)), slot);
            }
            self.margins.push((buffer.name.clone(), xxh3_64(margin)));
        }
    }

    pub fn verify(&self, workload: &Workload, mut reference: &[u8], tolerance: Option<f64>) -> Verdict {
        let parts = |name: &String| split(workload.bindings.memory[name].bytes());
        if let Some((name, _)) = self.margins.iter().find(|(name, hash)| xxh3_64(parts(name).1) != *hash) {
            return Err(format!(
                "`{name}` was written past its end; check its `length`, and the index where `global` is rounded up to whole work groups"
            ));
        }
        if let Some((name, _)) = self.read_only.iter().find(|(name, hash)| xxh3_64(parts(name).0) != *hash) {
            return Err(format!(
                "the input `{name}` was changed; if that is meant, give it the role `inout`"
            ));
        }
        let mut max_error = 0f64;
        for (buffer, actual) in outputs(workload) {
            let expected = reference.split_off(..actual.len()).ok_or("the reference's file is cut short")?;
            max_error = max_error.max(compare(buffer, actual, expected, tolerance)?);
        }
        Ok(max_error)
    }

    /// Why the workload's present outputs would, as the reference, let wrong kernels pass.
    pub fn weakness(&self, workload: &Workload, tolerance: Option<f64>) -> Option<String> {
        let has_no_number = |(buffer, bytes): &(&Buffer, &[u8])| {
            let mut elements = bytes.chunks_exact(buffer.element.size());
            !bytes.is_empty() && elements.all(|bytes| !buffer.element.read(bytes).float().is_finite())
        };
        if let Some((Buffer { name, .. }, _)) = outputs(workload).find(has_no_number) {
            return Some(format!(
                "the reference has only NaN or infinity in `{name}`, which checks nothing; choose other inputs"
            ));
        }
        let is_unchanged = |(buffer, after): (&Buffer, &[u8])| {
            let before = self.overwritten.iter().find(|(name, _)| *name == buffer.name);
            before.map_or(after.is_empty(), |(_, before)| compare(buffer, before, after, tolerance).is_ok())
        };
        outputs(workload).all(is_unchanged).then(|| {
            "the reference changes no output by more than the tolerance, so a kernel that does nothing would pass; \
             choose other inputs or a lower `tolerance`"
                .into()
        })
    }
}

pub fn write_reference(workload: &Workload, path: &Path) -> Result<()> {
    let written = std::fs::File::create(path)
        .and_then(|mut file| outputs(workload).try_for_each(|(_, bytes)| file.write_all(bytes)));
    written.map_err(|error| {
        Error::Device(format!("cannot write {} ({error}); point TMPDIR at more room", path.display()))
    })
}

pub fn read_reference(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::Device(format!("cannot read {}: {error}", path.display())))
}

/// A buffer's content, and its margin.
fn split(memory: &[u8]) -> (&[u8], &[u8]) {
    memory.split_at(memory.len() - MARGIN)
}

fn bound<'a>(workload: &'a Workload) -> impl Iterator<Item = (&'a Buffer, &'a [u8])> {
    workload
        .program
        .buffers
        .iter()
        .filter_map(|buffer| Some((buffer, split(workload.bindings.memory.get(&buffer.name)?.bytes()).0)))
}

fn with_role<'a>(workload: &'a Workload, role: Role) -> impl Iterator<Item = (&'a Buffer, &'a [u8])> {
    bound(workload).filter(move |(buffer, _)| buffer.role == role)
}

fn outputs<'a>(workload: &'a Workload) -> impl Iterator<Item = (&'a Buffer, &'a [u8])> {
    bound(workload).filter(|(buffer, _)| buffer.role.is_output())
}
