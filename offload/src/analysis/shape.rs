//! Guesses the dimensions behind offsets such as `8 * (i * n + j)`.
//!
//! Any guess is an exact way to write the offsets. A guard then checks that its dimensions do not overlap, so a
//! bad guess only keeps a loop on the host.

use super::algebra::Algebra;
use super::trace::{Touch, intern};
use hetregion::{Monomial, Poly, Shape};
use std::cmp::Reverse;

/// A constant stride counts as a dimension from so many elements on.
const LEAST_ROW: i128 = 16;

fn leading(poly: &Poly) -> Option<&(Monomial, i128)> {
    poly.terms().iter().max_by_key(|term| (term.0.len(), &term.0))
}

/// `monomial / divisor`
fn without(monomial: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    divisor.iter().try_fold(monomial.clone(), |mut rest, atom| {
        rest.remove(rest.iter().position(|other| other == atom)?);
        Some(rest)
    })
}

/// The strides with which an offset's varying atoms move it.
fn strides(algebra: &Algebra, offset: &Poly, element: i128) -> Vec<Poly> {
    let varying = offset.atoms().filter(|&atom| algebra.varies(atom, 0));
    let candidates = varying.map(|atom| offset.coefficient(atom)).filter(|stride| algebra.is_fixed(stride));
    let normal = candidates.filter_map(|stride| match stride.as_constant() {
        Some(constant) => (constant.abs() >= LEAST_ROW * element).then(|| constant.abs().into()),
        None => Some(stride.clone() * &leading(&stride)?.1.signum().into()),
    });
    normal.collect()
}

/// Takes as many strides out of `rest` as seem to belong to this dimension.
fn divide(algebra: &Algebra, rest: &mut Poly, stride: &Poly) -> Poly {
    let Some((lead, size)) = leading(stride) else { return Poly::default() };
    let terms = rest.terms().iter().filter_map(|(monomial, factor)| {
        let times = match monomial.is_empty() {
            true => (factor + size / 2).div_euclid(*size),
            false => (factor % size == 0).then(|| factor / size)?,
        };
        Some((without(monomial, lead)?, times))
    });
    let mut subscript: Poly = terms.collect();
    *rest = rest.clone() - &(subscript.clone() * stride);
    // `i * n + n - 1 - j` counts back from the end of row i, not from the start of the next.
    let rises =
        rest.terms().iter().any(|term| term.1 > 0 && term.0.iter().any(|&atom| algebra.varies(atom, 0)));
    if !rises && rest.constant_term() < 0 {
        (subscript, *rest) = (subscript + -1, rest.clone() + stride);
    }
    subscript
}

/// `None` if there is no more than one dimension.
pub fn guess(algebra: &Algebra, pair: [&Touch; 2]) -> Option<Shape> {
    if pair.iter().any(|touch| {
        touch.access.offset.bits() > 48
            || touch.pointer.outer.iter().any(|(stride, index)| stride.bits() + index.bits() > 60)
    }) {
        return None;
    }
    let mut rests = pair.map(|touch| touch.access.offset.clone());
    let mut dimensions: Vec<(Poly, [Poly; 2])> = Vec::new();
    let mut add = |stride: &Poly, side: usize, subscript: &Poly| {
        let at = dimensions
            .iter()
            .position(|known| known.0 == *stride)
            .unwrap_or_else(|| intern(&mut dimensions, (stride.clone(), Default::default())));
        dimensions[at].1[side] = subscript.clone() + &dimensions[at].1[side];
    };
    for (side, touch) in pair.iter().enumerate() {
        for (stride, subscript) in &touch.pointer.outer {
            add(stride, side, subscript);
            rests[side] = rests[side].clone() - &(subscript.clone() * stride);
        }
    }
    let element = pair[0].access.bytes.min(pair[1].access.bytes) as i128;
    let mut found: Vec<_> = rests.iter().flat_map(|rest| strides(algebra, rest, element)).collect();
    found.sort_by_key(|stride| (Reverse(leading(stride).map(|lead| (lead.0.len(), lead.1))), stride.clone()));
    found.dedup();
    // Twice a row's length is a step of two rows.
    let is_multiple = |stride: &Poly| {
        found.iter().any(|row| (2..LEAST_ROW).any(|times| row.clone() * &times.into() == *stride))
    };
    for stride in found.iter().filter(|stride| !is_multiple(stride)) {
        for (side, rest) in rests.iter_mut().enumerate() {
            add(stride, side, &divide(algebra, rest, stride));
        }
    }
    (!dimensions.is_empty()).then_some(Shape { dimensions, rests })
}
