//! Each distinct string of a file, stored once.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A position in one file's `Names`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(pub u32);

/// One allocation for all, because a large tree has millions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    joined: String,
    ends: Vec<u32>,
}

impl Names {
    pub fn get(&self, name: Name) -> &str {
        let index = name.0 as usize;
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.joined[start as usize..self.ends[index] as usize]
    }

    pub fn find(&self, text: &str) -> Option<Name> {
        let mut start = 0;
        let position = self.ends.iter().position(|&end| {
            let range = std::mem::replace(&mut start, end as usize)..end as usize;
            range.len() == text.len() && self.joined.as_bytes()[range] == *text.as_bytes()
        });
        position.map(|index| Name(index as u32))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.ends.len() as u32).map(|index| self.get(Name(index)))
    }
}

#[derive(Debug, Default)]
pub struct NameBuilder {
    names: Names,
    known: FxHashMap<Box<str>, Name>,
}

impl NameBuilder {
    pub fn add(&mut self, text: &str) -> Name {
        if let Some(&name) = self.known.get(text) {
            return name;
        }
        let name = Name(self.names.ends.len() as u32);
        self.names.joined.push_str(text);
        self.names.ends.push(self.names.joined.len() as u32);
        self.known.insert(text.into(), name);
        name
    }

    pub fn finish(self) -> Names {
        self.names
    }
}
