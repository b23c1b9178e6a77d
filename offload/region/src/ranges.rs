//! Bounds of a value over all iterations of one call. They may be too wide, but are never too narrow.

use crate::call::{Call, decode};
use crate::description::{Access, Origin};
use crate::linear::{Interval, System};
use crate::poly::{AtomId, Monomial, Poly};
use crate::process;
use crate::symbols::{Atom, Condition, Function, Int};
use num_integer::Integer;

/// No process has offsets beyond this.
pub(crate) const ADDRESSABLE: Interval = Interval { low: -(1 << 56), high: 1 << 56 };
const SCAN_BYTES: usize = 1 << 16;

impl Call<'_> {
    /// What is known at a place in the code.
    pub fn knowledge(&self, scope: usize) -> Knowledge<'_> {
        let mut knowledge = Knowledge { call: self, system: System::default(), defined: Vec::new() };
        self.region.scopes[scope].conditions.iter().for_each(|condition| knowledge.assume(condition));
        knowledge
    }

    /// The offsets of the bytes that an access may touch; `None` if it is never reached.
    pub fn reach(&self, access: &Access) -> Option<Interval> {
        let range = self.knowledge(access.scope).range(&access.offset)?;
        let range = Interval::new(range.low, range.high.saturating_add(access.bytes as i128 - 1));
        // An offset this large is a negative one that has wrapped around.
        let range = if range.magnitude() < 1 << 63 { range } else { Interval::ALL };
        // C leaves it undefined to reach outside a variable.
        let object = self.object(access.base).unwrap_or(Interval::ALL);
        Some(Interval::new(range.low.max(object.low), range.high.min(object.high)))
            .filter(|left| left.low <= left.high)
    }

    /// The offsets inside the variable that a base is, if it is one of a known size.
    pub fn object(&self, base: usize) -> Option<Interval> {
        let Origin::Object(word) = self.region.bases[base].origin else { return None };
        Some(Interval::new(0, i128::from(self.words[word + 1]) - 1)).filter(|object| object.high >= 0)
    }

    /// The least and greatest of the elements that an access may read.
    fn scan(&self, access: &Access, int: Int) -> Option<Interval> {
        let reach = self.reach(access).filter(|&reach| ADDRESSABLE.covers(reach))?;
        // In an array of structures, only one member counts.
        let offset = self.knowledge(access.scope).linear(&access.offset)?;
        let varying = offset.terms().iter().filter(|term| !term.0.is_empty());
        let stride = varying.fold(0, |stride, term| term.1.gcd(&stride)).clamp(1, ADDRESSABLE.high);
        let first = reach.low + (offset.constant_term() - reach.low).rem_euclid(stride);
        let start = self.address(access.base)?.checked_add_signed(first as isize)?;
        let (end, stride) = (start.checked_add((reach.high + 1 - first).try_into().ok()?)?, stride as usize);
        let (mut low, mut high, mut buffer) = (i128::MAX, i128::MIN, vec![0; SCAN_BYTES + int.bytes()]);
        for at in (start..end).step_by(SCAN_BYTES.next_multiple_of(stride)) {
            let step = SCAN_BYTES.next_multiple_of(stride) - stride;
            let chunk = &mut buffer[..(step + int.bytes()).min(end - at)];
            process::read(at, chunk)?;
            for value in chunk.windows(int.bytes()).step_by(stride).map(|bytes| decode(bytes, int)) {
                (low, high) = (low.min(value), high.max(value));
            }
        }
        self.watched.borrow_mut().push(start..end);
        (low <= high).then(|| Interval::new(low, high))
    }
}

/// Linear facts about the atoms that vary.
#[derive(Clone)]
pub(crate) struct Knowledge<'a> {
    call: &'a Call<'a>,
    system: System,
    defined: Vec<Monomial>,
}

