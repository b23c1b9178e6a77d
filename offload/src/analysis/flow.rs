//! Whether a variable's value is still needed.

use crate::ir::{Expr, Kind, Loop, Op, Stmt, VarId};
use std::collections::BTreeSet;

/// What code does first with a variable. Each is the cautious answer where it and an earlier one are in doubt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Assigns it on every path.
    Kills,
    /// Never needs the old value, but may keep it.
    Passes,
    /// The same, and it may jump out with the old value.
    Jumps,
    /// May need the old value.
    Reads,
}

/// Asks about one variable.
pub struct Flow<'a> {
    pub variable: VarId,
    /// Whether an expression mentions it.
    pub mentions: &'a dyn Fn(&Expr, VarId) -> bool,
}

/// Something that may run after a statement.
#[derive(Clone, Copy)]
pub enum Later<'a> {
    Statements(&'a [Stmt]),
    /// The next iteration.
    Loop(&'a Loop),
    /// Code that needs exactly these variables.
    Exit(&'a BTreeSet<VarId>),
}

fn in_order(uses: impl IntoIterator<Item = Use>) -> Use {
    let mut so_far = Use::Passes;
    for next in uses {
        match next {
            Use::Reads => return next,
            Use::Kills => return if so_far == Use::Jumps { so_far } else { next },
            _ => so_far = so_far.max(next),
        }
    }
    so_far
}

impl Flow<'_> {
    fn expr(&self, expr: &Expr) -> Use {
        match expr.op {
            Op::Assign if expr.assigned() == Some(self.variable) => {
                in_order([self.expr(&expr.args[1]), Use::Kills])
            }
            Op::Assign if !(self.mentions)(&expr.args[0], self.variable) => self.expr(&expr.args[1]),
            Op::Comma | Op::Cast => in_order(expr.args.iter().map(|part| self.expr(part))),
            _ if (self.mentions)(expr, self.variable) => Use::Reads,
            _ => Use::Passes,
        }
    }

    fn optional(&self, expr: &Option<Expr>) -> Use {
        expr.as_ref().map_or(Use::Passes, |expr| self.expr(expr))
    }

    pub fn statements<'s>(&self, statements: impl IntoIterator<Item = &'s Stmt>) -> Use {
        in_order(statements.into_iter().map(|stmt| self.statement(stmt)))
    }

    pub fn statement(&self, stmt: &Stmt) -> Use {
        match &stmt.kind {
            Kind::Expr(expr) => self.expr(expr),
            Kind::Declare(declared, _) if *declared == self.variable => Use::Kills,
            Kind::Declare(_, value) | Kind::Case(value) => self.optional(value),
            Kind::Block(body) => self.statements(body),
            Kind::If(test, branches) => {
                in_order([self.expr(test), self.statement(&branches[0]).max(self.statement(&branches[1]))])
            }
            Kind::Loop(inner) => in_order([self.statements(&inner.init), self.iteration(inner)]),
            Kind::Switch(test, body) => {
                let cases =
                    body.split(|stmt| matches!(stmt.kind, Kind::Case(_))).map(|case| self.statements(case));
                in_order([self.expr(test), cases.fold(Use::Passes, Use::max)])
            }
            Kind::Break | Kind::Continue => Use::Jumps,
            Kind::Return(value) => self.optional(value).max(Use::Jumps),
        }
    }

    fn iteration(&self, inner: &Loop) -> Use {
        let (test, body, step) =
            (self.optional(&inner.test), self.statement(&inner.body), self.optional(&inner.step));
        let reads = body == Use::Reads
            || test == Use::Reads && inner.tests_first
            || body != Use::Kills && step.max(test) == Use::Reads;
        if reads { Use::Reads } else { Use::Passes }
    }

    /// `later` is innermost last.
    pub fn is_live(&self, later: &[Later]) -> bool {
        let uses = later.iter().rev().map(|next| match *next {
            Later::Statements(statements) => self.statements(statements),
            Later::Loop(inner) => {
                self.optional(&inner.step).max(self.optional(&inner.test)).max(self.iteration(inner))
            }
            Later::Exit(live) if live.contains(&self.variable) => Use::Reads,
            Later::Exit(_) => Use::Passes,
        });
        // After a jump, an assignment that seems to come next may be skipped.
        let mut has_jumped = false;
        let decisive = uses.into_iter().find(|&next| {
            has_jumped |= next == Use::Jumps;
            next == Use::Reads || next == Use::Kills && !has_jumped
        });
        decisive == Some(Use::Reads)
    }
}
