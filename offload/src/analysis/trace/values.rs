//! Expressions.

use super::memory::Place;
use super::{Effect, Root, Value, Walker};
use crate::analysis::algebra::compare;
use crate::front::is_inexact;
use crate::ir::{Binary, Expr, Op, Type, Why};
use hetregion::{Condition, Function, Poly};

impl Walker<'_> {
    /// An expression whose value is not used.
    pub(super) fn discarded(&mut self, expr: &Expr) -> Result<(), Why> {
        let start = self.trace.touches.len();
        self.value(expr)?;
        if let (Op::Update(op, _), Type::Int(int)) = (&expr.op, &expr.ty)
            && matches!(op, Binary::Add | Binary::Subtract | Binary::BitAnd | Binary::BitOr | Binary::BitXor)
            && int.bits >= 32
            && let Some(Root::Base(_)) = self.trace.root(expr)
            && let [.., load, store] = &mut self.trace.touches[start..]
        {
            let class = Some(if *op == Binary::Subtract { Binary::Add } else { *op });
            (load.update, store.update) = (class, class);
        }
        Ok(())
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Result<Value, Why> {
        let value = self.compute(expr)?;
        match &value {
            Value::Pointer(pointer) => drop(self.trace.roots.insert(expr, pointer.root)),
            _ if expr.ty.pointee().is_some() => {
                return Err("it uses a pointer that cannot be traced to one array".into());
            }
            _ => {}
        }
        Ok(value)
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value, Why> {
        let args = &expr.args;
        Ok(match &expr.op {
            Op::Int(value) => Value::Int((*value).into()),
            _ if expr.is_place() => {
                let place = self.place(expr)?;
                self.load(&place, expr)?
            }
            Op::Address => match self.place(&args[0])? {
                Place::Memory(pointer) => Value::Pointer(pointer),
                Place::Register(_) => unreachable!("a variable whose address is taken is memory"),
            },
            Op::Assign | Op::Update(..) => self.assign(expr)?,
            Op::Comma => args.iter().try_fold(Value::Other, |_, part| self.value(part))?,
            Op::Choice => {
                let condition = self.condition(&args[0])?;
                let sides = self.branch(&condition, |walker, side| walker.value(&args[1 + side]))?;
                self.choose(&condition, sides, &expr.ty)
            }
            _ if is_test(expr) => {
                let condition = self.condition(expr)?;
                self.choose(&condition, [1, 0].map(|truth| Value::Int(truth.into())), &expr.ty)
            }
            _ => {
                let values = self.operands(args)?;
                self.operation(expr, values)?
            }
        })
    }

    fn operation(&mut self, expr: &Expr, values: Vec<Value>) -> Result<Value, Why> {
        Ok(match (&expr.op, &values[..]) {
            (Op::Helper(index), _) => self.call(*index, values)?,
            (Op::Offset, [Value::Pointer(pointer), Value::Int(index), Value::Int(count)]) => Value::Pointer(
                self.advance(pointer.clone(), expr.ty.pointee().unwrap_or(&Type::Void), index, count.clone()),
            ),
            (Op::Cast, [value]) => self.convert(value.clone(), &expr.args[0].ty, &expr.ty),
            (Op::Negate, [value]) => {
                self.arithmetic(Binary::Subtract, [Value::Int(0.into()), value.clone()], &expr.ty)
            }
            (Op::Complement, [value]) => {
                self.arithmetic(Binary::Subtract, [Value::Int((-1).into()), value.clone()], &expr.ty)
            }
            (Op::Binary(op), [a, b]) => self.arithmetic(*op, [a.clone(), b.clone()], &expr.ty),
            (Op::Math("abs"), [Value::Int(value)]) => {
                Value::Int(self.trace.algebra.apply(Function::Max, value.clone(), -value.clone()))
            }
            (Op::Math(name), _) => {
                match *name {
                    _ if is_inexact(name) => self.count(|counts| &mut counts.math),
                    "sqrt" | "fmod" | "remainder" => self.count(|counts| &mut counts.divisions),
                    _ => self.count_in(&expr.ty),
                }
                self.unknown(&expr.ty)
            }
            (Op::Aggregate, _) if expr.args.iter().any(|part| part.ty.pointee().is_some()) => {
                return Err("it stores a pointer".into());
            }
            _ => self.unknown(&expr.ty),
        })
    }

    fn count_in(&mut self, ty: &Type) {
        match ty {
            Type::Float => self.count(|counts| &mut counts.single),
            Type::Double => self.count(|counts| &mut counts.double),
            _ => self.count(|counts| &mut counts.integer),
        }
    }

    fn arithmetic(&mut self, op: Binary, sides: [Value; 2], ty: &Type) -> Value {
        let by_constant = matches!(&sides[1], Value::Int(divisor) if divisor.as_constant().is_some());
        if matches!(op, Binary::Divide | Binary::Remainder) && !by_constant {
            self.count(|counts| &mut counts.divisions);
        }
        self.count_in(ty);
        match (sides, ty.int()) {
            ([Value::Int(a), Value::Int(b)], Some(int)) => {
                Value::Int(self.trace.algebra.binary(op, a, b, int))
            }
            _ => self.unknown(ty),
        }
    }

    fn convert(&mut self, value: Value, from: &Type, to: &Type) -> Value {
        match (value, from.int(), to.int()) {
            (Value::Int(value), Some(from), Some(to)) => {
                Value::Int(self.trace.algebra.convert(value, from, to))
            }
            (pointer @ Value::Pointer(_), ..) if *to != Type::Void => pointer,
            _ => self.unknown(to),
        }
    }

    fn assign(&mut self, expr: &Expr) -> Result<Value, Why> {
        let (target, source, start) = (&expr.args[0], &expr.args[1], self.trace.effects.len());
        if !target.is_place() {
            return Err("it assigns to something that is no variable".into());
        }
        let place = self.place(target)?;
        let middle = self.trace.effects.len();
        let mut value = self.value(source)?;
        self.check_order(start, middle)?;
        let mut result = value.clone();
        if let Op::Update(op, yields_old) = expr.op {
            let end = self.trace.effects.len();
            let old = self.load(&place, target)?;
            self.check_order(middle, end)?;
            value = match (&old, &value, expr.ty.pointee()) {
                (Value::Pointer(pointer), Value::Int(by), Some(pointee)) => {
                    let by = if op == Binary::Add { by.clone() } else { -by.clone() };
                    Value::Pointer(self.advance(pointer.clone(), pointee, &by, 1.into()))
                }
                _ => {
                    let widened = self.convert(old.clone(), &expr.ty, &source.ty);
                    let computed = self.arithmetic(op, [widened, value], &source.ty);
                    self.convert(computed, &source.ty, &expr.ty)
                }
            };
            result = if yields_old { old } else { value.clone() };
            if let Place::Memory(pointer) = &place {
                self.trace.roots.insert(expr, pointer.root);
            }
        }
        self.store(&place, &expr.ty, value)?;
        Ok(result)
    }

    /// Operands that C may evaluate in any order.
    fn operands(&mut self, args: &[Expr]) -> Result<Vec<Value>, Why> {
        let start = self.trace.effects.len();
        let operand = |arg| {
            let middle = self.trace.effects.len();
            let value = self.value(arg)?;
            self.check_order(start, middle).map(|()| value)
        };
        args.iter().map(operand).collect()
    }

    /// Refuses a call that changes what another operand uses, as two compilers may order them differently.
    fn check_order(&self, start: usize, middle: usize) -> Result<(), Why> {
        let (earlier, later) = (&self.trace.effects[start..middle], &self.trace.effects[middle..]);
        let may_meet = |a: &Effect, b: &Effect| {
            a.root == b.root || matches!((a.root, b.root), (Root::Base(_), Root::Base(_)))
        };
        let disturbs = |some: &[Effect], others: &[Effect]| {
            let mut writes = some.iter().filter(|effect| effect.is_write && effect.depth > self.calls.len());
            writes.any(|write| others.iter().any(|other| may_meet(write, other)))
        };
        if disturbs(earlier, later) || disturbs(later, earlier) {
            return Err(
                "its result depends on the order in which the compiler evaluates calls in one expression"
                    .into(),
            );
        }
        Ok(())
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Result<Condition, Why> {
        let args = &expr.args;
        Ok(match expr.op {
            Op::Not => self.condition(&args[0])?.negated(),
            Op::Cast if expr.ty == Type::Bool => self.condition(&args[0])?,
            Op::Binary(op @ (Binary::And | Binary::Or)) => {
                // `a || b` is `!(!a && !b)`.
                let turn =
                    |condition: Condition| if op == Binary::Or { condition.negated() } else { condition };
                let first = turn(self.condition(&args[0])?);
                let [second, _] = self.branch(&first, |walker, side| {
                    if side == 0 { walker.condition(&args[1]) } else { Ok(Condition::Unknown) }
                })?;
                turn(Condition::All(vec![first, turn(second)]))
            }
            Op::Binary(op) if op.is_comparison() => {
                self.count_in(&args[0].ty);
                match &self.operands(args)?[..] {
                    [Value::Int(a), Value::Int(b)] => compare(op, a.clone(), b),
                    _ => Condition::Unknown,
                }
            }
            _ => match self.value(expr)? {
                Value::Int(value) => compare(Binary::Unequal, value, &Poly::default()),
                _ => Condition::Unknown,
            },
        })
    }
}

fn is_test(expr: &Expr) -> bool {
    match expr.op {
        Op::Binary(op) => op.is_comparison() || matches!(op, Binary::And | Binary::Or),
        Op::Cast => expr.ty == Type::Bool,
        _ => expr.op == Op::Not,
    }
}
