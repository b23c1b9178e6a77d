//! Variables into which a loop folds its iterations.
//!
//! Each work item folds a run of consecutive iterations, and the runs are combined in order. So ties, signed
//! zeros and NaNs come out as in the original loop.

use super::instance::Instance;
use crate::ir::{Binary, Expr, Kind, Op, Stmt, Type, VarId};

#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    /// An associative operator.
    Operator(Binary),
    /// `fmin` or `fmax`.
    Function(&'static str),
    /// The new value replaces the old if `new op old`.
    TakeIf(Binary),
    /// The same unless `new op old`. This differs from the opposite comparison for a NaN.
    TakeUnless(Binary),
    /// It is assigned whenever that other variable is.
    With(VarId),
    /// It is assigned in some iterations, and the last of them counts.
    Last,
}

#[derive(Clone, Copy)]
pub struct Reduction {
    pub variable: VarId,
    pub fold: Fold,
}

/// How a loop's body folds into a variable, and into those that go with it. `may_reorder` allows for rounding
/// and evaluation to change.
pub fn recognise(
    instance: &Instance,
    body: &Stmt,
    variable: VarId,
    may_reorder: bool,
) -> Option<Vec<Reduction>> {
    let mut updates = Vec::new();
    let matcher = Matcher { instance, variable, may_reorder };
    matcher.collect(body, &mut updates)?;
    let (fold, companions) = updates.first()?.clone();
    let is_consistent = updates.iter().all(|update| update.0 == fold)
        && (updates.len() == 1 || updates.iter().all(|update| update.1.is_empty()));
    let only_there = |&companion: &VarId| {
        let mentions = body.exprs().filter(|expr| {
            expr.as_var() == Some(companion)
                || matches!(expr.op, Op::Helper(_)) && instance.mentions(expr, companion)
        });
        mentions.count() == 1 && !body.declared().any(|declared| declared == companion)
    };
    let others =
        companions.iter().map(|&companion| Reduction { variable: companion, fold: Fold::With(variable) });
    (is_consistent && companions.iter().all(only_there))
        .then(|| [Reduction { variable, fold }].into_iter().chain(others).collect())
}

struct Matcher<'a> {
    instance: &'a Instance,
    variable: VarId,
    may_reorder: bool,
}

