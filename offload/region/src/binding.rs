//! Ties a call's memory to a program's buffers, so that the program's own memory changes only as the original
//! loops would change it.

use crate::call::Call;
use crate::description::{Origin, length_name, start_name};
use crate::layout::Area;
use crate::process;
use hetruntime::{Bindings, Error, Memory, Program, Result, Value};
use std::ops::Range;
use std::ptr;

/// A copy keeps its addresses modulo this.
const ALIGNMENT: usize = 16;

/// A private copy of stretches of host memory, of which only changed bytes go back.
struct Copy {
    memory: Memory<'static>,
    /// Each stretch with its place in the copy.
    stretches: Vec<(Range<usize>, usize)>,
    /// What it held at first, if kernels write it.
    before: Option<Memory<'static>>,
}

impl Copy {
    fn new(stretches: Vec<(Range<usize>, usize)>, is_written: bool) -> Result<Self> {
        let mut memory = Memory::zeroed(stretches.last().map_or(0, |(stretch, at)| at + stretch.len()))?;
        for (stretch, at) in &stretches {
            process::read(stretch.start, &mut memory.bytes_mut()[*at..][..stretch.len()])
                .ok_or_else(|| Error::DoesNotFit("the bounds of a subscript reach unmapped memory".into()))?;
        }
        let before = is_written.then(|| Memory::copy_of(memory.bytes())).transpose()?;
        Ok(Self { memory, stretches, before })
    }

    /// # Safety
    /// Every changed byte must be one that the original loops write.
    unsafe fn merge(&self) {
        const BLOCK: usize = 8;
        let Some(before) = &self.before else { return };
        for (stretch, at) in &self.stretches {
            let [old, new] =
                [before, &self.memory].map(|memory| memory.bytes()[*at..][..stretch.len()].chunks(BLOCK));
            for (block, (old, new)) in old.zip(new).enumerate().filter(|(_, (old, new))| old != new) {
                for byte in (0..new.len()).filter(|&byte| old[byte] != new[byte]) {
                    // SAFETY: the caller vouches for this byte.
                    unsafe {
                        *ptr::with_exposed_provenance_mut(stretch.start + block * BLOCK + byte) = new[byte]
                    };
                }
            }
        }
    }
}

/// The memory and values of one call.
pub(crate) struct Bound {
    pub bindings: Bindings<'static>,
    copies: Vec<Copy>,
    /// The program's own memory that is both read and overwritten.
    pub at_risk: Vec<Range<usize>>,
}

impl Bound {
    /// Sets the buffers' roles too. `is_alone` says that no other thread of the program runs.
    ///
    /// # Safety
    /// The areas must be the call's layout, and the result must not outlive the call.
    pub unsafe fn new(call: &Call, areas: &[Area], program: &mut Program, is_alone: bool) -> Result<Self> {
        let mut bound = Self { bindings: Bindings::default(), copies: Vec::new(), at_risk: Vec::new() };
        let mut addresses = vec![0; areas.len()];
        for base in (0..areas.len()).filter(|&base| call.is_repacked(base)) {
            addresses[base] = bound.pack(&areas[base], call.region.rows_of(base).map(|rows| &areas[rows]))?;
        }
        for (whole, members) in groups(call, areas) {
            // Writing back a gap between written elements could undo what somebody else stores there meanwhile,
            // or fault on read-only memory.
            let has_gaps =
                members.iter().any(|&base| areas[base].is_written() && !areas[base].extent.is_filled);
            let is_safe = members.iter().all(|&base| areas[base].extent.is_certain)
                && (!has_gaps || (is_alone && process::is_own(&whole)));
            let written = members.iter().map(|&base| &areas[base]).filter(|area| area.is_written());
            let mut first = whole.start;
            if is_safe {
                let read = written.filter(|area| area.extent.is_read || members.len() > 1);
                bound.at_risk.extend(read.flat_map(Area::stretches));
            } else {
                let padding = whole.start % ALIGNMENT;
                let copy = Copy::new(vec![(whole.clone(), padding)], written.count() > 0)?;
                first = bound.copies.push_mut(copy).memory.addresses().start + padding;
            }
            members.iter().for_each(|&base| addresses[base] = first + (areas[base].starts[0] - whole.start));
        }
        for (base, (area, buffer)) in areas.iter().zip(&mut program.buffers).enumerate() {
            buffer.role = area.extent.role;
            let start =
                if matches!(call.region.bases[base].origin, Origin::Rows(_)) { 0 } else { area.extent.start };
            // SAFETY: this is a copy that `bound` owns, or lies inside an object that the original loops use.
            let memory =
                unsafe { Memory::from_raw(ptr::with_exposed_provenance_mut(addresses[base]), area.bytes()) };
            (bound.bindings.bind(&buffer.name, memory))
                .set(length_name(&buffer.name), Value::Int((area.bytes() / buffer.element.size()) as i64))
                .set(start_name(&buffer.name), Value::Int(start as i64));
        }
        bound.bind_numbers(call)?;
        Ok(bound)
    }

