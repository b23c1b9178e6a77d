//! Arithmetic on parameters, written as in C.

mod parse;

use crate::error::{Error, Result, invalid};
use crate::value::{Type, Value, Values};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// An expression such as `ceil_div(n, 256) * 256` or `changed[0] == 0`, made with [`str::parse`].
///
/// It has C's operators except `^`, `~` and assignment; the functions `min`, `max`, `ceil_div`, `log2`
/// (rounded down) and `sqrt`; and each [`Type`] as a cast, as in `float(n)`. Integers have 64 bits, and an
/// overflow is an error. In a program's steps, `buffer[index]` reads an element back from the device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expr {
    text: String,
    root: Node,
}

#[derive(Debug, Clone, PartialEq)]
enum Node {
    Number(Value),
    Name(String),
    Element(String, Box<Node>),
    Cast(Type, Box<Node>),
    Log2(Box<Node>),
    Sqrt(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    Or,
    And,
    BitOr,
    BitAnd,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    CeilDivide,
}

/// Where an expression finds its names.
pub(crate) trait Scope {
    fn value(&self, name: &str) -> Option<Value>;

    fn element(&self, buffer: &str, _index: i64) -> Result<Value> {
        Err(invalid!("{buffer}[...] can be read only in a step"))
    }
}

impl Scope for Values {
    fn value(&self, name: &str) -> Option<Value> {
        self.get(name).copied()
    }
}

impl Expr {
    /// Its value for these parameters.
    pub fn evaluate(&self, values: &Values) -> Result<Value> {
        self.value_in(values)
    }

    pub(crate) fn value_in(&self, scope: &impl Scope) -> Result<Value> {
        self.root.evaluate(scope).map_err(|error| error.at(&format!("in `{self}`")))
    }

    pub(crate) fn int_in(&self, scope: &impl Scope) -> Result<i64> {
        self.value_in(scope)?.int().map_err(|error| error.at(&format!("in `{self}`")))
    }

    pub(crate) fn count_in(&self, scope: &impl Scope) -> Result<usize> {
        let count = self.int_in(scope)?;
        usize::try_from(count).map_err(|_| invalid!("`{self}` is {count}, but must not be negative"))
    }

    /// The name, if the expression is nothing else.
    pub(crate) fn as_name(&self) -> Option<&str> {
        if let Node::Name(name) = &self.root { Some(name) } else { None }
    }

    /// The type, if the whole expression is a cast.
    pub(crate) fn cast_type(&self) -> Option<Type> {
        if let Node::Cast(to, _) = self.root { Some(to) } else { None }
    }

    /// Every name in it, with whether it is indexed as a buffer.
    pub(crate) fn names(&self) -> Vec<(&str, bool)> {
        let (mut names, mut pending) = (Vec::new(), vec![&self.root]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Number(_) => {}
                Node::Name(name) => names.push((name.as_str(), false)),
                Node::Element(name, index) => {
                    names.push((name, true));
                    pending.push(index);
                }
                Node::Cast(_, inner) | Node::Log2(inner) | Node::Sqrt(inner) => pending.push(inner),
                Node::Binary(_, sides) => pending.extend(sides.iter()),
                Node::Choice(parts) => pending.extend(parts.iter()),
            }
        }
        names
    }
}

impl Node {
    fn evaluate(&self, scope: &impl Scope) -> Result<Value> {
        Ok(match self {
            Self::Number(value) => *value,
            Self::Name(name) => scope.value(name).ok_or_else(|| invalid!("`{name}` has no value"))?,
            Self::Element(buffer, index) => scope.element(buffer, index.evaluate(scope)?.int()?)?,
            Self::Cast(to, inner) => to.cast(inner.evaluate(scope)?),
            Self::Sqrt(inner) => Value::Float(inner.evaluate(scope)?.float().sqrt()),
            Self::Log2(inner) => {
                let log = inner.evaluate(scope)?.int()?.checked_ilog2();
                Value::Int(log.ok_or_else(|| invalid!("log2 needs a positive number"))?.into())
            }
            Self::Choice(parts) => {
                parts[if parts[0].evaluate(scope)?.is_true() { 1 } else { 2 }].evaluate(scope)?
            }
            Self::Binary(operator, sides) => match (operator, sides[0].evaluate(scope)?) {
                (Operator::Or, left) if left.is_true() => Value::Int(1),
                (Operator::And, left) if !left.is_true() => Value::Int(0),
                (_, left) => operator.apply(left, sides[1].evaluate(scope)?)?,
            },
        })
    }
}

