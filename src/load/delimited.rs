//! Delimited text, cut into chunks of whole records that the threads parse.

use std::io::Read;

use rayon::prelude::*;

use super::cells::{Cells, Row};
use super::header::{Header, is_comment};
use super::numbers::is_number;
use super::table::{Columns, Part, Table};
use super::{Reading, Stream, unreadable};
use crate::data::buffer::require_memory;
use crate::error::{Error, Result};
use crate::math::digits::counted;

const BLANKS: u8 = b' ';

pub fn read(text: Stream, sample: &str, reading: &Reading) -> Result<Table> {
    let delimiter = reading.delimiter.map_or_else(|| sniff(sample), |mark| mark as u8);
    let rows = first_rows(sample, delimiter)?;
    let header = Header::find(&rows, reading)?;
    let data = rows.get(header.first_data..).filter(|data| !data.is_empty());
    let columns = Columns::choose(&header.names, reading)?;
    let data = data.ok_or(Error::new("the file has no rows below its header"))?;
    let cells = Cells::new(columns, data, reading)?;
    let (first_line, width) = (data[0].place, header.names.len());
    let parts = in_chunks(text, |chunk, line| parse(chunk, line, delimiter, &cells, first_line, width))?;
    Ok(Table { columns: cells.columns, parts, unit: "line", remarks: Vec::new() })
}

fn sniff(sample: &str) -> u8 {
    // Excel's own way of saying it.
    if let [b's', b'e', b'p', b'=', mark, b'\r' | b'\n', ..] = sample.as_bytes() {
        return *mark;
    }
    // Titles come first, so the last lines are the typical ones.
    let lines = sample.split(['\n', '\r']).filter(|line| !line.trim().is_empty() && !is_comment(line.as_bytes()));
    let lines: Vec<_> = lines.take(60).collect();
    let typical = &lines[lines.len().saturating_sub(40)..];
    let sniffed =
        csv_nose::Sniffer::new().sniff_bytes(typical.join("\n").as_bytes()).ok().map(|found| found.dialect.delimiter);
    let usually = |holds: &dyn Fn(&str) -> bool| 2 * typical.iter().filter(|line| holds(line)).count() > typical.len();
    let separates =
        |mark: u8| usually(&|line| line.split('"').step_by(2).any(|unquoted| unquoted.contains(char::from(mark))));
    // Aligned columns of numbers may have a tab among their spaces.
    let is_aligned = usually(&|line| {
        let first = line.split('\t').next().unwrap_or_default().trim();
        first.contains(' ') && first.split_whitespace().all(is_number) && !is_number(first)
    });
    // A comma between digits may be a decimal mark, so it gives way to the other separators.
    let marks =
        [b';', b'\t', b'|'].into_iter().filter(|_| !usually(&|line| line.contains(", ") || line.contains(",\"")));
    let marks = sniffed.filter(|mark| b";\t|".contains(mark)).into_iter().chain(marks).chain([b',']);
    marks.filter(|_| !is_aligned).find(|mark| separates(*mark)).unwrap_or(BLANKS)
}

/// Calls `visit` with each record that is not blank, and the line on which it starts.
fn records(
    text: &mut [u8],
    first_line: u64,
    delimiter: u8,
    mut visit: impl FnMut(u64, &csv::ByteRecord) -> Result<()>,
) -> Result<()> {
    if delimiter == BLANKS {
        text.iter_mut().filter(|byte| **byte == b'\t').for_each(|byte| *byte = BLANKS);
    }
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(1 << 16);
    let (mut reader, mut record) = (builder.from_reader(&*text), csv::ByteRecord::new());
    let (mut line, mut counted_to) = (first_line, 0);
    while reader.read_byte_record(&mut record).map_err(unreadable)? {
        let mut start = record.position().map_or(0, |position| position.byte() as usize);
        start += text[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += line_ends(&text[std::mem::replace(&mut counted_to, start)..start]);
        if reader.position().byte() as usize == text.len()
            && record.iter().next_back().is_some_and(|last| last.contains(&b'\n'))
            && !text.trim_ascii_end().ends_with(b"\"")
        {
            return Err(Error::new(format!("a quote that opens on line {line} is never closed")));
        }
        if record.iter().all(|cell| cell.trim_ascii().is_empty()) {
            continue;
        }
        if delimiter == BLANKS {
            visit(line, &record.iter().filter(|cell| !cell.is_empty()).collect())?;
        } else {
            visit(line, &record)?;
        }
    }
    Ok(())
}

/// Counts LF, CRLF and CR alike.
fn line_ends(text: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

fn first_rows(sample: &str, delimiter: u8) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    // The sample may end inside a quote, so its errors are left for the full reading to find.
    let ended = records(&mut sample.as_bytes().to_vec(), 1, delimiter, |place, record| {
        // A quote after a space is no quote to the CSV standard, and still one to whoever typed it.
        let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().trim_matches('"').trim().to_owned());
        rows.push(Row { place, cells: cells.collect() });
        Ok(())
    });
    if rows.len() < 2 { ended.map(|()| rows) } else { Ok(rows) }
}

