//! Expressions.

use super::{INT, Type, VarId, Why};

#[derive(Clone, PartialEq)]
pub struct Expr {
    pub op: Op,
    pub ty: Type,
    pub args: Vec<Expr>,
}

/// `Var`, `Deref` and `Field` are places. Used as a value, a place is loaded.
#[derive(Clone, PartialEq)]
pub enum Op {
    Int(i128),
    Float(f64),
    Var(VarId),
    Deref,
    /// The member with this number.
    Field(usize),
    /// Of a place, or of an array's first element.
    Address,
    /// A pointer, plus an index times a count of the pointee's [leaves](Type::leaf).
    Offset,
    Cast,
    Negate,
    Complement,
    Not,
    /// Both sides have the type in which it is computed, except for shifts, `&&` and `||`.
    Binary(Binary),
    Choice,
    Comma,
    Assign,
    /// `place op= value`, computed in the value's type. With `true` it yields the old value, as `place++` does.
    Update(Binary, bool),
    /// A built-in function of OpenCL C.
    Math(&'static str),
    /// The leaves of an array or the members of a structure. Those left out are zero.
    Aggregate,
    /// Of the function with this name. The arguments are not converted yet.
    Call(String),
    /// A call of a region's own copy of a function.
    Helper(usize),
    /// Its arguments are the variables that it mentions.
    Unknown(Why),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

impl Binary {
    /// How it is written, and how tightly it binds.
    pub fn syntax(self) -> (&'static str, u8) {
        match self {
            Self::Multiply => ("*", 13),
            Self::Divide => ("/", 13),
            Self::Remainder => ("%", 13),
            Self::Add => ("+", 12),
            Self::Subtract => ("-", 12),
            Self::ShiftLeft => ("<<", 11),
            Self::ShiftRight => (">>", 11),
            Self::Less => ("<", 10),
            Self::Greater => (">", 10),
            Self::AtMost => ("<=", 10),
            Self::AtLeast => (">=", 10),
            Self::Equal => ("==", 9),
            Self::Unequal => ("!=", 9),
            Self::BitAnd => ("&", 8),
            Self::BitXor => ("^", 7),
            Self::BitOr => ("|", 6),
            Self::And => ("&&", 5),
            Self::Or => ("||", 4),
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(self.syntax().1, 9 | 10)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    /// The comparison that says the same with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::Greater => Self::Less,
            Self::AtMost => Self::AtLeast,
            Self::AtLeast => Self::AtMost,
            other => other,
        }
    }

    fn fold(self, a: i128, b: i128, bits: u32) -> Option<i128> {
        let shift = || u32::try_from(b).ok().filter(|&shift| shift < bits);
        Some(match self {
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.checked_div(b)?,
            Self::Remainder => a.checked_rem(b)?,
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::ShiftLeft => a << shift()?,
            Self::ShiftRight => a >> shift()?,
            Self::Less => (a < b).into(),
            Self::Greater => (a > b).into(),
            Self::AtMost => (a <= b).into(),
            Self::AtLeast => (a >= b).into(),
            Self::Equal => (a == b).into(),
            Self::Unequal => (a != b).into(),
            Self::BitAnd => a & b,
            Self::BitXor => a ^ b,
            Self::BitOr => a | b,
            Self::And => (a != 0 && b != 0).into(),
            Self::Or => (a != 0 || b != 0).into(),
        })
    }
}

impl Expr {
    /// Integer constants are folded.
    pub fn new(op: Op, ty: Type, args: impl Into<Vec<Self>>) -> Self {
        let expr = Self { op, ty, args: args.into() };
        match expr.folded() {
            Some(value) => Self::int(value, expr.ty),
            None => expr,
        }
    }

    fn folded(&self) -> Option<i128> {
        let (int, arg) = (self.ty.int()?, |at: usize| self.args[at].constant());
        Some(int.wrap(match self.op {
            Op::Cast if self.ty == Type::Bool => (arg(0)? != 0).into(),
            Op::Cast => arg(0)?,
            Op::Negate => -arg(0)?,
            Op::Complement => !arg(0)?,
            Op::Not => (arg(0)? == 0).into(),
            Op::Binary(op) => op.fold(arg(0)?, arg(1)?, int.bits)?,
            Op::Choice => arg(if arg(0)? != 0 { 1 } else { 2 })?,
            _ => return None,
        }))
    }

    pub fn int(value: i128, ty: Type) -> Self {
        Self { op: Op::Int(value), ty, args: Vec::new() }
    }

    pub fn var(variable: VarId, ty: Type) -> Self {
        Self::new(Op::Var(variable), ty, [])
    }

    pub fn unknown(why: Why, mentions: Vec<Self>) -> Self {
        Self::new(Op::Unknown(why), INT, mentions)
    }

    pub fn constant(&self) -> Option<i128> {
        if let Op::Int(value) = self.op { Some(value) } else { None }
    }

    pub fn as_var(&self) -> Option<VarId> {
        if let Op::Var(variable) = self.op { Some(variable) } else { None }
    }

    /// A conversion between numbers.
    pub fn cast(self, to: &Type) -> Self {
        match self.op {
            _ if self.ty == *to => self,
            Op::Int(value) if to.is_float() && value.abs() < 1 << 24 => {
                Self::new(Op::Float(value as f64), to.clone(), [])
            }
            _ => Self::new(Op::Cast, to.clone(), [self]),
        }
    }

    /// A conversion as in an assignment or a cast.
    pub fn convert(self, to: &Type) -> Result<Self, Why> {
        if let (Some(from), Some(to)) = (self.ty.pointee().map(Type::leaf), to.pointee().map(Type::leaf)) {
            let is_bytes = |ty: &Type| *ty == Type::Void || matches!(ty, Type::Int(int) if int.bits == 8);
            let differ_in_sign = matches!((from, to), (Type::Int(a), Type::Int(b)) if a.bits == b.bits);
            if from != to && *from != Type::Void && !is_bytes(to) && !differ_in_sign {
                return Err("it reads memory as another type".into());
            }
        } else if !(self.ty == *to || *to == Type::Void || self.ty.is_number() && to.is_number()) {
            return Err(match (&self.ty, to) {
                (Type::Opaque(what), _) | (_, Type::Opaque(what)) => format!("it uses {what}"),
                _ => "it converts between a pointer and a number".into(),
            });
        }
        Ok(self.cast(to))
    }

    pub fn is_place(&self) -> bool {
        match self.op {
            Op::Var(_) | Op::Deref => true,
            Op::Field(_) => self.args[0].is_place(),
            _ => false,
        }
    }

    /// The variable that a place is, or is a member of.
    pub fn root(&self) -> Option<VarId> {
        if let Op::Field(_) = self.op { self.args[0].root() } else { self.as_var() }
    }

    /// Itself and everything in it, outer ones first.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|expr| pending.extend(expr.args.iter().rev())))
    }

    /// The variable that this very node assigns as a whole.
    pub fn assigned(&self) -> Option<VarId> {
        matches!(self.op, Op::Assign | Op::Update(..)).then(|| self.args[0].as_var())?
    }

    pub fn mentions(&self, variable: VarId) -> bool {
        self.all().any(|expr| expr.op == Op::Var(variable))
    }

    /// Whether it neither assigns nor calls.
    pub fn is_pure(&self) -> bool {
        self.all().all(|expr| {
            !matches!(expr.op, Op::Assign | Op::Update(..) | Op::Call(_) | Op::Helper(_) | Op::Unknown(_))
        })
    }
}
