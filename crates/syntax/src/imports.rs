//! Reads import statements into one form.

use tree_sitter::Node;

use crate::captures::ImportPart;
use crate::{Import, NameBuilder};

pub(crate) type ImportMatch<'tree> = Vec<(ImportPart, Node<'tree>)>;

pub(crate) fn read(
    matches: &[ImportMatch<'_>],
    source: &str,
    names: &mut NameBuilder,
) -> Vec<Import> {
    let mut imports = Vec::new();
    for parts in matches {
        let node = |wanted: ImportPart| {
            parts
                .iter()
                .find(|(part, _)| *part == wanted)
                .map(|(_, node)| *node)
        };
        let text = |part: ImportPart| {
            node(part)
                .map(|node| source[node.byte_range()].trim_matches(['"', '\'', '`', '<', '>']))
        };
        let line = node(ImportPart::Name)
            .unwrap_or(parts[0].1)
            .start_position()
            .row as u32
            + 1;
        if let Some(tree) = text(ImportPart::Tree) {
            imports.extend(
                branches(tree)
                    .iter()
                    .map(|branch| of_branch(branch, line, names)),
            );
            continue;
        }
        let (module, name) = (text(ImportPart::Module), text(ImportPart::Name));
        let (module, name, local) = if let Some(dotted) = text(ImportPart::Root) {
            let root = dotted.split('.').next();
            (root, None, root)
        } else if let Some(path) = text(ImportPart::Path) {
            let is_version = |part: &&str| {
                part.strip_prefix('v')
                    .is_some_and(|number| number.parse::<u32>().is_ok())
            };
            (
                Some(path),
                None,
                path.rsplit('/')
                    .find(|part| !is_version(part))
                    .or(Some(path)),
            )
        } else if let Some(local) = text(ImportPart::Default) {
            (module, Some("default"), Some(local))
        } else if let Some(own) = text(ImportPart::DefaultExport) {
            (None, Some(own), Some("default"))
        } else if node(ImportPart::All).is_some() {
            (module, None, None)
        } else {
            (module, name, text(ImportPart::Alias).or(name))
        };
        let [module, name, local] =
            [module, name, local].map(|text| text.map(|text| names.add(text)));
        imports.push(Import {
            module,
            name,
            local,
            line,
        });
    }
    imports
}

/// A path with dots between its parts, however its language separates them.
pub(crate) fn dotted(path: &str) -> String {
    path.split([':', '\\', '.'])
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(".")
}

/// Spells out `use a::{b, c::{d as e}};` as `a::b` and `a::c::d as e`.
fn branches(tree: &str) -> Vec<String> {
    let code = tree.lines().map(|line| {
        line.split("//")
            .next()
            .unwrap_or(line)
            .split("/*")
            .next()
            .unwrap_or(line)
    });
    let words = code
        .flat_map(str::split_whitespace)
        .skip_while(|word| ["import", "use", "static", "function", "const"].contains(word));
    let tree = words.collect::<Vec<_>>().join(" ") + ",";
    let (mut branches, mut stems) = (Vec::new(), Vec::new());
    let mut start = 0;
    for (at, mark) in tree.match_indices(['{', '}', ',', ';']) {
        let piece = tree[start..at].trim();
        start = at + 1;
        if mark == "{" {
            stems.push(piece);
            continue;
        }
        if !piece.is_empty() {
            branches.push(stems.concat() + piece);
        }
        match mark {
            "}" => stems.truncate(stems.len().saturating_sub(1)),
            ";" => break,
            _ => {}
        }
    }
    branches
}

fn of_branch(branch: &str, line: u32, names: &mut NameBuilder) -> Import {
    let (path, alias) = branch
        .split_once(" as ")
        .map_or((branch, None), |(path, alias)| {
            (path, alias.split_whitespace().next())
        });
    let path = dotted(path.split_whitespace().next().unwrap_or_default());
    let path = path.trim_end_matches(".self");
    let (module, name, local) = match path.rsplit_once('.') {
        Some((module, "*")) => (module, None, None),
        Some((module, name)) => (module, Some(name), alias.or(Some(name))),
        None => (path, None, alias.or(Some(path))),
    };
    Import {
        module: Some(names.add(module)),
        name: name.map(|name| names.add(name)),
        local: local.map(|local| names.add(local)),
        line,
    }
}
