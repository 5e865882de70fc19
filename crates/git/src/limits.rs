//! Refuses what is too large, before it fills the disk or the memory.

use std::path::Path;
use std::time::Duration;

use deputy_core::settings::LimitSettings;

use crate::command::Git;
use crate::{GitError, Result};

const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(crate) fn check_disk(clone: &Path, limits: &LimitSettings) -> Result<()> {
    // Each fetch makes one pack.
    let packs = std::fs::read_dir(clone.join("objects/pack"))
        .into_iter()
        .flatten()
        .flatten();
    if packs
        .filter_map(|file| file.metadata().ok())
        .map(|file| file.len())
        .sum::<u64>()
        > limits.repository_megabytes << 20
    {
        return Err(GitError::OverLimit(format!(
            "the repository is larger than {} MB. The operator can raise `limits.repository_megabytes`",
            limits.repository_megabytes
        )));
    }
    if rustix::fs::statvfs(clone).is_ok_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) >> 20 < limits.free_disk_megabytes
    }) {
        return Err(GitError::OverLimit(format!(
            "the server's temporary folder has less than {} MB free (`limits.free_disk_megabytes`). The operator can make room, or set TMPDIR",
            limits.free_disk_megabytes
        )));
    }
    Ok(())
}

/// Returns once the clone has passed a limit.
pub(crate) async fn watch_disk(clone: &Path, limits: &LimitSettings) -> GitError {
    loop {
        if let Err(error) = check_disk(clone, limits) {
            return error;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// A small pack can name billions of files, so they are counted as they come.
pub(crate) async fn check_files(
    git: &Git,
    [base, head]: [&str; 2],
    limits: &LimitSettings,
) -> Result<()> {
    for (arguments, most, what, key) in [
        (
            &["ls-tree", "-r", "--name-only", head][..],
            limits.repository_files,
            "repository has",
            "repository_files",
        ),
        (
            &["diff-tree", "-r", "--name-only", base, head],
            limits.changed_files,
            "pull request changes",
            "changed_files",
        ),
    ] {
        if git.has_more_lines(arguments, most).await? {
            return Err(GitError::OverLimit(format!(
                "the {what} more than {most} files. The operator can raise `limits.{key}`"
            )));
        }
    }
    Ok(())
}
