//! Notices ports without a model: new code that mirrors code in another language.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use deputy_core::diff::{Change, FileDiff, FileStatus, Side};
use deputy_core::file_kind::file_name;
use deputy_core::settings::PathPatterns;
use deputy_git::GitError;
use deputy_index::Index;
use deputy_syntax::{Language, TokenKind, spelling_free};

use super::version::{Version, likeness};
use super::{Port, Section};
use crate::Subject;

const MOST_NAMESAKES: usize = 8;
/// The least likeness and shared words, where names agree and where only the code does.
const WITH_A_NAME: (f32, usize) = (0.45, 3);
const WITHOUT_A_NAME: (f32, usize) = (0.65, 6);

type Lines = RangeInclusive<u32>;

/// Also returns what is wrong with a pair that was named. Blocks.
pub(crate) fn detect(
    subject: &Subject,
    change: &Change,
    index: &Index,
) -> Result<(Vec<Port>, Option<String>), GitError> {
    let ignored = PathPatterns::new(&subject.settings.values.review.ignore_paths);
    let read = |tree: &str, path: &str| -> Result<Option<Arc<Version>>, GitError> {
        let text = subject
            .repository
            .read_file(tree, path)?
            .filter(|_| ignored.matching(path).is_none());
        Ok(text.and_then(|text| Version::new(path, text)).map(Arc::new))
    };
    let (mut ports, mut warning) = (Vec::new(), None);
    if let Some((source, target)) = &subject.request.port {
        match (
            read(&subject.merge_base, source)?.or(read(&subject.head, source)?),
            read(&subject.head, target)?,
        ) {
            (Some(source), Some(target)) => {
                let twins = twins(&source, &target, &|_| true, true).0;
                ports.push(Port::whole(source, target, twins));
            }
            (found, _) => {
                warning = Some(format!(
                    "`{}` was not compared: there is no such source file, or it is ignored, or its language is not one that we parse.",
                    if found.is_none() { source } else { target }
                ))
            }
        }
    }
    let named = subject.request.port.as_ref().map(|(_, target)| target);
    for file in change
        .files
        .iter()
        .filter(|file| !subject.request.is_audit && named != Some(&file.path))
    {
        let Some(family) = Language::of(&file.path)
            .map(Language::family)
            .filter(|_| file.changed(Side::New).next().is_some())
        else {
            continue;
        };
        let is_foreign =
            |path: &str| Language::of(path).is_some_and(|language| language.family() != family);
        let lost_code = change.files.iter().filter(|other| {
            is_foreign(&other.old_path)
                && (other.changed(Side::Old).next().is_some() || other.path == file.path)
        });
        let mut candidates: Vec<(&str, bool)> = lost_code
            .map(|other| (other.old_path.as_str(), true))
            .collect();
        if candidates.is_empty() && !index.has_other_languages_than(family) {
            continue;
        }
        let Some(target) = Version::new(&file.path, file.new.clone()).map(Arc::new) else {
            continue;
        };
        // Git takes a close translation for a renamed file.
        let is_whole = file.status == FileStatus::Added || is_foreign(&file.old_path);
        let is_new = |lines: &Lines| is_whole || is_added(file, lines);
        let new_names = target
            .functions
            .iter()
            .filter(|function| is_new(&function.lines))
            .map(|function| function.name.clone());
        let names: HashSet<String> = new_names
            .chain(is_whole.then(|| stem(&file.path)))
            .collect();
        if names.is_empty() {
            continue;
        }
        let mut namesakes = index.foreign_namesakes(family, &names);
        namesakes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        candidates.sort_by_key(|(path, _)| stem(path) != stem(&file.path));
        candidates.truncate(MOST_NAMESAKES * 2);
        candidates.extend(
            namesakes
                .into_iter()
                .take(MOST_NAMESAKES)
                .map(|(path, _)| (path, false)),
        );

        let mut best: Option<(f32, Port)> = None;
        for (path, has_lost_code) in candidates {
            let Some(source) = read(&subject.merge_base, path)? else {
                continue;
            };
            let has_same_stem = stem(path) == stem(&file.path);
            let (twins, score) = twins(&source, &target, &is_new, has_lost_code || has_same_stem);
            let shares_a_name = has_same_stem || !twins.is_empty() && source.functions.len() == 1;
            let as_files = mirrors(
                &source,
                source.all_lines(),
                &target,
                target.all_lines(),
                shares_a_name,
            )
            .filter(|_| is_whole);
            let is_most_of_it =
                is_whole && twins.len() * 2 > source.functions.len().max(target.functions.len());
            let score = score + as_files.unwrap_or(0.0);
            if score > best.as_ref().map_or(0.0, |(best, _)| *best) {
                let target = Arc::clone(&target);
                best = Some((
                    score,
                    if as_files.is_some() || is_most_of_it {
                        Port::whole(source, target, twins)
                    } else {
                        Port::new(source, target, twins)
                    },
                ));
            }
        }
        ports.extend(best.map(|(_, port)| port));
    }
    Ok((ports, warning))
}

