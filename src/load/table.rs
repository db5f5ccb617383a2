//! A file's used columns, read in parts and not yet interpreted.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{Reading, columns_are, position};
use crate::error::{Error, Result};

/// The most levels that a text column may have to become indicators.
pub const MAX_LEVELS: usize = 100;

pub struct Table {
    pub columns: Columns,
    pub parts: Vec<Part>,
    /// What a place in the file is called: "line" or "row".
    pub unit: &'static str,
    pub remarks: Vec<String>,
}

/// The columns that are read: the possible features in the file's order, then the target.
pub struct Columns {
    pub used: Vec<Used>,
    pub skips_index: bool,
}

pub struct Used {
    pub name: String,
    /// Among the file's columns.
    pub position: usize,
    /// Whether numbers count as words.
    pub is_categorical: bool,
}

impl Columns {
    /// Whether the file has a header.
    pub fn has_names(&self) -> bool {
        self.used.iter().any(|used| used.name != format!("c{}", used.position + 1))
    }

    pub fn choose(names: &[String], reading: &Reading) -> Result<Self> {
        let Some(target) = &reading.target else {
            return Err(Error::setting("path", "`target` must name the column to predict").help(columns_are(names)));
        };
        let is_index = |j: usize| {
            names[..=j].iter().all(String::is_empty)
                || ["Unnamed: 0", "__index_level_"].iter().any(|start| names[j].starts_with(start))
        };
        let named = |j: usize| if names[j].is_empty() && j > 0 { format!("c{}", j + 1) } else { names[j].clone() };
        let named: Vec<_> = (0..names.len()).map(named).collect();
        let (target, chosen) = (position(&named, target, "target")?, reading.chosen(&named)?);
        if reading.features.is_some() && chosen[target] {
            return Err(Error::setting(
                "features",
                format!("`{}` is the target, and cannot be a feature too", named[target]),
            ));
        }
        let categorical = reading.categorical.iter().map(|name| position(&named, name, "categorical"));
        let categorical = categorical.collect::<Result<Vec<_>>>()?;
        let candidates = (0..names.len()).filter(|j| chosen[*j] && *j != target);
        let (skipped, features): (Vec<_>, Vec<_>) =
            candidates.partition(|j| reading.features.is_none() && is_index(*j));
        let used = |position: usize| Used {
            name: named[position].clone(),
            position,
            is_categorical: categorical.contains(&position),
        };
        Ok(Self { used: features.into_iter().chain([target]).map(used).collect(), skips_index: !skipped.is_empty() })
    }
}

/// Consecutive rows of the used columns.
pub struct Part {
    pub columns: Vec<Column>,
}

impl Part {
    pub fn rows(&self) -> usize {
        self.columns[0].values.len()
    }
}

#[derive(Clone, Default)]
pub struct Column {
    /// NaN where the cell is missing or a word.
    pub values: Vec<f64>,
    /// For each cell up to the last word: 0, or one more than its place in `words`.
    codes: Vec<u8>,
    /// The first few distinct words.
    pub words: IndexMap<String, Word>,
    pub word_count: usize,
    pub missing_count: usize,
    /// Whether the file itself says that these are dates, lists or the like.
    pub unusable: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Word {
    pub count: usize,
    /// The line or row where it first stands.
    pub place: u64,
}

impl Column {
    /// A column of finite numbers and NaNs.
    pub fn of(values: Vec<f64>, missing_count: usize) -> Self {
        Self { values, missing_count, ..Self::default() }
    }

    pub fn push_missing(&mut self) {
        self.values.push(f64::NAN);
        self.missing_count += 1;
    }

    pub fn push_word(&mut self, word: &str, place: u64) {
        const REMEMBERED: usize = 250;
        let known = self.words.get_index_of(word).or_else(|| {
            (self.words.len() < REMEMBERED).then(|| self.words.insert_full(word.into(), Word { count: 0, place }).0)
        });
        if let Some(index) = known {
            self.words[index].count += 1;
        }
        self.codes.resize(self.values.len(), 0);
        self.codes.push(known.map_or(u8::MAX, |index| index as u8 + 1));
        self.values.push(f64::NAN);
        self.word_count += 1;
    }

    /// The cell's place in `words`, which is past their end for a word that was not remembered.
    pub fn word_at(&self, row: usize) -> Option<usize> {
        Some(self.codes.get(row)?.checked_sub(1)?.into())
    }

    pub fn is_missing(&self, row: usize) -> bool {
        self.values[row].is_nan() && self.word_at(row).is_none()
    }

    pub fn pop(&mut self) {
        let row = self.values.len() - 1;
        self.missing_count -= usize::from(self.is_missing(row));
        if let Some(index) = self.word_at(row) {
            self.word_count -= 1;
            if let Some((_, word)) = self.words.get_index_mut(index) {
                word.count -= 1;
            }
        }
        self.values.truncate(row);
        self.codes.truncate(row);
    }
}

/// What one column holds over all parts.
pub struct Census<'a> {
    pub numbers: usize,
    pub word_count: usize,
    /// Sorted. Where there are hundreds, only some.
    pub words: BTreeMap<&'a str, Word>,
    pub unusable: Option<&'static str>,
}

impl Table {
    pub fn census(&self, index: usize) -> Census<'_> {
        let mut census = Census { numbers: 0, word_count: 0, words: BTreeMap::new(), unusable: None };
        for column in self.parts.iter().map(|part| &part.columns[index]) {
            census.numbers += column.values.len() - column.word_count - column.missing_count;
            census.word_count += column.word_count;
            census.unusable = column.unusable;
            let room = if census.words.len() > 2 * MAX_LEVELS { 0 } else { usize::MAX };
            for (text, word) in column.words.iter().filter(|(_, word)| word.count > 0).take(room) {
                census.words.entry(text).and_modify(|known| known.count += word.count).or_insert(*word);
            }
        }
        census
    }
}
