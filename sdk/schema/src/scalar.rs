//! Numbers and booleans as people type them. An integer is read exactly or not at all.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use crate::node::Types;

/// From here on a float no longer tells which integer was written.
const FLOAT_IS_EXACT_BELOW: f64 = (1_u64 << 53) as f64;

/// `value` as one of `types`, when it is not one already and has such a reading.
pub(crate) fn convert(value: &Value, types: Types) -> Option<Value> {
    let allows = |wanted: Types| types.allows(wanted).then_some(());
    match value {
        Value::String(text) => {
            let text = text.trim();
            (allows(Types::INTEGER).and_then(|()| parse_integer(text)).map(Value::from))
                .or_else(|| allows(Types::NUMBER).and_then(|()| parse_float(text)).map(Value::from))
                .or_else(|| allows(Types::BOOLEAN).and_then(|()| parse_boolean(text)).map(Value::from))
        }
        Value::Number(number) if number.is_f64() => {
            // A float's spelling is gone (`1.10`), so it never becomes a string.
            let float = number.as_f64().filter(|f| f.fract() == 0.0 && f.abs() < FLOAT_IS_EXACT_BELOW)?;
            allows(Types::INTEGER).map(|()| Value::from(float as i64))
        }
        Value::Number(_) | Value::Bool(_) => allows(Types::STRING).map(|()| Value::from(value.to_string())),
        _ => None,
    }
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    is(["true", "yes", "on"]).then_some(true).or_else(|| is(["false", "no", "off"]).then_some(false))
}

/// Reads `8`, `+8`, `008`, `8.0` and `8e3` without passing through a float.
fn parse_integer(text: &str) -> Option<Number> {
    if let Ok(integer) = text.parse() {
        return Number::from_i128(integer);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    let scale = 10_i128.checked_pow(shift.unsigned_abs())?;
    Number::from_i128(if shift >= 0 {
        digits.checked_mul(scale)?
    } else {
        (digits % scale == 0).then(|| digits / scale)?
    })
}

fn parse_float(text: &str) -> Option<Number> {
    let float: f64 = text.parse().ok()?;
    let written_as_integer = !text.contains(['.', 'e', 'E']);
    if written_as_integer && text.parse::<i128>().ok()? != float as i128 {
        return None;
    }
    Number::from_f64(float)
}

/// Whether a float would change this integer.
pub(crate) fn rounds_as_float(number: &Number) -> bool {
    number.as_i128().is_some_and(|integer| integer as f64 as i128 != integer)
}

/// Whether this may be an integer past 64 bits, which the JSON parser has already rounded.
pub(crate) fn may_be_rounded(number: &Number) -> bool {
    number.is_f64() && number.as_f64().is_some_and(|float| float.abs() >= i64::MAX as f64)
}

/// The integer that a number equals, however it is written.
pub(crate) fn as_integer(number: &Number) -> Option<i128> {
    number.as_i128().or_else(|| number.as_f64().filter(|f| f.fract() == 0.0 && f.abs() < 1e38).map(|f| f as i128))
}

pub(crate) fn order(a: &Number, b: &Number) -> Ordering {
    match (as_integer(a), as_integer(b)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal),
    }
}

pub(crate) fn is_multiple(number: &Number, of: &Number) -> bool {
    if let (Some(number), Some(of)) = (as_integer(number), as_integer(of)) {
        return number.checked_rem(of) == Some(0);
    }
    // 0.3 is a multiple of 0.1 to the person who typed it.
    let quotient = number.as_f64().zip(of.as_f64()).map_or(f64::NAN, |(number, of)| number / of);
    (quotient - quotient.round()).abs() <= quotient.abs() * 4.0 * f64::EPSILON
}

/// Equality in which `1` is `1.0`.
pub(crate) fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => order(a, b).is_eq(),
        _ => a == b,
    }
}
