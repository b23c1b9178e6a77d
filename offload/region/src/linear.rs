//! Systems of linear inequalities over the integers, solved by Fourier-Motzkin elimination.
//!
//! Every answer errs only towards more solutions: an inequality that overflows, or that is one too many, is dropped.

use crate::poly::{Monomial, Poly};
use num_integer::Integer;

const MOST_ROWS: usize = 300;

/// The values from one end to the other, inclusive. The extremes of `i128` stand for no bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Interval {
    /// The least value.
    pub low: i128,
    /// The greatest value.
    pub high: i128,
}

impl Interval {
    /// Every integer.
    pub const ALL: Self = Self { low: -i128::MAX, high: i128::MAX };

    /// The interval with these ends.
    pub fn new(low: i128, high: i128) -> Self {
        Self { low: low.max(Self::ALL.low), high }
    }

    /// The least interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Whether all of `other` lies inside.
    pub fn covers(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The greatest absolute value.
    pub fn magnitude(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    pub(crate) fn times(self, other: Self) -> Self {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| a.saturating_mul(b)));
        let corners =
            corners.as_flattened().iter().map(|&corner| Self::new(corner, corner.max(Self::ALL.low)));
        corners.reduce(Self::hull).unwrap_or(Self::ALL)
    }
}

/// `factors · variables + constant >= 0`
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    factors: Vec<i128>,
    constant: i128,
}

impl Row {
    /// Divides by the common factor, rounding the constant down, which loses no integer solution.
    fn tightened(mut self) -> Self {
        let divisor = self.factors.iter().fold(0, |divisor, factor| factor.gcd(&divisor));
        if divisor > 1 {
            self.factors.iter_mut().for_each(|factor| *factor /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    /// What a lower and an upper bound of a variable say without it.
    fn combined(&self, upper: &Self, variable: usize) -> Option<Self> {
        let (mine, theirs) = (-upper.factors[variable], self.factors[variable]);
        let mix = |a: i128, b: i128| {
            a.checked_mul(mine)?.checked_add(b.checked_mul(theirs)?).filter(|&sum| sum != i128::MIN)
        };
        let factors =
            self.factors.iter().zip(&upper.factors).map(|(&a, &b)| mix(a, b)).collect::<Option<_>>()?;
        Some(Self { factors, constant: mix(self.constant, upper.constant)? }.tightened())
    }
}

/// Polynomials that are all at least zero. Each distinct monomial counts as a variable of its own.
#[derive(Debug, Clone, Default)]
pub struct System(Vec<Poly>);

impl System {
    /// Adds `fact >= 0`.
    pub fn assume(&mut self, fact: Poly) {
        self.0.push(fact);
    }

    /// Adds that `value` lies in the interval.
    pub fn confine(&mut self, value: &Poly, to: Interval) {
        const HUGE: i128 = 1 << 100;
        if to.low.abs() < HUGE {
            self.assume(value.clone() + -to.low);
        }
        if to.high.abs() < HUGE {
            self.assume(-value.clone() + to.high);
        }
    }

    /// False only if there is no integer solution.
    pub fn may_hold(&self) -> bool {
        self.range(&Poly::default()).is_some()
    }

    /// Bounds of `value` over all solutions; `None` if there are none.
    pub fn range(&self, value: &Poly) -> Option<Interval> {
        let terms = self.0.iter().chain([value]).flat_map(Poly::terms);
        let mut variables: Vec<&Monomial> =
            terms.map(|term| &term.0).filter(|term| !term.is_empty()).collect();
        variables.sort();
        variables.dedup();
        let goal = variables.len();
        let row = |poly: &Poly, goal_factor| {
            let mut factors = vec![0; goal + 1];
            factors[goal] = goal_factor;
            for (monomial, factor) in poly.terms() {
                variables.binary_search(&monomial).into_iter().for_each(|at| factors[at] = *factor);
            }
            Row { factors, constant: poly.constant_term() }.tightened()
        };
        let mut rows: Vec<_> = self.0.iter().map(|fact| row(fact, 0)).collect();
        rows.extend([row(value, -1), row(&-value.clone(), 1)]);
        loop {
            // Of parallel rows, the first is the strongest.
            rows.sort();
            rows.dedup_by(|next, kept| next.factors == kept.factors);
            if rows.iter().any(|row| row.constant < 0 && row.factors.iter().all(|&factor| factor == 0)) {
                return None;
            }
            let Some(variable) = cheapest(&rows, goal) else { break };
            let (bounds, mut rest): (Vec<_>, Vec<_>) =
                rows.into_iter().partition(|row| row.factors[variable] != 0);
            let (lower, upper): (Vec<_>, Vec<_>) = bounds.iter().partition(|row| row.factors[variable] > 0);
            let pairs = lower
                .iter()
                .flat_map(|lower| upper.iter().filter_map(|upper| lower.combined(upper, variable)));
            rest.extend(pairs.take(MOST_ROWS.saturating_sub(rest.len())));
            rows = rest;
        }
        let mut range = Interval::ALL;
        for row in rows {
            match row.factors[goal] {
                1 => range.low = -row.constant,
                -1 => range.high = row.constant,
                _ => {}
            }
        }
        (range.low <= range.high).then_some(range)
    }
}

/// The variable whose elimination adds the fewest rows, preferring those that lose no precision.
fn cheapest(rows: &[Row], variables: usize) -> Option<usize> {
    let cost = |variable: usize| {
        let count =
            |test: fn(i128) -> bool| rows.iter().filter(|row| test(row.factors[variable])).count() as isize;
        let (lower, upper) = (count(|factor| factor > 0), count(|factor| factor < 0));
        let inexact = count(|factor| factor > 1) > 0 && count(|factor| factor < -1) > 0;
        (lower + upper > 0).then_some((inexact, lower * upper - lower - upper, variable))
    };
    (0..variables).filter_map(cost).min().map(|(_, _, variable)| variable)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn poly([x, y, z, constant]: [i128; 4]) -> Poly {
        Poly::from_iter([(vec![0], x), (vec![1], y), (vec![2], z), (vec![], constant)])
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(400) })]

        #[test]
        fn no_solution_that_enumeration_finds_is_lost(
            facts in prop::collection::vec(prop::array::uniform4(-7i128..8), 0..6),
            value in prop::array::uniform4(-7i128..8),
        ) {
            let mut system = System::default();
            (0..3).for_each(|atom| system.confine(&Poly::atom(atom), Interval::new(-3, 3)));
            facts.iter().for_each(|&fact| system.assume(poly(fact)));
            let range = system.range(&poly(value));
            for point in 0..343 {
                let at = |factors| poly(factors).evaluate(|atom| Some(point / 7i128.pow(atom as u32) % 7 - 3)).unwrap();
                if facts.iter().all(|&fact| at(fact) >= 0) {
                    prop_assert!(range.is_some_and(|range| (range.low..=range.high).contains(&at(value))));
                }
            }
        }
    }

    #[test]
    fn an_even_number_is_never_odd() {
        let mut system = System::default();
        system.confine(&poly([2, -2, 0, 0]), Interval::new(1, 1));
        assert!(!system.may_hold());
    }

    #[test]
    fn a_triangle_has_exact_bounds() {
        let mut system = System::default();
        [[0, 1, 0, 0], [1, -1, 0, -1], [-1, 0, 0, 9]].into_iter().for_each(|fact| system.assume(poly(fact)));
        assert_eq!(system.range(&poly([10, 1, 0, 0])), Some(Interval::new(10, 98)));
    }
}
