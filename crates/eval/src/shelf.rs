//! Finished work on disk, by a digest of all that went into it. This is what lets a run resume.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::EvalError;

pub(crate) struct Shelf {
    folder: PathBuf,
    is_read: bool,
}

impl Shelf {
    pub fn open(folder: PathBuf, is_read: bool) -> Result<Self, EvalError> {
        let shelf = Self { folder, is_read };
        // Better to learn now than after the first paid review.
        let probe = std::fs::create_dir_all(&shelf.folder)
            .and_then(|()| tempfile::tempfile_in(&shelf.folder));
        probe.map_err(|error| shelf.unwritable(&error))?;
        Ok(shelf)
    }

    /// What cannot be read is done again.
    pub fn take<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(
            &std::fs::read(self.folder.join(format!("{key}.json")))
                .ok()
                .filter(|_| self.is_read)?,
        )
        .ok()
    }

    pub fn put(&self, key: &str, value: &impl Serialize) -> Result<(), EvalError> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(value)?)?;
            file.persist(self.folder.join(format!("{key}.json")))?;
            Ok(())
        };
        write().map_err(|error| self.unwritable(&error))
    }

    fn unwritable(&self, error: &std::io::Error) -> EvalError {
        EvalError::Input(format!(
            "results cannot be kept in {} ({error}). Name another folder with --out",
            self.folder.display()
        ))
    }
}
