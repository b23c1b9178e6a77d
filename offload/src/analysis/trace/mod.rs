//! Runs a region once on symbols, and notes every access with the conditions under which it happens.

mod loops;
mod memory;
mod statements;
mod values;

use super::algebra::Algebra;
use super::instance::Instance;
use crate::ir::{Binary, Expr, Loop, Stmt, Type, VarId, Variable, Why};
use hetmodel::Operations;
use hetregion::{Access, Atom, AtomId, Base, Condition, Count, Guard, Poly, Scope};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

/// Something that the program passes in.
#[derive(Clone, Copy, PartialEq)]
pub enum Word {
    Value(VarId),
    Address(VarId),
    /// 0 unless the variable's type is complete.
    Size(VarId, bool),
    /// A variable that kernels change.
    Cell(VarId),
}

/// What a pointer points into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    Base(usize),
    /// A variable that is declared in the region.
    Private(VarId),
}

#[derive(Clone, PartialEq)]
pub struct Pointer {
    pub root: Root,
    /// In bytes.
    pub offset: Poly,
    /// The parts of the offset that types show to be subscripts of whole arrays, as stride and subscript.
    pub outer: Vec<(Poly, Poly)>,
    /// The offsets in the tables of row pointers that led here.
    pub rows: Vec<Poly>,
}

#[derive(Clone, PartialEq)]
enum Value {
    Int(Poly),
    Pointer(Pointer),
    /// A floating-point number, a structure, or a pointer that is not known.
    Other,
}

/// An access to the program's memory.
pub struct Touch {
    pub access: Access,
    pub pointer: Pointer,
    pub ty: Type,
    /// How often it happens in an iteration of its loop.
    pub weight: f64,
    /// The operation, if it is part of an update that could be atomic.
    pub update: Option<Binary>,
}

/// Lengths of a trace's lists. Two of them enclose what a statement added.
#[derive(Clone, Copy)]
pub struct Mark {
    pub touches: usize,
    pub tallies: usize,
    pub effects: usize,
}

/// A load or store of any memory, private variables included.
#[derive(Clone, Copy)]
pub struct Effect {
    pub root: Root,
    pub is_write: bool,
    /// How many calls deep it happens.
    depth: usize,
}

pub struct LoopFacts {
    /// Its number in [`Trace::loops`].
    pub index: usize,
    /// The first atom made for it.
    pub first_atom: AtomId,
    /// The scope in which it starts.
    pub scope: usize,
    pub counter: Option<VarId>,
    pub body: Range<Mark>,
}

/// Syntax is identified by its address, as an [`Instance`] never changes.
#[derive(Default)]
pub struct Trace {
    pub algebra: Algebra,
    pub words: Vec<Word>,
    /// Each with the type that it points to.
    pub bases: Vec<(Base, Type)>,
    pub touches: Vec<Touch>,
    pub effects: Vec<Effect>,
    pub scopes: Vec<Scope>,
    pub loops: Vec<hetregion::Loop>,
    pub guards: Vec<Guard>,
    /// Operations, each with the loop that repeats them.
    pub tallies: Vec<(Option<usize>, Operations)>,
    pub loop_facts: HashMap<*const Loop, LoopFacts>,
    pub extents: HashMap<*const Stmt, Range<Mark>>,
    /// What each pointer expression points into, and the place of each update that could be atomic.
    pub roots: HashMap<*const Expr, Root>,
    /// The base of each outer variable that is a pointer or is memory.
    pub variable_bases: BTreeMap<VarId, usize>,
    /// The pointer variables that point into private memory.
    pub is_private: HashMap<VarId, bool>,
    /// For each inner variable, how many loops had begun before it.
    pub born: HashMap<VarId, usize>,
}

impl Trace {
    pub fn of(instance: &Instance, variables: &[Variable]) -> Result<Self, Why> {
        let walk = |written| {
            let mut walker = Walker {
                instance,
                variables,
                written,
                trace: Self::default(),
                state: State::default(),
                inside: None,
                weight: 1.0,
                calls: Vec::new(),
            };
            walker.enter();
            walker.statement(&instance.body).map(|()| walker.trace)
        };
        // Loads have known values only from memory that is not written, which the first walk finds out.
        let trace = walk(BTreeSet::new())?;
        if !trace.algebra.atoms.iter().any(|atom| matches!(atom, Atom::Fixed(..) | Atom::Loaded(..))) {
            return Ok(trace);
        }
        let stores = trace.touches.iter().filter(|touch| touch.access.is_write);
        walk(stores.map(|touch| trace.label(touch.access.base).to_owned()).collect())
    }

    pub fn label(&self, base: usize) -> &str {
        &self.bases[base].0.label
    }

    pub fn facts(&self, of: &Loop) -> &LoopFacts {
        &self.loop_facts[&std::ptr::from_ref(of)]
    }

    /// The iterations of a loop that is known to be counted.
    pub fn count(&self, of: &Loop) -> &Count {
        self.loops[self.facts(of).index].count.as_ref().expect("the loop has been counted")
    }

    pub fn extent(&self, of: &Stmt) -> &Range<Mark> {
        &self.extents[&std::ptr::from_ref(of)]
    }

    pub fn root(&self, of: &Expr) -> Option<Root> {
        self.roots.get(&std::ptr::from_ref(of)).copied()
    }

    fn mark(&self) -> Mark {
        Mark { touches: self.touches.len(), tallies: self.tallies.len(), effects: self.effects.len() }
    }
}

/// The place of `item` in `list`, at whose end it is put if it is new.
pub fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().rposition(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// What is known at a place in the code.
#[derive(Clone, Default)]
struct State {
    /// A variable that is missing is not known.
    values: BTreeMap<VarId, Value>,
    conditions: Vec<Condition>,
    /// Whether a jump came before.
    is_dead: bool,
}

/// A call being walked.
struct Frame {
    /// The number of conditions, and the loop, at the call.
    conditions: usize,
    inside: Option<usize>,
    /// The values returned so far, each with its condition.
    results: Vec<(Condition, Value)>,
}

struct Walker<'a> {
    instance: &'a Instance,
    variables: &'a [Variable],
    /// The labels of the bases that are known to be written.
    written: BTreeSet<String>,
    trace: Trace,
    state: State,
    inside: Option<usize>,
    weight: f64,
    calls: Vec<Frame>,
}

impl Walker<'_> {
    fn scope(&mut self) -> usize {
        let mut conditions = self.state.conditions.clone();
        conditions.extend(self.state.is_dead.then(|| Condition::NotNegative((-1).into())));
        intern(&mut self.trace.scopes, Scope { inside: self.inside, conditions })
    }

    fn start_tally(&mut self) {
        self.trace.tallies.push((self.inside, Operations::default()));
    }

    fn count(&mut self, kind: fn(&mut Operations) -> &mut f64) {
        if let Some((_, operations)) = self.trace.tallies.last_mut() {
            *kind(operations) += self.weight;
        }
    }
}
