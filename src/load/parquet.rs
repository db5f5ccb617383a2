//! Parquet columns of any numeric type, booleans and text. Arrow's reader knows encodings that polars' does not.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;
use rayon::prelude::*;

use super::cells::is_missing;
use super::table::{Column, Columns, Part, Table, Used};
use super::{Reading, guarded};
use crate::data::matrix::require_shape;
use crate::error::{Error, Result};
use crate::math::digits::shortest;

pub fn read(path: &Path, reading: &Reading) -> Result<Table> {
    let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?))?;
    let schema = metadata.file_metadata().schema_descr();
    let names: Vec<_> = schema.root_schema().get_fields().iter().map(|field| field.name().to_owned()).collect();
    let columns = Columns::choose(&names, reading)?;
    let mut starts = vec![0usize];
    for group in metadata.row_groups() {
        starts.push(starts[starts.len() - 1].saturating_add(group.num_rows() as usize));
    }
    match starts[starts.len() - 1] {
        0 => return Err(Error::new("the file has no rows")),
        rows => require_shape(rows, columns.used.len(), 2 * size_of::<f64>())?,
    }
    let leaves: std::collections::HashMap<_, _> =
        (0..schema.num_columns()).map(|leaf| (schema.get_column_root_idx(leaf), leaf)).collect();
    let part = |(index, group): (usize, &parquet::file::metadata::RowGroupMetaData)| {
        let column = |used: &Used| {
            let chunk = leaves.get(&used.position).and_then(|leaf| group.columns().get(*leaf));
            let (first_row, rows) = (starts[index], starts[index + 1] - starts[index]);
            let chunk =
                Chunk { metadata: chunk.ok_or(Error::new("a column has no data"))?, first_row, rows, used, reading };
            guarded(|| chunk.read(path)).map_err(|error| error.context(format!("column `{}`", used.name)))
        };
        Ok(Part { columns: columns.used.par_iter().map(column).collect::<Result<_>>()? })
    };
    let parts = metadata.row_groups().par_iter().enumerate().map(part).collect::<Result<_>>()?;
    Ok(Table { columns, parts, unit: "row", remarks: Vec::new() })
}

/// One column of one row group.
struct Chunk<'a> {
    metadata: &'a ColumnChunkMetaData,
    first_row: usize,
    rows: usize,
    used: &'a Used,
    reading: &'a Reading,
}

fn unusable(column: &ColumnDescriptor) -> Option<&'static str> {
    use ConvertedType::*;
    match (column.logical_type_ref(), column.converted_type()) {
        _ if column.path().parts().len() > 1 || column.max_rep_level() > 0 => Some("nested values"),
        (Some(LogicalType::Timestamp { .. } | LogicalType::Time { .. }), _) => Some("dates"),
        (_, DATE | TIME_MILLIS | TIME_MICROS | TIMESTAMP_MILLIS | TIMESTAMP_MICROS | INTERVAL) => Some("dates"),
        _ => (column.physical_type() == Type::INT96).then_some("dates"),
    }
}

