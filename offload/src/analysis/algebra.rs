//! C's integer arithmetic on polynomials.

use crate::ir::Binary;
use hetregion::{Atom, AtomId, Condition, Function, Int, Poly};
use std::collections::HashMap;

/// A value that is defined through more atoms than this, as a hash is, counts as unknown.
const DEEPEST: usize = 8;
const MOST_TERMS: usize = 24;
const MOST_FACTORS: usize = 4;

/// The atoms of a region. Equal definitions give the same atom.
#[derive(Default)]
pub struct Algebra {
    pub atoms: Vec<Atom>,
    known: HashMap<Atom, AtomId>,
    /// For each atom, one more than the newest atom in it whose value differs between iterations; else 0.
    levels: Vec<usize>,
    depths: Vec<usize>,
}

impl Algebra {
    pub fn atom(&mut self, atom: Atom) -> Poly {
        if let Some(&known) = self.known.get(&atom) {
            return Poly::atom(known);
        }
        let id = self.atoms.len();
        let inner = || atom.operands().into_iter().flat_map(Poly::atoms);
        let is_fresh = match &atom {
            Atom::Free | Atom::Unknown(_) | Atom::Loaded(..) => true,
            Atom::Select(condition, ..) => !is_understood(condition),
            _ => false,
        };
        self.levels.push(if is_fresh {
            id + 1
        } else {
            inner().map(|inner| self.levels[inner]).max().unwrap_or(0)
        });
        self.depths.push(inner().map(|inner| self.depths[inner] + 1).max().unwrap_or(0));
        if !is_fresh {
            self.known.insert(atom.clone(), id);
        }
        self.atoms.push(atom);
        Poly::atom(id)
    }

    pub fn unknown(&mut self, int: Int) -> Poly {
        self.atom(Atom::Unknown(int))
    }

    /// Whether an atom may differ between iterations of the loop that began with the atom `first`.
    pub fn varies(&self, atom: AtomId, first: AtomId) -> bool {
        self.levels[atom] > first
    }

    /// Whether a value is the same throughout the region.
    pub fn is_fixed(&self, value: &Poly) -> bool {
        value.atoms().all(|atom| !self.varies(atom, 0))
    }

    /// Whether `test` holds for some atom in a value, at any depth.
    pub fn contains(&self, value: &Poly, test: &impl Fn(AtomId) -> bool) -> bool {
        value.atoms().any(|atom| {
            test(atom) || self.atoms[atom].operands().into_iter().any(|inner| self.contains(inner, test))
        })
    }

    /// The value, unless it has grown beyond all use.
    pub fn bounded(&mut self, value: Poly, int: Int) -> Poly {
        let is_small = value.bits() <= 64
            && value.terms().len() <= MOST_TERMS
            && value.terms().iter().all(|term| term.0.len() <= MOST_FACTORS)
            && value.atoms().all(|atom| self.depths[atom] <= DEEPEST);
        if is_small { value } else { self.unknown(int) }
    }

    pub fn product(&mut self, a: Poly, b: &Poly, int: Int) -> Poly {
        if a.bits() + b.bits() > 100 { self.unknown(int) } else { self.bounded(a * b, int) }
    }

    /// A value that equals this one modulo the type's range.
    fn unwrapped(&self, value: Poly, int: Int) -> Poly {
        match value.as_atom().map(|atom| &self.atoms[atom]) {
            Some(Atom::Wrap(inner, wider)) if wider.bits >= int.bits => inner.clone(),
            _ => value,
        }
    }

    /// The value converted to a type that may not hold it.
    pub fn wrap(&mut self, value: Poly, int: Int) -> Poly {
        let value = self.unwrapped(value, int);
        let signed = Int { signed: true, ..int };
        let reduced: Poly =
            value.terms().iter().map(|(monomial, factor)| (monomial.clone(), signed.wrap(*factor))).collect();
        let wrapped = match reduced.as_constant() {
            Some(constant) => int.wrap(constant).into(),
            None => self.atom(Atom::Wrap(reduced, int)),
        };
        self.bounded(wrapped, int)
    }

