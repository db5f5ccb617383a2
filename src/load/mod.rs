//! Files to datasets. Each format yields a [`table::Table`], except LIBSVM, which stays sparse.

mod assemble;
mod cells;
mod delimited;
mod header;
mod libsvm;
mod numbers;
mod parquet;
mod table;
mod workbook;

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::{Error, Result, require};

/// How to read a file, and which of its columns to use.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, clap::Args)]
pub struct Reading {
    /// The column to predict. A LIBSVM file needs none.
    #[arg(long, value_name = "COLUMN")]
    pub target: Option<String>,
    /// The columns to predict from. By default, all that can be used.
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub features: Option<Vec<String>>,
    /// Columns to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub exclude: Vec<String>,
    /// Columns to turn into indicators even though they hold numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub categorical: Vec<String>,
    /// More spellings of a missing value, such as "-999".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// A workbook's sheet. By default, the first that has the target.
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The character between fields. A space stands for any run of blanks.
    #[arg(long, value_name = "CHARACTER")]
    pub delimiter: Option<char>,
    /// The decimal mark: "." or ",".
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<char>,
    /// Whether a row names the columns.
    #[arg(long, value_name = "BOOL")]
    pub header: Option<bool>,
}

type Stream = Box<dyn Read + Send>;

impl Reading {
    /// Reads delimited text, Parquet, a workbook or LIBSVM, told apart by content. Text may be gzipped.
    pub fn dataset(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        let path = path.as_ref();
        self.validate()?;
        let file = File::open(path).map_err(|cause| Error::file("open", path, cause).or_key("path"))?;
        self.read(file, path).map_err(|error| error.context(path.display()).or_key("path"))
    }

    fn validate(&self) -> Result<()> {
        require!(matches!(self.decimal, None | Some('.' | ',')), "decimal", "`decimal` is \".\" or \",\"");
        require!(
            self.delimiter.is_none_or(|mark| mark.is_ascii() && !"\"\r\n".contains(mark)),
            "delimiter",
            "`delimiter` is one ASCII character, other than a quote or a line end"
        );
        require!(
            self.features.is_none() || self.exclude.is_empty(),
            "exclude",
            "set `features` or `exclude`, not both"
        );
        Ok(())
    }

    fn read(&self, file: File, path: &Path) -> Result<Dataset> {
        let (magic, stream) = peek(Box::new(file), 4)?;
        let is_workbook = matches!(magic[..], [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0]);
        require!(is_workbook || self.sheet.is_none(), "sheet", "`sheet` is for workbooks, and this is none");
        let table = match magic[..] {
            [b'P', b'A', b'R', b'1'] => parquet::read(path, self)?,
            _ if is_workbook => workbook::read(stream, self)?,
            _ => {
                let is_gzip = magic.starts_with(&[0x1f, 0x8b]);
                let stream = if is_gzip { Box::new(flate2::read::MultiGzDecoder::new(stream)) } else { stream };
                let (sample, text) = peek(decoded(stream)?, SAMPLE_BYTES)?;
                let sample = String::from_utf8_lossy(whole_lines(&sample));
                require!(!sample.trim().is_empty(), "path", "the file is empty");
                require!(
                    !sample.contains('\0'),
                    "path",
                    "this is none of delimited text, LIBSVM, Parquet, a workbook or gzipped text"
                );
                if libsvm::recognises(&sample) {
                    return libsvm::read(text, self);
                }
                delimited::read(text, &sample, self)?
            }
        };
        assemble::dataset(table, self)
    }
}

const SAMPLE_BYTES: usize = 1 << 20;

/// The first bytes of a stream, and the whole stream still.
fn peek(mut stream: Stream, count: usize) -> Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(count as u64).read_to_end(&mut start).map_err(unreadable)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

fn whole_lines(sample: &[u8]) -> &[u8] {
    let end = memchr::memrchr2(b'\n', b'\r', sample).filter(|_| sample.len() == SAMPLE_BYTES);
    &sample[..end.unwrap_or(sample.len())]
}

/// The stream as UTF-8, without a byte-order mark.
fn decoded(stream: Stream) -> Result<Stream> {
    let (sample, stream) = peek(stream, SAMPLE_BYTES)?;
    let encoding = encoding_rs::Encoding::for_label(csv_nose::detect_encoding(whole_lines(&sample)).name.as_bytes());
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    builder.encoding(encoding.filter(|encoding| *encoding != encoding_rs::UTF_8)).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(builder.build(stream)))
}

/// Calls a reader that may panic on a damaged file.
pub(crate) fn guarded<T, E: std::fmt::Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let read = std::panic::AssertUnwindSafe(read);
    std::panic::catch_unwind(read).map_err(|_| unreadable("its structure is broken"))?.map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the file is cut short, damaged or unreadable ({cause})"))
}

/// Whether two column names are the same but for letter case and stray spaces.
fn same_name(a: &str, b: &str) -> bool {
    a.split_whitespace().map(str::to_lowercase).eq(b.split_whitespace().map(str::to_lowercase))
}

/// Where the column that the setting `key` names is among `names`.
fn position(names: &[String], name: &str, key: &str) -> Result<usize> {
    let find = |matches: &dyn Fn(&str) -> bool| (0..names.len()).filter(|j| matches(&names[*j])).collect::<Vec<_>>();
    let exact = find(&|known| known == name);
    match if exact.is_empty() { find(&|known| same_name(known, name)) } else { exact }[..] {
        [found] => Ok(found),
        [] => Err(Error::setting(key, format!("there is no column `{name}`")).help(columns_are(names))),
        [first, second, ..] => {
            Err(Error::setting(key, format!("columns {} and {} are both called `{name}`", first + 1, second + 1)))
        }
    }
}

fn columns_are(names: &[String]) -> String {
    format!("the columns are {}", crate::error::list(names.iter().filter(|name| !name.is_empty())))
}

impl Reading {
    /// For each column, whether `features` or `exclude` lets it be a feature.
    fn chosen(&self, names: &[String]) -> Result<Vec<bool>> {
        let mut chosen = vec![self.features.is_none(); names.len()];
        for name in self.features.iter().flatten() {
            chosen[position(names, name, "features")?] = true;
        }
        for name in &self.exclude {
            chosen[position(names, name, "exclude")?] = false;
        }
        Ok(chosen)
    }
}

/// A text file's content, whatever its encoding.
pub fn text(path: &Path) -> Result<String> {
    let file = File::open(path).map_err(|cause| Error::file("open", path, cause))?;
    let read = |mut stream: Stream| std::io::read_to_string(&mut stream).map_err(unreadable);
    decoded(Box::new(file)).and_then(read).map_err(|error| error.context(path.display()))
}
