//! Starts git in a known state.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use deputy_core::text::shorten;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::scratch::Scratch;
use crate::{GitError, Result};

/// Git gets no other variable: some would redirect it, and ours hold secrets.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
];

const FIXED_CONFIG: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.attributesFile", "/dev/null"),
    ("credential.helper", ""),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// Given a bare name and a new environment, Rust copies this whole process to start it.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_program = |path: &PathBuf| {
        path.is_absolute()
            && path.is_file()
            && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
    };
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("git"))
        .find(is_program)
        .unwrap_or_else(|| "git".into())
});

#[derive(Clone)]
pub(crate) struct Git {
    directory: PathBuf,
    config: Vec<(String, String)>,
    environment: Vec<(&'static str, OsString)>,
}

impl Git {
    pub fn new(directory: &Path) -> Self {
        let config = FIXED_CONFIG
            .iter()
            .map(|&(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        Self {
            directory: directory.to_owned(),
            config,
            environment: Vec::new(),
        }
    }

    /// Settings travel in the environment, which keeps credentials out of arguments and files.
    pub fn config(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        self.text(&["rev-parse", "--path-format=absolute", "--git-path", name])
            .map(PathBuf::from)
    }

    /// Reads the same objects, but keeps its index and new objects in `scratch`. Paths start at the root.
    pub fn writing_to(&self, scratch: &Scratch) -> Result<Self> {
        let objects = scratch.path().join("objects");
        std::fs::create_dir_all(objects.join("info"))?;
        std::fs::write(
            objects.join("info/alternates"),
            self.path_of("objects")?.as_os_str().as_encoded_bytes(),
        )?;
        let at_root = Self {
            directory: self
                .directory
                .join(self.text(&["rev-parse", "--show-cdup"])?),
            ..self.clone()
        };
        Ok(at_root
            .env("GIT_INDEX_FILE", scratch.path().join("index"))
            .env("GIT_OBJECT_DIRECTORY", objects)
            .config("core.splitIndex", "false")
            .config("core.safecrlf", "false"))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&*PROGRAM);
        command
            .args(arguments)
            .current_dir(&self.directory)
            .stdin(Stdio::null())
            .env_clear();
        command.envs(
            INHERITED
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            ("LC_ALL", "C"),
        ]);
        command.envs(self.environment.iter().map(|(name, value)| (name, value)));
        command.env("GIT_CONFIG_COUNT", self.config.len().to_string());
        for (index, (key, value)) in self.config.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
    }

    pub fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        checked(arguments[0], self.command(arguments).output())
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        self.bytes(arguments).map(trimmed)
    }

    /// For commands that answer "no" with status 1.
    pub fn answer(&self, arguments: &[&str]) -> Result<Option<String>> {
        match self.command(arguments).output() {
            Ok(output) if output.status.code() == Some(1) => Ok(None),
            output => checked(arguments[0], output).map(trimmed).map(Some),
        }
    }

    pub async fn has_more_lines(&self, arguments: &[&str], most: usize) -> Result<bool> {
        let mut process = tokio::process::Command::from(self.command(arguments))
            .kill_on_drop(true)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(GitError::NotInstalled)?;
        let (mut lines, mut count) = (
            BufReader::new(process.stdout.take().expect("piped above")).split(b'\n'),
            0,
        );
        while count <= most && lines.next_segment().await?.is_some() {
            count += 1;
        }
        Ok(count > most)
    }

    /// Dropping the future ends the process.
    pub async fn text_async(&self, arguments: &[&str]) -> Result<String> {
        let output = tokio::process::Command::from(self.command(arguments))
            .kill_on_drop(true)
            .output()
            .await;
        checked(arguments[0], output).map(trimmed)
    }
}

fn trimmed(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end().to_owned()
}

fn checked(action: &str, output: std::io::Result<Output>) -> Result<Vec<u8>> {
    let output = output.map_err(GitError::NotInstalled)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let detail = if said.is_empty() {
        output.status.to_string()
    } else {
        shorten(&said, 500).into_owned()
    };
    Err(GitError::Failed {
        action: action.to_owned(),
        detail,
    })
}

/// Such as "git version 2.47.3". Fails if git is missing, or too old to take our settings.
pub fn version() -> Result<String> {
    let git = Git::new(Path::new("/"));
    let version = git.text(&["--version"])?;
    match git.answer(&["config", "--get", "gc.auto"])? {
        Some(_) => Ok(version),
        None => Err(GitError::NotInstalled(std::io::Error::other(format!(
            "{version} is too old"
        )))),
    }
}
