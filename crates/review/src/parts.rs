//! Splits a change into parts of related files that each fit a model's window, the riskiest first.

use deputy_core::file_kind::{file_name, folder, is_test};
use deputy_index::FileView;

use crate::risk::risk;

/// `imports` gives the files that a file imports. A file is cut only if no part could hold it.
pub(crate) fn group<'a, 'i>(
    views: Vec<FileView<'a>>,
    imports: &dyn Fn(&str) -> Vec<&'i str>,
    most_bytes: usize,
) -> Vec<Vec<FileView<'a>>> {
    let bytes = |view: &FileView<'_>| view.to_string().len();
    if views.iter().map(bytes).sum::<usize>() <= most_bytes {
        return Vec::from_iter(Some(views).filter(|views| !views.is_empty()));
    }
    let mut waiting: Vec<Candidate<'a, 'i>> = views
        .into_iter()
        .map(|view| Candidate {
            risk: risk(view.diff),
            bytes: bytes(&view),
            imports: imports(&view.diff.path),
            view,
        })
        .collect();
    waiting.sort_by(|a, b| {
        b.risk
            .total_cmp(&a.risk)
            .then_with(|| folder(&a.view.diff.path).cmp(folder(&b.view.diff.path)))
    });

    let mut parts: Vec<Vec<FileView<'a>>> = Vec::new();
    let mut filled = 0;
    while !waiting.is_empty() {
        let leader = waiting.remove(0);
        let mut size = leader.bytes;
        let joins = |other: &mut Candidate<'_, '_>| {
            let joins =
                size + other.bytes <= most_bytes && (leader.uses(other) || other.uses(&leader));
            size += if joins { other.bytes } else { 0 };
            joins
        };
        let companions: Vec<FileView<'a>> = waiting
            .extract_if(.., joins)
            .map(|other| other.view)
            .collect();
        let mut bundles: Vec<Vec<FileView<'a>>> = pieces(leader.view, most_bytes)
            .into_iter()
            .map(|piece| vec![piece])
            .collect();
        if let Some(only) = bundles.last_mut() {
            only.extend(companions);
        }
        for bundle in bundles {
            let size: usize = bundle.iter().map(bytes).sum();
            match parts.last_mut() {
                Some(part) if filled + size <= most_bytes => part.extend(bundle),
                _ => {
                    parts.push(bundle);
                    filled = 0;
                }
            }
            filled += size;
        }
    }
    parts
}

struct Candidate<'a, 'i> {
    view: FileView<'a>,
    risk: f64,
    bytes: usize,
    imports: Vec<&'i str>,
}

impl Candidate<'_, '_> {
    /// It imports the other, or is named as its test.
    fn uses(&self, other: &Self) -> bool {
        let (own, other) = (self.view.diff.path.as_str(), other.view.diff.path.as_str());
        let stem = |path| file_name(path).split('.').next().unwrap_or_default();
        let tested = stem(own)
            .trim_start_matches("test_")
            .trim_end_matches("_test")
            .trim_end_matches("_spec")
            .trim_end_matches("Test");
        self.imports.contains(&other) || tested == stem(other) && is_test(own) && !is_test(other)
    }
}

fn pieces(view: FileView<'_>, most_bytes: usize) -> Vec<FileView<'_>> {
    const GAP_BYTES: usize = "...\n".len();
    if view.to_string().len() <= most_bytes {
        return vec![view];
    }
    let room = most_bytes.saturating_sub(view.heading().len() + 1);
    let mut pieces = vec![FileView {
        diff: view.diff,
        windows: Vec::new(),
    }];
    let mut filled = 0;
    for window in &view.windows {
        let whole = window
            .clone()
            .map(|position| view.row(position).len())
            .sum::<usize>()
            + GAP_BYTES;
        for position in window.clone() {
            let bytes = view.row(position).len()
                + if position == window.start {
                    GAP_BYTES
                } else {
                    0
                };
            // A window is cut only if no part could hold it.
            let needed = if position == window.start && whole <= room {
                whole
            } else {
                bytes
            };
            if filled > 0 && filled + needed > room {
                pieces.push(FileView {
                    diff: view.diff,
                    windows: Vec::new(),
                });
                filled = 0;
            }
            filled += bytes;
            let windows = &mut pieces.last_mut().expect("starts with one").windows;
            match windows.last_mut() {
                Some(last) if last.end == position => last.end += 1,
                _ => windows.push(position..position + 1),
            }
        }
    }
    pieces.retain(|piece| {
        piece.windows.iter().any(|window| {
            view.diff.rows()[window.clone()]
                .iter()
                .any(|row| row.is_changed())
        })
    });
    pieces
}

#[cfg(test)]
mod tests {
    use deputy_core::diff::{FileDiff, Side};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn every_changed_line_is_in_one_part_that_fits(old in "([a-c]{1,9}\n){0,60}", new in "([a-c]{1,9}\n){0,60}", most_bytes in 50..400usize) {
            let diff = FileDiff::between("a", &old, &new);
            let parts = group(vec![FileView::new(&diff, None)], &|_| Vec::new(), most_bytes);
            for part in &parts {
                prop_assert!(part.iter().map(|view| view.to_string().len()).sum::<usize>() <= most_bytes);
            }
            for side in [Side::Old, Side::New] {
                let shown: Vec<u32> = parts.iter().flatten().flat_map(|view| view.changed(side)).collect();
                prop_assert_eq!(shown, diff.changed(side).collect::<Vec<_>>());
            }
        }
    }
}
