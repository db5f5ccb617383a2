//! `oca new`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::experiment::settings::Settings;
use crate::load::Reading;
use crate::objective::loss::Loss;
use crate::optimizer::stop::Stop;

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../experiments/", $name, ".toml")))),*]
    };
}

const SHIPPED: [(&str, &str); 14] = shipped!(
    "part1a",
    "part1b",
    "part1c",
    "part1d",
    "part2a",
    "part2b",
    "part2c",
    "part2d",
    "multivariate",
    "rosenbrock",
    "logistic",
    "lasso",
    "test-functions",
    "study"
);

#[derive(clap::Args)]
pub struct New {
    /// The experiment file to write. It must not exist
    file: PathBuf,
    /// Copy one of the experiments that come with oca
    #[arg(long, value_name = "NAME", value_parser = SHIPPED.map(|(name, _)| name), conflicts_with_all = ["data", "Reading"])]
    like: Option<String>,
    /// Fit this file: delimited text, Parquet, xlsx or LIBSVM [default: generated data]
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Reading the data")]
    reading: Reading,
}

impl New {
    pub fn execute(self) -> Result<()> {
        let exists = || Error::new(format!("{} exists already", self.file.display())).help("choose another name");
        if self.file.exists() {
            return Err(exists());
        }
        let folder = self.file.parent().unwrap_or(&self.file);
        let keys = toml::Table::try_from(&self.reading).map_err(Error::new)?;
        let text = match (SHIPPED.iter().find(|(name, _)| Some(*name) == self.like.as_deref()), &self.data) {
            (Some((_, text)), _) => text.to_string(),
            (None, Some(data)) => {
                let dataset =
                    console::with_progress("reading the data", |_| self.reading.dataset(data)).map_err(|error| {
                        error.more_help("`oca new` takes a dataset's keys as options, such as `--target`")
                    })?;
                dataset.remarks.iter().for_each(console::say);
                for_file(&dataset, &relative(data, folder)?, keys)
            }
            (None, None) if keys.is_empty() => {
                let source = "generate = { rows = 10_000, weights = [2, -1, 0.5], correlation = 0.5, noise = 1 }\n";
                template("A linear fit, by four methods", source, Shape::default())
            }
            (None, None) => return Err(Error::new("the options for reading a file need `--data`")),
        };
        let write = || {
            std::fs::create_dir_all(folder)?;
            std::fs::File::create_new(&self.file)?.write_all(text.as_bytes())
        };
        write().map_err(|cause| Error::file("write", &self.file, cause))?;
        let name = self.file.to_string_lossy();
        console::say(format!("wrote {name}. Next: oca run {}", shlex::try_quote(&name).unwrap_or(name.clone())));
        Ok(())
    }
}

/// A path that was typed in the working folder, as an experiment in `folder` must give it.
fn relative(path: &Path, folder: &Path) -> Result<PathBuf> {
    if path.is_absolute() || folder.as_os_str().is_empty() {
        return Ok(path.into());
    }
    // Links are resolved, since `..` leads out of a link's target.
    let resolved = || std::fs::create_dir_all(folder).and_then(|()| Ok([path.canonicalize()?, folder.canonicalize()?]));
    let [path, folder] = resolved().map_err(|cause| Error::file("write in", folder, cause))?;
    Ok(pathdiff::diff_paths(&path, folder).unwrap_or(path))
}

#[derive(Clone, Copy, Default)]
struct Shape {
    has_labels: bool,
    /// Too many features to factor quickly.
    is_wide: bool,
    /// Separable labels have no best fit without a penalty.
    needs_penalty: bool,
    is_large: bool,
}

fn for_file(dataset: &Dataset, path: &Path, keys: toml::Table) -> String {
    let (targets, features) = (dataset.matrix.targets(), dataset.features.len());
    let other = targets.iter().find(|target| **target != targets[0]);
    let has_labels =
        other.is_some_and(|other| targets.len() > 2 && targets.iter().all(|y| [targets[0], *other].contains(y)));
    let has_optimum = || {
        let look = Settings::new("gd").loss(Loss::Logistic).stop(Stop { iterations: Some(0), ..Stop::default() });
        features < dataset.rows() && crate::fit(dataset, &look).is_ok_and(|start| start.gap.is_some())
    };
    let shape = Shape {
        has_labels,
        is_wide: features > 1000,
        needs_penalty: has_labels && !has_optimum(),
        is_large: dataset.matrix.entries() > 5_000_000 || features > 1000,
    };
    let title = format!("{} in {}", dataset.target, path.file_name().unwrap_or_default().display());
    let source = toml::Table::from_iter([("path".into(), (&*path.to_string_lossy()).into())].into_iter().chain(keys));
    template(&title, &source.to_string(), shape)
}

fn template(title: &str, source: &str, Shape { has_labels, is_wide, needs_penalty, is_large }: Shape) -> String {
    let title = toml::Value::from(title);
    let loss = if has_labels { "loss = \"logistic\" # The target has two values.\n" } else { "" };
    let ridge = match needs_penalty {
        true => "l2 = 0.01 # The classes are separable, so without this penalty no finite weights are best.",
        false => "# l2 = 0.01 # A ridge penalty.",
    };
    let first = match (has_labels, is_wide) {
        (_, true) => "method = \"cg\"",
        (true, false) => "method = \"newton\"",
        (false, false) => "method = \"closed-form\" # The exact least-squares fit.",
    };
    let [steps, epochs] = if is_large { ["stop = { iterations = 200 }\n", "stop = { epochs = 3 }\n"] } else { [""; 2] };
    format!(
        "# `oca run` runs this file, and `oca plan` previews it.
title = {title}

# Settings up here are defaults for every run.
{loss}scale = \"standard\" # Methods work on standardised features. Parameters are reported in your units.
{ridge}
# backend = \"gpu\"

[dataset.main]
{source}# test = 0.2 # Holds out a fifth of the rows, and reports the loss on them.

[[run]]
{first}

[[run]]
method = \"lbfgs\"

[[run]]
method = \"gd\"
{steps}# sweep.step_size = [0.01, 0.1, \"exact\"] # A run for each.

[[run]]
method = \"sgd\"
{epochs}"
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_experiment_in_the_repository_is_shipped() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/experiments")).unwrap();
        let files =
            files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|e| e == "toml"));
        assert_eq!(files.count(), super::SHIPPED.len());
    }
}
