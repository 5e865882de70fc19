//! Splits a change into parts that each fit a model's window.

use deputy_index::FileView;

/// Groups files in order, and cuts a file only if it is too large for a part of its own.
pub(crate) fn split<'a>(views: Vec<FileView<'a>>, most_bytes: usize) -> Vec<Vec<FileView<'a>>> {
    let mut parts: Vec<Vec<FileView<'a>>> = Vec::new();
    let mut filled = 0;
    for piece in views.into_iter().flat_map(|view| pieces(view, most_bytes)) {
        let bytes = piece.to_string().len();
        match parts.last_mut() {
            Some(part) if filled + bytes <= most_bytes => part.push(piece),
            _ => {
                parts.push(vec![piece]);
                filled = 0;
            }
        }
        filled += bytes;
    }
    parts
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
            let parts = split(vec![FileView::new(&diff, None)], most_bytes);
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
