//! `oca data`

use std::io::Write;
use std::path::PathBuf;

use polars::prelude::Column;
use rayon::prelude::*;

use super::console;
use crate::data::matrix::{Matrix, blocks, require_shape};
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::experiment::methods::Methods;
use crate::math::digits::counted;
use crate::names::Taken;
use crate::results::folder::{write_whole, write_with};
use crate::results::store::parquet;

#[derive(clap::Args)]
pub struct Export {
    /// The experiment, a TOML file
    file: PathBuf,
    /// The name of one of its datasets
    name: String,
    /// The file to write, ending in .csv or .parquet
    #[arg(long, value_name = "PATH")]
    to: PathBuf,
    /// Export the rows that `test` holds out, where the default is those that are fitted
    #[arg(long)]
    held_out: bool,
}

impl Export {
    pub fn execute(self, methods: &Methods) -> Result<()> {
        let extension = self.to.extension().unwrap_or_default().to_ascii_lowercase();
        if extension != "csv" && extension != "parquet" {
            return Err(Error::new(format!("--to {}: the name must end in .csv or .parquet", self.to.display())));
        }
        let experiment = Experiment::open(&self.file, &[], methods)?;
        if experiment.reads(&self.to) {
            return Err(Error::file("write", &self.to, "the experiment reads its data from that file"));
        }
        let dataset = &experiment.datasets([&*self.name])?[&*self.name];
        let matrix = if self.held_out { dataset.held_out.as_ref() } else { Some(&dataset.matrix) };
        let matrix = matrix.ok_or_else(|| Error::new(format!("dataset `{}` sets no `test`", self.name)))?;
        let mut taken = Taken::default();
        let names = dataset.features.iter().chain([&dataset.target]);
        let names: Vec<_> = names.map(|name| taken.claim(name, |name, copy| format!("{name}_{copy}"))).collect();
        console::with_progress("writing", |_| match extension == "csv" {
            true => write_with(&self.to, |file| write_csv(file, &names, matrix)),
            false => write_whole(&self.to, &parquet(columns(&names, matrix)?, None)?),
        })?;
        let [rows, columns] =
            [(matrix.rows(), "row"), (names.len(), "column")].map(|(n, noun)| counted(n as u64, noun));
        console::say(format!("wrote {rows} and {columns} to {}", self.to.display()));
        Ok(())
    }
}

fn columns(names: &[String], matrix: &Matrix) -> Result<Vec<Column>> {
    require_shape(matrix.rows(), matrix.features(), 2 * size_of::<f64>())?;
    let mut columns = vec![vec![0.0; matrix.rows()]; matrix.features()];
    (0..matrix.rows()).for_each(|row| matrix.for_each_entry(row, |feature, value| columns[feature][row] = value));
    columns.push(matrix.targets().into());
    Ok(names.iter().zip(columns).map(|(name, values)| Column::new(name.into(), values)).collect())
}

fn write_csv(file: &mut std::fs::File, names: &[String], matrix: &Matrix) -> std::io::Result<()> {
    // A spreadsheet would run such a name as a formula.
    let as_text =
        |name: &String| if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.clone() };
    csv::Writer::from_writer(&mut *file).write_record(names.iter().map(as_text))?;
    let block_rows = (1usize << 16).div_ceil(names.len());
    let lines = |rows: std::ops::Range<usize>| {
        let (mut text, mut values) = (String::new(), vec![0.0; matrix.features()]);
        for row in rows {
            matrix.read_row(row, &mut values);
            text.extend(values.iter().map(|value| format!("{value:?},")));
            text += &format!("{:?}\n", matrix.targets()[row]);
        }
        text
    };
    let blocks: Vec<_> = blocks(matrix.rows(), block_rows).collect();
    for wave in blocks.chunks(8 * rayon::current_num_threads()) {
        let texts: Vec<_> = wave.par_iter().cloned().map(lines).collect();
        texts.iter().try_for_each(|text| file.write_all(text.as_bytes()))?;
    }
    Ok(())
}
