//! Expressions as OpenCL C.

use super::names::{field_name, int_name};
use super::writer::Writer;
use crate::analysis::{Fold, Root};
use crate::ir::{Binary, Expr, Op, Type};
use hetregion::{Int, Origin};

const COMMA: u8 = 1;
const ASSIGNMENT: u8 = 2;
const CHOICE: u8 = 3;
const PREFIX: u8 = 14;
const POSTFIX: u8 = 15;

/// Code, and how tightly it binds.
type Text = (String, u8);

pub fn integer(value: i128, int: Int) -> String {
    let suffix = [["u", ""], ["UL", "L"]][usize::from(int.bits == 64)][usize::from(int.signed)];
    match int.bits {
        8 | 16 => format!("({}){value}", int_name(int)),
        _ if int.signed && value == int.range().low => format!("({}{suffix} - 1)", value + 1),
        _ => format!("{value}{suffix}"),
    }
}

pub fn float(value: f64, ty: &Type) -> String {
    match ty {
        Type::Float if (value as f32).is_finite() => format!("{:?}f", value as f32),
        Type::Float => "INFINITY".into(),
        _ if value.is_finite() => format!("{value:?}"),
        _ => "(double)INFINITY".into(),
    }
}

impl Writer<'_, '_> {
    pub fn expr(&mut self, expr: &Expr) -> String {
        self.bound(expr, COMMA)
    }

    /// An argument or an initialiser.
    pub fn operand(&mut self, expr: &Expr) -> String {
        self.bound(expr, ASSIGNMENT)
    }

    fn bound(&mut self, expr: &Expr, least: u8) -> String {
        let (text, binding) = self.text(expr);
        if binding < least { format!("({text})") } else { text }
    }

    /// OpenCL C does not take a floating-point number as a truth value everywhere.
    fn truth(&mut self, expr: &Expr, least: u8) -> String {
        if expr.ty.is_float() {
            format!("({} != 0)", self.bound(expr, PREFIX))
        } else {
            self.bound(expr, least)
        }
    }

    fn list(&mut self, exprs: &[Expr]) -> Vec<String> {
        exprs.iter().map(|expr| self.operand(expr)).collect()
    }

    pub fn type_of(&mut self, expr: &Expr) -> String {
        let is_private = matches!(self.module.trace.root(expr), Some(Root::Private(_)));
        self.module.types.declare(&expr.ty, "", is_private)
    }

    fn text(&mut self, expr: &Expr) -> Text {
        let args = &expr.args;
        match &expr.op {
            Op::Int(value) => {
                (integer(*value, expr.ty.int().expect("an integer has an integer type")), PREFIX)
            }
            Op::Float(value) => (float(*value, &expr.ty), PREFIX),
            Op::Var(_) | Op::Deref | Op::Field(_) => self.load(expr),
            Op::Address => self.address(&args[0]),
            Op::Offset => {
                let (pointer, index) = self.subscript(expr);
                (format!("&{pointer}[{index}]"), PREFIX)
            }
            Op::Cast => (self.cast(expr), PREFIX),
            Op::Negate => (format!("-{}", self.bound(&args[0], POSTFIX)), PREFIX),
            Op::Complement => (format!("~{}", self.bound(&args[0], PREFIX)), PREFIX),
            Op::Not => (format!("!{}", self.truth(&args[0], PREFIX)), PREFIX),
            Op::Binary(op) => {
                let (symbol, binding) = op.syntax();
                let side = if matches!(op, Binary::And | Binary::Or) { Self::truth } else { Self::bound };
                (
                    format!(
                        "{} {symbol} {}",
                        side(self, &args[0], binding),
                        side(self, &args[1], binding + 1)
                    ),
                    binding,
                )
            }
            Op::Choice => (
                format!(
                    "{} ? {} : {}",
                    self.truth(&args[0], CHOICE + 1),
                    self.operand(&args[1]),
                    self.bound(&args[2], CHOICE)
                ),
                CHOICE,
            ),
            Op::Comma => (self.list(args).join(", "), COMMA),
            Op::Assign => self.assignment(expr),
            Op::Update(op, yields_old) => self.update(expr, *op, *yields_old),
            Op::Math(name) if expr.ty.is_float() => {
                (format!("{name}({})", self.list(args).join(", ")), POSTFIX)
            }
            Op::Math(name) => {
                (format!("({}){name}({})", self.type_of(expr), self.list(args).join(", ")), PREFIX)
            }
            Op::Aggregate => (format!("({}){}", self.type_of(expr), self.initialiser(expr)), POSTFIX),
            Op::Helper(index) => {
                let (name, extras) = self.helper(*index, expr);
                (format!("{name}({})", [self.list(args), extras].concat().join(", ")), POSTFIX)
            }
            Op::Call(_) | Op::Unknown(_) => unreachable!("an instance has neither"),
        }
    }

    pub fn initialiser(&mut self, expr: &Expr) -> String {
        match expr.op {
            Op::Aggregate if expr.args.is_empty() => "{0}".into(),
            Op::Aggregate => format!(
                "{{{}}}",
                Vec::from_iter(expr.args.iter().map(|part| self.initialiser(part))).join(", ")
            ),
            _ => self.operand(expr),
        }
    }

