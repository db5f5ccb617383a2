//! Numbers as people read and write them.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// `value` rounded to `digits` significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// At most `digits` significant digits, with an exponent only for the very large and very small.
pub fn significant(value: f64, digits: usize) -> String {
    shortest(rounded(value, digits))
}

/// The shortest text that reads back as `value`.
pub fn shortest(value: f64) -> String {
    if value == 0.0 {
        "0".into()
    } else if (1e-4..1e6).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

/// "500,000"
pub fn grouped(count: u64) -> String {
    count.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// "1 row", "500,000 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A size in decimal units, such as "1.5 GB".
pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

/// Reads a count, which people also write as `1e6`.
pub fn whole<'de, D: Deserializer<'de>, T: TryFrom<u64>>(deserializer: D) -> Result<T, D::Error> {
    let number = f64::deserialize(deserializer).map_err(|_| D::Error::custom("expected a whole number"))?;
    if number < 0.0 || number.fract() != 0.0 {
        return Err(D::Error::custom(format!("expected a whole number of 0 or more, not {number}")));
    }
    T::try_from(number as u64).map_err(|_| D::Error::custom(format!("{number} is too large")))
}

pub fn some_whole<'de, D: Deserializer<'de>, T: TryFrom<u64>>(deserializer: D) -> Result<Option<T>, D::Error> {
    whole(deserializer).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_only_the_digits_asked_for() {
        assert_eq!(significant(22.0 / 27.0, 6), "0.814815");
        assert_eq!(significant(999_999.7, 6), "1e6");
        assert_eq!(significant(-1.25e-9, 3), "-1.25e-9");
        assert_eq!(significant(-0.0, 2), "0");
        assert_eq!(counted(1_234_567, "row"), "1,234,567 rows");
        assert_eq!(counted(1, "row"), "1 row");
    }
}
