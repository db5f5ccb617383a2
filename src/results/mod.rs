//! What an experiment yields: its records, their files, its summary, and comparisons of them.

pub mod changes;
pub mod diff;
pub mod folder;
pub mod groups;
pub mod journal;
pub mod records;
pub mod snapshot;
pub mod store;
pub mod summary;
mod table;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use records::{ProblemRecord, Record};

pub struct Results {
    pub provenance: Provenance,
    pub problems: Vec<ProblemRecord>,
    /// In the file's order.
    pub runs: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub oca_version: String,
    pub title: String,
    /// The experiment file's text.
    pub experiment: String,
    /// The options that changed it.
    pub overrides: Vec<String>,
    /// By dataset.
    pub data_hashes: BTreeMap<String, String>,
    pub device: String,
}

impl Results {
    pub fn has_failed_inspection(&self) -> bool {
        self.problems.iter().any(|problem| problem.has_failed_inspection)
    }

    /// Each problem with its runs.
    pub fn by_problem(&self) -> Vec<(&ProblemRecord, Vec<&Record>)> {
        let mut runs = std::collections::HashMap::<_, Vec<_>>::new();
        self.runs.iter().for_each(|run| runs.entry(&run.head.problem).or_default().push(run));
        self.problems.iter().map(|problem| (problem, runs.remove(&problem.problem).unwrap_or_default())).collect()
    }
}
