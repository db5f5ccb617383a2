//! Runs saved as they end, for `--resume`. Each command appends to a file of its own.
//!
//! An entry is its length, its hash, and the run's key and result. Reading stops at the first that is torn.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use super::folder::{Folder, new_file};
use super::records::RunResult;
use crate::error::{Error, Result};

/// A hash of all that a run's result depends on.
pub type Key = u128;

const PREFIX: &str = "runs-";

pub struct Journal<'a> {
    folder: &'a Folder,
    /// Made with the first entry.
    own: Mutex<Option<(fs::File, PathBuf)>>,
}

impl<'a> Journal<'a> {
    pub fn new(folder: &'a Folder) -> Self {
        Self { folder, own: Mutex::default() }
    }

    pub fn save(&self, key: Key, result: &RunResult) -> Result<()> {
        let failure = |cause: &dyn std::fmt::Display| {
            Error::file("save a run in", &self.folder.path, cause)
                .help("the runs before it are saved: go on with `--resume`")
        };
        let body = postcard::to_stdvec(&(key, result)).map_err(|cause| failure(&cause))?;
        let entry = [&(body.len() as u64).to_le_bytes()[..], &xxh3_64(&body).to_le_bytes(), &body].concat();
        let mut own = self.own.lock().map_err(|cause| failure(&cause))?;
        let mut append = || match &mut *own {
            Some((file, _)) => file.write_all(&entry),
            None => own.insert(new_file(&self.folder.private, PREFIX)?.keep()?).0.write_all(&entry),
        };
        append().map_err(|cause| failure(&cause))
    }

    /// Oldest first.
    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder.private).into_iter().flatten().flatten();
        let mut files: Vec<_> =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)).collect();
        files.sort_by_cached_key(|entry| entry.metadata().and_then(|file| file.modified()).ok());
        files.iter().map(fs::DirEntry::path).collect()
    }

    /// The newest saved result of each wanted key.
    pub fn restore(&self, wanted: &HashSet<Key>) -> Result<HashMap<Key, RunResult>> {
        let mut found = HashMap::new();
        for path in self.files() {
            let bytes = fs::read(&path).map_err(|cause| Error::file("read", &path, cause))?;
            let mut rest = &bytes[..];
            let bodies = std::iter::from_fn(|| {
                let (length, after) = rest.split_first_chunk()?;
                let (hash, after) = after.split_first_chunk()?;
                let (body, after) = after.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
                rest = after;
                (xxh3_64(body) == u64::from_le_bytes(*hash)).then_some(body)
            });
            let is_wanted =
                |body: &&[u8]| postcard::take_from_bytes(body).is_ok_and(|(key, _): (Key, _)| wanted.contains(&key));
            found.extend(
                bodies.filter(is_wanted).filter_map(|body| postcard::from_bytes::<(Key, RunResult)>(body).ok()),
            );
        }
        Ok(found)
    }

    /// Removes what other commands saved.
    pub fn forget_others(&self) {
        let own = self.own.lock().ok().and_then(|own| Some(own.as_ref()?.1.file_name()?.to_owned()));
        self.files()
            .iter()
            .filter(|path| path.file_name() != own.as_deref())
            .for_each(|path| drop(fs::remove_file(path)));
    }
}
