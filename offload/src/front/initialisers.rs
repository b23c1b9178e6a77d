//! Initialisers.

use super::Reader;
use crate::ir::{Expr, INT, Length, Op, Type, Why};
use lang_c::ast::{Designator, Expression, Initializer, InitializerListItem};
use lang_c::span::Node;

/// Each work item has its own copy of a local variable, so a kernel cannot have larger ones.
pub const MOST_PRIVATE_BYTES: usize = 16 << 10;

/// The type with the length that a plain list gives an array.
pub(super) fn completed(ty: Type, initialiser: Option<&Node<Initializer>>) -> Type {
    let (Type::Array(element, Length::Unknown), Some(Initializer::List(items))) =
        (&ty, initialiser.map(|found| &found.node))
    else {
        return ty;
    };
    let is_one_element = |item: &Node<InitializerListItem>| {
        item.node.designation.is_empty()
            && match &item.node.initializer.node {
                Initializer::List(_) => true,
                Initializer::Expression(value) => {
                    element.is_scalar() && !matches!(value.node, Expression::StringLiteral(_))
                }
            }
    };
    if !items.is_empty() && items.iter().all(is_one_element) {
        Type::Array(element.clone(), Length::Fixed(items.len()))
    } else {
        ty
    }
}

fn zero(ty: &Type) -> Expr {
    if ty.is_number() { Expr::int(0, INT).cast(ty) } else { Expr::new(Op::Aggregate, ty.clone(), []) }
}

impl Reader<'_> {
    pub(super) fn initialiser(&mut self, ty: &Type, initialiser: &Node<Initializer>) -> Result<Expr, Why> {
        match &initialiser.node {
            Initializer::Expression(value) => self.value(value)?.convert(ty),
            Initializer::List(items) => self.aggregate(ty, items),
        }
    }

    pub(super) fn aggregate(&mut self, ty: &Type, items: &[Node<InitializerListItem>]) -> Result<Expr, Why> {
        let unusual = || Why::from("it has an initialiser that is not understood");
        let size = ty.size().filter(|&size| size <= MOST_PRIVATE_BYTES).ok_or_else(unusual)?;
        if let [only] = items
            && only.node.designation.is_empty()
            && let Initializer::Expression(value) = &only.node.initializer.node
            && self.value(value).is_ok_and(|value| value.constant() == Some(0))
        {
            return Ok(zero(ty));
        }
        let mut parts = match ty {
            Type::Array(..) => vec![zero(ty.leaf()); size / ty.leaf().size().ok_or_else(unusual)?],
            Type::Struct(_) => ty.fields().iter().map(|field| zero(&field.ty)).collect(),
            _ => return Err(unusual()),
        };
        let mut next = 0;
        for item in items {
            let initialiser = &item.node.initializer;
            match (&item.node.designation[..], ty) {
                ([], _) => {}
                ([Node { node: Designator::Member(name), .. }], Type::Struct(_)) => {
                    next = ty
                        .fields()
                        .iter()
                        .position(|field| field.name == name.node.name)
                        .ok_or_else(unusual)?;
                }
                _ => return Err(unusual()),
            }
            let values = match (ty, &initialiser.node) {
                (Type::Array(row, _), Initializer::List(_)) if matches!(**row, Type::Array(..)) => {
                    let leaves =
                        row.size().zip(ty.leaf().size()).map(|(row, leaf)| row / leaf).ok_or_else(unusual)?;
                    let mut values = self
                        .initialiser(row, initialiser)
                        .and_then(|row| (next % leaves == 0).then_some(row.args).ok_or_else(unusual))?;
                    values.resize(leaves, zero(ty.leaf()));
                    values
                }
                _ => vec![self.initialiser(&parts.get(next).ok_or_else(unusual)?.ty.clone(), initialiser)?],
            };
            parts.get_mut(next..next + values.len()).ok_or_else(unusual)?.clone_from_slice(&values);
            next += values.len();
        }
        Ok(Expr::new(Op::Aggregate, ty.clone(), parts))
    }
}