impl Matcher<'_> {
    fn is_free(&self, expr: &Expr) -> bool {
        !self.instance.mentions(expr, self.variable)
    }

    /// `None` if the variable is used in any other way than being folded into.
    fn collect(&self, stmt: &Stmt, updates: &mut Vec<(Fold, Vec<VarId>)>) -> Option<()> {
        let (exprs, inner) = stmt.parts();
        match &stmt.kind {
            _ if exprs.iter().all(|expr| self.is_free(expr)) => {
                return inner.into_iter().try_for_each(|inner| self.collect(inner, updates));
            }
            Kind::Expr(expr) if expr.assigned() == Some(self.variable) => {
                updates.push((self.update(expr)?, Vec::new()))
            }
            Kind::If(test, branches) if branches[1].list().is_empty() => {
                updates.push(self.guarded(test, branches[0].list())?)
            }
            _ => return None,
        }
        Some(())
    }

    fn update(&self, expr: &Expr) -> Option<Fold> {
        let (ty, value) = (&expr.ty, &expr.args[1]);
        let op = match (&expr.op, &uncast(value).op) {
            (Op::Update(op, _), _) => Some(class(*op)).filter(|_| self.is_free(value))?,
            (_, Op::Choice) => return self.choice(&expr.args[0], value),
            (_, Op::Math(name @ ("fmin" | "fmax"))) => {
                let args = &uncast(value).args;
                let is_fold =
                    |old: &Expr, new| *old == expr.args[0].clone().cast(&old.ty) && self.is_free(new);
                let is_exact = value.op != Op::Cast && *ty == args[0].ty
                    || args.iter().all(|arg| uncast(arg).ty == Type::Float);
                return (is_exact && (is_fold(&args[0], &args[1]) || is_fold(&args[1], &args[0])))
                    .then_some(Fold::Function(name));
            }
            (_, Op::Binary(op)) => Some(class(*op)).filter(|&op| self.is_chain(value, op, ty))?,
            _ => return None,
        };
        let is_allowed = match op {
            Binary::Add | Binary::Multiply => matches!(ty, Type::Int(_)) || ty.is_float() && self.may_reorder,
            Binary::BitAnd | Binary::BitXor => matches!(ty, Type::Int(_)),
            Binary::BitOr => true,
            Binary::And | Binary::Or => self.may_reorder && value.is_pure(),
            _ => false,
        };
        (is_allowed && ty.is_number()).then_some(Fold::Operator(op))
    }

    /// Whether the variable is one operand, once, of operators of one class, computed at least as widely as it.
    fn is_chain(&self, expr: &Expr, op: Binary, ty: &Type) -> bool {
        let is_wide = expr.ty.is_float() == ty.is_float()
            && expr.ty.size() >= ty.size()
            && (expr.ty != Type::Bool || *ty == Type::Bool);
        let leads = |at: usize| self.is_chain(&expr.args[at], op, ty) && self.is_free(&expr.args[1 - at]);
        is_wide
            && match expr.op {
                Op::Cast => self.is_chain(&expr.args[0], op, ty),
                Op::Binary(found) => {
                    class(found) == op && (leads(0) || found != Binary::Subtract && leads(1))
                }
                _ => expr.as_var() == Some(self.variable),
            }
    }

    /// The operator with which a test says `new op old`, if it compares these two and loses nothing of either.
    fn comparison(&self, test: &Expr, old: &Expr, new: &Expr) -> Option<Binary> {
        let Op::Binary(op @ (Binary::Less | Binary::Greater | Binary::AtMost | Binary::AtLeast)) = test.op
        else {
            return None;
        };
        let sides = [new, old].map(|side| side.clone().cast(&old.ty.promoted()));
        let is_plain = new.is_pure()
            && self.is_free(new)
            && (new.ty == old.ty || matches!(old.ty, Type::Int(_)) && uncast(new).ty == old.ty);
        let is = |[a, b]: [usize; 2]| is_plain && test.args[0] == sides[a] && test.args[1] == sides[b];
        if is([0, 1]) { Some(op) } else { is([1, 0]).then(|| op.mirrored()) }
    }

    /// `m = x > m ? x : m` and its like.
    fn choice(&self, old: &Expr, value: &Expr) -> Option<Fold> {
        let [test, yes, no] = &uncast(value).args[..] else { return None };
        let is_old = |side: &Expr| *side == old.clone().cast(&old.ty.promoted());
        if is_old(no) {
            return self.comparison(test, old, yes).map(Fold::TakeIf);
        }
        let op = self.comparison(test, old, no).filter(|_| is_old(yes))?;
        Some(if old.ty.is_float() { Fold::TakeUnless(op) } else { Fold::TakeIf(op.mirrored()) })
    }

    /// `if (x > m) { m = x; at = i; }`
    fn guarded(&self, test: &Expr, body: &[Stmt]) -> Option<(Fold, Vec<VarId>)> {
        let (mut op, mut companions) = (None, Vec::new());
        for stmt in body {
            let Kind::Expr(Expr { op: Op::Assign, args, ty }) = &stmt.kind else { return None };
            match args[0]
                .as_var()
                .filter(|&assigned| ty.is_number() && self.instance.is_register(assigned, ty))?
            {
                assigned if assigned == self.variable => {
                    op = Some(self.comparison(test, &args[0], &args[1])?)
                }
                assigned if args[1].is_pure() && self.is_free(&args[1]) => companions.push(assigned),
                _ => return None,
            }
        }
        // A run starts at the least value. With `>=`, it would tie even if none of its iterations does.
        let op = op.filter(|op| companions.is_empty() || matches!(op, Binary::Less | Binary::Greater))?;
        Some((Fold::TakeIf(op), companions))
    }
}

fn uncast(expr: &Expr) -> &Expr {
    if expr.op == Op::Cast { &expr.args[0] } else { expr }
}

fn class(op: Binary) -> Binary {
    if op == Binary::Subtract { Binary::Add } else { op }
}
