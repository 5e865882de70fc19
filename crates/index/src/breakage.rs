//! Code that a change certainly breaks, in Python, TypeScript and JavaScript.

use std::cell::LazyCell;

use deputy_core::diff::{Change, FileDiff, Side};
use deputy_core::file_kind::{file_name, folder};
use deputy_git::{BlobReader, GitError, Repository};
use deputy_syntax::{DefinitionKind, Language, ModuleSystem, Outline, Parsed, Receiver};

use crate::graph::{Basis, Module, Resolver, Symbol, Target, Usage, join};
use crate::{FileId, Index};

#[derive(Debug, Clone)]
pub struct Breakage {
    /// Where the change causes it.
    pub path: String,
    pub side: Side,
    pub line: u32,
    pub name: String,
    pub is_removed: bool,
    pub uses: Vec<BrokenUse>,
}

#[derive(Debug, Clone)]
pub struct BrokenUse {
    pub path: String,
    pub line: u32,
    pub problem: String,
}

impl Index {
    pub fn breakages(
        &self,
        repository: &Repository,
        change: &Change,
    ) -> Result<Vec<Breakage>, GitError> {
        let is_checked = |language: &&Language| {
            matches!(
                language.modules,
                ModuleSystem::Python | ModuleSystem::Ecmascript
            )
        };
        let edited = change
            .files
            .iter()
            .filter_map(|diff| Some((diff, Language::of(&diff.old_path).filter(is_checked)?)));
        let edited: Vec<_> = edited.collect();
        let old_outlines = self.old_outlines.of(edited.iter().map(|(diff, _)| *diff));
        let mut checker = Checker {
            index: self,
            resolver: Resolver::new(self),
            blobs: repository.blobs()?,
            found: Vec::new(),
        };
        for ((diff, language), old) in edited.iter().zip(&old_outlines) {
            // What cannot be read may still define anything.
            if !self.is_sound(&diff.path)
                && Parsed::new(language, diff.new.as_str())
                    .is_none_or(|new| new.first_error().is_some())
            {
                continue;
            }
            checker.removals(diff, language, old)?;
            // JavaScript takes any number of arguments.
            if let Some(file) = self
                .find(&diff.path)
                .filter(|_| language.name != "javascript")
            {
                checker.signatures(diff, file, old, language)?;
            }
        }
        Ok(checker.found)
    }
}

struct Checker<'a> {
    index: &'a Index,
    resolver: Resolver<'a>,
    blobs: BlobReader,
    found: Vec<Breakage>,
}

impl<'a> Checker<'a> {
    /// A call counts only if it fitted the old signature, which confirms that it was resolved rightly.
    fn signatures(
        &mut self,
        diff: &FileDiff,
        file: FileId,
        old: &Outline,
        language: &Language,
    ) -> Result<(), GitError> {
        // Most changes touch no signature.
        let parsed = LazyCell::new(|| {
            Parsed::new(language, diff.old.as_str()).zip(Parsed::new(language, diff.new.as_str()))
        });
        let outline = self.index.outline(file);
        let (new_functions, old_functions) = (only_functions(outline), only_functions(old));
        for (name, definition) in &new_functions {
            let Some((_, before)) = old_functions.iter().find(|(old_name, _)| old_name == name)
            else {
                continue;
            };
            let (before, after) = (old.definition(*before), outline.definition(*definition));
            let touches = |side: Side, found: &deputy_syntax::Definition| {
                diff.changed(side)
                    .find(|line| (found.name_line..=found.signature_end).contains(line))
            };
            if touches(Side::New, after)
                .or(touches(Side::Old, before))
                .is_none()
            {
                continue;
            }
            let Some((parsed_old, parsed_new)) = &*parsed else {
                break;
            };
            let short = outline.name(after.name);
            let Some((was, is)) = parsed_old
                .signature(short, before.name_line)
                .zip(parsed_new.signature(short, after.name_line))
                .filter(|(was, is)| was != is)
            else {
                continue;
            };

            let mut uses = Vec::new();
            for usage in self.calls(
                Symbol {
                    file,
                    definition: *definition,
                },
                is.is_bound,
            ) {
                let (caller, outline) =
                    (self.index.file(usage.file), self.index.outline(usage.file));
                let text = self
                    .blobs
                    .read(&caller.blob)?
                    .into_text()
                    .unwrap_or_default();
                let arguments = || {
                    Parsed::new(caller.language?, text.as_str())?.arguments(
                        outline.name(outline.reference(usage.reference?).name),
                        usage.line,
                    )
                };
                let problem = arguments()
                    .filter(|arguments| was.objection(arguments).is_none())
                    .and_then(|arguments| is.objection(&arguments));
                // A test may make the wrong call on purpose.
                let is_expected =
                    text.lines(usage.line.saturating_sub(2), usage.line)
                        .any(|(_, line)| {
                            ["TypeError", "@ts-expect-error", "@ts-ignore"]
                                .iter()
                                .any(|sign| line.contains(sign))
                        });
                uses.extend(problem.filter(|_| !is_expected).map(|problem| BrokenUse {
                    path: caller.path.clone(),
                    line: usage.line,
                    problem,
                }));
            }
            self.note(
                diff,
                (
                    Side::New,
                    touches(Side::New, after).unwrap_or(after.name_line),
                ),
                name,
                false,
                uses,
            );
        }
        Ok(())
    }