impl Knowledge<'_> {
    /// `None` if the place is never reached.
    pub fn range(&mut self, value: &Poly) -> Option<Interval> {
        match self.linear(value) {
            Some(value) => self.system.range(&value),
            None => Some(Interval::ALL),
        }
    }

    fn assume(&mut self, condition: &Condition) {
        if condition.holds(&|value| self.call.value(value, &[])) == Some(false) {
            self.system.assume(Poly::from(-1));
        }
        for fact in condition.facts() {
            self.linear(fact).into_iter().for_each(|fact| self.system.assume(fact));
        }
    }

    /// Puts in the fixed atoms and learns about the others. `None` if the numbers get too large.
    fn linear(&mut self, value: &Poly) -> Option<Poly> {
        let mut terms = Vec::new();
        for (monomial, factor) in value.terms() {
            let (mut varying, mut factor) = (Vec::new(), *factor);
            for &atom in monomial {
                match self.call.fixed(atom) {
                    Some(value) => factor = factor.checked_mul(value)?,
                    None => varying.push(atom),
                }
            }
            terms.push((factor.unsigned_abs() < 1 << 90).then_some((varying, factor))?);
        }
        let value = Poly::from_iter(terms);
        value.terms().iter().for_each(|term| self.define(&term.0));
        Some(value)
    }

    fn define(&mut self, monomial: &Monomial) {
        if monomial.is_empty() || self.defined.contains(monomial) {
            return;
        }
        self.defined.push(monomial.clone());
        let range = match monomial[..] {
            [atom] => self.define_atom(atom),
            _ => monomial.iter().try_fold(Interval::new(1, 1), |product, &atom| {
                Some(product.times(self.range(&Poly::atom(atom))?))
            }),
        };
        self.system.confine(&Poly::from_iter([(monomial.clone(), 1)]), range.unwrap_or(Interval::ALL));
    }

    /// Adds the atom's linear relations, and returns its bounds where there are any besides.
    fn define_atom(&mut self, atom: AtomId) -> Option<Interval> {
        let (call, this) = (self.call, Poly::atom(atom));
        match &call.region.atoms[atom] {
            Atom::Free => None,
            Atom::Input(_, int) | Atom::Fixed(_, _, int) | Atom::Unknown(int) => Some(int.range()),
            Atom::Loaded(access, int) => {
                let scanned =
                    call.loaded[*access].get_or_init(|| call.scan(&call.region.accesses[*access], *int));
                Some(scanned.unwrap_or(int.range()))
            }
            Atom::Wrap(inner, int) => {
                if int.range().covers(self.range(inner)?) {
                    let difference = this - &self.linear(inner)?;
                    self.system.confine(&difference, Interval::new(0, 0));
                }
                Some(int.range())
            }
            Atom::Select(condition, a, b) => {
                let branches = [(condition.clone(), a), (condition.clone().negated(), b)];
                let ranges = branches.into_iter().filter_map(|(condition, value)| {
                    let mut branch = self.clone();
                    branch.assume(&condition);
                    branch.range(value)
                });
                ranges.reduce(Interval::hull)
            }
            Atom::Apply(function, a, b) => self.define_result(this, *function, a, b),
        }
    }

    fn define_result(&mut self, this: Poly, function: Function, a: &Poly, b: &Poly) -> Option<Interval> {
        let (left, right) = (self.range(a)?, self.range(b)?);
        let signed_like_left = |size: i128| Interval::new(if left.low < 0 { -size } else { 0 }, size);
        match function {
            Function::Quotient | Function::Floor
                if right.low == right.high && (1..1 << 64).contains(&right.low) =>
            {
                let rest = self.linear(a)? - &(this * &right.low.into());
                let most = right.low - 1;
                let range =
                    if function == Function::Floor { Interval::new(0, most) } else { signed_like_left(most) };
                self.system.confine(&rest, range);
                Some(signed_like_left(left.magnitude()))
            }
            Function::Quotient | Function::Floor if right.low >= 0 => {
                Some(signed_like_left(left.magnitude()))
            }
            Function::Quotient | Function::Floor => Some(Interval::new(-left.magnitude(), left.magnitude())),
            Function::Remainder => Some(signed_like_left((right.magnitude() - 1).clamp(0, left.magnitude()))),
            Function::Shift => {
                Some(left.times(Interval::new(1 << right.low.clamp(0, 63), 1 << right.high.clamp(0, 63))))
            }
            Function::And => {
                let masks = [left, right].into_iter().filter(|side| side.low >= 0);
                Some(Interval::new(0, masks.map(|side| side.high).min()?))
            }
            Function::Or | Function::Xor => (left.low >= 0 && right.low >= 0)
                .then(|| Interval::new(0, i128::MAX >> ((left.high | right.high | 1).leading_zeros() - 1))),
            Function::Min | Function::Max => {
                let sign = Poly::from(if function == Function::Max { 1 } else { -1 });
                for side in [a, b] {
                    let beyond = (this.clone() - &self.linear(side)?) * &sign;
                    self.system.assume(beyond);
                }
                Some(Interval::new(
                    function.apply(left.low, right.low)?,
                    function.apply(left.high, right.high)?,
                ))
            }
        }
    }
}
