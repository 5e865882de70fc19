//! JavaScript and TypeScript imports: relative paths, tsconfig paths and workspace packages.

use deputy_core::file_kind::{file_name, folder};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{folders_around, join};
use crate::{FileId, Index};

const ENDINGS: [&str; 9] = [
    ".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts",
];
const BUILD_FOLDERS: [&str; 4] = ["dist", "build", "lib", "out"];

pub(super) fn is_manifest(name: &str) -> bool {
    name == "package.json"
        || (name.starts_with("tsconfig") || name.starts_with("jsconfig")) && name.ends_with(".json")
}

#[derive(Default)]
pub(super) struct Projects {
    /// Each workspace package's folder and manifest, by its name.
    packages: FxHashMap<String, (String, Value)>,
    /// By path.
    configs: FxHashMap<String, Value>,
}

impl Projects {
    pub fn add_manifest(&mut self, path: &str, text: &str) {
        // tsconfig files have comments and trailing commas.
        let Some(manifest) = serde_json::from_str::<Value>(text)
            .ok()
            .or_else(|| parse_leniently(text))
        else {
            return;
        };
        if file_name(path) != "package.json" {
            self.configs.insert(path.to_owned(), manifest);
        } else if let Some(name) = manifest["name"].as_str() {
            self.packages
                .entry(name.to_owned())
                .or_insert((folder(path).to_owned(), manifest));
        }
    }

    pub fn find(&self, index: &Index, importer: &str, written: &str) -> Option<FileId> {
        if written.starts_with('.') {
            return file(index, &join(folder(importer), written));
        }
        let configs = folders_around(importer).flat_map(|around| {
            [
                "tsconfig.json",
                "jsconfig.json",
                "tsconfig.app.json",
                "tsconfig.base.json",
            ]
            .map(|name| join(around, name))
        });
        let mapped = configs
            .filter(|path| self.configs.contains_key(path))
            .find_map(|path| self.through_config(index, &path, written));
        mapped.or_else(|| self.through_package(index, written))
    }

    fn through_config(&self, index: &Index, path: &str, written: &str) -> Option<FileId> {
        let base = self
            .option(path, "baseUrl", 0)
            .and_then(|(holder, base)| Some(join(holder, base.as_str()?)));
        let mapped = self.option(path, "paths", 0).and_then(|(holder, paths)| {
            let mut targets = mapped_targets(paths, written).into_iter();
            targets
                .find_map(|target| file(index, &join(base.as_deref().unwrap_or(holder), &target)))
        });
        mapped.or_else(|| file(index, &join(&base?, written)))
    }

    /// A compiler option, and the folder of the file that sets it.
    fn option(&self, path: &str, name: &str, depth: u32) -> Option<(&str, &Value)> {
        let (path, config) = self.configs.get_key_value(path).filter(|_| depth < 8)?;
        if let Some(value) = config["compilerOptions"].get(name) {
            return Some((folder(path), value));
        }
        strings(&config["extends"])
            .into_iter()
            .rev()
            .find_map(|parent| {
                let parent = match self.package_of(parent) {
                    Some((package_folder, _, rest)) => join(package_folder, rest),
                    None => join(folder(path), parent),
                };
                self.option(&parent, name, depth + 1)
                    .or_else(|| self.option(&format!("{parent}.json"), name, depth + 1))
            })
    }

    fn through_package(&self, index: &Index, written: &str) -> Option<FileId> {
        let (package_folder, manifest, rest) = self.package_of(written)?;
        let mut targets = mapped_targets(
            &manifest["exports"],
            format!("./{rest}").trim_end_matches('/'),
        );
        if rest.is_empty() {
            targets.extend(
                ["source", "types", "module", "main"]
                    .iter()
                    .filter_map(|key| manifest[key].as_str())
                    .map(str::to_owned),
            );
        }
        targets.push(rest.to_owned());
        // Manifests name built files, which are not in the repository. Their sources are.
        targets.iter().find_map(|target| {
            let target = target.trim_start_matches("./");
            let unbuilt = target
                .split_once('/')
                .filter(|(first, _)| BUILD_FOLDERS.contains(first))
                .map_or(target, |(_, rest)| rest);
            [target.to_owned(), unbuilt.to_owned(), join("src", unbuilt)]
                .iter()
                .find_map(|path| file(index, &join(package_folder, path)))
        })
    }

    /// The workspace package that an import starts with, and the rest of the import.
    fn package_of<'a>(&self, written: &'a str) -> Option<(&str, &Value, &'a str)> {
        let ends = std::iter::once(written.len())
            .chain(written.rmatch_indices('/').map(|(slash, _)| slash));
        ends.into_iter().find_map(|end| {
            let (package_folder, manifest) = self.packages.get(&written[..end])?;
            Some((
                package_folder.as_str(),
                manifest,
                written[end..].trim_start_matches('/'),
            ))
        })
    }
}

fn parse_leniently(text: &str) -> Option<Value> {
    // This parser recurses without a limit.
    const MOST_BRACKETS: usize = 500;
    (text.matches(['[', '{']).count() <= MOST_BRACKETS).then(|| json5::from_str(text).ok())?
}

/// What a table of patterns such as `"@/*": ["src/*"]` makes of an import, most specific first.
fn mapped_targets(table: &Value, written: &str) -> Vec<String> {
    let mut matching: Vec<(&String, &str, &Value)> = Vec::new();
    for (pattern, targets) in table.as_object().into_iter().flatten() {
        let star = match pattern.split_once('*') {
            Some((before, after)) => written
                .strip_prefix(before)
                .and_then(|rest| rest.strip_suffix(after)),
            None => (pattern == written).then_some(""),
        };
        matching.extend(star.map(|star| (pattern, star, targets)));
    }
    matching.sort_by_key(|(pattern, ..)| std::cmp::Reverse(pattern.len()));
    matching
        .into_iter()
        .flat_map(|(_, star, targets)| {
            strings(targets)
                .into_iter()
                .map(|target| target.replace('*', star))
        })
        .collect()
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(conditions) => conditions.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// An import may leave out the ending, name a folder, or say `.js` for a `.ts` file.
fn file(index: &Index, path: &str) -> Option<FileId> {
    let stem = ENDINGS
        .iter()
        .rev()
        .find_map(|ending| path.strip_suffix(ending))
        .unwrap_or(path);
    let with_ending = |stem: &str| {
        ENDINGS
            .iter()
            .find_map(|ending| index.find(&format!("{stem}{ending}")))
    };
    index
        .find(path)
        .or_else(|| with_ending(stem))
        .or_else(|| with_ending(&join(path, "index")))
}