    pub fn convert(&mut self, value: Poly, from: Int, to: Int) -> Poly {
        if to.range().covers(from.range()) { value } else { self.wrap(value, to) }
    }

    pub fn apply(&mut self, function: Function, a: Poly, b: Poly) -> Poly {
        let constant = a.as_constant().zip(b.as_constant()).and_then(|(a, b)| function.apply(a, b));
        match (constant, function, b.as_constant()) {
            (Some(constant), ..) => constant.into(),
            (_, Function::Quotient | Function::Floor, Some(1)) => a,
            _ => self.atom(Atom::Apply(function, a, b)),
        }
    }

    /// An arithmetic operator in a promoted type. Signed overflow is undefined, so it is taken not to happen.
    pub fn binary(&mut self, op: Binary, a: Poly, b: Poly, int: Int) -> Poly {
        let is_modular = matches!(op, Binary::Add | Binary::Subtract | Binary::Multiply | Binary::ShiftLeft);
        let loose = |value: Poly| if is_modular && !int.signed { self.unwrapped(value, int) } else { value };
        let (a, b) = (loose(a), if op.is_shift() { b } else { loose(b) });
        let result = match op {
            Binary::Add => a + &b,
            Binary::Subtract => a - &b,
            Binary::Multiply => self.product(a, &b, int),
            Binary::Divide => self.apply(Function::Quotient, a, b),
            Binary::Remainder if self.is_fixed(&b) => {
                let quotient = self.apply(Function::Quotient, a.clone(), b.clone());
                a - &self.product(quotient, &b, int)
            }
            Binary::Remainder => self.apply(Function::Remainder, a, b),
            Binary::ShiftLeft | Binary::ShiftRight => {
                let count = self.apply(Function::And, b, (i128::from(int.bits) - 1).into());
                let power = self.apply(Function::Shift, 1.into(), count);
                if op == Binary::ShiftLeft {
                    self.product(a, &power, int)
                } else {
                    self.apply(Function::Floor, a, power)
                }
            }
            Binary::BitAnd => self.apply(Function::And, a, b),
            Binary::BitOr => self.apply(Function::Or, a, b),
            _ => self.apply(Function::Xor, a, b),
        };
        // Compilers let a left shift overflow.
        if is_modular && !int.signed || op == Binary::ShiftLeft {
            self.wrap(result, int)
        } else {
            self.bounded(result, int)
        }
    }

    pub fn select(&mut self, condition: &Condition, a: Poly, b: Poly, int: Int) -> Poly {
        // How much the condition's value exceeds `a - b`, or `b - a`.
        let excess = |high: &Poly, low: &Poly| match condition {
            Condition::NotNegative(value) => (value.clone() - high + low).as_constant(),
            _ => None,
        };
        let result = match condition.holds(&Poly::as_constant) {
            Some(false) => b,
            None if a != b && matches!(excess(&a, &b), Some(-1 | 0)) => self.apply(Function::Max, a, b),
            None if a != b && matches!(excess(&b, &a), Some(-1 | 0)) => self.apply(Function::Min, a, b),
            None if a != b => self.atom(Atom::Select(condition.clone(), a, b)),
            _ => a,
        };
        self.bounded(result, int)
    }
}

fn is_understood(condition: &Condition) -> bool {
    match condition {
        Condition::NotNegative(_) => true,
        Condition::Not(inner) => is_understood(inner),
        Condition::All(parts) => parts.iter().all(is_understood),
        Condition::Unknown => false,
    }
}

/// A comparison of two integers.
pub fn compare(op: Binary, a: Poly, b: &Poly) -> Condition {
    let difference = a - b;
    match op {
        Binary::AtLeast => Condition::NotNegative(difference),
        Binary::Greater => Condition::NotNegative(difference + -1),
        Binary::AtMost => Condition::NotNegative(-difference),
        Binary::Less => Condition::NotNegative(-difference + -1),
        Binary::Equal => Condition::zero(difference),
        _ => Condition::zero(difference).negated(),
    }
}
