//! A filter's literals, as the bounds of their column's type.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::format::encode::Bound;
use crate::format::schema::Type;

/// `None` where engines may read the literal in more than one way. Clients send it as the user wrote it, or in the
/// column's own units.
pub(in crate::format) fn literal(value: &Value, ty: &Type) -> Option<Bound> {
    let (text, whole) = (value.as_str(), value.as_i64().map(i128::from));
    let micros = |time: Timestamp| i128::from(time.as_microsecond());
    let in_utc = |text: &str| {
        Some(micros(
            text.parse::<DateTime>()
                .ok()?
                .to_zoned(TimeZone::UTC)
                .ok()?
                .timestamp(),
        ))
    };
    let with_zone = |text: &str| text.parse::<Timestamp>().ok().map(micros);
    let integer = match ty {
        Type::Boolean => value.as_bool()?.into(),
        Type::Int | Type::Long => whole.or_else(|| text?.parse().ok())?,
        Type::Date => whole.or_else(|| {
            let since_1970 = text?
                .parse::<Date>()
                .ok()?
                .duration_since(Date::constant(1970, 1, 1));
            Some((since_1970.as_secs() / SignedDuration::from_hours(24).as_secs()).into())
        })?,
        Type::TimestampTz => whole
            .or_else(|| with_zone(text?))
            .or_else(|| in_utc(text?))?,
        Type::Timestamp => whole.or_else(|| in_utc(text.filter(|it| with_zone(it).is_none())?))?,
        Type::Decimal { scale, .. } => digits(
            &text.map_or_else(|| value.to_string(), str::to_owned),
            *scale,
        )?,
        Type::Float | Type::Double => {
            // Java tells the two zeros apart, and Python does not.
            let number = value.as_f64().filter(|&number| number as f32 != 0.0)?;
            let number = if *ty == Type::Float {
                f64::from(number as f32)
            } else {
                number
            };
            return Some(Bound::Real(number.to_bits()));
        }
        Type::String => return Some(Bound::Bytes(text?.into())),
        Type::Bytes | Type::List(_) | Type::Map(_) | Type::Struct(_) => return None,
    };
    Some(Bound::Integer(integer))
}

/// A plain decimal number as a count of its column's last digit, unless it has more digits than that.
fn digits(text: &str, scale: u8) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let scale = usize::from(scale);
    (fraction.len() <= scale).then(|| format!("{whole}{fraction:0<scale$}").parse().ok())?
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_spelling_gives_the_columns_units_or_nothing() {
        let cents = Type::Decimal {
            precision: 9,
            scale: 2,
        };
        for (ty, value, expected) in [
            (Type::Long, json!("-7"), Some(-7)),
            (Type::Long, json!(1.5), None),
            (Type::Date, json!("1969-12-30"), Some(-2)),
            (Type::TimestampTz, json!(5), Some(5)),
            (
                Type::TimestampTz,
                json!("1970-01-01T00:00:01"),
                Some(1_000_000),
            ),
            (
                Type::TimestampTz,
                json!("1970-01-01T02:00:00.5+02:00"),
                Some(500_000),
            ),
            (Type::Timestamp, json!("1970-01-01T02:00:00+02:00"), None),
            (cents.clone(), json!("-0.5"), Some(-50)),
            (cents.clone(), json!(3), Some(300)),
            (cents.clone(), json!("1.005"), None),
            (cents, json!("1E+3"), None),
        ] {
            assert_eq!(
                literal(&value, &ty),
                expected.map(Bound::Integer),
                "{value}"
            );
        }
        assert_eq!(
            literal(&json!(0.1), &Type::Float),
            Some(Bound::Real(f64::from(0.1_f32).to_bits()))
        );
        assert_eq!(literal(&json!(-0.0), &Type::Double), None);
    }
}
