//! Gathers the code that a report is about.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use deputy_core::diff::merge_ranges;
use deputy_core::secrets;
use deputy_core::text::shorten;
use deputy_review::{numbered_lines, render_prompt};
use minijinja::context;
use regex::Regex;

use crate::Report;
use crate::tools::{Reach, Tools};
use crate::tree::Draft;
use crate::workshop::Workshop;

const LINES_AROUND: u32 = 8;
const LONGEST_EXCERPT: u32 = 250;
const MOST_CODE_BYTES: usize = 48_000;

static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[-* `]*([^\s:`][^:`\n]*):(\d{1,7})(?:\s*[-–]\s*(\d{1,7}))?")
        .expect("a valid pattern")
});

type Place = (String, u32, u32);

/// Returns the dossier.
pub(crate) async fn search(workshop: &Workshop<'_>, report: &Report) -> Result<String, String> {
    let share = (workshop.bench.room_bytes() / 4).min(MOST_CODE_BYTES);
    let text = shorten(&secrets::mask(&report.text), share).into_owned();
    let dossier = |notes: &str, code: String| {
        render_prompt(
            include_str!("../../prompts/dossier.md"),
            context! { change => workshop.bench.change(), report => text, notes, code },
        )
    };
    let (files, leads) = workshop.bench.leads(&text).await;

    let first_look = dossier(
        "",
        excerpts(
            workshop,
            report.place.iter().chain(&leads).collect(),
            share / 2,
        )
        .await,
    );
    let task = render_prompt(
        include_str!("../../prompts/searcher.md"),
        context! { files },
    );
    let tools = Tools::new(workshop, Reach::Read);
    let notes = workshop
        .dialogue("searcher", Some(&tools))
        .ask(format!("{first_look}\n\n{task}"))
        .await?;

    let place = |found: regex::Captures<'_>| -> Option<Place> {
        let first = found[2].parse().ok()?;
        Some((
            found[1].to_owned(),
            first,
            found
                .get(3)
                .map_or(Some(first), |last| last.as_str().parse().ok())?,
        ))
    };
    let named: Vec<Place> = PLACE
        .captures_iter(&notes)
        .filter_map(place)
        .filter(|(path, ..)| workshop.tree.entries.contains_key(path))
        .collect();
    let places = report
        .place
        .iter()
        .chain(if named.is_empty() { &leads } else { &named })
        .collect();
    Ok(dossier(
        &shorten(&notes, share / 4),
        excerpts(workshop, places, share).await,
    ))
}

/// The first places come first when not all fit. No line is shown twice.
async fn excerpts(workshop: &Workshop<'_>, places: Vec<&Place>, mut room: usize) -> String {
    let mut chosen: BTreeMap<&str, Vec<Range<u32>>> = BTreeMap::new();
    let mut texts = BTreeMap::new();
    for (path, first, last) in places.into_iter().take(20) {
        let Some(text) = workshop.text(&Draft::new(), path).await else {
            continue;
        };
        let (first, last) = (
            first.saturating_sub(LINES_AROUND),
            (*last).clamp(*first, first + LONGEST_EXCERPT) + LINES_AROUND,
        );
        if let Some(left) = room.checked_sub(numbered_lines(&text, first, last).len()) {
            room = left;
            chosen.entry(path).or_default().push(first..last + 1);
            texts.insert(path.as_str(), text);
        }
    }
    let file = |(path, ranges): (&str, Vec<Range<u32>>)| {
        let parts: Vec<String> = merge_ranges(ranges)
            .into_iter()
            .map(|range| numbered_lines(&texts[path], range.start, range.end - 1))
            .collect();
        format!("## {path}\n{}", parts.join("...\n"))
    };
    chosen.into_iter().map(file).collect::<Vec<_>>().join("\n")
}