fn parse(mut chunk: Vec<u8>, line: u64, delimiter: u8, cells: &Cells, first_line: u64, width: usize) -> Result<Part> {
    let (mut part, mut line) = (cells.new_part(line_ends(&chunk) as usize + 1), line);
    // Lines of bare numbers need no CSV parser, which costs as much as the numbers do.
    let (mut rest, mut numbers) = (&chunk[..], vec![0.0; width]);
    while line >= first_line
        && cells.takes_bare_numbers
        && let Some(after) = bare_numbers(rest, delimiter, &mut numbers)
    {
        cells.push_numbers(&mut part, &numbers);
        (rest, line) = (after, line + 1);
    }
    let done = chunk.len() - rest.len();
    records(&mut chunk[done..], line, delimiter, |line, record| {
        let fits = record.len() >= width && record.iter().skip(width).all(|cell| cell.trim_ascii().is_empty());
        let is_remark = is_comment(&record[0]) && (!fits || record[0].starts_with(b"# "));
        if line < first_line || is_remark {
            return Ok(());
        }
        if !fits {
            let cause = format!("line {line} has {}, and the table has {width}", counted(record.len() as u64, "field"));
            return Err(
                Error::new(cause).help("mend or remove that line, or set `delimiter` if the fields are split wrongly")
            );
        }
        cells.push(&mut part, line, |j| &record[j]);
        Ok(())
    })?;
    Ok(part)
}

/// Fills `numbers` from a line that holds just so many finite ones, and gives the text after that line.
fn bare_numbers<'a>(mut text: &'a [u8], delimiter: u8, numbers: &mut [f64]) -> Option<&'a [u8]> {
    for (index, number) in numbers.iter_mut().enumerate() {
        let field = if index == 0 { text } else { text.strip_prefix(&[delimiter])? };
        let (value, length) =
            fast_float2::parse_partial::<f64, _>(field).ok().filter(|(value, _)| value.is_finite())?;
        (*number, text) = (value, &field[length..]);
    }
    text.strip_prefix(b"\n").or_else(|| text.strip_prefix(b"\r\n"))
}

/// Parses chunks of whole records on all threads. Each is given with the line on which it starts.
pub fn in_chunks<T: Send>(mut text: Stream, parse: impl Fn(Vec<u8>, u64) -> Result<T> + Sync) -> Result<Vec<T>> {
    const CHUNK: usize = 2 << 20;
    let (mut rest, mut line, mut read) = (Vec::new(), 1, 0_usize);
    let mut next = || -> Result<Option<(Vec<u8>, u64)>> {
        let (mut chunk, mut cut, mut quotes) = (std::mem::take(&mut rest), 0, 0);
        loop {
            read += 1;
            if read.is_multiple_of(32) {
                require_memory(512 << 20, "reading on")?;
            }
            let before = chunk.len();
            chunk.reserve(CHUNK);
            if text.by_ref().take(CHUNK as u64).read_to_end(&mut chunk).map_err(unreadable)? < CHUNK {
                break;
            }
            // Short of the last byte, so that a CR is never parted from its LF.
            let Some(end) = memchr::memrchr(b'\n', &chunk[before..])
                .or_else(|| memchr::memrchr(b'\r', &chunk[before..before + CHUNK - 1]))
            else {
                continue;
            };
            quotes += memchr::memchr_iter(b'"', &chunk[std::mem::replace(&mut cut, before + end + 1)..cut]).count();
            if quotes % 2 == 0 {
                rest = chunk.split_off(cut);
                break;
            }
        }
        let first = line;
        line += line_ends(&chunk);
        Ok((!chunk.is_empty()).then_some((chunk, first)))
    };
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let chunks = std::iter::from_fn(|| {
        if has_failed.load(std::sync::atomic::Ordering::Relaxed) { None } else { next().transpose() }
    });
    let parse_one = |(index, chunk): (usize, Result<(Vec<u8>, u64)>)| {
        let parsed = chunk.and_then(|(chunk, line)| parse(chunk, line));
        has_failed.fetch_or(parsed.is_err(), std::sync::atomic::Ordering::Relaxed);
        (index, parsed)
    };
    // Sorted, so that the error reported is the file's first, whichever thread met one first.
    let mut parsed: Vec<_> = chunks.enumerate().par_bridge().map(parse_one).collect();
    parsed.sort_by_key(|(index, _)| *index);
    parsed.into_iter().map(|(_, part)| part).collect()
}
