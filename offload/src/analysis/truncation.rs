//! Calls such as `(int)pow(10, k)`. The C library hits a whole result exactly. A device may fall short of it in the
//! last digit, and cutting off the fraction then loses one.

use crate::ir::{Binary, Expr, Op, Type};

/// The inexact functions that programs expect whole results of.
const OFTEN_WHOLE: [&str; 9] = ["pow", "exp2", "exp10", "log", "log2", "log10", "cbrt", "hypot", "tgamma"];

/// The name of such a function, if its last digit may decide a whole number in these expressions.
pub fn fragile_call<'e, I: Iterator<Item = &'e Expr>>(exprs: impl Fn() -> I) -> Option<&'static str> {
    let mut cut = exprs().filter(|expr| cuts(expr)).peekable();
    cut.peek()?;
    // The result for whole arguments may reach the cut through variables.
    let of_whole = exprs().filter(|expr| expr.args.iter().all(is_whole));
    cut.map(|expr| uncast(&expr.args[0])).chain(of_whole).find_map(called)
}

fn called(expr: &Expr) -> Option<&'static str> {
    match expr.op {
        Op::Math(name) => OFTEN_WHOLE.contains(&name).then_some(name),
        // A logarithm to another base.
        Op::Binary(Binary::Divide) => called(uncast(&expr.args[0])).filter(|name| name.starts_with("log")),
        _ => None,
    }
}

fn cuts(expr: &Expr) -> bool {
    match expr.op {
        Op::Cast => matches!(expr.ty, Type::Int(_)) && expr.args[0].ty.is_float(),
        Op::Binary(Binary::Equal | Binary::Unequal) => expr.args[0].ty.is_float(),
        _ => matches!(expr.op, Op::Math("floor" | "ceil" | "trunc" | "fmod")),
    }
}

fn uncast(expr: &Expr) -> &Expr {
    if expr.op == Op::Cast && expr.ty.is_float() { uncast(&expr.args[0]) } else { expr }
}

fn is_whole(expr: &Expr) -> bool {
    match uncast(expr) {
        Expr { op: Op::Float(value), .. } => value.fract() == 0.0,
        Expr { op: Op::Negate, args, .. } => is_whole(&args[0]),
        other => !other.ty.is_float(),
    }
}