impl Operator {
    #[inline(always)]
    fn apply(self, left: Value, right: Value) -> Result<Value> {
        let order = match (left, right) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(&b)),
            _ => left.float().partial_cmp(&right.float()),
        };
        let holds = |test: fn(std::cmp::Ordering) -> bool| order.is_some_and(test);
        let truth = |is_true: bool| Ok(Value::Int(is_true.into()));
        let whole = |operation: fn(i64, i64) -> Option<i64>| {
            let result = operation(left.int()?, right.int()?).map(Value::Int);
            result.ok_or_else(|| invalid!("overflow or division by zero with {left} and {right}"))
        };
        let either = |on_ints, on_floats: fn(f64, f64) -> f64| match (left, right) {
            (Value::Int(_), Value::Int(_)) => whole(on_ints),
            _ => Ok(Value::Float(on_floats(left.float(), right.float()))),
        };
        match self {
            Self::Or | Self::And => truth(right.is_true()),
            Self::Equal => truth(holds(|order| order.is_eq())),
            Self::Unequal => truth(!holds(|order| order.is_eq())),
            Self::Less => truth(holds(|order| order.is_lt())),
            Self::AtMost => truth(holds(|order| order.is_le())),
            Self::Greater => truth(holds(|order| order.is_gt())),
            Self::AtLeast => truth(holds(|order| order.is_ge())),
            Self::Add => either(i64::checked_add, |a, b| a + b),
            Self::Subtract => either(i64::checked_sub, |a, b| a - b),
            Self::Multiply => either(i64::checked_mul, |a, b| a * b),
            Self::Divide => either(i64::checked_div, |a, b| a / b),
            Self::Min => either(|a, b| Some(a.min(b)), f64::min),
            Self::Max => either(|a, b| Some(a.max(b)), f64::max),
            Self::Remainder => whole(i64::checked_rem),
            Self::BitOr => whole(|a, b| Some(a | b)),
            Self::BitAnd => whole(|a, b| Some(a & b)),
            Self::ShiftLeft => whole(|a, b| a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?)),
            Self::ShiftRight => whole(|a, b| a.checked_shr(b.try_into().ok()?)),
            Self::CeilDivide => {
                whole(|a, b| Some(a.checked_div(b)? + i64::from(a % b != 0 && (a < 0) == (b < 0))))
            }
        }
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let root = parse::parse(text).map_err(|error| error.at(&format!("in `{text:.80}`")))?;
        Ok(Self { text: text.trim().into(), root })
    }
}

impl From<Value> for Expr {
    fn from(value: Value) -> Self {
        Self { text: value.to_string(), root: Node::Number(value) }
    }
}

impl TryFrom<String> for Expr {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Expr> for String {
    fn from(expr: Expr) -> Self {
        expr.text
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<Value> {
        text.parse::<Expr>()?.evaluate(&Values::from([("n".into(), Value::Int(10))]))
    }

    #[test]
    fn operators_mean_what_they_do_in_c() {
        let cases = [
            ("1 + 2 * n - 4 / 3", 20),
            ("n - 3 - 2", 5),
            ("1 << 2 + 1", 8),
            ("-7 / 2 + -7 % 2", -4),
            ("n > 3 && !0 ? 1 : n < 3 ? 2 : 3", 1),
            ("n == 10 || 1 / 0", 1),
            ("ceil_div(n, 4) + ceil_div(-n, 4)", 1),
            ("max(log2(n), min(2, n)) | 0x10", 19),
            ("uchar(n * 26) + int(sqrt(n))", 7),
            ("1_000", 1000),
        ];
        for (text, expected) in cases {
            assert_eq!(value(text), Ok(Value::Int(expected)), "{text}");
        }
        assert_eq!(value("n / 4.0 + 1e-1 * n + .5f"), Ok(Value::Float(4.0)));
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("m + 1", "`m` has no value"),
            ("n ^ 2", "unexpected `^ 2`"),
            ("(n", "expected `)`"),
            ("n / (n - 10)", "division by zero"),
            ("1 << 63", "overflow"),
            ("cos(n)", "unknown function `cos`"),
            ("min(n)", "expected `,`"),
            ("", "ends too early"),
            (&"(".repeat(5000), "more than 256"),
            (&"1+".repeat(5000), "more than 256"),
        ];
        for (text, expected) in cases {
            let message = value(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