    /// Copies an area's stretches side by side. A table of `rows` gets their offsets in their own copy.
    fn pack(&mut self, area: &Area, rows: Option<&Area>) -> Result<usize> {
        let places = (0..).map(|index| index * area.extent.bytes);
        let mut copy = Copy::new(area.stretches().zip(places).collect(), area.is_written())?;
        if let Some(Area { extent, .. }) = rows {
            for (row, slot) in copy.memory.bytes_mut().as_chunks_mut().0.iter_mut().enumerate() {
                *slot = ((row * extent.bytes) as isize - extent.start).to_ne_bytes();
            }
        }
        Ok(self.copies.push_mut(copy).memory.addresses().start)
    }

    fn bind_numbers(&mut self, call: &Call) -> Result<()> {
        for scalar in &call.region.scalars {
            let word = call.words[scalar.word];
            if scalar.is_written {
                self.bindings.bind(&scalar.name, Memory::copy_of(&word.to_ne_bytes()[..scalar.kind.size()])?);
            } else {
                self.bindings.set(&scalar.name, scalar.kind.read(&word.to_ne_bytes()));
            }
        }
        for (name, atom) in &call.region.named_atoms {
            let value = call.fixed(*atom).and_then(|value| i64::try_from(value).ok());
            let value = value.ok_or_else(|| Error::DoesNotFit("a loop's bound cannot be computed".into()))?;
            self.bindings.set(name, Value::Int(value));
        }
        Ok(())
    }

    /// Hands the results of a finished job to the program.
    ///
    /// # Safety
    /// The job must have run the call's own kernels.
    pub unsafe fn deliver(&self, call: &Call) -> Vec<u64> {
        // SAFETY: kernels store only what the original loops store.
        self.copies.iter().for_each(|copy| unsafe { copy.merge() });
        let mut words = call.words.to_vec();
        for scalar in call.region.scalars.iter().filter(|scalar| scalar.is_written) {
            let mut word = [0; 8];
            word[..scalar.kind.size()].copy_from_slice(self.bindings.memory[&scalar.name].bytes());
            words[scalar.word] = u64::from_ne_bytes(word);
        }
        words
    }
}

/// The bases of one stretch each, gathered where they overlap.
fn groups(call: &Call, areas: &[Area]) -> Vec<(Range<usize>, Vec<usize>)> {
    let plain = areas.iter().enumerate().filter(|&(base, _)| !call.is_repacked(base));
    let mut groups: Vec<_> =
        plain.filter_map(|(base, area)| Some((area.stretches().next()?, vec![base]))).collect();
    groups.sort_by_key(|group| group.0.start);
    groups.dedup_by(|next, group| {
        let joins = next.0.start < group.0.end;
        if joins {
            group.0.end = group.0.end.max(next.0.end);
            group.1.append(&mut next.1);
        }
        joins
    });
    groups
}
