//! The first part of a Rust path: `crate`, `self`, `super`, a child module or a workspace crate.

use deputy_core::file_kind::{file_name, folder};
use rustc_hash::FxHashMap;

use super::{folders_around, join};
use crate::{FileId, Index};

const CRATE_ROOTS: [&str; 2] = ["lib.rs", "main.rs"];

#[derive(Default)]
pub(super) struct Crates {
    /// The root file of each library, by the name that paths use.
    libraries: FxHashMap<String, String>,
}

impl Crates {
    pub fn add_manifest(&mut self, folder: &str, text: &str) {
        let Ok(manifest) = toml::from_str::<serde_json::Value>(text) else {
            return;
        };
        if let Some(name) = manifest["lib"]["name"]
            .as_str()
            .or(manifest["package"]["name"].as_str())
        {
            self.libraries.insert(
                name.replace('-', "_"),
                join(
                    folder,
                    manifest["lib"]["path"].as_str().unwrap_or("src/lib.rs"),
                ),
            );
        }
    }

    pub fn find(&self, index: &Index, importer: &str, name: &str) -> Option<FileId> {
        let own_folder = match file_name(importer) {
            "mod.rs" | "lib.rs" | "main.rs" => folder(importer),
            _ => importer.trim_end_matches(".rs"),
        };
        let root_in = |folder: &str| {
            CRATE_ROOTS
                .iter()
                .find_map(|root| index.find(&join(folder, root)))
        };
        let module_of = |folder: &str| {
            index
                .find(&format!("{folder}.rs"))
                .or_else(|| index.find(&join(folder, "mod.rs")))
        };
        match name {
            "self" => index.find(importer),
            "crate" if CRATE_ROOTS.contains(&file_name(importer)) => index.find(importer),
            "crate" => folders_around(importer).find_map(root_in),
            "super" => module_of(folder(own_folder)).or_else(|| root_in(folder(own_folder))),
            _ => {
                module_of(&join(own_folder, name)).or_else(|| index.find(self.libraries.get(name)?))
            }
        }
    }
}
