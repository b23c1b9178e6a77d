//! The values of a region's atoms in one call.

use crate::description::{Description, Origin};
use crate::linear::Interval;
use crate::poly::{AtomId, Poly};
use crate::process;
use crate::symbols::{Atom, Int};
use std::cell::{OnceCell, RefCell};
use std::ops::Range;

const POINTER: Int = Int { bits: 64, signed: false };

/// Values of loop counters.
pub(crate) type Point = Vec<(AtomId, i128)>;

/// A region with the words of one call.
pub(crate) struct Call<'a> {
    pub region: &'a Description,
    pub words: &'a [u64],
    /// The atoms that have one value in the whole call.
    fixed: Vec<OnceCell<Option<i128>>>,
    /// The values that each access may read.
    pub loaded: Vec<OnceCell<Option<Interval>>>,
    /// The memory whose content some answer has relied on.
    pub watched: RefCell<Vec<Range<usize>>>,
}

impl<'a> Call<'a> {
    pub fn new(region: &'a Description, words: &'a [u64]) -> Self {
        let (fixed, loaded) =
            (vec![OnceCell::new(); region.atoms.len()], vec![OnceCell::new(); region.accesses.len()]);
        Self { region, words, fixed, loaded, watched: RefCell::default() }
    }

    /// The atom's value, if it has just one.
    pub fn fixed(&self, atom: AtomId) -> Option<i128> {
        *self.fixed[atom].get_or_init(|| self.compute(atom, &[]))
    }

    pub fn value(&self, poly: &Poly, point: &[(AtomId, i128)]) -> Option<i128> {
        poly.evaluate(|atom| {
            self.fixed(atom).or_else(|| (!point.is_empty()).then(|| self.compute(atom, point))?)
        })
    }

    fn compute(&self, atom: AtomId, point: &[(AtomId, i128)]) -> Option<i128> {
        let value = |poly: &Poly| self.value(poly, point);
        match &self.region.atoms[atom] {
            Atom::Input(word, int) => Some(int.wrap(self.words[*word].into())),
            Atom::Fixed(base, offset, int) => self.read(*base, offset, *int),
            Atom::Free => point.iter().find(|counter| counter.0 == atom).map(|counter| counter.1),
            Atom::Loaded(..) | Atom::Unknown(_) => None,
            Atom::Apply(function, a, b) => function.apply(value(a)?, value(b)?),
            Atom::Select(condition, a, b) => value(if condition.holds(&value)? { a } else { b }),
            Atom::Wrap(inner, int) => Some(int.wrap(value(inner)?)),
        }
    }

    /// The base's value, unless it has several or cannot be read.
    pub fn address(&self, base: usize) -> Option<usize> {
        match &self.region.bases[base].origin {
            Origin::Pointer(word) | Origin::Object(word) => Some(self.words[*word] as usize),
            Origin::Member(holder, offset) => Some(self.read(*holder, offset, POINTER)? as usize),
            Origin::Rows(_) => None,
        }
    }

    /// The original loops may never get to this load, so its address may be invalid.
    fn read(&self, base: usize, offset: &Poly, int: Int) -> Option<i128> {
        let start = self.address(base)?.checked_add_signed(self.value(offset, &[])?.try_into().ok()?)?;
        let bytes = &mut [0; 8][..int.bytes()];
        process::read(start, bytes)?;
        self.watched.borrow_mut().push(start..start + int.bytes());
        Some(decode(bytes, int))
    }
}

pub(crate) fn decode(bytes: &[u8], int: Int) -> i128 {
    int.wrap(bytes.iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte)))
}
