//! The functions of the C library and of the compiler that kernels may call.

use crate::ir::{Binary, Expr, INT, LONG, Op, SIZE, Type};
use hetregion::Int;

/// OpenCL rounds these as IEEE 754 does.
const EXACT: &str =
    "ceil copysign fabs fdim floor fma fmax fmin fmod ldexp nextafter remainder rint round sqrt trunc";
/// OpenCL bounds the error of these, as the C library does, but their last digits differ.
const INEXACT: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 hypot log \
    log10 log1p log2 pow sin sinh tan tanh tgamma";

pub fn is_inexact(name: &str) -> bool {
    INEXACT.split(' ').any(|known| known == name)
}

fn math(name: &'static str, ty: &Type, args: Vec<Expr>) -> Expr {
    Expr::new(Op::Math(name), ty.clone(), args)
}

/// The call in OpenCL's terms; `None` if the function is not known.
pub(super) fn call(name: &str, args: &[Expr]) -> Option<Expr> {
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    if !args.iter().all(|arg| arg.ty.is_number()) {
        return None;
    }
    let all = |ty: &Type| args.iter().map(|arg| arg.clone().cast(ty)).collect::<Vec<_>>();
    let unsigned = if name.ends_with('l') { SIZE } else { Type::Int(Int { bits: 32, signed: false }) };
    Some(match (name, args) {
        ("abs", [_]) => math("abs", &INT, all(&INT)),
        ("labs" | "llabs", [_]) => math("abs", &LONG, all(&LONG)),
        ("popcount" | "popcountl" | "popcountll", [_]) => math("popcount", &INT, all(&unsigned)),
        ("clz" | "clzl" | "clzll", [_]) => math("clz", &INT, all(&unsigned)),
        ("expect", [value, expected]) if expected.is_pure() => value.clone().cast(&LONG),
        ("inf" | "huge_val", []) => Expr::new(Op::Float(f64::INFINITY), Type::Double, []),
        ("inff" | "huge_valf", []) => Expr::new(Op::Float(f64::INFINITY), Type::Float, []),
        ("isnan", [value]) if value.ty.is_float() => math("isnan", &INT, args.into()),
        ("isfinite", [value]) if value.ty.is_float() => math("isfinite", &INT, args.into()),
        ("lround" | "llround" | "lroundf" | "lrint" | "llrint" | "lrintf", [_]) => {
            real(name.trim_start_matches('l'), args)?.cast(&LONG)
        }
        _ => real(name, args)?,
    })
}

fn real(name: &str, args: &[Expr]) -> Option<Expr> {
    let find = |name: &str| EXACT.split(' ').chain(INEXACT.split(' ')).find(|known| *known == name);
    let double = find(name).map(|name| (name, Type::Double));
    let (name, ty) = double.or_else(|| Some((find(name.strip_suffix('f')?)?, Type::Float)))?;
    let convert =
        |(at, arg): (usize, &Expr)| arg.clone().cast(if name == "ldexp" && at == 1 { &INT } else { &ty });
    let args: Vec<_> = args.iter().enumerate().map(convert).collect();
    Some(match &args[..] {
        // The C library's square is exact, and a device's is not.
        [base, Expr { op: Op::Float(2.0), .. }] if name == "pow" && base.is_pure() => {
            Expr::new(Op::Binary(Binary::Multiply), ty, [base.clone(), base.clone()])
        }
        _ => math(name, &ty, args),
    })
}
