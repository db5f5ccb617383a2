//! Rows of text cells into columns of numbers, words and missing values.

use super::Reading;
use super::numbers::Decimal;
use super::table::{Column, Columns, Part};
use crate::error::Result;

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "nan", "-nan", "?", "null", "n/a", "#n/a", "<na>"].iter().any(|known| cell.eq_ignore_ascii_case(known))
}

/// One of a file's first rows, from which its layout is told.
pub struct Row {
    /// Its line or row in the file, from 1.
    pub place: u64,
    pub cells: Vec<String>,
}

pub struct Cells<'a> {
    pub columns: Columns,
    /// Whether a number with at most a decimal point stands for itself in every column.
    pub takes_bare_numbers: bool,
    decimal: Decimal,
    missing: &'a [String],
    missing_numbers: Vec<f64>,
}

impl<'a> Cells<'a> {
    /// Settles the decimal mark from `rows` of data.
    pub fn new(columns: Columns, rows: &[Row], reading: &'a Reading) -> Result<Self> {
        let numeric = || columns.used.iter().filter(|used| !used.is_categorical);
        let cells = rows
            .iter()
            .flat_map(|row| numeric().filter_map(|used| Some((row.place, &**row.cells.get(used.position)?))));
        let decimal = match reading.decimal {
            Some(',') => Decimal::Comma,
            Some(_) => Decimal::Point,
            None => Decimal::of(cells)?,
        };
        let missing_numbers = reading.missing.iter().filter_map(|cell| decimal.parse(cell.as_bytes())).collect();
        let takes_bare_numbers =
            decimal != Decimal::Comma && reading.missing.is_empty() && reading.categorical.is_empty();
        Ok(Self { columns, takes_bare_numbers, decimal, missing: &reading.missing, missing_numbers })
    }

    pub fn new_part(&self, rows: usize) -> Part {
        Part { columns: self.columns.used.iter().map(|_| Column::of(Vec::with_capacity(rows), 0)).collect() }
    }

    #[inline]
    pub fn push_numbers(&self, part: &mut Part, numbers: &[f64]) {
        for (used, column) in self.columns.used.iter().zip(&mut part.columns) {
            column.values.push(numbers[used.position]);
        }
    }

    /// Adds the row whose cell j is `cell(j)`.
    #[inline]
    pub fn push<'c>(&self, part: &mut Part, place: u64, cell: impl Fn(usize) -> &'c [u8]) {
        for (used, column) in self.columns.used.iter().zip(&mut part.columns) {
            let cell = cell(used.position).trim_ascii();
            match if used.is_categorical { None } else { self.decimal.parse(cell) } {
                Some(number) if self.missing_numbers.contains(&number) => column.push_missing(),
                Some(number) => column.values.push(number),
                None => self.push_other(column, place, &String::from_utf8_lossy(cell), used.is_categorical),
            }
        }
    }

    fn push_other(&self, column: &mut Column, place: u64, cell: &str, is_categorical: bool) {
        let word = cell.trim();
        if is_missing(word) || self.missing.iter().any(|known| known == word) {
            column.push_missing();
        } else if let Some(number) =
            (word != cell && !is_categorical).then(|| self.decimal.parse(word.as_bytes())).flatten()
        {
            column.values.push(number);
        } else {
            column.push_word(word, place);
        }
    }
}
