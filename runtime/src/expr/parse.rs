//! Reads an expression by precedence climbing.

use super::{Node, Operator};
use crate::error::{Error, Result, invalid};
use crate::value::Value;

/// Bounds the depth of the tree, and so the stack that parsing and evaluating need.
const MOST_OPERANDS: usize = 256;

/// Each operator with how tightly it binds. A symbol comes before those that it starts with.
const OPERATORS: [(&str, u8, Operator); 17] = [
    ("||", 1, Operator::Or),
    ("&&", 2, Operator::And),
    ("|", 3, Operator::BitOr),
    ("&", 4, Operator::BitAnd),
    ("==", 5, Operator::Equal),
    ("!=", 5, Operator::Unequal),
    ("<<", 7, Operator::ShiftLeft),
    (">>", 7, Operator::ShiftRight),
    ("<=", 6, Operator::AtMost),
    (">=", 6, Operator::AtLeast),
    ("<", 6, Operator::Less),
    (">", 6, Operator::Greater),
    ("+", 8, Operator::Add),
    ("-", 8, Operator::Subtract),
    ("*", 9, Operator::Multiply),
    ("/", 9, Operator::Divide),
    ("%", 9, Operator::Remainder),
];

pub(super) fn parse(text: &str) -> Result<Node> {
    let mut parser = Parser { rest: text.trim(), operands: 0 };
    let root = parser.choice()?;
    if parser.rest.is_empty() { Ok(root) } else { Err(parser.unexpected()) }
}

struct Parser<'a> {
    rest: &'a str,
    operands: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && self.take(symbol.len()) == symbol
    }

    fn unexpected(&self) -> Error {
        match self.rest {
            "" => invalid!("the expression ends too early"),
            rest => invalid!("unexpected `{rest:.20}`"),
        }
    }

    fn until(&mut self, closing: &str) -> Result<Node> {
        let inner = self.choice()?;
        if self.eat(closing) { Ok(inner) } else { Err(invalid!("expected `{closing}`")) }
    }

    fn choice(&mut self) -> Result<Node> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        Ok(Node::Choice(Box::new([condition, self.until(":")?, self.choice()?])))
    }

    fn binary(&mut self, looser: u8) -> Result<Node> {
        let mut left = self.operand()?;
        while let Some(&(symbol, binding, operator)) =
            OPERATORS.iter().find(|known| self.rest.starts_with(known.0))
            && binding > looser
        {
            self.take(symbol.len());
            left = Node::Binary(operator, Box::new([left, self.binary(binding)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node> {
        self.operands += 1;
        if self.operands > MOST_OPERANDS {
            return Err(invalid!("more than {MOST_OPERANDS} operands; name parts of it as parameters"));
        }
        for (symbol, operator, left) in [("-", Operator::Multiply, -1), ("!", Operator::Equal, 0)] {
            if self.eat(symbol) {
                return Ok(Node::Binary(
                    operator,
                    Box::new([Node::Number(Value::Int(left)), self.operand()?]),
                ));
            }
        }
        match self.rest.chars().next() {
            _ if self.eat("(") => self.until(")"),
            Some('0'..='9' | '.') => self.number(),
            Some('a'..='z' | 'A'..='Z' | '_') => self.named(),
            _ => Err(self.unexpected()),
        }
    }

    fn number(&mut self) -> Result<Node> {
        let is_hex = self.rest.starts_with("0x");
        let ends = |&(at, c): &(usize, char)| match c {
            '+' | '-' => is_hex || !self.rest[..at].ends_with(['e', 'E']),
            _ => !c.is_ascii_alphanumeric() && c != '.' && c != '_',
        };
        let text = self.take(self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at));
        let digits = text.replace('_', "");
        let value = if is_hex {
            u64::from_str_radix(&digits[2..], 16).ok().map(|bits| Value::Int(bits as i64))
        } else if digits.contains(['.', 'e', 'E']) {
            digits.trim_end_matches('f').parse().ok().map(Value::Float)
        } else {
            digits.parse().ok().map(Value::Int)
        };
        value.map(Node::Number).ok_or_else(|| invalid!("`{text}` is not a number"))
    }

    fn named(&mut self) -> Result<Node> {
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let name = self.take(end.unwrap_or(self.rest.len()));
        if self.eat("[") {
            return Ok(Node::Element(name.into(), Box::new(self.until("]")?)));
        }
        if !self.eat("(") {
            return Ok(Node::Name(name.into()));
        }
        let mut pair = |operator| Ok(Node::Binary(operator, Box::new([self.until(",")?, self.until(")")?])));
        match (name, name.parse()) {
            ("min", _) => pair(Operator::Min),
            ("max", _) => pair(Operator::Max),
            ("ceil_div", _) => pair(Operator::CeilDivide),
            ("log2", _) => Ok(Node::Log2(Box::new(self.until(")")?))),
            ("sqrt", _) => Ok(Node::Sqrt(Box::new(self.until(")")?))),
            (_, Ok(to)) => Ok(Node::Cast(to, Box::new(self.until(")")?))),
            _ => Err(invalid!(
                "unknown function `{name}`; there are min, max, ceil_div, log2, sqrt and the types"
            )),
        }
    }
}