    fn cast(&mut self, expr: &Expr) -> String {
        let (from, to) = (&expr.args[0], self.type_of(expr));
        match expr.ty {
            Type::Bool => format!("(uchar)({} != 0)", self.bound(from, PREFIX)),
            // Programs rely on the host's way with negative numbers: a device would clamp them to zero.
            Type::Int(int) if from.ty.is_float() && (int.bits < 32 || int.bits == 32 && !int.signed) => {
                format!("({to})({}){}", if int.bits < 32 { "int" } else { "long" }, self.bound(from, PREFIX))
            }
            _ => format!("({to}){}", self.bound(from, PREFIX)),
        }
    }

    fn load(&mut self, place: &Expr) -> Text {
        let is_register =
            place.as_var().is_some_and(|variable| self.module.instance.is_register(variable, &place.ty));
        match self.module.trace.root(place) {
            Some(Root::Base(base)) if !is_register => match self.module.trace.bases[base].0.origin {
                Origin::Rows(_) => (
                    format!(
                        "({})((global char *){} + {})",
                        self.type_of(place),
                        self.base(base),
                        self.place(place).0
                    ),
                    PREFIX,
                ),
                _ => (self.base(base), POSTFIX),
            },
            _ => self.place(place),
        }
    }

    fn place(&mut self, place: &Expr) -> Text {
        match place.op {
            Op::Var(variable) => match self.module.trace.variable_bases.get(&variable) {
                Some(&base) if self.module.instance.is_register(variable, &place.ty) => {
                    (self.base(base), POSTFIX)
                }
                Some(&base) => (format!("{}[0]", self.base(base)), POSTFIX),
                None => (self.variable(variable), POSTFIX),
            },
            Op::Field(index) => (
                format!("{}.{}", self.bound(&place.args[0], POSTFIX), field_name(&place.args[0].ty, index)),
                POSTFIX,
            ),
            _ => {
                let (pointer, index) = self.subscript(&place.args[0]);
                (format!("{pointer}[{index}]"), POSTFIX)
            }
        }
    }

    fn address(&mut self, place: &Expr) -> Text {
        match place.as_var().and_then(|variable| self.module.trace.variable_bases.get(&variable)) {
            Some(&base) => (self.base(base), POSTFIX),
            None if place.op == Op::Deref => self.text(&place.args[0]),
            None if matches!(place.ty, Type::Array(..)) => self.place(place),
            None => (format!("&{}", self.place(place).0), PREFIX),
        }
    }

    /// A pointer as an array and a flat subscript.
    fn subscript(&mut self, pointer: &Expr) -> (String, String) {
        let [inner, index, count] = &pointer.args[..] else {
            return (self.bound(pointer, POSTFIX), "0".into());
        };
        if pointer.op != Op::Offset {
            return (self.bound(pointer, POSTFIX), "0".into());
        }
        let product = Binary::Multiply.syntax().1;
        let row = (inner.op == Op::Address && inner.args[0].op == Op::Deref).then(|| &inner.args[0].args[0]);
        // A row's subscript is a `long`, so the sum is too.
        let row = row.filter(|row| row.op == Op::Offset && row.args[2].constant() != Some(1));
        let index = match count.constant() {
            Some(1) if row.is_none() => self.operand(index),
            Some(1) => self.bound(index, product),
            _ => format!("{} * {}", self.bound(index, product), self.bound(count, product + 1)),
        };
        match row.map(|row| self.subscript(row)) {
            Some((array, outer)) => (array, format!("{outer} + {index}")),
            None => (self.bound(inner, POSTFIX), index),
        }
    }

    fn assignment(&mut self, expr: &Expr) -> Text {
        let (place, value) = (self.place(&expr.args[0]).0, self.operand(&expr.args[1]));
        match self
            .reductions
            .iter()
            .find(|reduction| expr.assigned() == Some(reduction.variable))
            .map(|reduction| reduction.fold)
        {
            Some(Fold::Last) => (format!("{place} = {value}, {place}seen = 1, {place}"), COMMA),
            Some(Fold::TakeUnless(_)) => {
                (format!("{place} = {value}, {place}seen |= {place} != {place}"), COMMA)
            }
            _ => (format!("{place} = {value}"), ASSIGNMENT),
        }
    }

    fn update(&mut self, expr: &Expr, op: Binary, yields_old: bool) -> Text {
        let (place, symbol) = (self.place(&expr.args[0]).0, op.syntax().0);
        if let (Some(Root::Base(base)), Some(int)) = (self.module.trace.root(expr), expr.ty.int())
            && self.atomics.contains(&base)
        {
            let name = match op {
                Binary::Add => "add",
                Binary::Subtract => "sub",
                Binary::BitAnd => "and",
                Binary::BitOr => "or",
                _ => "xor",
            };
            self.module.has_long_atomics |= int.bits == 64;
            let family = if int.bits == 64 { "atom" } else { "atomic" };
            return (
                format!(
                    "{family}_{name}(&{place}, ({}){})",
                    int_name(int),
                    self.bound(&expr.args[1], PREFIX)
                ),
                POSTFIX,
            );
        }
        if yields_old {
            (format!("{place}{symbol}{symbol}"), POSTFIX)
        } else {
            (format!("{place} {symbol}= {}", self.operand(&expr.args[1])), ASSIGNMENT)
        }
    }
}
