//! What the compiler tells the library about a region. It is embedded in the program as JSON.

use crate::linear::Interval;
use crate::poly::{AtomId, Poly};
use crate::symbols::{Atom, Loop, Scope};
use hetmodel::Operations;
use hetruntime::{Program, Type};
use serde::{Deserialize, Serialize};

/// Changes with the meaning of anything in a [`Description`]. A program of another version stays on the host.
pub const VERSION: u32 = 2;

/// One or more consecutive statements that can run on a device. The program passes their inputs as 64-bit words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The kernels and launches. Its name is the region's place in the source, and its first buffers are the bases.
    pub program: Program,
    /// The number of words.
    pub words: usize,
    /// The variables that kernels take by value or keep on the device.
    pub scalars: Vec<Scalar>,
    /// The atoms of all polynomials here.
    pub atoms: Vec<Atom>,
    /// The atoms that the program's steps use, by their names there.
    pub named_atoms: Vec<(String, AtomId)>,
    /// The loops, outer ones first.
    pub loops: Vec<Loop>,
    /// The places that accesses and guards refer to.
    pub scopes: Vec<Scope>,
    /// The pointers through which memory is reached, each after those that it is loaded from.
    pub bases: Vec<Base>,
    /// Every load and store of the program's memory, in the order of the source.
    pub accesses: Vec<Access>,
    /// What the proof of independence assumed.
    pub guards: Vec<Guard>,
    /// What each kernel does.
    pub kernels: Vec<KernelWork>,
    /// Whether the original loops run on all cores.
    pub is_threaded: bool,
    /// What they gain from vector instructions where they are regular.
    pub vector_gain: f64,
    /// Whether its parts are offered again, as regions of their own, if it stays on the host.
    pub has_parts: bool,
    /// Whether the compiler's flags leave it open if subnormal numbers count as zero.
    pub may_flush: bool,
}

/// A variable of the program that holds a number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scalar {
    /// The name of its value or, if it is written, of its buffer.
    pub name: String,
    /// The word that holds it.
    pub word: usize,
    /// `Long`, `Float` or `Double`: how the word holds it.
    pub kind: Type,
    /// Whether kernels change it. The word then takes the result.
    pub is_written: bool,
}

/// A pointer, and the buffer that stands for what is reached through it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// What the source calls it.
    pub label: String,
    /// Where its value comes from.
    pub origin: Origin,
    /// The alignment that its accesses need.
    pub alignment: usize,
}

/// Where a base's value comes from.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    /// This word.
    Pointer(usize),
    /// This word, which points to a whole variable. The next word is its size, or 0 if that is unknown.
    Object(usize),
    /// What another base holds at a fixed offset.
    Member(usize, Poly),
    /// Each of the pointers that another base holds. On the device, that one holds offsets into this buffer.
    Rows(usize),
}

/// A load or a store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// The base's number.
    pub base: usize,
    /// The scope's number.
    pub scope: usize,
    /// Bytes from the base.
    pub offset: Poly,
    /// Its width.
    pub bytes: usize,
    /// Whether it is a store.
    pub is_write: bool,
}

/// Something that must be so for a call to run on a device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Guard {
    /// In the scope with this number, the value stays in the interval.
    Within(usize, Poly, Interval),
    /// Two accesses can meet only where their subscripts agree in every dimension.
    Separate([usize; 2], Shape),
    /// Two bases reach no common byte.
    Disjoint(usize, usize),
    /// They reach no common byte, or are the same pointer.
    DisjointOrSame(usize, usize),
    /// A variable that pointers may reach is not written through one or, if kernels change it, read.
    Unaliased {
        /// The word that holds its address.
        word: usize,
        /// Its size.
        bytes: usize,
        /// Whether kernels change it.
        is_written: bool,
    },
}

/// The offsets of two accesses, each as a sum of strides times subscripts, and a rest in bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Each stride with the two subscripts.
    pub dimensions: Vec<(Poly, [Poly; 2])>,
    /// What is left of each offset.
    pub rests: [Poly; 2],
}

/// A kernel's features, as functions of the loops' trip counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelWork {
    /// The innermost loop that launches it.
    pub launched_in: Option<usize>,
    /// The loops whose iterations are its work items.
    pub parallel: Vec<usize>,
    /// The operations of one iteration of each loop, without those of its inner loops.
    pub operations: Vec<(Option<usize>, Operations)>,
    /// The bases that it touches.
    pub bases: Vec<usize>,
}

impl Description {
    /// The accesses through a base.
    pub fn accesses_of(&self, base: usize) -> impl Iterator<Item = &Access> {
        self.accesses.iter().filter(move |access| access.base == base)
    }

    /// Whether anything is stored through a base.
    pub fn writes(&self, base: usize) -> bool {
        self.accesses_of(base).any(|access| access.is_write)
    }

    /// The base whose rows this one points to.
    pub(crate) fn rows_of(&self, table: usize) -> Option<usize> {
        self.bases.iter().position(|base| base.origin == Origin::Rows(table))
    }
}

/// The name of the value that says how many elements a base's buffer has.
pub fn length_name(buffer: &str) -> String {
    format!("{buffer}length")
}

/// The name of the value that says how many bytes after the base its buffer starts.
pub fn start_name(buffer: &str) -> String {
    format!("{buffer}start")
}

/// The name of the value that is 1 on a CPU device, for the shapes of launches.
pub const ON_CPU: &str = "on_cpu";
