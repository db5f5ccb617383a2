//! Which of a file's first rows names its columns, and where its data starts.

use std::collections::BTreeMap;

use super::cells::{Row, is_missing};
use super::numbers::is_number;
use super::{Reading, same_name};
use crate::error::{Error, Result};

pub struct Header {
    pub names: Vec<String>,
    /// Among the rows given.
    pub first_data: usize,
}

/// How many rows are searched for the header.
const SEARCHED: usize = 200;

impl Row {
    pub fn is_comment(&self) -> bool {
        self.cells.first().is_some_and(|cell| is_comment(cell.as_bytes()))
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn is_word(&self, j: usize) -> bool {
        self.cells.get(j).is_some_and(|cell| !is_missing(cell) && !is_number(cell))
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.cells.iter().map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        // NumPy writes the header as a comment.
        if self.is_comment() && names[0] != "#" {
            names[0] = names[0].trim_start_matches(['#', ' ']).into();
        }
        names
    }
}

/// Whether a row that starts with this cell may be a comment. A spreadsheet's `#N/A` is none.
pub fn is_comment(first: &[u8]) -> bool {
    first.starts_with(b"#") && !first.eq_ignore_ascii_case(b"#n/a") && !first.ends_with(b"!")
}

/// The most common number of cells among rows, and the greatest of equally common ones.
pub fn usual_width(rows: &[Row]) -> usize {
    let mut counts = BTreeMap::new();
    rows.iter().filter(|row| !row.is_comment()).for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map_or(0, |(width, _)| width)
}

impl Header {
    /// `rows` holds no blank ones.
    pub fn find(rows: &[Row], reading: &Reading) -> Result<Self> {
        let (width, rows) = (usual_width(rows), &rows[..rows.len().min(SEARCHED)]);
        let filled = rows.iter().filter(|row| row.cells.len() == width).map(Row::filled).max().unwrap_or(0);
        // A title may be padded to the table's width, but it fills few of the cells.
        let is_full = |row: &Row| row.cells.len() + 1 >= width && 2 * row.filled() > filled;
        let is_data =
            |row: &Row| !row.is_comment() && row.cells.len() >= width && row.cells.iter().any(|cell| is_number(cell));
        let first_data = rows.iter().position(|row| is_full(row) && is_data(row));

        let target = reading.target.as_deref().unwrap_or_default();
        let searched = if is_number(target) { first_data.map_or(0, |first| first + 1) } else { rows.len() };
        let has_target = |row: &Row| !target.is_empty() && row.names().iter().any(|name| same_name(name, target));
        let by_target = rows[..searched].iter().position(|row| is_full(row) && has_target(row)).or_else(|| {
            // Notes beside the table may fill more cells than its header does.
            rows[..searched].iter().position(|row| row.cells.len() == width && row.filled() > 1 && has_target(row))
        });
        let by_words = || {
            let first = first_data?;
            let heads = |above: usize| {
                let below = rows.get(above + 1..rows.len().min(above + 4)).filter(|below| !below.is_empty())?;
                let heads_numbers = |j| rows[above].is_word(j) && below.iter().all(|row| !row.is_word(j));
                (is_full(&rows[above]) && !rows[above].is_comment() && (0..width).any(heads_numbers)).then_some(above)
            };
            first.checked_sub(1).and_then(heads).or_else(|| heads(first))
        };
        let first_full = rows.iter().position(|row| is_full(row) && !row.is_comment());
        let header = match reading.header {
            Some(false) => None,
            Some(true) => by_target.or_else(by_words).or(first_full),
            None => by_target.or_else(by_words).or(first_full.filter(|_| first_data.is_none())),
        };
        let Some(header) = header else {
            // A first row with gaps is still data.
            let first_data = rows.iter().position(is_data).or(first_full).ok_or(Error::new("the file has no rows"))?;
            return Ok(Self { names: (1..=width).map(|j| format!("c{j}")).collect(), first_data });
        };
        let mut names = rows[header].names();
        if names.len() == width + 1 && names[0] == "#" {
            names.remove(0);
        }
        if names.len() + 1 == width {
            // Either the rows end in a separator, or they start with R's row names.
            let trails = rows[header + 1..].iter().all(|row| row.cells.last().is_some_and(String::is_empty));
            names.insert(if trails { names.len() } else { 0 }, String::new());
        }
        while names.len() > width && names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        Ok(Self { names, first_data: header + 1 })
    }
}
