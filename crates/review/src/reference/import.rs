//! Adds a file or a folder to the library.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use deputy_core::digest;
use deputy_core::text::decode;

use super::{Entry, Library, Set, formats, notes};

#[derive(Debug)]
pub struct Imported {
    pub count: usize,
    /// Deleting it takes the import back.
    pub file: PathBuf,
}

impl Library {
    /// Importing a path again replaces what it gave. `language` is for a DevDocs set.
    pub fn import(&self, path: &Path, language: Option<&str>) -> Result<Imported, String> {
        let folder = self
            .0
            .as_ref()
            .ok_or("there is no home folder to keep it in. Set `docs.dir`")?;
        let path = path
            .canonicalize()
            .map_err(|error| format!("{error}. Check the path"))?;
        let mut set = Set::default();
        read_into(&mut set, &path, language, true)?;
        // Of several overloads, the first says the most.
        let mut seen = HashSet::new();
        set.entries
            .retain(|entry| seen.insert((entry.language.clone(), entry.name.clone())));
        let count = set.notes.len() + set.entries.len();
        if count == 0 {
            return Err("it describes no API. Give .d.ts files, Python's documentation as .rst or .html, a DevDocs folder, or a .toml file of notes".to_owned());
        }
        let file = folder.join(format!(
            "{}-{:.8}.json",
            path.file_name().unwrap_or_default().display(),
            digest(&[&path.to_string_lossy()])
        ));
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            // The server may run as another user.
            let mut draft = tempfile::Builder::new()
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))
                .tempfile_in(folder)?;
            draft.write_all(&serde_json::to_vec(&set)?)?;
            Ok(draft.persist(&file).map(drop)?)
        };
        write().map_err(|error| {
            format!(
                "{} cannot be written ({error}). Set `docs.dir`",
                folder.display()
            )
        })?;
        Ok(Imported { count, file })
    }
}

fn text_of(file: &Path) -> Result<String, String> {
    let bytes = std::fs::read(file)
        .map_err(|error| format!("{} cannot be read: {error}", file.display()))?;
    decode(&bytes)
        .map(|text| text.into_owned())
        .ok_or_else(|| format!("{} is not text", file.display()))
}

fn read_into(
    set: &mut Set,
    path: &Path,
    language: Option<&str>,
    is_named: bool,
) -> Result<(), String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let folder = path
        .parent()
        .filter(|_| matches!(&*name, "index.json" | "db.json"))
        .unwrap_or(path);
    let (language, described) = if folder.join("db.json").is_file() {
        // A set is called `python~3.12` or `javascript`.
        let slug = folder.file_name().unwrap_or_default().to_string_lossy();
        let language = notes::family(language.or(slug.split('~').next()).unwrap_or_default())
            .map_err(|why| format!("{why}. Name the set's language with --language"))?;
        (
            language,
            formats::devdocs(
                &text_of(&folder.join("index.json"))?,
                &text_of(&folder.join("db.json"))?,
            )?,
        )
    } else if path.is_dir() {
        let entries = std::fs::read_dir(path)
            .map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
        let mut inside: Vec<PathBuf> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| !(path.is_symlink() && path.is_dir()))
            .collect();
        inside.sort();
        return inside
            .iter()
            .try_for_each(|path| read_into(set, path, language, false));
    } else if ends_in(&[".d.ts"]) {
        ("javascript", formats::declarations(&text_of(path)?))
    } else if ends_in(&[".rst", ".rst.txt"]) {
        ("python", formats::sphinx_source(&text_of(path)?))
    } else if ends_in(&[".html"]) {
        ("python", formats::sphinx_page(&text_of(path)?))
    } else {
        if is_named && ends_in(&[".toml"]) {
            set.notes = notes::parse(&text_of(path)?)?;
        }
        return Ok(());
    };
    set.entries
        .extend(described.into_iter().map(|(name, text)| Entry {
            language: language.to_owned(),
            name,
            text,
        }));
    Ok(())
}
