//! A sheet of an Excel or OpenDocument workbook.

use std::io::{Cursor, Read};

use calamine::{Data, Dimensions, Range, Reader, Sheets};

use super::cells::{Cells, Row};
use super::header::Header;
use super::table::{Columns, Table};
use super::{Reading, Stream, same_name, unreadable};
use crate::error::{Error, Result, list, require};

pub fn read(mut stream: Stream, reading: &Reading) -> Result<Table> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map_err(unreadable)?;
    let mut book = super::guarded(|| calamine::open_workbook_auto_from_rs(Cursor::new(&bytes)))?;
    let mut sheets = book.sheet_names();
    if let Some(wanted) = &reading.sheet {
        let unknown = || {
            Error::setting("sheet", format!("there is no sheet `{wanted}`"))
                .help(format!("the sheets are {}", list(&sheets)))
        };
        sheets = vec![sheets.iter().find(|name| same_name(name, wanted)).ok_or_else(unknown)?.clone()];
    }
    let mut first_error = None;
    for sheet in &sheets {
        let mut range = super::guarded(|| book.worksheet_range(sheet))?;
        if let Sheets::Xlsx(book) = &mut book {
            super::guarded(|| book.merge_cells_by_sheet_name(sheet))?
                .iter()
                .for_each(|merged| fill_down(&mut range, merged));
        }
        let rows = rows(&range);
        if rows.is_empty() {
            continue;
        }
        match table(&rows, reading) {
            Ok(mut table) => {
                table.remarks.extend((sheets.len() > 1).then(|| format!("read sheet `{sheet}` of {}", sheets.len())));
                return Ok(table);
            }
            Err(error) if error.key() == Some("target") => {
                first_error = first_error.or(Some(error.context(format!("sheet `{sheet}`"))))
            }
            Err(error) => return Err(error.context(format!("sheet `{sheet}`"))),
        }
    }
    Err(first_error.unwrap_or(Error::new(format!("there are no cells in {}", list(&sheets)))))
}

/// Cells that are merged down a column hold their value in the first row only.
fn fill_down(range: &mut Range<Data>, Dimensions { start, end }: &Dimensions) {
    let (Some(value), Some((last_row, _))) = (range.get_value(*start).cloned(), range.end()) else { return };
    for row in (start.0..=end.0.min(last_row)).filter(|_| start.1 == end.1) {
        range.set_value((row, start.1), value.clone());
    }
}

/// The rows that are not blank, without the blank columns beside them.
fn rows(range: &Range<Data>) -> Vec<Row> {
    let text = |cell: &Data| match cell {
        // With an exponent, a number can be read only one way whatever the text cells beside it.
        Data::Float(number) if number.fract() != 0.0 => format!("{number:e}"),
        Data::DateTime(date) => date.as_datetime().map_or_else(|| "00:00".into(), |date| date.to_string()),
        other => other.to_string().trim().to_owned(),
    };
    let first = range.start().map_or(0, |(row, _)| u64::from(row)) + 1;
    let rows = range.rows().zip(first..).map(|(cells, place)| Row { place, cells: cells.iter().map(text).collect() });
    let mut rows: Vec<_> = rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty())).collect();
    let is_blank = |j: &usize| rows.iter().all(|row| row.cells[*j].is_empty());
    let margin = (0..range.width()).take_while(is_blank).count();
    rows.iter_mut().for_each(|row| drop(row.cells.drain(..margin)));
    rows
}

fn table(rows: &[Row], reading: &Reading) -> Result<Table> {
    let header = Header::find(rows, reading)?;
    let data = &rows[header.first_data..];
    require!(!data.is_empty(), "target", "there are no rows below the header");
    let cells = Cells::new(Columns::choose(&header.names, reading)?, data, reading)?;
    let mut part = cells.new_part(data.len());
    data.iter().for_each(|row| cells.push(&mut part, row.place, |j| row.cells[j].as_bytes()));
    Ok(Table { columns: cells.columns, parts: vec![part], unit: "row", remarks: Vec::new() })
}
