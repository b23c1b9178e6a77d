//! Polynomials with integer coefficients.

use serde::{Deserialize, Serialize};
use std::ops::{Add, Mul, Neg, Sub};

/// The number of an [`Atom`](crate::Atom).
pub type AtomId = usize;

/// A product of atoms, in ascending order. The empty one is 1.
pub type Monomial = Vec<AtomId>;

/// A sum of monomials over the unbounded integers. Equal polynomials have equal representations.
///
/// Arithmetic panics rather than overflow, so callers bound their operands by [`Self::bits`].
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Poly(Vec<(Monomial, i128)>);

impl Poly {
    /// One atom.
    pub fn atom(atom: AtomId) -> Self {
        Self(vec![(vec![atom], 1)])
    }

    /// The monomials, each with its coefficient, which is never zero.
    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    /// Every occurrence of an atom.
    pub fn atoms(&self) -> impl Iterator<Item = AtomId> + '_ {
        self.0.iter().flat_map(|(monomial, _)| monomial.iter().copied())
    }

    /// Its value, if it has no atoms.
    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_term())
    }

    /// The atom, if it is nothing else.
    pub fn as_atom(&self) -> Option<AtomId> {
        self.atoms().next().filter(|&atom| *self == Self::atom(atom))
    }

    /// The term without atoms.
    pub fn constant_term(&self) -> i128 {
        self.0.first().filter(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    /// The width of its largest coefficient.
    pub fn bits(&self) -> u32 {
        self.0.iter().map(|term| 128 - term.1.unsigned_abs().leading_zeros()).max().unwrap_or(0)
    }

    /// The terms that hold `atom`, each divided by it once.
    pub fn coefficient(&self, atom: AtomId) -> Self {
        let divided = self.0.iter().filter_map(|(monomial, factor)| {
            let mut rest = monomial.clone();
            rest.remove(monomial.iter().position(|&other| other == atom)?);
            Some((rest, *factor))
        });
        divided.collect()
    }

    /// The same with atoms replaced.
    pub fn substitute(&self, mut replace: impl FnMut(AtomId) -> Self) -> Self {
        self.0.iter().fold(Self::default(), |sum, (monomial, factor)| {
            sum + &monomial.iter().fold(Self::from(*factor), |product, &atom| product * &replace(atom))
        })
    }

    /// The same with one atom replaced.
    pub fn with(&self, atom: AtomId, value: &Self) -> Self {
        self.substitute(|other| if other == atom { value.clone() } else { Self::atom(other) })
    }

    /// Its value; `None` if an atom has none, or on overflow.
    pub fn evaluate(&self, mut value: impl FnMut(AtomId) -> Option<i128>) -> Option<i128> {
        self.0.iter().try_fold(0i128, |sum, (monomial, factor)| {
            sum.checked_add(
                monomial.iter().try_fold(*factor, |product, &atom| product.checked_mul(value(atom)?))?,
            )
        })
    }

    /// The polynomial as an expression of C; `None` if an atom has no text.
    pub fn text(&self, mut name: impl FnMut(AtomId) -> Option<String>) -> Option<String> {
        let mut text = String::new();
        for (monomial, factor) in self.0.iter().rev() {
            let size = i64::try_from(factor.unsigned_abs()).ok()?;
            let number = (size != 1 || monomial.is_empty()).then(|| Some(size.to_string()));
            let factors: Option<Vec<_>> =
                number.into_iter().chain(monomial.iter().map(|&atom| name(atom))).collect();
            text += match (text.is_empty(), *factor < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &factors?.join(" * ");
        }
        Some(if text.is_empty() { "0".into() } else { text })
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Self {
        Self::from_iter([(Vec::new(), value)])
    }
}

impl FromIterator<(Monomial, i128)> for Poly {
    fn from_iter<Terms: IntoIterator<Item = (Monomial, i128)>>(terms: Terms) -> Self {
        let mut terms = Vec::from_iter(terms);
        terms.iter_mut().for_each(|term| term.0.sort_unstable());
        terms.sort();
        terms.dedup_by(|next, kept| {
            let alike = next.0 == kept.0;
            if alike {
                kept.1 = kept.1.strict_add(next.1);
            }
            alike
        });
        terms.retain(|term| term.1 != 0);
        Self(terms)
    }
}

impl Add<&Poly> for Poly {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        self.0.into_iter().chain(other.0.iter().cloned()).collect()
    }
}

impl Add<i128> for Poly {
    type Output = Self;

    fn add(self, other: i128) -> Self {
        self + &Self::from(other)
    }
}

impl Neg for Poly {
    type Output = Self;

    fn neg(self) -> Self {
        self * &Self::from(-1)
    }
}

impl Sub<&Poly> for Poly {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self + &-other.clone()
    }
}

impl Mul<&Poly> for Poly {
    type Output = Self;

    fn mul(self, other: &Self) -> Self {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        pairs.map(|(left, right)| ([&left.0[..], &right.0].concat(), left.1.strict_mul(right.1))).collect()
    }
}