    fn calls(&self, function: Symbol, is_bound: bool) -> Vec<Usage> {
        let classes = self.resolver.constructed_classes(function);
        let mut usages = if classes.is_empty() {
            self.resolver.usages(function)
        } else {
            Vec::new()
        };
        for &class in &classes {
            usages.extend(
                self.resolver
                    .usages(class)
                    .into_iter()
                    .chain(self.resolver.super_calls(class, function)),
            );
        }
        usages.retain(|usage| {
            let outline = self.index.outline(usage.file);
            let Some(reference) = usage.reference.map(|position| outline.reference(position)) else { return false };
            // In `Cart.total(cart)` the instance is an argument.
            let is_through_class = matches!(reference.receiver, Receiver::Reference(receiver) if {
                let holder = outline.reference(receiver);
                let is_class = |symbol: Symbol| self.index.definition(symbol).kind == DefinitionKind::Class;
                holder.call_lines.is_none() && holder.receiver != Receiver::IsSelf && self.resolver.resolve(usage.file, receiver).symbols().any(is_class)
            });
            let is_sure = usage.basis != Basis::Name && usage.reference.is_some_and(|position| self.resolver.resolve(usage.file, position).targets.len() == 1);
            reference.call_lines.is_some() && is_sure && !(is_bound && is_through_class)
        });
        usages
    }

    fn removals(
        &mut self,
        diff: &FileDiff,
        language: &Language,
        old: &'a Outline,
    ) -> Result<(), GitError> {
        let still_there = self.index.find(&diff.old_path);
        // These make names that no outline shows.
        let has_hidden_names = [
            "__getattr__",
            "globals()",
            "setattr(",
            "module.exports",
            "export =",
            "sys.modules",
        ]
        .iter()
        .any(|sign| diff.new.as_str().contains(sign));
        if has_hidden_names
            || still_there.is_some_and(|file| {
                self.index.outline(file).chunks.is_empty() && diff.new.line_count() > 0
            })
        {
            return Ok(());
        }
        let removed: Vec<u32> = diff.changed(Side::Old).collect();
        for (index, found) in old.numbered_definitions().filter(|(_, found)| {
            !found.is_local && (still_there.is_none() || removed.contains(&found.name_line))
        }) {
            let name = old.name(found.name);
            let mut uses = Vec::new();
            for usage in self.resolver.dangling(name, found.parent.is_some()) {
                let is_certain = match (found.parent, still_there) {
                    (None, Some(file)) => self.takes_from(&usage, file, name),
                    (Some(class), Some(file)) => {
                        found.kind == DefinitionKind::Function
                            && self.calls_method_of(&usage, file, &old.qualified_name(class))
                    }
                    (_, None) => false,
                };
                uses.extend(is_certain.then_some((usage.file, usage.line)));
            }
            if still_there.is_none() && found.parent.is_none() {
                uses.extend(self.imports_of_lost_file(&diff.old_path, language.modules, name));
            }
            let mut broken = Vec::new();
            for (file, line) in uses {
                let text = self
                    .blobs
                    .read(&self.index.file(file).blob)?
                    .into_text()
                    .unwrap_or_default();
                let is_guarded = text
                    .lines(line.saturating_sub(3), line + 3)
                    .any(|(_, line)| {
                        ["ImportError", "AttributeError", "hasattr(", "@ts-"]
                            .iter()
                            .any(|sign| line.contains(sign))
                    });
                broken.extend((!is_guarded).then(|| BrokenUse {
                    path: self.index.file(file).path.clone(),
                    line,
                    problem: "still uses it".to_owned(),
                }));
            }
            self.note(
                diff,
                (Side::Old, found.name_line),
                &old.qualified_name(index),
                true,
                broken,
            );
        }
        Ok(())
    }

