//! The `[dataset.NAME]` tables, and the datasets that they describe.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Table;

use super::source::{decode, keys, unknown_key};
use crate::data::Dataset;
use crate::data::generate::Generate;
use crate::error::{Error, Result, require};
use crate::load::Reading;

/// Where a dataset's rows come from, and what is done to them.
#[derive(Deserialize, JsonSchema)]
pub struct Recipe {
    /// Synthetic data, such as `{ rows = 1000, weights = [2, -1], noise = 0.5 }`.
    generate: Option<Generate>,
    /// A file of delimited text, Parquet, xlsx or LIBSVM, relative to the experiment.
    pub path: Option<PathBuf>,
    /// The name of another dataset.
    from: Option<String>,
    /// Keeps this many of the first rows.
    #[serde(default, deserialize_with = "crate::math::digits::some_whole")]
    head: Option<usize>,
    /// Adds the powers of each feature up to this one.
    degree: Option<u32>,
    /// The share of the rows that is held out, between 0 and 1.
    test: Option<f64>,
}

pub struct Described {
    pub recipe: Recipe,
    reading: Reading,
}

impl Described {
    pub fn new(table: &Table, names: &[&String]) -> Result<Self> {
        let [own, of_files] =
            [keys::<Recipe>(), keys::<Reading>()].map(|keys| keys.into_iter().map(|(key, _)| key).collect::<Vec<_>>());
        for key in table.keys().filter(|key| !own.contains(key)) {
            if super::Settings::KEYS.contains(&key.as_str()) || key == "sweep" {
                return Err(Error::setting(
                    key,
                    format!("`{key}` is a run's setting, and here it falls inside a dataset's table"),
                )
                .help("move it above the first table, or into a `[[run]]`"));
            }
            if !of_files.contains(key) {
                return Err(unknown_key(key, &[&own[..], &of_files[..]].concat()));
            }
            require!(table.contains_key("path"), key, "`{key}` is for a dataset that has a `path`");
        }
        let (recipe, reading) = (decode::<Recipe>(table.clone())?, decode(table.clone())?);
        if ["generate", "path", "from"].iter().filter(|key| table.contains_key(**key)).count() != 1 {
            return Err(Error::new("a dataset has exactly one of `generate`, `path` and `from`"));
        }
        if let Some(from) = recipe.from.as_ref().filter(|from| !names.contains(from)) {
            return Err(Error::setting("from", format!("there is no dataset `{from}`")).suggest(from, names));
        }
        Ok(Self { recipe, reading })
    }
}

/// Makes each dataset once, when it is first asked for.
pub struct Loader<'a> {
    pub described: &'a IndexMap<String, Described>,
    pub folder: &'a Path,
    pub loaded: HashMap<&'a str, Dataset>,
}

impl<'a> Loader<'a> {
    /// An error's key starts with the name of the dataset at fault.
    pub fn load(&mut self, name: &'a str) -> Result<Dataset> {
        let mut chain = vec![name];
        while let Some(from) = self.described[chain[chain.len() - 1]].recipe.from.as_deref() {
            require!(
                chain.len() <= self.described.len(),
                &format!("{name}.from"),
                "following `from` leads in a circle, through `{from}`"
            );
            chain.push(from);
        }
        for name in chain.into_iter().rev() {
            if !self.loaded.contains_key(name) {
                let dataset = self.make(&self.described[name]).map_err(|error| {
                    let key = format!("{name}.{}", error.key().unwrap_or_default());
                    error.with_key(&key)
                })?;
                self.loaded.insert(name, dataset);
            }
        }
        Ok(self.loaded[name].clone())
    }

    fn make(&self, Described { recipe, reading }: &Described) -> Result<Dataset> {
        let mut dataset = match (&recipe.generate, &recipe.path, &recipe.from) {
            (Some(generate), ..) => generate.dataset()?,
            (_, Some(path), _) => reading.dataset(self.folder.join(path))?,
            (.., from) => self.loaded[from.as_deref().unwrap_or_default()].clone(),
        };
        require!(
            recipe.test.is_none() || dataset.held_out.is_none(),
            "test",
            "the dataset that this comes from holds rows out already"
        );
        if let Some(rows) = recipe.head {
            dataset = dataset.head(rows)?;
        }
        dataset = dataset.with_degree(recipe.degree.unwrap_or(1)).map_err(|error| error.or_key("degree"))?;
        recipe.test.map_or(Ok(dataset.clone()), |share| dataset.with_test(share))
    }
}
