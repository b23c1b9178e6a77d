//! The integer values of a region, as far as they decide which memory it touches.

use crate::linear::Interval;
use crate::poly::{AtomId, Poly};
use serde::{Deserialize, Serialize};

/// An integer type of C.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Int {
    /// 8, 16, 32 or 64.
    pub bits: u32,
    /// Whether it has negative values.
    pub signed: bool,
}

impl Int {
    /// Its size.
    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// Its values.
    pub fn range(self) -> Interval {
        let low = if self.signed { -(1 << (self.bits - 1)) } else { 0 };
        Interval::new(low, low + (1 << self.bits) - 1)
    }

    /// `value` converted to it.
    pub fn wrap(self, value: i128) -> i128 {
        let low = self.range().low;
        (value.wrapping_sub(low) & ((1 << self.bits) - 1)) + low
    }
}

/// A function of two integers that no polynomial expresses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Function {
    /// C's `/`.
    Quotient,
    /// C's `%`.
    Remainder,
    /// Division by a positive number, rounded down.
    Floor,
    /// `<<` without overflow.
    Shift,
    /// `&`
    And,
    /// `|`
    Or,
    /// `^`
    Xor,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

impl Function {
    /// Its value, where it has one.
    pub fn apply(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Quotient => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
            Self::Floor => a.checked_div_euclid(b),
            Self::Shift => (0..64).contains(&b).then(|| a.checked_mul(1 << b))?,
            Self::And => Some(a & b),
            Self::Or => Some(a | b),
            Self::Xor => Some(a ^ b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
        }
    }
}

/// An integer that polynomials treat as a variable. It refers only to earlier atoms.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atom {
    /// The word with this number, which the program passes in.
    Input(usize, Int),
    /// What a base holds at a fixed offset, on condition that the region does not write there.
    Fixed(usize, Poly, Int),
    /// What the access with this number reads.
    Loaded(usize, Int),
    /// A value of which only conditions tell anything, such as a loop's counter.
    Free,
    /// Any value of a type.
    Unknown(Int),
    /// A function's result.
    Apply(Function, Poly, Poly),
    /// The first value if the condition holds, else the second.
    Select(Condition, Poly, Poly),
    /// A value converted to a type that may be too narrow for it.
    Wrap(Poly, Int),
}

impl Atom {
    /// The polynomials in its definition.
    pub fn operands(&self) -> Vec<&Poly> {
        match self {
            Self::Input(..) | Self::Loaded(..) | Self::Free | Self::Unknown(_) => Vec::new(),
            Self::Fixed(_, value, _) | Self::Wrap(value, _) => vec![value],
            Self::Apply(_, a, b) => vec![a, b],
            Self::Select(condition, a, b) => [condition.operands(), vec![a, b]].concat(),
        }
    }
}

/// A condition on integers.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Condition {
    /// The value is at least zero.
    NotNegative(Poly),
    /// The opposite.
    Not(Box<Condition>),
    /// Each of them.
    All(Vec<Condition>),
    /// One that is not understood. Two of these need not agree.
    Unknown,
}

impl Condition {
    /// The opposite.
    pub fn negated(self) -> Self {
        match self {
            Self::NotNegative(value) => Self::NotNegative(-value + -1),
            Self::Not(inner) => *inner,
            Self::All(_) => Self::Not(Box::new(self)),
            Self::Unknown => self,
        }
    }

    /// The value is zero.
    pub fn zero(value: Poly) -> Self {
        Self::All(vec![Self::NotNegative(value.clone()), Self::NotNegative(-value)])
    }

    /// Values that are at least zero whenever it holds.
    pub fn facts(&self) -> Vec<&Poly> {
        match self {
            Self::NotNegative(value) => vec![value],
            Self::All(parts) => parts.iter().flat_map(Self::facts).collect(),
            Self::Not(_) | Self::Unknown => Vec::new(),
        }
    }

    /// All the polynomials in it.
    pub fn operands(&self) -> Vec<&Poly> {
        match self {
            Self::Not(inner) => inner.operands(),
            Self::All(parts) => parts.iter().flat_map(Self::operands).collect(),
            _ => self.facts(),
        }
    }

    /// Whether it holds, if the values at hand decide that.
    pub fn holds(&self, value: &impl Fn(&Poly) -> Option<i128>) -> Option<bool> {
        match self {
            Self::NotNegative(poly) => Some(value(poly)? >= 0),
            Self::Not(inner) => Some(!inner.holds(value)?),
            Self::All(parts) => {
                let mut all = Some(true);
                for part in parts {
                    match part.holds(value) {
                        Some(false) => return Some(false),
                        truth => all = all.and(truth),
                    }
                }
                all
            }
            Self::Unknown => None,
        }
    }
}

/// A loop in a region.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    /// The loop around it.
    pub parent: Option<usize>,
    /// Its iterations, if they are known when it starts.
    pub count: Option<Count>,
}

/// The iterations of a counted loop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Count {
    /// The counter's value in an iteration.
    pub counter: AtomId,
    /// Its value in the first.
    pub first: Poly,
    /// What each adds to it.
    pub step: Poly,
    /// Their number; there are none if this is negative.
    pub trips: Poly,
}

/// A place in a region's code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// The innermost loop around it.
    pub inside: Option<usize>,
    /// It is reached in exactly those iterations in which all of these hold.
    pub conditions: Vec<Condition>,
}

/// The loops from `innermost` outwards.
pub fn nest(loops: &[Loop], innermost: Option<usize>) -> impl Iterator<Item = usize> + '_ {
    std::iter::successors(innermost, |&inner| loops[inner].parent)
}
