//! Results as Parquet files, and back.

use std::collections::HashMap;
use std::path::Path;

use polars::prelude::{
    Column, DataFrame, KeyValueMetadata, ParquetCompression, ParquetReader, ParquetWriter, PolarsResult, SerReader,
    StatisticsOptions,
};
use serde::{Deserialize, Serialize};

use super::folder::File;
use super::records::{Head, Milestone, ProblemRecord, Record, RunResult, TracePoint, Used};
use super::table::{self, Row};
use super::{Provenance, Results};
use crate::error::{Error, Result};
use crate::load::guarded;

/// Raise it, and migrate in [`Results::open`], whenever a column changes its name, type or meaning.
pub const FORMAT_VERSION: u64 = 1;
pub const TABLES: [&str; 4] = ["runs.parquet", "trace.parquet", "milestones.parquet", "problems.parquet"];
const KEY: &str = "oca";

#[derive(Serialize, Deserialize, PartialEq)]
struct Metadata {
    format_version: u64,
    /// The same in files that were written together.
    written_at: u64,
    #[serde(flatten)]
    provenance: Provenance,
}

pub fn parquet(columns: Vec<Column>, metadata: Option<String>) -> Result<Vec<u8>> {
    let write = || -> PolarsResult<_> {
        let (mut frame, mut bytes) = (DataFrame::new(columns.first().map_or(0, Column::len), columns)?, Vec::new());
        let metadata = metadata.map(|json| KeyValueMetadata::from_static(vec![(KEY.into(), json)]));
        let writer = ParquetWriter::new(&mut bytes).with_compression(ParquetCompression::Snappy);
        writer.with_statistics(StatisticsOptions::empty()).with_key_value_metadata(metadata).finish(&mut frame)?;
        Ok(bytes)
    };
    write().map_err(|cause| Error::new(format!("cannot encode Parquet: {cause}")))
}

/// A whole file, with oca's metadata if it has that.
fn read_frame(path: &Path) -> Result<(DataFrame, Option<String>)> {
    guarded(|| {
        let mut reader = ParquetReader::new(std::fs::File::open(path)?);
        let pairs = reader.get_metadata()?.key_value_metadata().clone();
        let value = pairs.into_iter().flatten().find(|pair| pair.key == KEY).and_then(|pair| pair.value);
        reader.finish().map(|frame| (frame, value))
    })
}

/// Whether the folder holds a `runs.parquet` that oca wrote.
pub fn holds_results(folder: &Path) -> bool {
    read_frame(&folder.join(TABLES[0])).is_ok_and(|(_, metadata)| metadata.is_some())
}

impl Results {
    pub fn tables(&self) -> Result<Vec<File>> {
        let written_at = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64);
        let metadata = Metadata { format_version: FORMAT_VERSION, written_at, provenance: self.provenance.clone() };
        let metadata = serde_json::to_string(&metadata).map_err(Error::new)?;
        let tables: [&dyn Fn() -> Vec<Column>; 4] = [
            &|| [self.part(|run| &run.head), self.part(|run| &run.used), self.part(|run| &run.result)].concat(),
            &|| self.of_each_run(|result| &result.trace),
            &|| self.of_each_run(|result| &result.milestones),
            &|| Row::columns(&self.problems.iter().collect::<Vec<_>>()),
        ];
        TABLES
            .iter()
            .zip(tables)
            .map(|(name, columns)| Ok((name.to_string(), parquet(columns(), Some(metadata.clone()))?)))
            .collect()
    }

    fn part<T: Row>(&self, part: fn(&Record) -> &T) -> Vec<Column> {
        T::columns(&self.runs.iter().map(part).collect::<Vec<_>>())
    }

    fn of_each_run<T: Row>(&self, rows: fn(&RunResult) -> &Vec<T>) -> Vec<Column> {
        let ids = self.runs.iter().flat_map(|run| std::iter::repeat_n(&run.head.run, rows(&run.result).len()));
        let mut columns = vec![table::column("run", ids)];
        columns.extend(T::columns(&self.runs.iter().flat_map(|run| rows(&run.result)).collect::<Vec<_>>()));
        columns
    }

    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.join(TABLES[0]).exists() {
            return Err(Error::new(format!("{} is no results folder: it has no {}", folder.display(), TABLES[0]))
                .help("`oca run DIR/NAME.toml` writes its results to DIR/results/NAME"));
        }
        let [runs, trace, milestones, problems] = TABLES.map(|name| {
            let path = folder.join(name);
            open_table(&path).map_err(|error| error.context(path.display()))
        });
        let (runs, trace, milestones, problems) = (runs?, trace?, milestones?, problems?);
        if [&trace, &milestones, &problems].iter().any(|(_, metadata)| *metadata != runs.1) {
            return Err(Error::new(format!("the files in {} were not written together", folder.display()))
                .help("run the experiment again; `--resume` keeps its finished runs"));
        }
        let read = || -> PolarsResult<_> {
            let parts = Head::rows(&runs.0)?.into_iter().zip(Used::rows(&runs.0)?).zip(RunResult::rows(&runs.0)?);
            let (mut traces, mut milestones) = (by_run::<TracePoint>(&trace.0)?, by_run::<Milestone>(&milestones.0)?);
            let record = |((head, used), mut result): ((Head, Used), RunResult)| {
                result.trace = traces.remove(&head.run).unwrap_or_default();
                result.milestones = milestones.remove(&head.run).unwrap_or_default();
                Record { head, used, result }
            };
            Ok((parts.map(record).collect(), ProblemRecord::rows(&problems.0)?))
        };
        let (records, problems) = read().map_err(|cause| Error::file("read the results in", folder, cause))?;
        Ok(Self { provenance: runs.1.provenance, problems, runs: records })
    }
}

fn open_table(path: &Path) -> Result<(DataFrame, Metadata)> {
    let (frame, metadata) = read_frame(path)?;
    let foreign = |_| Error::new("oca did not write this file");
    let metadata: serde_json::Value = serde_json::from_str(&metadata.unwrap_or_default()).map_err(foreign)?;
    if let Some(newer) = metadata["format_version"].as_u64().filter(|version| *version > FORMAT_VERSION) {
        return Err(Error::new(format!("this has format version {newer}, and this oca reads up to {FORMAT_VERSION}"))
            .help("upgrade oca"));
    }
    Ok((frame, serde_json::from_value(metadata).map_err(foreign)?))
}

fn by_run<T: Row>(frame: &DataFrame) -> PolarsResult<HashMap<String, Vec<T>>> {
    let mut rows = HashMap::<_, Vec<_>>::new();
    table::read(frame, "run")?.zip(T::rows(frame)?).for_each(|(run, row)| rows.entry(run).or_default().push(row));
    Ok(rows)
}
