//! Compares two trees.
//!
//! Git names the files and finds the edits, so that our hunks are the forge's. The text comes
//! from the blobs, so that neither encodings nor `.gitattributes` can hide any of it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use deputy_core::diff::{Change, Edit, EditList, FileDiff, FileStatus, SkippedFile};
use deputy_core::file_kind::{self, MAX_FILE_BYTES, SkipReason};
use deputy_core::settings::PathPatterns;
use deputy_core::text::Text;

use crate::{Blob, BlobReader, GitError, Repository, Result};

/// Edits, by "old blob..new blob".
type EditsByBlobs = HashMap<String, Vec<Edit>>;

struct Entry {
    old: Version,
    new: Version,
}

struct Version {
    mode: String,
    blob: String,
    path: String,
}

impl Version {
    fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

impl Repository {
    /// What `head` changes against `base`, with renames. Every changed path is read or skipped.
    pub fn change(&self, base: &str, head: &str, ignored: &PathPatterns) -> Result<Change> {
        self.change_within(base, head, ignored, &|_| true)
    }

    /// The same, as if nothing but the wanted paths had changed.
    pub fn change_within(
        &self,
        base: &str,
        head: &str,
        ignored: &PathPatterns,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Change> {
        let listing = self.git.bytes(&[
            "diff-tree",
            "-r",
            "-z",
            "-M",
            "-l4000",
            "--no-abbrev",
            "--ignore-submodules=none",
            base,
            head,
        ])?;
        let mut entries = parse_listing(&String::from_utf8_lossy(&listing));
        entries.retain(|entry| is_wanted(&entry.new.path));
        let edits = if entries.iter().any(|entry| entry.old.is_file()) {
            self.edits(base, head)?
        } else {
            EditsByBlobs::new()
        };
        let mut blobs = self.blobs()?;
        let mut change = Change::default();
        for entry in entries {
            let mut read = |read_locks: bool| -> Result<std::result::Result<FileDiff, SkipReason>> {
                let status = match (entry.old.is_file(), entry.new.is_file()) {
                    (false, _) => FileStatus::Added,
                    (_, false) => FileStatus::Deleted,
                    _ if entry.old.path != entry.new.path => FileStatus::Renamed,
                    _ => FileStatus::Modified,
                };
                let edits = edits
                    .get(&format!("{}..{}", entry.old.blob, entry.new.blob))
                    .filter(|edits| !edits.is_empty());
                let texts = read_versions(&entry, ignored, read_locks, &mut blobs)?;
                Ok(texts.map(|(old, new)| {
                    FileDiff::new(
                        entry.new.path.clone(),
                        entry.old.path.clone(),
                        status,
                        old,
                        new,
                        edits.map(Vec::as_slice),
                    )
                }))
            };
            match read(false)? {
                Ok(mut file) => {
                    file.old_blob = entry.old.is_file().then(|| entry.old.blob.clone());
                    change.files.push(file)
                }
                Err(reason) => {
                    if reason == SkipReason::LockFile {
                        change.lock_files.extend(read(true)?);
                    }
                    change.skipped.push(SkippedFile {
                        path: entry.new.path,
                        reason,
                    });
                }
            }
        }
        Ok(change)
    }

    /// Files that git calls binary get no entry; `FileDiff` compares those that are text after all.
    fn edits(&self, base: &str, head: &str) -> Result<EditsByBlobs> {
        let git = self
            .git
            .clone()
            .env("GIT_ATTR_SOURCE", self.empty_tree()?)
            .config("core.bigFileThreshold", MAX_FILE_BYTES.to_string());
        let mut command = git.command(&[
            "diff-tree",
            "-r",
            "-p",
            "-M",
            "-l4000",
            "--full-index",
            "--indent-heuristic",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            base,
            head,
        ]);
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(GitError::NotInstalled)?;
        let edits = parse_patch(BufReader::new(process.stdout.take().expect("piped above")));
        Ok(if process.wait()?.success() {
            edits?
        } else {
            EditsByBlobs::new()
        })
    }
}

fn parse_listing(listing: &str) -> Vec<Entry> {
    let mut fields = listing.split('\0');
    std::iter::from_fn(|| {
        let facts: Vec<&str> = fields.next()?.strip_prefix(':')?.split(' ').collect();
        let &[old_mode, new_mode, old_blob, new_blob, status] = facts.as_slice() else {
            return None;
        };
        let old_path = fields.next()?;
        let new_path = if status.starts_with('R') {
            fields.next()?
        } else {
            old_path
        };
        let version = |mode: &str, blob: &str, path: &str| Version {
            mode: mode.to_owned(),
            blob: blob.to_owned(),
            path: path.to_owned(),
        };
        Some(Entry {
            old: version(old_mode, old_blob, old_path),
            new: version(new_mode, new_blob, new_path),
        })
    })
    .collect()
}

fn parse_patch(patch: impl BufRead) -> std::io::Result<EditsByBlobs> {
    let mut files: Vec<(String, EditList)> = Vec::new();
    let mut in_hunks = false;
    for line in patch.split(b'\n') {
        let line = line?;
        if line.starts_with(b"diff ") {
            in_hunks = false;
        } else if let Some(blobs) = line.strip_prefix(b"index ") {
            let blobs = String::from_utf8_lossy(blobs);
            files.push((
                blobs.split(' ').next().unwrap_or_default().to_owned(),
                EditList::default(),
            ));
        } else if let Some((_, edits)) = files.last_mut() {
            match line.first() {
                Some(b'@') => {
                    let header = String::from_utf8_lossy(&line);
                    let mut sides = header.split(' ').skip(1).map(parse_hunk_side);
                    if let (Some(Some(old)), Some(Some(new))) = (sides.next(), sides.next()) {
                        edits.start_hunk(old, new);
                        in_hunks = true;
                    }
                }
                Some(b'-') if in_hunks => edits.remove(),
                Some(b'+') if in_hunks => edits.add(),
                Some(b' ') | None if in_hunks => edits.keep(),
                _ => {}
            }
        }
    }
    Ok(files
        .into_iter()
        .map(|(blobs, edits)| (blobs, edits.finish()))
        .collect())
}

/// Reads "-12,3" or "+12".
fn parse_hunk_side(side: &str) -> Option<(u32, u32)> {
    let side = side.get(1..)?;
    let (start, length) = side.split_once(',').unwrap_or((side, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

fn read_versions(
    entry: &Entry,
    ignored: &PathPatterns,
    is_lock_file: bool,
    blobs: &mut BlobReader,
) -> Result<std::result::Result<(Text, Text), SkipReason>> {
    let Entry { old, new } = entry;
    let deleted = new.mode == "000000";
    let by_name = match if deleted { &*old.mode } else { &*new.mode } {
        "160000" => Some(SkipReason::Submodule),
        "120000" => Some(SkipReason::SymbolicLink),
        _ if old.blob == new.blob && old.path == new.path => Some(SkipReason::ModeChange),
        _ => ignored
            .matching(&new.path)
            .map(|pattern| SkipReason::Ignored {
                pattern: pattern.to_owned(),
            }),
    };
    if let Some(reason) =
        by_name.or_else(|| file_kind::skip_by_path(&new.path).filter(|_| !is_lock_file))
    {
        return Ok(Err(reason));
    }

    let mut read = |version: &Version| -> Result<std::result::Result<Text, SkipReason>> {
        if !version.is_file() {
            return Ok(Ok(Text::default()));
        }
        match blobs.read(&version.blob)? {
            Blob::Text(text) => Ok(Ok(text)),
            Blob::Binary => Ok(Err(SkipReason::Binary)),
            Blob::TooLarge { bytes } => Ok(Err(SkipReason::TooLarge { bytes })),
            Blob::Missing => Err(GitError::Failed {
                action: "cat-file".to_owned(),
                detail: format!(
                    "this copy of the repository lacks the content of {}; fetch it whole",
                    version.path
                ),
            }),
        }
    };
    let (old_text, new_text) = match (read(old)?, read(new)?) {
        (_, Err(reason)) => return Ok(Err(reason)),
        (Err(reason), _) if deleted => return Ok(Err(reason)),
        (old, Ok(new)) => (old.unwrap_or_default(), new),
    };
    let by_content = |text: &Text| {
        file_kind::skip_by_content(&new.path, text.as_str()).filter(|_| !is_lock_file)
    };
    let reason = match by_content(if deleted { &old_text } else { &new_text }) {
        // Adding a notice to a file that people wrote must not hide the rest of the edit.
        Some(SkipReason::Generated) if old.is_file() && by_content(&old_text).is_none() => None,
        reason => reason,
    };
    Ok(reason.map_or(Ok((old_text, new_text)), Err))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        /// The lines look like a patch's own headers, to tempt the parser.
        #[test]
        fn parsed_edits_turn_the_old_text_into_the_new(
            old in "((a|b|-- x|\\+\\+ y|@@ -1 \\+1 @@|index 1\\.\\.2|diff z|)\n){0,30}a?",
            new in "((a|b|-- x|\\+\\+ y|@@ -1 \\+1 @@|index 1\\.\\.2|diff z|)\n){0,30}b?",
        ) {
            let patch = format!("diff --git a/f b/f\nindex o..n 100644\n{}", diffy::create_patch(&old, &new));
            let edits = parse_patch(patch.as_bytes()).unwrap().remove("o..n").unwrap();
            let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
            let mut lines: Vec<&str> = old.split_inclusive('\n').collect();
            for Edit { old, new } in edits.into_iter().rev() {
                let added = &new_lines[new.start as usize - 1..new.end as usize - 1];
                lines.splice(old.start as usize - 1..old.end as usize - 1, added.iter().copied());
            }
            prop_assert_eq!(lines.concat(), new);
        }
    }
}
