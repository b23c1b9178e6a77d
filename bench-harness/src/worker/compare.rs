//! Compares one output with the reference's.

use hetruntime::{Buffer, Role, Type, Value};

/// The largest relative difference, or what is wrong.
pub type Verdict = Result<f64, String>;

/// Makes a NaN that no arithmetic produces, or an unlikely integer.
pub fn spoiled_byte(element: Type) -> u8 {
    if element.is_float() { 0xff } else { 0xa5 }
}

/// Each floating-point type gets a loop of its own, which is several times faster.
pub fn compare(buffer: &Buffer, actual: &[u8], expected: &[u8], tolerance: Option<f64>) -> Verdict {
    match buffer.element {
        Type::Float => compare_as(Type::Float, buffer, actual, expected, tolerance.unwrap_or(1e-4)),
        Type::Double => compare_as(Type::Double, buffer, actual, expected, tolerance.unwrap_or(1e-10)),
        integer
            if buffer.role == Role::Out
                && expected.len() >= 4
                && expected.iter().all(|&byte| byte == spoiled_byte(integer)) =>
        {
            Err(format!("the reference never writes `{}`", buffer.name))
        }
        _ if actual == expected => Ok(0.0),
        integer => compare_as(integer, buffer, actual, expected, 0.0),
    }
}

#[inline(always)]
fn compare_as(element: Type, buffer: &Buffer, actual: &[u8], expected: &[u8], tolerance: f64) -> Verdict {
    let name = &buffer.name;
    let is_spoiled =
        |bytes: &[u8]| buffer.role == Role::Out && bytes.iter().all(|&byte| byte == spoiled_byte(element));

    let typical = typical_magnitude(element, expected);
    let (mut max_error, mut first_wrong, mut wrong) = (0f64, None, 0usize);
    for (index, (got, want)) in
        actual.chunks_exact(element.size()).zip(expected.chunks_exact(element.size())).enumerate()
    {
        let (value, right) = (element.read(got).float(), element.read(want).float());
        let error = (value - right).abs() / right.abs().max(typical);
        if right.is_nan() && is_spoiled(want) {
            return Err(format!(
                "the reference does not set {name}[{index}]; an output that is read or only partly written needs the role `inout`"
            ));
        } else if element.is_float() && error <= tolerance {
            max_error = max_error.max(error);
        } else if got != want && !(value.is_nan() && right.is_nan() && !is_spoiled(got)) {
            wrong += 1;
            first_wrong.get_or_insert((index, got, want));
        }
    }
    let Some((index, got, want)) = first_wrong else { return Ok(max_error) };
    let shown = |bytes| match (element, element.read(bytes)) {
        (Type::Float, value) => format!("{:?}", value.float() as f32),
        (Type::Ulong, Value::Int(bits)) => (bits as u64).to_string(),
        (_, value) => value.to_string(),
    };
    let found = if is_spoiled(got) { "was not set".into() } else { format!("is {}", shown(got)) };
    let (right, length) = (shown(want), expected.len() / element.size());
    Err(format!(
        "{name}[{index}] {found}, but the reference has {right}; {wrong} of {length} elements differ"
    ))
}

/// The median size of a sample of the elements that are not zero. A result near zero is judged against this,
/// because it is the difference of larger numbers.
fn typical_magnitude(element: Type, bytes: &[u8]) -> f64 {
    let elements = bytes.chunks_exact(element.size());
    let step = (elements.len() / 1000) | 1;
    let sample = elements.step_by(step).map(|bytes| element.read(bytes).float().abs());
    let sizes: Vec<_> = sample.filter(|size| size.is_normal()).collect();
    hetcore::stats::Summary::of(&sizes).map_or(f64::MIN_POSITIVE, |summary| summary.median)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(actual: &[f32], expected: &[f32]) -> Verdict {
        let buffer = Buffer::new("y", Type::Float, "n".parse().unwrap(), Role::Out);
        compare(&buffer, bytemuck::cast_slice(actual), bytemuck::cast_slice(expected), None)
    }

    #[test]
    fn rounding_passes_even_near_zero_but_one_huge_element_hides_nothing() {
        let expected = [1.0, -2.0, 0.0, 1e30, f32::INFINITY, f32::NAN];
        assert!(floats(&[1.00001, -2.0, 1e-6, 1.00001e30, f32::INFINITY, -f32::NAN], &expected).is_ok());
        let message = floats(&[1.01, -2.0, f32::NAN, 1e30, 1e38, 0.0], &expected).unwrap_err();
        assert!(
            message.starts_with("y[0] is 1.0") && message.ends_with("4 of 6 elements differ"),
            "{message}"
        );
    }

    #[test]
    fn an_element_that_nobody_wrote_is_never_right() {
        let spoiled = f32::from_bits(u32::MAX);
        assert!(floats(&[spoiled], &[f32::NAN]).unwrap_err().contains("was not set"));
        assert!(floats(&[spoiled], &[spoiled]).unwrap_err().contains("`inout`"));
    }

    #[test]
    fn integers_must_be_equal_to_the_last_bit() {
        let buffer = Buffer::new("y", Type::Long, "n".parse().unwrap(), Role::Out);
        assert!(compare(&buffer, &(i64::MAX - 1).to_ne_bytes(), &i64::MAX.to_ne_bytes(), Some(0.5)).is_err());
    }
}
