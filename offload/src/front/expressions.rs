//! Expressions, with C's conversions made explicit.

use super::{Reader, Symbol, library, literals};
use crate::ir::{Binary, Expr, INT, LONG, Length, Op, SIZE, Type, Why};
use lang_c::ast::{self, BinaryOperator, Expression, UnaryOperator};
use lang_c::span::Node;
use lang_c::visit::Visit;

type Lowered = Result<Expr, Why>;

fn unsupported(what: &str) -> Why {
    format!("it uses {what}")
}

fn number(value: Expr) -> Lowered {
    match &value.ty {
        ty if ty.is_number() => Ok(value),
        Type::Pointer(_) => Err("it tests, compares or subtracts pointers".into()),
        _ => Err(unsupported("an operand that is no number")),
    }
}

fn usable(expr: Expr) -> Lowered {
    match expr.ty.leaf() {
        Type::Opaque(what) => Err(unsupported(what)),
        Type::Function(_) => Err(unsupported("a pointer to a function")),
        Type::Struct(_) if expr.ty.leaf().size().is_none() => {
            Err(unsupported("a structure that is packed or has bit-fields, unions or other unusual members"))
        }
        _ => Ok(expr),
    }
}

fn deref(pointer: Expr) -> Lowered {
    let ty =
        pointer.ty.pointee().ok_or_else(|| unsupported("a subscript of something that is no array"))?.clone();
    usable(Expr::new(Op::Deref, ty, [pointer]))
}

/// How many leaves a type has.
fn leaves(ty: &Type) -> Lowered {
    let Type::Array(element, length) = ty else {
        return ty.size().map(|_| Expr::int(1, LONG)).ok_or_else(|| unsupported("a type of unknown size"));
    };
    let length = match *length {
        Length::Fixed(length) => Expr::int(length as i128, LONG),
        Length::Variable(length) => Expr::var(length, LONG),
        Length::Unknown => return Err(unsupported("an array of unknown size")),
    };
    let inner = leaves(element)?;
    Ok(if inner.constant() == Some(1) {
        length
    } else {
        Expr::new(Op::Binary(Binary::Multiply), LONG, [length, inner])
    })
}

fn size_of(ty: &Type) -> Lowered {
    let leaf = ty.leaf().size().ok_or_else(|| unsupported("a type of unknown size"))?;
    binary(Binary::Multiply, leaves(ty)?.cast(&SIZE), Expr::int(leaf as i128, SIZE))
}

fn offset(pointer: Expr, index: Expr, op: Binary) -> Lowered {
    let count = leaves(pointer.ty.pointee().unwrap_or(&Type::Void))?;
    let index = if op == Binary::Add {
        number(index)?
    } else {
        Expr::new(Op::Negate, LONG, [number(index)?.cast(&LONG)])
    };
    Ok(Expr::new(Op::Offset, pointer.ty.clone(), [pointer, index, count]))
}

fn binary(op: Binary, left: Expr, right: Expr) -> Lowered {
    match (op, left.ty.pointee(), right.ty.pointee()) {
        (Binary::Add | Binary::Subtract, Some(_), _) => return offset(left, right, op),
        (Binary::Add, _, Some(_)) => return offset(right, left, op),
        _ => {}
    }
    let (left, right) = (number(left)?, number(right)?);
    let (left_type, right_type) = match op {
        Binary::And | Binary::Or => return Ok(Expr::new(Op::Binary(op), INT, [left, right])),
        _ if op.is_shift() => (left.ty.promoted(), right.ty.promoted()),
        _ => (left.ty.common(&right.ty), left.ty.common(&right.ty)),
    };
    let ty = if op.is_comparison() { INT } else { left_type.clone() };
    Ok(Expr::new(Op::Binary(op), ty, [left.cast(&left_type), right.cast(&right_type)]))
}

fn assign(place: Expr, value: Expr) -> Lowered {
    let value = value.convert(&place.ty)?;
    Ok(Expr::new(Op::Assign, place.ty.clone(), [place, value]))
}

fn update(op: Binary, place: Expr, value: Expr, yields_old: bool) -> Lowered {
    let value = number(value)?;
    let computed = match &place.ty {
        Type::Pointer(pointee) if pointee.size().is_some() && !matches!(**pointee, Type::Array(..)) => LONG,
        Type::Int(_) if op.is_shift() => place.ty.promoted(),
        Type::Int(_) if !value.ty.is_float() => place.ty.common(&value.ty),
        ty if ty.is_float() => ty.common(&value.ty),
        // The conversion of the result has to be spelled out.
        _ if place.is_pure() && !yields_old => return assign(place.clone(), binary(op, place, value)?),
        _ => return Err(unsupported("an unusual compound assignment")),
    };
    Ok(Expr::new(Op::Update(op, yields_old), place.ty.clone(), [place, value.cast(&computed)]))
}

