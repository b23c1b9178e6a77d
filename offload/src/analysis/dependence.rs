//! Whether two iterations of a loop can touch the same byte.

use super::shape;
use super::trace::{LoopFacts, Touch, Trace};
use hetregion::{Access, Atom, AtomId, Function, Guard, Interval, Poly, System, nest};
use num_integer::Integer;

/// Two different iterations of one loop, within one iteration of the loops around it.
pub struct Iterations<'a> {
    pub trace: &'a Trace,
    pub facts: &'a LoopFacts,
}

impl Iterations<'_> {
    /// The guards under which two accesses through one pointer never meet; `None` if they may.
    pub fn independent(&self, pair: [usize; 2]) -> Option<Option<Guard>> {
        let touches = pair.map(|index| &self.trace.touches[index]);
        if are_different_members(&touches[0].access, &touches[1].access) {
            return Some(None);
        }
        let mut system = self.both_happen(touches);
        let (algebra, [a, b]) = (&self.trace.algebra, touches);
        let apart = |of_a: &Poly, of_b: &Poly| of_a.clone() - &self.second(of_b);
        for (row_a, row_b) in a.pointer.rows.iter().zip(&b.pointer.rows) {
            system.confine(&apart(row_a, row_b), Interval::new(0, 0));
        }
        let overlapping = Interval::new(1 - a.access.bytes as i128, b.access.bytes as i128 - 1);
        let mut flat = system.clone();
        flat.confine(&apart(&a.access.offset, &b.access.offset), overlapping);
        if !self.may_differ(&flat) {
            return Some(None);
        }
        let shape = shape::guess(algebra, touches)?;
        shape
            .dimensions
            .iter()
            .for_each(|(_, [of_a, of_b])| system.confine(&apart(of_a, of_b), Interval::new(0, 0)));
        system.confine(&apart(&shape.rests[0], &shape.rests[1]), overlapping);
        (!self.may_differ(&system)).then_some(Some(Guard::Separate(pair, shape)))
    }

    /// A value as the second iteration has it.
    fn second(&self, value: &Poly) -> Poly {
        let (algebra, count) = (&self.trace.algebra, self.trace.algebra.atoms.len());
        value.substitute(|atom| {
            Poly::atom(if algebra.varies(atom % count, self.facts.first_atom) {
                atom + 2 * count
            } else {
                atom
            })
        })
    }

    fn may_differ(&self, system: &System) -> bool {
        let Some(count) = &self.trace.loops[self.facts.index].count else { return true };
        let (first, second) = (Poly::atom(count.counter), self.second(&Poly::atom(count.counter)));
        [first.clone() - &second, second - &first].into_iter().any(|distance| {
            let mut system = system.clone();
            system.assume(distance.clone() + -1);
            system.assume(distance.clone() - &count.step);
            system.assume(distance + &count.step);
            system.may_hold()
        })
    }

    fn both_happen(&self, [a, b]: [&Touch; 2]) -> System {
        let mut system = System::default();
        self.known_at(a)
            .into_iter()
            .chain(self.known_at(b).iter().map(|fact| self.second(fact)))
            .for_each(|fact| system.assume(fact));
        system
    }

    /// Values that are at least zero whenever an access happens.
    fn known_at(&self, touch: &Touch) -> Vec<Poly> {
        let (atoms, scope) = (&self.trace.algebra.atoms, &self.trace.scopes[touch.access.scope]);
        let mut facts: Vec<Poly> =
            scope.conditions.iter().flat_map(|condition| condition.facts()).cloned().collect();
        let mut pending: Vec<AtomId> = facts
            .iter()
            .chain(&touch.pointer.rows)
            .chain([&touch.access.offset])
            .flat_map(Poly::atoms)
            .collect();
        for count in
            nest(&self.trace.loops, scope.inside).filter_map(|index| self.trace.loops[index].count.as_ref())
        {
            if count.step.as_constant().is_some_and(|step| step.abs() > 1) {
                let steps_taken = Poly::atom(atoms.len() + count.counter);
                let gap = Poly::atom(count.counter) - &count.first - &(steps_taken * &count.step);
                facts.extend([gap.clone(), -gap]);
            }
        }
        let mut seen = Vec::new();
        while let Some(atom) = pending.pop() {
            if let Atom::Apply(function, a, b) = &atoms[atom]
                && !seen.contains(&atom)
            {
                seen.push(atom);
                let relations = relations(Poly::atom(atom), *function, [a, b], &facts);
                pending.extend(relations.iter().flat_map(Poly::atoms));
                facts.extend(relations);
            }
        }
        facts
    }
}

/// Whether two accesses keep to different places within the stride that all their subscripts share. This settles
/// most pairs of a large loop body without solving a system.
fn are_different_members(a: &Access, b: &Access) -> bool {
    let varying = a.offset.terms().iter().chain(b.offset.terms()).filter(|term| !term.0.is_empty());
    let stride = varying.fold(0, |stride, term| term.1.gcd(&stride)).max(1);
    let gap = (b.offset.constant_term() - a.offset.constant_term()).rem_euclid(stride);
    gap >= a.bytes as i128 && stride - gap >= b.bytes as i128
}

/// Linear facts about a function's result.
fn relations(result: Poly, function: Function, [a, b]: [&Poly; 2], known: &[Poly]) -> Vec<Poly> {
    match (function, b.as_constant()) {
        (Function::Min, _) => vec![a.clone() - &result, b.clone() - &result],
        (Function::Max, _) => vec![result.clone() - a, result - b],
        (Function::And, Some(mask @ 0..)) => vec![result.clone(), -result + mask],
        (Function::Quotient | Function::Floor, Some(divisor @ 1..)) => {
            let mut negative = System::default();
            known.iter().cloned().chain([-a.clone() + -1]).for_each(|fact| negative.assume(fact));
            let least = if function == Function::Quotient && negative.may_hold() { 1 - divisor } else { 0 };
            let rest = a.clone() - &(result * b);
            vec![rest.clone() + -least, -rest + (divisor - 1)]
        }
        _ => Vec::new(),
    }
}
