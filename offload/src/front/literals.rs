//! Numbers and characters as they are written.

use crate::ir::{Expr, INT, Op, Type};
use hetregion::Int;
use lang_c::ast::{Constant, Float, FloatBase, FloatFormat, Integer, IntegerBase, IntegerSize};

/// `written` is the constant's own text. `None` for those that kernels cannot have.
pub(super) fn literal(constant: &Constant, written: &[u8], has_signed_char: bool) -> Option<Expr> {
    match constant {
        Constant::Integer(value) => integer(value),
        Constant::Float(value) => float(value),
        Constant::Character(_) => {
            let byte =
                character(str::from_utf8(written).ok()?.trim().strip_prefix('\'')?.strip_suffix('\'')?)?;
            Some(Expr::int(Int { bits: 8, signed: has_signed_char }.wrap(byte.into()), INT))
        }
    }
}

fn integer(Integer { base, number, suffix }: &Integer) -> Option<Expr> {
    let radix = match base {
        IntegerBase::Decimal => 10,
        IntegerBase::Octal => 8,
        IntegerBase::Hexadecimal => 16,
        IntegerBase::Binary => 2,
    };
    let value = i128::from_str_radix(number, radix).ok().filter(|_| !suffix.imaginary)?;
    let types = [(32, true), (32, false), (64, true), (64, false)].map(|(bits, signed)| Int { bits, signed });
    let suits = |int: &Int| {
        (int.bits == 64 || suffix.size == IntegerSize::Int)
            && if int.signed { !suffix.unsigned } else { suffix.unsigned || radix != 10 }
    };
    let int = types.into_iter().filter(suits).find(|int| value <= int.range().high)?;
    Some(Expr::int(value, Type::Int(int)))
}

fn float(Float { base, number, suffix }: &Float) -> Option<Expr> {
    let (hex, is_hex) = (format!("0x{number}"), *base == FloatBase::Hexadecimal);
    let (value, ty) = match suffix.format {
        _ if suffix.imaginary => return None,
        FloatFormat::Float if is_hex => (hexf_parse::parse_hexf32(&hex, false).ok()?.into(), Type::Float),
        FloatFormat::Float => (number.parse::<f32>().ok()?.into(), Type::Float),
        FloatFormat::Double if is_hex => (hexf_parse::parse_hexf64(&hex, false).ok()?, Type::Double),
        FloatFormat::Double => (number.parse().ok()?, Type::Double),
        _ => return None,
    };
    Some(Expr::new(Op::Float(value), ty, []))
}

fn character(text: &str) -> Option<u8> {
    match text.as_bytes() {
        [plain] => Some(*plain),
        [b'\\', b'x', ..] => u8::from_str_radix(&text[2..], 16).ok(),
        [b'\\', b'0'..=b'7', ..] if text.len() <= 4 => u8::from_str_radix(&text[1..], 8).ok(),
        [b'\\', name] => {
            Some(b"\x07\x08\t\n\x0b\x0c\r\\'\"?"[b"abtnvfr\\'\"?".iter().position(|known| known == name)?])
        }
        _ => None,
    }
}