/// The operation, and whether it assigns.
fn operator(operator: &BinaryOperator) -> Option<(Binary, bool)> {
    use BinaryOperator as C;
    Some(match operator {
        C::Index | C::Assign => return None,
        C::Multiply | C::AssignMultiply => (Binary::Multiply, *operator == C::AssignMultiply),
        C::Divide | C::AssignDivide => (Binary::Divide, *operator == C::AssignDivide),
        C::Modulo | C::AssignModulo => (Binary::Remainder, *operator == C::AssignModulo),
        C::Plus | C::AssignPlus => (Binary::Add, *operator == C::AssignPlus),
        C::Minus | C::AssignMinus => (Binary::Subtract, *operator == C::AssignMinus),
        C::ShiftLeft | C::AssignShiftLeft => (Binary::ShiftLeft, *operator == C::AssignShiftLeft),
        C::ShiftRight | C::AssignShiftRight => (Binary::ShiftRight, *operator == C::AssignShiftRight),
        C::BitwiseAnd | C::AssignBitwiseAnd => (Binary::BitAnd, *operator == C::AssignBitwiseAnd),
        C::BitwiseXor | C::AssignBitwiseXor => (Binary::BitXor, *operator == C::AssignBitwiseXor),
        C::BitwiseOr | C::AssignBitwiseOr => (Binary::BitOr, *operator == C::AssignBitwiseOr),
        C::Less => (Binary::Less, false),
        C::Greater => (Binary::Greater, false),
        C::LessOrEqual => (Binary::AtMost, false),
        C::GreaterOrEqual => (Binary::AtLeast, false),
        C::Equals => (Binary::Equal, false),
        C::NotEquals => (Binary::Unequal, false),
        C::LogicalAnd => (Binary::And, false),
        C::LogicalOr => (Binary::Or, false),
    })
}

