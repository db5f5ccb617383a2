//! Numbers as spreadsheets print them, and which decimal mark a file uses.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
    /// Nothing tells, so a point is decimal and a number with a comma is no number.
    Unknown,
}

/// An optional sign, bracket and currency; the digits; an optional percent sign, currency and bracket.
static DRESSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(\(?)\s*([-+−]?)[$€£¥]?\s*([-−]?)([0-9.,][0-9.,'’\s]*?(?:[eE][-+]?[0-9]+)?)\s*(%?)[$€£¥]?\s*(\)?)$")
});
static BY_POINT: LazyLock<Regex> = LazyLock::new(|| grouped(",", r"\."));
static BY_COMMA: LazyLock<Regex> = LazyLock::new(|| grouped(r"\.", ","));

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a constant pattern")
}

fn grouped(group: &str, mark: &str) -> Regex {
    // Groups of two are India's.
    pattern(&format!(
        r"^([0-9]*|[1-9][0-9]{{0,2}}([{group}'’\s][0-9]{{2,3}})*[{group}'’\s][0-9]{{3}})({mark}[0-9]*)?([eE].*)?$"
    ))
}

impl Decimal {
    /// The finite number that a trimmed cell spells.
    #[inline]
    pub fn parse(self, cell: &[u8]) -> Option<f64> {
        let plain = match (self, cell.len()) {
            (Self::Comma, length @ ..=32) if !cell.contains(&b'.') => {
                let mut pointed = [0; 32];
                pointed.iter_mut().zip(cell).for_each(|(new, old)| *new = if *old == b',' { b'.' } else { *old });
                fast_float2::parse::<f64, _>(&pointed[..length]).ok()
            }
            (Self::Comma, _) => None,
            _ => fast_float2::parse(cell).ok(),
        };
        plain.or_else(|| self.parse_dressed(std::str::from_utf8(cell).ok()?)).filter(|value| value.is_finite())
    }

    fn parse_dressed(self, cell: &str) -> Option<f64> {
        if cell.starts_with(char::is_alphabetic) || (self == Self::Unknown && cell.contains(',')) {
            return None;
        }
        let (_, [open, sign, late_sign, digits, percent, close]) = DRESSED.captures(cell)?.extract();
        let (shape, mark) = if self == Self::Comma { (&BY_COMMA, ',') } else { (&BY_POINT, '.') };
        if open.len() != close.len() || !shape.is_match(digits) {
            return None;
        }
        let kept = digits.chars().filter(|c| c.is_ascii_alphanumeric() || ['+', '-', mark].contains(c));
        let value: f64 = kept.map(|c| if c == mark { '.' } else { c }).collect::<String>().parse().ok()?;
        let is_negative = !open.is_empty() || !late_sign.is_empty() || !matches!(sign, "" | "+");
        Some(if is_negative { -value } else { value } / if percent.is_empty() { 1.0 } else { 100.0 })
    }

    /// The mark that the cells, each with its line, leave possible.
    pub fn of<'a>(cells: impl Iterator<Item = (u64, &'a str)>) -> Result<Self> {
        let (mut point, mut comma, mut either, mut dotted, mut has_groups) = (None, None, None, None, false);
        for (line, cell) in cells.filter(|(_, cell)| cell.contains([',', '.'])) {
            // With no comma, and other than three digits after its point, a number cannot be read another way.
            if point.is_some() && !cell.contains(',') {
                continue;
            }
            let is_plain = !cell.contains(',') && cell.rfind('.').is_some_and(|at| at + 4 != cell.len());
            let by_point = Self::Point.parse(cell.as_bytes()).is_some();
            let by_comma = !(is_plain && cell.parse::<f64>().is_ok()) && Self::Comma.parse(cell.as_bytes()).is_some();
            has_groups |= by_comma && !by_point && cell.contains('.');
            match (by_point, by_comma) {
                (true, false) => point = point.or(Some((line, cell))),
                (false, true) => comma = comma.or(Some((line, cell))),
                (true, true) if cell.contains(',') => either = either.or(Some((line, cell))),
                (true, true) => dotted = dotted.or(Some((line, cell))),
                _ => {}
            }
        }
        let unclear =
            |cause: String| Err(Error::setting("decimal", cause).help("set `decimal = \".\"` or `decimal = \",\"`"));
        // Beside decimal commas, `1.234` is a thousand only in a file that shows that it groups its digits.
        match (point.or(dotted.filter(|_| comma.is_some() && !has_groups)), comma, either) {
            (Some(point), Some(comma), _) => unclear(format!(
                "`{}` on line {} has a point, and `{}` on line {} a decimal comma",
                point.1, point.0, comma.1, comma.0
            )),
            (Some(_), None, _) => Ok(Self::Point),
            (None, Some(_), _) => Ok(Self::Comma),
            (None, None, Some((line, cell))) => {
                unclear(format!("the comma in `{cell}` on line {line} may mark decimals or thousands"))
            }
            (None, None, None) => Ok(Self::Unknown),
        }
    }
}

/// Whether a cell is a number under either mark.
pub fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|mark| mark.parse(cell.as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dressed_numbers_keep_their_value() {
        let by_point = [("1,234.5", 1234.5), ("(12)", -12.0), ("−3", -3.0), ("$1,200", 1200.0), ("12.5%", 0.125)];
        for (cell, value) in by_point {
            assert_eq!(Decimal::Point.parse(cell.as_bytes()), Some(value), "{cell}");
        }
        for (cell, value) in [("1.234,5", 1234.5), ("1\u{a0}234,5 €", 1234.5), ("-,5", -0.5), ("1,5E-3", 0.0015)] {
            assert_eq!(Decimal::Comma.parse(cell.as_bytes()), Some(value), "{cell}");
        }
        for cell in ["1,5", "1.2.3", "12 kg", "inf", "1e999", "(3", "1 2", "2020-01-01", ".", "-"] {
            assert_eq!(Decimal::Point.parse(cell.as_bytes()), None, "{cell}");
        }
    }

    #[test]
    fn the_mark_follows_the_evidence() {
        let of = |cells: &[&str]| Decimal::of(cells.iter().map(|cell| (1, *cell))).ok();
        assert_eq!(of(&["1,234", "0,5"]), Some(Decimal::Comma));
        assert_eq!(of(&["1,234", "0.5"]), Some(Decimal::Point));
        assert_eq!(of(&["1.234", "7"]), Some(Decimal::Unknown));
        assert_eq!(of(&["1,234", "7"]), None);
        assert_eq!(of(&["1,5", "2.5"]), None);
        assert_eq!(of(&["1,5", "2.500"]), None);
        assert_eq!(of(&["1.001,5", "2.500"]), Some(Decimal::Comma));
    }
}
