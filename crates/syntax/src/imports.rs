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
        let (module, name) = (text(ImportPart::Module), text(ImportPart::Name));
        let (module, name, local) = if let Some(dotted) = text(ImportPart::Root) {
            let root = dotted.split('.').next();
            (root, None, root)
        } else if let Some(local) = text(ImportPart::Default) {
            (module, Some("default"), Some(local))
        } else if let Some(own) = text(ImportPart::DefaultExport) {
            (None, Some(own), Some("default"))
        } else if node(ImportPart::All).is_some() {
            (module, None, None)
        } else {
            (module, name, text(ImportPart::Alias).or(name))
        };
        let line = node(ImportPart::Name)
            .unwrap_or(parts[0].1)
            .start_position()
            .row as u32
            + 1;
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