impl Reader<'_> {
    /// A whole expression, which `finish` checks or converts. It is unknown if any part is.
    pub(super) fn full(
        &mut self,
        expression: &Node<Expression>,
        finish: impl FnOnce(Expr) -> Lowered,
    ) -> Expr {
        (self.value(expression).and_then(finish)).unwrap_or_else(|why| {
            self.unknown(why, |found| found.visit_expression(&expression.node, &expression.span))
        })
    }

    pub(super) fn full_value(&mut self, expression: &Node<Expression>, ty: &Type) -> Expr {
        self.full(expression, |value| value.convert(ty))
    }

    pub(super) fn condition(&mut self, expression: &Node<Expression>) -> Expr {
        self.full(expression, number)
    }

    /// The expression, with an array turned into a pointer.
    pub(super) fn value(&mut self, expression: &Node<Expression>) -> Lowered {
        let value = self.expression(expression)?;
        match &value.ty {
            Type::Array(element, _) if value.is_place() => {
                Ok(Expr::new(Op::Address, Type::Pointer(element.clone()), [value]))
            }
            Type::Array(..) => Err(unsupported("a temporary array")),
            _ => Ok(value),
        }
    }

    fn expression(&mut self, expression: &Node<Expression>) -> Lowered {
        match &expression.node {
            Expression::Identifier(name) => self.named(&name.node.name),
            Expression::Constant(constant) => {
                let written = &self.source.text[constant.span.start..constant.span.end];
                literals::literal(&constant.node, written, self.target.has_signed_char)
                    .ok_or_else(|| format!("it uses the constant {}", String::from_utf8_lossy(written)))
            }
            Expression::Member(member) => {
                let record = match member.node.operator.node {
                    ast::MemberOperator::Direct => self.expression(&member.node.expression)?,
                    ast::MemberOperator::Indirect => deref(self.value(&member.node.expression)?)?,
                };
                let index = record
                    .ty
                    .fields()
                    .iter()
                    .position(|field| field.name == member.node.identifier.node.name);
                let index = index.ok_or_else(|| unsupported("an unknown member"))?;
                usable(Expr::new(Op::Field(index), record.ty.fields()[index].ty.clone(), [record]))
            }
            Expression::Call(call) => self.call(&call.node),
            Expression::CompoundLiteral(literal) => {
                let ty = self.type_name(&literal.node.type_name);
                self.aggregate(&ty, &literal.node.initializer_list)
            }
            Expression::SizeOfTy(size) => size_of(&self.type_name(&size.node.0)),
            Expression::SizeOfVal(size) => size_of(&self.expression(&size.node.0)?.ty),
            Expression::UnaryOperator(unary) => self.unary(&unary.node),
            Expression::Cast(cast) => self.cast(&cast.node),
            Expression::BinaryOperator(node) => {
                let ast::BinaryOperatorExpression { operator: Node { node: op, .. }, lhs, rhs } = &node.node;
                let (left, right) = (self.value(lhs)?, self.value(rhs)?);
                match operator(op) {
                    None if *op == BinaryOperator::Index => deref(binary(Binary::Add, left, right)?),
                    None => assign(left, right),
                    Some((op, true)) => update(op, left, right, false),
                    Some((op, false)) => binary(op, left, right),
                }
            }
            Expression::Conditional(choice) => {
                let test = number(self.value(&choice.node.condition)?)?;
                let (yes, no) =
                    (self.value(&choice.node.then_expression)?, self.value(&choice.node.else_expression)?);
                let ty = if yes.ty.is_number() && no.ty.is_number() {
                    yes.ty.common(&no.ty)
                } else {
                    yes.ty.clone()
                };
                Ok(Expr::new(Op::Choice, ty.clone(), [test, yes.convert(&ty)?, no.convert(&ty)?]))
            }
            Expression::Comma(parts) => {
                let parts = parts.iter().map(|part| self.value(part)).collect::<Result<Vec<_>, _>>()?;
                Ok(Expr::new(Op::Comma, parts.last().map_or(Type::Void, |last| last.ty.clone()), parts))
            }
            Expression::StringLiteral(_) => Err(unsupported("a string")),
            Expression::Statement(_) => Err(unsupported("a statement expression, as `assert` does")),
            _ => Err(unsupported("`_Generic`, `_Alignof`, `offsetof` or `va_arg`")),
        }
    }

    fn named(&mut self, name: &str) -> Lowered {
        match self.lookup(name) {
            Some(&Symbol::Variable(variable)) => usable(self.var(variable)),
            Some(&Symbol::Constant(Some(value))) => Ok(Expr::int(value, INT)),
            _ => Err(format!("it uses `{name}`, which is not a plain variable of the program")),
        }
    }

    fn cast(&mut self, cast: &ast::CastExpression) -> Lowered {
        let ty = self.type_name(&cast.type_name);
        // `DBL_MAX` and its like are written as `(double)1.79769313486231570814527423731704357e+308L`.
        if let (Type::Double, Expression::Constant(constant)) = (&ty, &cast.expression.node)
            && let ast::Constant::Float(float) = &constant.node
            && let Ok(value) = float.number.parse::<f64>()
            && [f64::MAX, f64::MIN_POSITIVE, f64::EPSILON].contains(&value)
            && float.suffix.format == ast::FloatFormat::LongDouble
        {
            return Ok(Expr::new(Op::Float(value), ty, []));
        }
        self.value(&cast.expression)?.convert(&ty)
    }

    fn unary(&mut self, unary: &ast::UnaryOperatorExpression) -> Lowered {
        if unary.operator.node == UnaryOperator::Address {
            let place = Some(self.expression(&unary.operand)?)
                .filter(Expr::is_place)
                .ok_or_else(|| unsupported("the address of a temporary"))?;
            place.root().into_iter().for_each(|variable| self.unit.variables[variable].escapes = true);
            return Ok(Expr::new(Op::Address, place.ty.clone().pointer(), [place]));
        }
        let (value, one) = (self.value(&unary.operand)?, Expr::int(1, INT));
        let promoted = value.ty.promoted();
        match unary.operator.node {
            UnaryOperator::PostIncrement => update(Binary::Add, value, one, true),
            UnaryOperator::PostDecrement => update(Binary::Subtract, value, one, true),
            UnaryOperator::PreIncrement => update(Binary::Add, value, one, false),
            UnaryOperator::PreDecrement => update(Binary::Subtract, value, one, false),
            UnaryOperator::Indirection | UnaryOperator::Address => deref(value),
            UnaryOperator::Plus => Ok(number(value)?.cast(&promoted)),
            UnaryOperator::Minus => {
                Ok(Expr::new(Op::Negate, promoted.clone(), [number(value)?.cast(&promoted)]))
            }
            UnaryOperator::Complement => {
                Ok(Expr::new(Op::Complement, promoted.clone(), [number(value)?.cast(&promoted)]))
            }
            UnaryOperator::Negate => Ok(Expr::new(Op::Not, INT, [number(value)?])),
        }
    }

    fn call(&mut self, call: &ast::CallExpression) -> Lowered {
        let Expression::Identifier(name) = &call.callee.node else {
            return Err(unsupported("a pointer to a function"));
        };
        let name = &name.node.name;
        let symbol = self.lookup(name).cloned();
        self.function.callees.insert(name.clone());
        let args = call.arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>, _>>();
        let is_library = name.starts_with("__builtin_")
            || self.source.system_words.contains(name) && !self.source.lost_words.contains(name);
        match symbol {
            Some(Symbol::Function(returns)) => usable(Expr::new(Op::Call(name.clone()), returns, args?)),
            Some(_) => Err(unsupported("a pointer to a function")),
            None => (args.ok().filter(|_| is_library).and_then(|args| library::call(name, &args)))
                .ok_or_else(|| format!("it calls `{name}`")),
        }
    }
}
