//! The operator's settings for repairs, and for the sandbox in which they run code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Pattern;
use super::check::Problem;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FixSettings {
    /// Patches that the static path asks for.
    #[schemars(range(min = 1, max = 10))]
    pub candidates: usize,
    /// Scripts, and then patches, that the dynamic path tries.
    #[schemars(range(min = 1, max = 20))]
    pub attempts: usize,
    /// As `FORGE/owner/name`. There, a patch may become a branch and a pull request.
    pub pull_requests: Vec<Pattern>,
}

impl Default for FixSettings {
    fn default() -> Self {
        Self {
            candidates: 3,
            attempts: 4,
            pull_requests: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSettings {
    pub enabled: bool,
    /// Folders to mount read-only, beside the system's programs.
    pub toolchain: Vec<PathBuf>,
    pub environment: BTreeMap<String, String>,
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_secs: u64,
    #[schemars(range(min = 32))]
    pub memory_megabytes: u64,
    /// Threads count too.
    #[schemars(range(min = 8))]
    pub processes: u64,
    #[schemars(range(min = 1, max = 1_000_000))]
    pub output_kilobytes: u64,
    #[schemars(range(min = 1))]
    pub disk_megabytes: u64,
    pub language_servers: BTreeMap<String, LanguageServerSettings>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct LanguageServerSettings {
    pub command: Vec<String>,
    pub extensions: Vec<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            toolchain: Vec::new(),
            environment: BTreeMap::new(),
            timeout_secs: 300,
            memory_megabytes: 2048,
            processes: 256,
            output_kilobytes: 4096,
            disk_megabytes: 1024,
            language_servers: BTreeMap::new(),
        }
    }
}

impl SandboxSettings {
    pub(super) fn problems(&self, data_dir: &Path) -> Vec<Problem> {
        let private = [
            std::path::absolute(data_dir).unwrap_or_default(),
            std::env::temp_dir(),
            "/proc".into(),
        ];
        let folders = self.toolchain.iter().filter_map(|folder| {
            let why = if !folder.is_absolute()
                || folder.components().any(|part| part.as_os_str() == "..")
            {
                "is not an absolute path"
            } else if private.iter().any(|private| private.starts_with(folder)) {
                "would show scripts the server's own data. Name a narrower folder"
            } else {
                return None;
            };
            Some(Problem::new(
                "sandbox.toolchain",
                format!("names {}, which {why}", folder.display()),
            ))
        });
        let servers = self
            .language_servers
            .iter()
            .filter(|(_, server)| server.command.is_empty());
        folders
            .chain(servers.map(|(name, _)| {
                Problem::new(
                    format!("sandbox.language_servers.{name}.command"),
                    "is empty; write the program and its arguments",
                )
            }))
            .collect()
    }
}