fn stem(path: &str) -> String {
    spelling_free(file_name(path).split('.').next().unwrap_or_default())
}

/// A diff can take a new function's last bracket for an old one's.
fn is_added(file: &FileDiff, lines: &Lines) -> bool {
    file.changed(Side::New)
        .filter(|line| lines.contains(line))
        .count()
        * 10
        >= lines.clone().count() * 7
}

/// The functions that mirror each other, and their likenesses together.
fn twins(
    source: &Version,
    target: &Version,
    is_new: &dyn Fn(&Lines) -> bool,
    may_be_renamed: bool,
) -> (Vec<Section>, f32) {
    let mut pairs: Vec<(f32, usize, usize)> = Vec::new();
    for (to, ported) in target
        .functions
        .iter()
        .enumerate()
        .filter(|(_, function)| is_new(&function.lines))
    {
        let originals = source
            .functions
            .iter()
            .enumerate()
            .filter(|(_, original)| may_be_renamed || original.name == ported.name);
        pairs.extend(originals.filter_map(|(from, original)| {
            let has_name = original.name == ported.name;
            Some((
                mirrors(
                    source,
                    original.lines.clone(),
                    target,
                    ported.lines.clone(),
                    has_name,
                )? + f32::from(has_name),
                from,
                to,
            ))
        }));
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut sources, mut targets) = (BTreeSet::new(), BTreeSet::new());
    pairs.retain(|(_, from, to)| {
        !sources.contains(from) && targets.insert(*to) && sources.insert(*from)
    });
    pairs.sort_by_key(|(_, from, _)| *from);
    let section = |(_, from, to): &(f32, usize, usize)| Section {
        source: source.functions[*from].lines.clone().collect(),
        target: target.functions[*to].lines.clone().collect(),
    };
    (
        pairs.iter().map(section).collect(),
        pairs.iter().map(|pair| pair.0).sum(),
    )
}

/// A binding or a client shares names with what it calls, but not its logic.
fn mirrors(
    source: &Version,
    from: Lines,
    target: &Version,
    to: Lines,
    has_name: bool,
) -> Option<f32> {
    let (old, new) = (
        source.tokens(from.clone(), &[TokenKind::Word]),
        target.tokens(to.clone(), &[TokenKind::Word]),
    );
    let logic = |version: &Version, lines: Lines| {
        let is_logic = |text: &&str| {
            matches!(*text, "if" | "loop" | "index")
                || text.chars().all(|c| "+-*/%<>=!&|^".contains(c))
        };
        lines
            .filter(|line| {
                version
                    .tokens([*line], &[TokenKind::Control, TokenKind::Use])
                    .iter()
                    .any(is_logic)
            })
            .count()
    };
    let logic = [logic(source, from), logic(target, to)];
    let (least, fewest) = if has_name {
        WITH_A_NAME
    } else {
        WITHOUT_A_NAME
    };
    let shared = old.intersection(&new).count();
    // One language spells out what the other has a built-in for.
    let alike = likeness(&old, &new).max(0.75 * shared as f32 / old.len().max(1) as f32);
    let has_like_logic = match logic {
        [0, 0] => alike >= WITHOUT_A_NAME.0,
        [_, 0] => false,
        [old, new] => old.max(new) <= 3 * old.min(new) + 3,
    };
    (alike >= least && shared >= fewest && has_like_logic).then_some(alike)
}
