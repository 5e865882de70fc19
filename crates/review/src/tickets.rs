//! Fits tickets into a prompt, and reads back how the change stands against them.

use std::collections::HashSet;
use std::sync::LazyLock;

use deputy_core::secrets;
use deputy_core::text::shorten;
use deputy_core::ticket::{Requirement, RequirementStatus, Ticket};
use minijinja::context;
use regex::Regex;

use crate::prompts;

const MOST_REQUIREMENTS: usize = 20;
const LONGEST_SECTION: usize = 2000;

/// Short tickets leave their room to long ones, which keep the sections that bear on `change`.
pub(crate) fn lay_out(tickets: &[Ticket], change: &str, most_bytes: usize) -> Option<String> {
    let mut by_length: Vec<(usize, &Ticket)> = tickets.iter().enumerate().collect();
    by_length.sort_by_key(|(_, ticket)| ticket.text.len());
    let (wanted, mut left, mut shown) = (words(change), most_bytes, Vec::new());
    for (done, (place, ticket)) in by_length.into_iter().enumerate() {
        let text = format!(
            "{}\n\n{}",
            shorten(&ticket.title, 300),
            cut(
                &ticket.text,
                &wanted,
                left / (tickets.len() - done) * 9 / 10
            )
        );
        left = left.saturating_sub(text.len() + 2 * text.lines().count());
        shown.push((place, context! { name => ticket.name, is_background => ticket.is_background, text => text.trim() }));
    }
    shown.sort_by_key(|(place, _)| *place);
    (!shown.is_empty()).then(|| {
        prompts::render(
            "tickets.md",
            context! { tickets => shown.into_iter().map(|(_, ticket)| ticket).collect::<Vec<_>>() },
        )
    })
}

fn cut(text: &str, wanted: &HashSet<String>, most_bytes: usize) -> String {
    if text.len() <= most_bytes {
        return text.to_owned();
    }
    let sections = sections(text, LONGEST_SECTION.min(most_bytes / 2));
    let each: Vec<HashSet<String>> = sections
        .iter()
        .map(|section| &words(section) & wanted)
        .collect();
    let mut spread: std::collections::HashMap<&String, f64> = Default::default();
    each.iter()
        .flatten()
        .for_each(|word| *spread.entry(word).or_default() += 1.0);
    // A word that every section has tells none apart.
    let score = |at: usize| match sections[at].starts_with("# Acceptance criteria") {
        true => f64::MAX,
        false => each[at]
            .iter()
            .map(|word| (sections.len() as f64 / spread[word]).ln())
            .sum::<f64>(),
    };
    let mut ranked: Vec<(f64, usize)> = (0..sections.len()).map(|at| (score(at), at)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut kept, mut left) = (vec![false; sections.len()], most_bytes);
    for (_, at) in ranked
        .into_iter()
        .filter(|(score, at)| *score > 0.0 || *at == 0)
    {
        if let Some(rest) = left.checked_sub(sections[at].len()) {
            (kept[at], left) = (true, rest);
        }
    }
    let mut shown: Vec<&str> = sections
        .iter()
        .zip(kept)
        .map(|(section, kept)| if kept { section } else { "[...]\n" })
        .collect();
    shown.dedup();
    shown.concat()
}

/// By heading. A long one goes on in another under the same heading.
fn sections(text: &str, longest: usize) -> Vec<String> {
    let (mut sections, mut heading, mut in_code) = (vec![String::new()], "", false);
    for line in text.lines() {
        in_code ^= line.starts_with("```");
        if !in_code && line.starts_with('#') {
            heading = line;
            sections.push(String::new());
        } else if sections
            .last()
            .is_some_and(|last| last.len() + line.len() > longest)
        {
            sections.push(format!("{}\n", shorten(heading, 200)));
        }
        sections
            .last_mut()
            .into_iter()
            .for_each(|last| last.extend([&shorten(line, longest), "\n"]));
    }
    sections.retain(|section| !section.is_empty());
    sections
}

/// Identifiers fall into their words, and words to their beginnings, so that `refundTotal` meets "refunds".
fn words(text: &str) -> HashSet<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\p{Lu}?\p{Ll}{3,}|\p{Lu}{3,}|\p{Lo}{2}").expect("a valid pattern")
    });
    WORD.find_iter(text)
        .map(|word| {
            word.as_str()
                .to_lowercase()
                .trim_end_matches('s')
                .chars()
                .take(6)
                .collect()
        })
        .collect()
}

/// From the notes on each part of a change. Only tickets that were shown count.
pub(crate) fn requirements<'a>(
    notes: impl Iterator<Item = &'a str>,
    tickets: &[Ticket],
) -> Vec<Requirement> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?im)^[-*\s]*REQUIREMENT[:*\s]+(met|not met|not checkable)\W*?\|([^|\n]+)\|(.+)$",
        )
        .expect("a valid pattern")
    });
    let mut requirements: Vec<Requirement> = Vec::new();
    for line in notes.flat_map(|notes| LINE.captures_iter(notes)) {
        let Some(ticket) = tickets.iter().find(|ticket| {
            ticket
                .name
                .eq_ignore_ascii_case(line[2].trim_matches([' ', '*', '`']))
        }) else {
            continue;
        };
        let status = match line[1].to_lowercase().as_str() {
            "met" => RequirementStatus::Met,
            "not met" => RequirementStatus::NotMet,
            _ => RequirementStatus::NotCheckable,
        };
        let text = shorten(&secrets::mask(line[3].trim()), 300).into_owned();
        match requirements
            .iter_mut()
            .find(|known| known.source == ticket.name && known.text.eq_ignore_ascii_case(&text))
        {
            Some(known) => known.status = known.status.max(status),
            None => requirements.push(Requirement {
                source: ticket.name.clone(),
                text,
                status,
            }),
        }
    }
    requirements.truncate(MOST_REQUIREMENTS);
    requirements
}

/// A later review sees only what is new, so what it cannot check stays as it was.
pub(crate) fn brought_up_to_date(
    earlier: &[Requirement],
    mut now: Vec<Requirement>,
    tickets: &[Ticket],
) -> Vec<Requirement> {
    if now.is_empty() {
        return earlier
            .iter()
            .filter(|old| tickets.iter().any(|ticket| ticket.name == old.source))
            .cloned()
            .collect();
    }
    for requirement in now
        .iter_mut()
        .filter(|requirement| requirement.status == RequirementStatus::NotCheckable)
    {
        requirement.status = earlier
            .iter()
            .find(|old| old.text == requirement.text)
            .map_or(requirement.status, |old| old.status);
    }
    now
}
