//! A results folder: one writer at a time, whole files only, and never a file that oca did not write.

use std::collections::BTreeSet;
use std::fs::{self, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::store::{TABLES, holds_results};
use crate::error::{Error, Result};

/// A path within the folder, and its content.
pub type File = (String, Vec<u8>);

pub const SUMMARY: &str = "summary.txt";
pub const REPORT: &str = "report.html";
pub const FIGURES: &str = "figures";

pub struct Folder {
    pub path: PathBuf,
    /// For the lock, the saved runs, the list of oca's files, and files on their way in.
    pub(super) private: PathBuf,
    _lock: fs::File,
}

impl Folder {
    /// Waits for other commands to leave the folder. Shards, which only add saved runs, may `share` it.
    pub fn lock(path: &Path, share: bool, on_wait: impl FnOnce()) -> Result<Self> {
        let private = path.join(".oca");
        require_free(path, TABLES.into_iter().chain([SUMMARY, REPORT]))?;
        let lock = || {
            fs::create_dir_all(&private)?;
            let lock =
                fs::File::options().create(true).truncate(false).read(true).write(true).open(private.join("lock"))?;
            match if share { lock.try_lock_shared() } else { lock.try_lock() } {
                Err(TryLockError::WouldBlock) => {
                    on_wait();
                    if share { lock.lock_shared() } else { lock.lock() }?;
                }
                // Some cluster file systems have no locks. Every file is still written whole.
                Err(TryLockError::Error(cause)) if cause.kind() != ErrorKind::Unsupported => return Err(cause),
                _ => {}
            }
            Ok(lock)
        };
        let lock =
            lock().map_err(|cause| Error::file("write to", path, cause).help("choose another folder with `--out`"))?;
        Ok(Self { path: path.into(), private, _lock: lock })
    }

    /// Writes every file before it moves any into place. With `replaces_all`, oca's other files there are removed.
    pub fn publish(&self, files: &[File], replaces_all: bool) -> Result<()> {
        let names: BTreeSet<_> = files.iter().map(|(name, _)| name.clone()).collect();
        require_free(&self.path, names.iter().map(String::as_str))?;
        let (staging, earlier) = (self.private.join("staging"), listed(&self.path));
        // Adding to a copy that has no list must not disown its other files.
        let (keeps_list, earlier) = (replaces_all || earlier.is_some(), earlier.unwrap_or_default());
        let list = |names: Vec<&str>| match keeps_list {
            true => write_whole(&self.private.join(LIST), names.join("\n").as_bytes()),
            false => Ok(()),
        };
        // A killed command may have left it behind.
        let _ = fs::remove_dir_all(&staging);
        let stage = || {
            fs::create_dir(&staging)?;
            files
                .iter()
                .enumerate()
                .try_for_each(|(index, (_, content))| fs::write(staging.join(index.to_string()), content))
        };
        let staged = stage().map_err(|cause| Error::file("write the results to", &self.path, cause));
        let moved = staged.and_then(|()| list(names.union(&earlier).map(String::as_str).collect())).and_then(|()| {
            files.iter().enumerate().try_for_each(|(index, (name, _))| {
                let path = self.path.join(name);
                let moved = fs::create_dir_all(path.parent().unwrap_or(&self.path))
                    .and_then(|()| fs::rename(staging.join(index.to_string()), &path));
                moved.map_err(|cause| Error::file("write", &path, cause))
            })
        });
        let _ = fs::remove_dir_all(&staging);
        moved?;
        if replaces_all && !earlier.is_subset(&names) {
            earlier.difference(&names).for_each(|stale| drop(fs::remove_file(self.path.join(stale))));
            list(names.iter().map(String::as_str).collect())?;
        }
        Ok(())
    }
}

const LIST: &str = "files";

/// The files that oca wrote, where the folder has their list.
fn listed(folder: &Path) -> Option<BTreeSet<String>> {
    let is_inside =
        |name: &&str| Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
    Some(fs::read_to_string(folder.join(".oca").join(LIST)).ok()?.lines().filter(is_inside).map(String::from).collect())
}

fn require_free<'a>(folder: &Path, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    // A copy of the results may have come without its hidden folder.
    let (own, is_copy) = (listed(folder), std::cell::LazyCell::new(|| holds_results(folder)));
    let is_own = |name: &str| own.as_ref().map_or_else(|| *is_copy, |own| own.contains(name));
    match names.find(|name| folder.join(name).exists() && !is_own(name)) {
        Some(name) => {
            Err(Error::new(format!("{} is not oca's, and would be overwritten", folder.join(name).display()))
                .help("move it, or choose another folder with `--out`"))
        }
        None => Ok(()),
    }
}

/// Writes a file beside its place and then moves it there, so that a failure leaves the old one.
pub fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(content))
}

pub fn write_with(path: &Path, fill: impl FnOnce(&mut fs::File) -> std::io::Result<()>) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = new_file(folder, ".oca-")?;
        fill(file.as_file_mut())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::file("write", path, cause))
}

/// A file with a name of its own and the usual permissions, where a temporary file's are private.
pub(super) fn new_file(folder: &Path, prefix: &str) -> std::io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).make_in(folder, |path| fs::File::create_new(path))
}
