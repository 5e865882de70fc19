//! Notes on where two languages differ.

use std::collections::BTreeMap;
use std::fmt;

use deputy_syntax::Language;
use serde::{Deserialize, Serialize};

const SHIPPED: [&str; 1] = [include_str!("../../notes/python-javascript.toml")];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Note {
    text: String,
    /// By language.
    #[serde(flatten)]
    pub sides: BTreeMap<String, Side>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Side {
    pub names: Vec<String>,
    #[serde(default)]
    code: String,
    #[serde(default)]
    gives: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    languages: [String; 2],
    note: Vec<Note>,
}

pub(super) fn shipped() -> Vec<Note> {
    SHIPPED
        .into_iter()
        .flat_map(|file| {
            parse(file).unwrap_or_else(|why| panic!("the shipped notes are wrong: {why}"))
        })
        .collect()
}

pub(super) fn parse(text: &str) -> Result<Vec<Note>, String> {
    let File {
        mut languages,
        note: notes,
    } = toml::from_str(text).map_err(|error| error.to_string().trim_end().to_owned())?;
    languages.sort();
    if let Some(at) = notes
        .iter()
        .position(|note| !note.sides.keys().eq(&languages))
    {
        return Err(format!(
            "note {} needs `text`, `{}` and `{}`, and nothing else",
            at + 1,
            languages[0],
            languages[1]
        ));
    }
    let by_family = |Note { text, sides }| {
        Ok(Note {
            text,
            sides: sides
                .into_iter()
                .map(|(language, side)| Ok((family(&language)?.to_owned(), side)))
                .collect::<Result<_, String>>()?,
        })
    };
    notes.into_iter().map(by_family).collect()
}

pub(super) fn family(language: &str) -> Result<&'static str, String> {
    let known = Language::all()
        .iter()
        .find(|known| known.name.eq_ignore_ascii_case(language));
    known.map(Language::family).ok_or_else(|| {
        format!(
            "`{language}` is not one of {}",
            Language::all()
                .iter()
                .map(|known| known.name)
                .collect::<Vec<_>>()
                .join(", ")
        )
    })
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<String> = self
            .sides
            .iter()
            .map(|(language, side)| format!("{language} `{}`", side.names.join("` `")))
            .collect();
        write!(f, "- {}: {}", names.join(", "), self.text)?;
        for (language, side) in self.sides.iter().filter(|(_, side)| !side.code.is_empty()) {
            write!(
                f,
                " In {language}, `{}` gives {}.",
                side.code.replace('\n', " ⏎ "),
                side.gives
            )?;
        }
        writeln!(f)
    }
}
