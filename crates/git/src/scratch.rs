//! Temporary folders that do not outlive their process, even one that was killed.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "deputy-clone-";

/// The lock on the folder tells a live one from a leftover: the system frees it when we die.
#[derive(Debug)]
pub(crate) struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Self::inside(&std::env::temp_dir())
    }

    fn inside(parent: &Path) -> io::Result<Self> {
        loop {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
            // Another process may sweep the folder away before we hold its lock.
            let lock = match File::open(folder.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock()?;
            if folder.path().exists() {
                return Ok(Self {
                    folder,
                    _lock: lock,
                });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the folders of processes that died, and returns how many there were.
pub fn remove_abandoned_clones() -> usize {
    remove_abandoned(&std::env::temp_dir())
}

fn remove_abandoned(parent: &Path) -> usize {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .filter(|entry| {
            File::open(entry.path()).is_ok_and(|folder| {
                folder.try_lock().is_ok() && std::fs::remove_dir_all(entry.path()).is_ok()
            })
        })
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_of_ours_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::inside(parent.path()).unwrap();
        std::fs::create_dir_all(parent.path().join("deputy-clone-dead/objects")).unwrap();
        std::fs::create_dir(parent.path().join("other")).unwrap();

        assert_eq!(remove_abandoned(parent.path()), 1);
        assert!(live.path().exists());
        drop(live);
        assert_eq!(std::fs::read_dir(parent.path()).unwrap().count(), 1);
    }
}