    /// Whether a use asks this very file for the name, and the file has no way to supply it.
    fn takes_from(&self, usage: &Usage, file: FileId, name: &'a str) -> bool {
        let (outline, own) = (self.index.outline(usage.file), self.index.outline(file));
        let holders = match usage
            .reference
            .map(|position| outline.reference(position).receiver)
        {
            Some(Receiver::Reference(receiver)) => {
                self.resolver.resolve(usage.file, receiver).targets.clone()
            }
            Some(_) => Vec::new(),
            None => outline
                .imports
                .iter()
                .filter(|import| import.line == usage.line)
                .filter_map(|import| import.module)
                .flat_map(|module| self.resolver.imported_from(usage.file, module))
                .collect(),
        };
        let passes_on = |module: &Module| {
            self.index.module_file(module).is_some_and(|holder| {
                let wildcards = self
                    .index
                    .outline(holder)
                    .imports
                    .iter()
                    .filter(|import| import.local.is_none());
                let sources: Vec<Target> = wildcards
                    .flat_map(|import| self.resolver.imported(holder, import))
                    .collect();
                !sources.contains(&Target::External)
                    && (holder == file || sources.contains(&Target::Module(Module::File(file))))
            })
        };
        let is_imported_there = own
            .imports
            .iter()
            .any(|import| import.local.is_some_and(|local| own.name(local) == name));
        !is_imported_there
            && holders
                .iter()
                .any(|holder| matches!(holder, Target::Module(module) if passes_on(module)))
    }

    fn calls_method_of(&self, usage: &Usage, file: FileId, class_name: &str) -> bool {
        let reference = usage
            .reference
            .map(|position| self.index.outline(usage.file).reference(position))
            .filter(|reference| reference.call_lines.is_some());
        let Some(Receiver::Reference(receiver)) = reference.map(|reference| reference.receiver)
        else {
            return false;
        };
        let resolution = self.resolver.resolve(usage.file, receiver);
        let (holders, basis) = self.resolver.holders(&resolution.targets);
        let is_type =
            |symbol: &Symbol| self.index.definition(*symbol).kind != DefinitionKind::Variable;
        let [class] = holders
            .iter()
            .filter_map(Target::symbol)
            .filter(is_type)
            .collect::<Vec<_>>()[..]
        else {
            return false;
        };
        let is_plain = self.index.definition(class).supertypes.is_empty()
            && !holders.contains(&Target::External);
        basis.max(resolution.basis) != Basis::Name
            && class.file == file
            && self.index.qualified_name(class) == class_name
            && is_plain
    }

    fn imports_of_lost_file(
        &self,
        path: &str,
        system: ModuleSystem,
        name: &str,
    ) -> Vec<(FileId, u32)> {
        let stem = |path: &str| {
            join(
                folder(path),
                file_name(path).split('.').next().unwrap_or_default(),
            )
        };
        let mut imports = Vec::new();
        for (id, file) in self
            .index
            .numbered_files()
            .filter(|(_, file)| file.modules() == Some(system))
        {
            let outline = &file.facts.outline;
            for import in outline.imports.iter().filter(|import| {
                import
                    .name
                    .is_some_and(|imported| outline.name(imported) == name)
            }) {
                let written = import.module.map_or("", |module| outline.name(module));
                let dotted = written.trim_start_matches('.');
                let names_it = match (system, written.len() - dotted.len()) {
                    (ModuleSystem::Python, 0) => {
                        format!("/{}", stem(path))
                            .ends_with(&format!("/{}", dotted.replace('.', "/")))
                            && (dotted.contains('.') || stem(path) == dotted)
                    }
                    (ModuleSystem::Python, dots) => {
                        join(
                            folder(&file.path),
                            &format!("{}{}", "../".repeat(dots - 1), dotted.replace('.', "/")),
                        ) == stem(path)
                    }
                    (_, dots) => dots > 0 && stem(&join(folder(&file.path), written)) == stem(path),
                };
                if names_it && self.resolver.imported(id, import) == [Target::External] {
                    imports.push((id, import.line));
                }
            }
        }
        imports
    }

    fn note(
        &mut self,
        diff: &FileDiff,
        (side, line): (Side, u32),
        name: &str,
        is_removed: bool,
        mut uses: Vec<BrokenUse>,
    ) {
        uses.dedup_by(|a, b| (&a.path, a.line) == (&b.path, b.line));
        if !uses.is_empty() {
            self.found.push(Breakage {
                path: diff.path.clone(),
                side,
                line,
                name: name.to_owned(),
                is_removed,
                uses,
            });
        }
    }
}

/// The functions that have no overload or other namesake, by qualified name.
fn only_functions(outline: &Outline) -> Vec<(String, u32)> {
    let mut named: Vec<(String, u32)> = outline
        .numbered_definitions()
        .filter(|(_, found)| !found.is_local)
        .map(|(index, _)| (outline.qualified_name(index), index))
        .collect();
    named.sort();
    let single = named
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|namesakes| namesakes.len() == 1);
    single
        .map(|only| only[0].clone())
        .filter(|(_, index)| outline.definition(*index).kind == DefinitionKind::Function)
        .collect()
}
