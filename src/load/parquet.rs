//! Parquet columns of any numeric type, booleans and text.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use polars::prelude::{DataFrame, DataType, ParquetReader, PolarsResult, SerReader};
use rayon::prelude::*;

use super::cells::is_missing;
use super::table::{Column, Columns, Part, Table};
use super::{Reading, unreadable};
use crate::data::matrix::require_shape;
use crate::error::{Error, Result};

/// Calls a reader that may panic on a damaged file.
pub fn guarded<T, E: std::fmt::Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| unreadable("its structure is broken"))?.map_err(unreadable)
}

fn open(path: &Path) -> PolarsResult<ParquetReader<File>> {
    Ok(ParquetReader::new(File::open(path)?))
}

/// A whole file, with the value of one of its metadata keys.
pub fn read_frame(path: &Path, key: &str) -> Result<(DataFrame, Option<String>)> {
    guarded(|| {
        let mut reader = open(path)?;
        let pairs = reader.get_metadata()?.key_value_metadata().clone();
        let value = pairs.into_iter().flatten().find(|pair| pair.key == key).and_then(|pair| pair.value);
        reader.finish().map(|frame| (frame, value))
    })
}

pub fn read(path: &Path, reading: &Reading) -> Result<Table> {
    let (schema, rows) = guarded(|| open(path).and_then(|mut reader| Ok((reader.schema()?, reader.num_rows()?))))?;
    let names: Vec<_> = schema.iter_names().map(|name| name.to_string()).collect();
    let columns = Columns::choose(&names, reading)?;
    if rows == 0 {
        return Err(Error::new("the file has no rows"));
    }
    require_shape(rows, columns.used.len(), 2 * size_of::<f64>())?;
    let wanted = columns.used.iter().map(|used| names[used.position].clone()).collect::<Vec<_>>();
    let mut frame = guarded(|| open(path)?.with_columns(Some(wanted.clone())).finish())?;
    // Taken out of the frame, so that each is freed as soon as it is converted.
    let taken = guarded(|| wanted.iter().map(|name| frame.drop_in_place(name)).collect::<PolarsResult<Vec<_>>>())?;
    let convert = |(column, used): (_, &super::table::Used)| guarded(|| convert(column, used.is_categorical, reading));
    let part = Part { columns: taken.into_par_iter().zip(&columns.used).map(convert).collect::<Result<_>>()? };
    Ok(Table { columns, parts: vec![part], unit: "row", remarks: Vec::new() })
}

fn convert(source: polars::prelude::Column, is_categorical: bool, reading: &Reading) -> PolarsResult<Column> {
    let kind = source.dtype();
    let is_number = kind.is_primitive_numeric() || kind.is_decimal() || kind.is_bool();
    let mut column = Column::of(Vec::with_capacity(source.len()), 0);
    if is_number && !is_categorical {
        let missing: Vec<f64> = reading.missing.iter().filter_map(|cell| cell.parse().ok()).collect();
        for chunk in source.cast(&DataType::Float64)?.f64()?.downcast_iter() {
            if missing.is_empty()
                && !chunk.validity().is_some_and(|valid| valid.unset_bits() > 0)
                && chunk.values().iter().fold(true, |all, value| all & value.is_finite())
            {
                column.values.extend_from_slice(chunk.values());
                continue;
            }
            for value in chunk.iter().map(|value| value.copied().unwrap_or(f64::NAN)) {
                match value {
                    _ if value.is_nan() || missing.contains(&value) => column.push_missing(),
                    _ if value.is_infinite() => column.push_word(&value.to_string(), column.values.len() as u64 + 1),
                    _ => column.values.push(value),
                }
            }
        }
    } else if is_number || kind.is_string() || kind.is_categorical() || kind.is_enum() || kind.is_binary() {
        let binary =
            if kind.is_binary() { source.clone() } else { source.cast(&DataType::String)?.cast(&DataType::Binary)? };
        for (cell, place) in binary.binary()?.iter().zip(1..) {
            let word = String::from_utf8_lossy(cell.unwrap_or_default());
            let word = word.trim();
            match word.parse::<f64>() {
                _ if is_missing(word) || reading.missing.iter().any(|known| known == word) => column.push_missing(),
                Ok(number) if number.is_finite() && !is_categorical => column.values.push(number),
                _ => column.push_word(word, place),
            }
        }
    } else {
        column = Column::of(vec![f64::NAN; source.len()], source.len());
        column.unusable = Some(if kind.is_temporal() {
            "dates"
        } else if kind.is_null() {
            "nothing"
        } else {
            "nested values"
        });
    }
    Ok(column)
}
