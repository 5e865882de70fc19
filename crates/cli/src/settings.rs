//! Finds the operator's settings on this machine.

use std::path::{Path, PathBuf};

use deputy_core::settings::{Settings, Sources};
use deputy_core::text::decode;

use crate::failure::Failure;

/// The working directory is never searched: in CI it belongs to the pull request's author.
pub fn load(named: Option<&Path>) -> Result<Settings, Failure> {
    let usual = || {
        user_folder("XDG_CONFIG_HOME", ".config")
            .map(|folder| folder.join("config.toml"))
            .filter(|file| file.exists())
    };
    let path = named.map(Path::to_owned).or_else(usual);
    let file = match &path {
        Some(path) => {
            let unreadable = |why: String| {
                Failure::wrong_call(format!(
                    "the settings file {} cannot be read: {why}. Check --config",
                    path.display()
                ))
            };
            let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            decode(&bytes)
                .ok_or_else(|| unreadable("it is not text".to_owned()))?
                .into_owned()
        }
        None => String::new(),
    };
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let read_file = |path: &str| std::fs::read(path).map_err(|error| error.to_string());
    Settings::load(Sources {
        file: &file,
        environment: &environment,
        read_file: &read_file,
    })
    .map_err(|error| {
        let place = path.map_or(String::new(), |path| format!(" in {}", path.display()));
        Failure::wrong_call(format!(
            "the settings{place} need mending:\n  {}",
            error.0.join("\n  ")
        ))
    })
}

/// Where local commands keep their cache. A checkout is never written to.
pub fn cache_folder() -> PathBuf {
    user_folder("XDG_CACHE_HOME", ".cache")
        .unwrap_or_else(|| std::env::temp_dir().join("deputy-cache"))
}

fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    Some(
        set.or_else(|| Some(std::env::home_dir()?.join(in_home)))?
            .join("deputy"),
    )
}
