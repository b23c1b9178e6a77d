//! What a manifest's buffers hold at the start.

use super::SIZE;
use crate::error::{Result, invalid};
use crate::expr::{Expr, Scope};
use crate::program::Buffer;
use crate::value::{Type, Value, Values};
use rayon::prelude::*;

/// The variable that counts elements in a `fill`.
pub(super) const INDEX: &str = "i";

#[derive(Debug, Clone)]
pub(super) enum Content {
    Zeros,
    Formula(Expr),
    /// Uniform from the first up to, but without, the second.
    Random(Expr, Expr),
    File(Vec<u8>),
}

struct AtElement<'a>(&'a Values, i64);

impl Scope for AtElement<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        if name == INDEX { Some(Value::Int(self.1)) } else { self.0.value(name) }
    }
}

impl Content {
    /// Fills `bytes`, which are zero.
    pub fn make(&self, buffer: &Buffer, values: &Values, bytes: &mut [u8]) -> Result<()> {
        let element = buffer.element;
        match self {
            Self::Zeros => {}
            Self::Formula(formula) if !formula.names().contains(&(INDEX, false)) => {
                let value = element.check(formula.evaluate(values)?)?;
                bytes.chunks_exact_mut(element.size()).for_each(|slot| element.write(value, slot));
            }
            Self::Formula(formula) => {
                let slots = bytes.par_chunks_exact_mut(element.size()).with_min_len(1 << 16);
                slots.enumerate().try_for_each(|(index, slot)| {
                    element
                        .check(formula.value_in(&AtElement(values, index as i64))?)
                        .map(|value| element.write(value, slot))
                })?;
            }
            Self::Random(low, high) => {
                let seed =
                    buffer.name.bytes().fold(1u64, |seed, byte| seed.wrapping_mul(257) ^ u64::from(byte));
                randomise(element, low.evaluate(values)?, high.evaluate(values)?, seed, bytes)?;
            }
            Self::File(content) => {
                let (needed, there, size) = (bytes.len(), content.len(), values[SIZE]);
                let too_short = || {
                    invalid!(
                        "`{}` needs {needed} bytes at size {size}, but its file has {there}",
                        buffer.name
                    )
                };
                bytes.copy_from_slice(content.get(..needed).ok_or_else(too_short)?);
            }
        }
        Ok(())
    }
}

fn randomise(element: Type, low: Value, high: Value, seed: u64, bytes: &mut [u8]) -> Result<()> {
    if low.float() >= high.float() {
        return Err(invalid!("`random` needs a first number below the second, not {low} and {high}"));
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let slots = bytes.chunks_exact_mut(element.size());
    if element.is_float() {
        let (low, width) = (low.float(), high.float() - low.float());
        slots.for_each(|slot| element.write(Value::Float(low + width * random.f64()), slot));
    } else {
        let (low, high) = (element.check(low)?.int()?, high.int()?);
        element.check(Value::Int(high - 1))?;
        slots.for_each(|slot| element.write(Value::Int(random.i64(low..high)), slot));
    }
    Ok(())
}