/// `digits` / 10^`scale`, rounded once.
fn decimal(digits: i128, scale: i32) -> f64 {
    match scale {
        ..=0 => digits as f64,
        // Both numbers are then exact.
        1..=18 if digits.unsigned_abs() < 1 << 53 => digits as f64 / 10i64.pow(scale as u32) as f64,
        _ => format!("{digits}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}

/// From big-endian two's complement. Bytes beyond the first sixteen that matter are far below f64's precision.
fn stored_decimal(bytes: &[u8], scale: i32) -> f64 {
    let (mut digits, mut factor) = (bytes.first().map_or(0, |first| i128::from(*first as i8)), 1.0);
    for byte in bytes.iter().skip(1) {
        match digits.checked_mul(256) {
            Some(shifted) => digits = shifted + i128::from(*byte),
            None => factor *= 256.0,
        }
    }
    factor * decimal(digits, scale)
}

impl Chunk<'_> {
    fn read(&self, path: &Path) -> Result<Column, ParquetError> {
        let kind = self.metadata.column_descr();
        if let Some(held) = unusable(kind) {
            let mut column = Column::of(vec![f64::NAN; self.rows], self.rows);
            column.unusable = Some(held);
            return Ok(column);
        }
        // Each chunk opens the file anew, since clones of a handle share one position.
        let pages = SerializedPageReader::new(Arc::new(File::open(path)?), self.metadata, self.rows, None)?;
        let is_unsigned = matches!(kind.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let integer = |signed: i64, unsigned: u64| {
            if is_unsigned { unsigned as f64 } else { decimal(signed.into(), kind.type_scale()) }
        };
        match get_column_reader(self.metadata.column_descr_ptr(), Box::new(pages)) {
            ColumnReader::BoolColumnReader(reader) => self.numbers(reader, f64::from),
            ColumnReader::FloatColumnReader(reader) => self.numbers(reader, f64::from),
            ColumnReader::DoubleColumnReader(reader) => self.numbers(reader, |value| value),
            ColumnReader::Int32ColumnReader(reader) => self.numbers(reader, |n| integer(n.into(), (n as u32).into())),
            ColumnReader::Int64ColumnReader(reader) => self.numbers(reader, |n| integer(n, n as u64)),
            ColumnReader::Int96ColumnReader(reader) => self.numbers(reader, |_| f64::NAN),
            ColumnReader::ByteArrayColumnReader(reader) => self.bytes(reader, |value| value.data()),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => self.bytes(reader, |value| value.data()),
        }
    }

    /// The values that are there, and for each row whether it has one.
    fn decode<T: DataType>(&self, mut reader: ColumnReaderImpl<T>) -> Result<(Vec<T::T>, Vec<i16>), ParquetError> {
        let (mut values, mut is_present) = (Vec::with_capacity(self.rows), Vec::new());
        if reader.read_records(self.rows, Some(&mut is_present), None, &mut values)?.0 != self.rows {
            return Err(ParquetError::EOF("fewer values than rows".into()));
        }
        Ok((values, is_present))
    }

    fn fill<V>(&self, values: Vec<V>, is_present: &[i16], push: impl Fn(&mut Column, V, u64)) -> Column {
        let (mut column, mut values) = (Column::of(Vec::with_capacity(self.rows), 0), values.into_iter());
        for row in 0..self.rows {
            match if is_present.get(row) == Some(&0) { None } else { values.next() } {
                Some(value) => push(&mut column, value, (self.first_row + row + 1) as u64),
                None => column.push_missing(),
            }
        }
        column
    }

    fn numbers<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        widen: impl Fn(T::T) -> f64,
    ) -> Result<Column, ParquetError> {
        let (values, is_present) = self.decode(reader)?;
        let values: Vec<_> = values.into_iter().map(widen).collect();
        let missing: Vec<f64> = self.reading.missing.iter().filter_map(|cell| cell.parse().ok()).collect();
        let is_plain = missing.is_empty() && !self.used.is_categorical;
        if is_plain && values.len() == self.rows && crate::math::vector::within(&values, f64::MAX) {
            return Ok(Column::of(values, 0));
        }
        Ok(self.fill(values, &is_present, |column, value, place| match value {
            _ if value.is_nan() || missing.iter().any(|known| [*known, f64::from(*known as f32)].contains(&value)) => {
                column.push_missing()
            }
            _ if value.is_infinite() || self.used.is_categorical => column.push_word(&shortest(value), place),
            _ => column.values.push(value),
        }))
    }

    fn bytes<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        bytes: fn(&T::T) -> &[u8],
    ) -> Result<Column, ParquetError> {
        let kind = self.metadata.column_descr();
        if kind.logical_type_ref() == Some(&LogicalType::Float16) {
            return self.numbers(reader, |value| {
                bytes(&value).try_into().map_or(f64::NAN, |bits| half::f16::from_le_bytes(bits).into())
            });
        }
        if kind.converted_type() == ConvertedType::DECIMAL {
            return self.numbers(reader, |value| stored_decimal(bytes(&value), kind.type_scale()));
        }
        let (values, is_present) = self.decode(reader)?;
        Ok(self.fill(values, &is_present, |column, value, place| {
            let word = String::from_utf8_lossy(bytes(&value));
            let word = word.trim();
            match word.parse::<f64>() {
                _ if is_missing(word) || self.reading.missing.iter().any(|known| known == word) => {
                    column.push_missing()
                }
                Ok(number) if number.is_finite() && !self.used.is_categorical => column.values.push(number),
                _ => column.push_word(word, place),
            }
        }))
    }
}
