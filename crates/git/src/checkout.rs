//! Files on disk, for a sandbox to copy. Git's own checkout would run filters, so they are written here.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::scratch::Scratch;
use crate::{Blob, Entry, Repository, Result};

const LINK: u32 = 0o120_000;

/// Dropping it removes the files.
pub struct Checkout(Scratch);

/// Relative, inside the tree, and outside `.git` on any file system.
pub fn is_safe_path(path: &str) -> bool {
    path.split('/').all(|part| {
        // macOS passes over some invisible characters in a name, and Windows over final dots and spaces.
        let name = part
            .replace(
                ['\u{200c}', '\u{200d}', '\u{200e}', '\u{200f}', '\u{feff}'],
                "",
            )
            .to_lowercase();
        !matches!(name.trim_end_matches(['.', ' ']), "" | ".git" | "git~1")
    })
}

impl Checkout {
    /// `None` if they come to more than `most_bytes`.
    pub fn of_entries(
        repository: &Repository,
        entries: &[&Entry],
        most_bytes: u64,
    ) -> Result<Option<Self>> {
        let (checkout, mut blobs, mut room) =
            (Self(Scratch::new()?), repository.blobs()?, most_bytes);
        let mut links = Vec::new();
        for entry in entries
            .iter()
            .filter(|entry| is_safe_path(&entry.path) && (entry.is_file() || entry.mode == LINK))
        {
            let content = match blobs.read_bytes(&entry.id, room)? {
                Ok(content) => content,
                Err(Blob::Missing) => continue,
                Err(_) => return Ok(None),
            };
            room -= content.len() as u64;
            if entry.mode == LINK {
                checkout.make_folder_for(&entry.path)?;
                links.push((&entry.path, content));
            } else {
                checkout.write(&entry.path, &content, entry.mode & 0o777)?;
            }
        }
        // Last, when every folder stands, so that nothing is written through one.
        for (path, target) in links {
            std::os::unix::fs::symlink(OsStr::from_bytes(&target), checkout.path().join(path))?;
        }
        Ok(Some(checkout))
    }

    pub fn of_files(files: &BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let checkout = Self(Scratch::new()?);
        for (path, content) in files.iter().filter(|(path, _)| is_safe_path(path)) {
            checkout.write(path, content, 0o644)?;
        }
        Ok(checkout)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    fn make_folder_for(&self, path: &str) -> io::Result<()> {
        fs::create_dir_all(
            self.path()
                .join(path.rsplit_once('/').map_or("", |(folder, _)| folder)),
        )
    }

    fn write(&self, path: &str, content: &[u8], mode: u32) -> io::Result<()> {
        self.make_folder_for(path)?;
        File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(self.path().join(path))?
            .write_all(content)
    }
}
