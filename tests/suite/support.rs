//! A scratch folder to run `oca` in, and its outputs as JSON.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use polars::prelude::{AnyValue, ParquetReader, SerReader};
use serde_json::Value;

pub const LINE: &str = "[dataset.line]\ngenerate = { rows = 200, weights = [2], intercept = 1, noise = 0.5 }\n";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()))
}

pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("internal error"), "{stderr}");
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        read(self.path(name))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_oca"));
        command.current_dir(self.0.path()).args(arguments).env_remove("CI").env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn oca(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    /// Runs `text` as `e.toml`, and gives the rows of `runs.parquet`.
    #[track_caller]
    pub fn run(&self, text: &str) -> Vec<Value> {
        self.write("e.toml", text).oca(&["run", "e.toml"]).exits(0);
        self.table("results/e/runs.parquet")
    }

    pub fn table(&self, name: &str) -> Vec<Value> {
        table(&self.path(name))
    }
}

pub fn table(path: &Path) -> Vec<Value> {
    fn json(cell: AnyValue) -> Value {
        match cell {
            AnyValue::Null => Value::Null,
            AnyValue::Boolean(value) => value.into(),
            AnyValue::Int64(value) => value.into(),
            AnyValue::Float64(value) => serde_json::Number::from_f64(value).expect("no output holds a NaN").into(),
            AnyValue::List(items) => (0..items.len()).map(|index| json(items.get(index).unwrap())).collect(),
            other => other.str_value().into(),
        }
    }
    let frame = ParquetReader::new(std::fs::File::open(path).unwrap()).finish().unwrap();
    let row =
        |row| frame.columns().iter().map(|column| (column.name().as_str(), json(column.get(row).unwrap()))).collect();
    (0..frame.height()).map(row).collect()
}

/// Rows without their times, which alone may differ between two commands.
pub fn untimed(mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|column, _| !column.starts_with("seconds")));
    rows
}

#[track_caller]
pub fn find<'a>(runs: &'a [Value], id: &str) -> &'a Value {
    runs.iter().find(|run| run["run"] == id).unwrap_or_else(|| panic!("no run {id}"))
}

#[track_caller]
pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(items) => items.values().flat_map(numbers).collect(),
        other => vec![other.as_f64().unwrap_or_else(|| panic!("{other} is no number"))],
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    numbers(value)[0]
}

/// Each entry to within `rtol` of its own size.
#[track_caller]
pub fn assert_close(actual: &Value, expected: &Value, rtol: f64) {
    let (a, b) = (numbers(actual), numbers(expected));
    let is_close = a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| (a - b).abs() <= rtol * b.abs());
    assert!(is_close, "{actual} is not within {rtol:e} of {expected}");
}

pub fn has_gpu() -> bool {
    static DEVICES: LazyLock<Output> = LazyLock::new(|| Scratch::new().oca(&["devices"]));
    // The tests compare with the CPU to many digits.
    let has_f64 = DEVICES.stdout.lines().any(|line| line.starts_with('*') && line.contains("f64"));
    crate::gpu::available(if has_f64 { Ok(()) } else { Err("no adapter has f64".into()) }).is_some()
}

pub fn backends() -> Vec<&'static str> {
    ["cpu"].into_iter().chain(has_gpu().then_some("gpu")).collect()
}

/// The value of an environment variable that `.ci/run` sets. Without it, the test is skipped aloud.
pub fn provided(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok();
    if value.is_none() {
        crate::gpu::skip(&format!("{variable} is not set"));
    }
    value
}
