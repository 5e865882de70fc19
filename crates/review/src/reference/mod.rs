//! What is known about languages' operators and APIs, by fully qualified name: our notes, and what the operator has imported.

mod formats;
mod import;
mod notes;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use deputy_core::settings::Settings;
use deputy_core::text::shorten;
pub use import::Imported;
use notes::Note;
use serde::{Deserialize, Serialize};

const ENTRIES_FOR_A_NAME: usize = 2;
const MOST_HITS: usize = 4;

/// The folder of imported sets.
#[derive(Debug, Clone, Default)]
pub struct Library(Option<PathBuf>);

/// One import. Stored: add fields only.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Set {
    notes: Vec<Note>,
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    language: String,
    name: String,
    text: String,
}

/// Reads the library when it is first asked, so an import reaches the next review.
pub(crate) struct Reference {
    library: Library,
    all: OnceLock<Set>,
}

impl Library {
    pub fn new(settings: &Settings) -> Self {
        let data = std::env::var_os("XDG_DATA_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".local/share")));
        Self(
            settings
                .docs
                .dir
                .clone()
                .or(data.map(|folder| folder.join("deputy/docs"))),
        )
    }

    pub(crate) fn open(&self) -> Reference {
        Reference {
            library: self.clone(),
            all: OnceLock::new(),
        }
    }

    fn read(&self) -> Set {
        let mut all = Set {
            notes: notes::shipped(),
            entries: Vec::new(),
        };
        let files = self
            .0
            .iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for file in files
            .filter(|file| {
                file.extension()
                    .is_some_and(|extension| extension == "json")
            })
            .collect::<BTreeSet<_>>()
        {
            match std::fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice::<Set>(&bytes)?))
            {
                Ok(set) => {
                    all.notes.extend(set.notes);
                    all.entries.extend(set.entries);
                }
                Err(error) => {
                    tracing::error!(%error, "{} cannot be read; import it again", file.display())
                }
            }
        }
        all
    }
}

/// The tree tells only `.sort` or `Counter`, so those stand for each name that ends in them.
fn is_name_for(name: &str, used: &str) -> bool {
    name.strip_suffix(used).is_some_and(|owner| {
        owner.is_empty()
            || used.starts_with('.')
            || owner.ends_with('.') && !owner.contains("prototype")
    })
}

/// Everything here blocks.
impl Reference {
    fn all(&self) -> &Set {
        self.all.get_or_init(|| self.library.read())
    }

    /// Takes each side's language and what it uses. Notes that fit both sides come first.
    pub fn for_port(&self, sides: &[(&str, BTreeSet<&str>); 2], most_bytes: usize) -> String {
        let fits = |note: &Note| {
            let fitting = sides.iter().map(|(language, uses)| {
                Some(
                    note.sides
                        .get(*language)?
                        .names
                        .iter()
                        .any(|name| uses.iter().any(|used| is_name_for(name, used))),
                )
            });
            fitting
                .map(|fits| fits.map(usize::from))
                .sum::<Option<usize>>()
                .filter(|_| sides[0].0 != sides[1].0)
                .unwrap_or(0)
        };
        let mut notes: Vec<&Note> = self
            .all()
            .notes
            .iter()
            .filter(|note| fits(note) > 0)
            .collect();
        notes.sort_by_cached_key(|note| std::cmp::Reverse(fits(note)));
        let entries = sides.iter().flat_map(|(language, uses)| {
            uses.iter()
                .flat_map(|used| self.entries_for(used, language))
        });
        let entries: BTreeSet<String> = entries
            .map(|entry| format!("- {}: {}\n", entry.name, shorten(&entry.text, 400)))
            .collect();
        // What the operator has imported gets its share.
        let for_notes = most_bytes
            - entries
                .iter()
                .map(String::len)
                .sum::<usize>()
                .min(most_bytes / 3);
        let mut text = String::new();
        for (item, room) in notes
            .iter()
            .map(|note| (note.to_string(), for_notes))
            .chain(entries.into_iter().map(|entry| (entry, most_bytes)))
        {
            if text.len() + item.len() <= room {
                text += &item;
            }
        }
        text
    }

    /// For the names in a query, such as `Array.prototype.sort`, "array sort" or `sorted`.
    pub fn search(&self, query: &str) -> String {
        let words = |text: &str| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_')
                .filter(|word| !word.is_empty() && *word != "prototype")
                .map(str::to_lowercase)
                .collect::<Vec<_>>()
        };
        let asked = words(query);
        let score = |name: &str| {
            let own = words(name);
            let shared = own.iter().filter(|word| asked.contains(word)).count();
            (own.last().is_some_and(|last| asked.contains(last))
                && (shared > 1 || asked.len() <= 2))
                .then_some((own.len() - shared, usize::MAX - shared))
        };
        let entries = self.all().entries.iter().filter_map(|entry| {
            Some((
                score(&entry.name)?,
                format!("- {} ({}): {}\n", entry.name, entry.language, entry.text),
            ))
        });
        let notes = self.all().notes.iter().filter_map(|note| {
            Some((
                note.sides
                    .values()
                    .flat_map(|side| &side.names)
                    .filter_map(|name| score(name))
                    .min()?,
                note.to_string(),
            ))
        });
        let mut hits: Vec<_> = entries.chain(notes).collect();
        hits.sort_by_key(|(score, _)| *score);
        hits.into_iter()
            .take(MOST_HITS)
            .map(|(_, text)| text)
            .collect()
    }

    /// The shortest names are the likeliest: `list.sort` before `numpy.ndarray.sort`.
    fn entries_for(&self, used: &str, language: &str) -> Vec<&Entry> {
        let mut found: Vec<&Entry> = self
            .all()
            .entries
            .iter()
            .filter(|entry| entry.language == language && is_name_for(&entry.name, used))
            .collect();
        found.sort_by_key(|entry| entry.name.len());
        found.truncate(if found.first().is_some_and(|entry| entry.name == used) {
            1
        } else {
            ENTRIES_FOR_A_NAME
        });
        found
    }
}
