//! Finds the code whose `errno` or exception flags the program looks at. Kernels set neither.

use crate::ir::Unit;
use lang_c::ast::{BinaryOperator, BinaryOperatorExpression, Expression};
use std::collections::{BTreeMap, BTreeSet};

const ERRNO: &str = "__errno_location";
const FLAG_READERS: [&str; 3] = ["fetestexcept", "fegetexceptflag", "feenableexcept"];

pub(super) fn assigns_errno(binary: &BinaryOperatorExpression) -> bool {
    if let (BinaryOperator::Assign, Expression::UnaryOperator(place)) =
        (&binary.operator.node, &binary.lhs.node)
        && let Expression::Call(call) = &place.node.operand.node
        && let Expression::Identifier(callee) = &call.node.callee.node
    {
        return callee.node.name == ERRNO;
    }
    false
}

#[derive(Default)]
pub(super) struct Watchers {
    callees: BTreeMap<String, BTreeSet<String>>,
    /// The functions that assign `errno`, as one must before calls whose errors show only there.
    clearing: Vec<String>,
}

impl Watchers {
    pub fn note(&mut self, function: &str, callees: BTreeSet<String>, clears_errno: bool) {
        self.callees.insert(function.into(), callees);
        self.clearing.extend(clears_errno.then(|| function.into()));
    }

    pub fn mark(&self, unit: &mut Unit) {
        let (mut watched, mut pending) = (BTreeSet::new(), Vec::from_iter(&self.clearing));
        while let Some(name) = pending.pop() {
            if watched.insert(name) {
                pending.extend(self.callees.get(name).into_iter().flatten());
            }
        }
        let reads_flags = self.callees.values().flatten().any(|name| FLAG_READERS.contains(&name.as_str()));
        for (name, function) in &mut unit.functions {
            function.checks_math_errors = watched.contains(name) || self.callees[name].contains(ERRNO);
            function.checks_float_flags = reads_flags;
        }
    }
}
