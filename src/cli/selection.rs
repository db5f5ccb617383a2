//! The options that choose an experiment and change it, and where its results then go.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::console;
use crate::error::Result;
use crate::experiment::Experiment;
use crate::experiment::methods::Methods;
use crate::experiment::overrides::Override;
use crate::experiment::settings::Backend;
use crate::pipeline::Plan;
use crate::pipeline::tasks::Shard;
use crate::pipeline::used::word;
use crate::results::folder::Folder;

#[derive(clap::Args, Default)]
pub struct Selection {
    /// The experiment, a TOML file
    pub file: PathBuf,
    /// Use this backend for every run
    #[arg(long)]
    pub backend: Option<Backend>,
    /// Change one field in every run that uses it, such as stop.iterations=10
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Override>,
    /// Keep only the runs with this name or id
    #[arg(long, value_name = "NAME")]
    pub only: Vec<String>,
}

impl Selection {
    pub fn open(&self, methods: &Methods) -> Result<Experiment> {
        let backend = self.backend.map(|backend| format!("backend={}", word(backend)).parse()).transpose()?;
        let overrides: Vec<_> = self.set.iter().cloned().chain(backend).collect();
        let mut experiment = Experiment::open(&self.file, &overrides, methods)?;
        experiment.keep_only(&self.only)?;
        Ok(experiment)
    }

    /// The options, as another `oca` would be given them.
    pub fn options(&self) -> Vec<String> {
        let backend = self.backend.map(|backend| format!("--backend={}", word(backend)));
        let edits = self.set.iter().map(|edit| format!("--set={}", edit.text));
        backend.into_iter().chain(edits).chain(self.only.iter().map(|name| format!("--only={name}"))).collect()
    }

    /// `DIR/results/NAME`, with the options in the name so that they never replace the file's own results.
    pub fn results_folder(&self) -> PathBuf {
        let changes: String = (self.options().iter())
            .map(|option| ["--backend=", "--set=", "--"].iter().find_map(|start| option.strip_prefix(start)))
            .map(|change| format!("-{}", change.unwrap_or_default()))
            .collect();
        let is_safe = |c: &char| c.is_ascii_alphanumeric() || "._-=".contains(*c);
        let mut safe: String = changes.chars().filter(is_safe).take(80).collect();
        if safe != changes {
            safe += &format!("-{:08x}", xxhash_rust::xxh3::xxh3_64(changes.as_bytes()) as u32);
        }
        // Another experiment may have that very name.
        while !safe.is_empty() && beside(&self.file, "", &format!("{safe}.toml")).exists() {
            safe.push('_');
        }
        beside(&self.file, "results", &safe)
    }
}

/// `DIR/folder/NAME` and then `suffix`, for the experiment `DIR/NAME.toml`.
pub fn beside(experiment: &Path, folder: &str, suffix: &str) -> PathBuf {
    let name = OsString::from_iter([experiment.file_stem().unwrap_or_default(), suffix.as_ref()]);
    experiment.with_file_name(folder).join(name)
}

pub fn prepare<'a>(experiment: &'a Experiment, methods: &'a Methods, shard: Option<Shard>) -> Result<Plan<'a>> {
    console::with_progress("reading the data and finding each optimum", |_| Plan::new(experiment, methods, shard))
}

pub fn lock(path: &Path, share: bool) -> Result<Folder> {
    Folder::lock(path, share, || console::say(format!("waiting for another oca to finish with {}", path.display())))
}
