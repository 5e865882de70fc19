//! The forge's own issues, as tickets.

use std::sync::LazyLock;

use deputy_core::secrets;
use deputy_core::ticket::{Ticket, Tickets};
use regex::Regex;

use crate::{Forge, ForgeError, PullRef};

const MOST_ISSUES: usize = 5;

/// Reads the issues of this repository that the texts name. Another repository's may be private.
pub async fn linked_issues(forge: &dyn Forge, pull: &PullRef, texts: &[&str]) -> Tickets {
    let mut tickets = Tickets::default();
    for (number, is_certain) in references(&pull.repository, &texts.join("\n"))
        .into_iter()
        .take(MOST_ISSUES)
    {
        match forge.issue(pull, number).await {
            Ok(issue) => tickets.read.extend(issue.map(|issue| Ticket { is_background: !is_certain, ..issue })),
            Err(ForgeError::Denied { detail, .. }) if is_certain => tickets.warnings.push(format!("Issue #{number} could not be read ({detail}). It may not exist, or the bot may not read issues.")),
            Err(error) if is_certain => tickets.warnings.push(format!("Issue #{number} could not be read: {error}.")),
            Err(_) => {}
        }
    }
    tickets
}

pub(crate) fn ticket(number: u64, url: String, title: &str, text: &str) -> Ticket {
    Ticket {
        name: format!("#{number}"),
        title: secrets::mask(title).into_owned(),
        url,
        text: secrets::mask(text).into_owned(),
        is_background: false,
    }
}

/// Each number, and whether it is surely meant as an issue. Those come first.
fn references(repository: &str, text: &str) -> Vec<(u64, bool)> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)(?:(?<verb>\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|implements?|issue):? +)|^|[\s(])(?<named>[\w./-]+)?#(?<short>[0-9]{1,9})\b|https?://[^\s/]+(?<path>/\S+?)(?:/-)?/issues/(?<long>[0-9]{1,9})\b").expect("a valid pattern")
    });
    let repository = repository.to_lowercase();
    let mut found: Vec<(u64, bool)> = REFERENCE
        .captures_iter(text)
        .filter_map(|reference| {
            let place = reference
                .name("named")
                .or(reference.name("path"))
                .map(|place| place.as_str().to_lowercase());
            let is_here = place.is_none_or(|place| {
                place == repository || place.ends_with(&format!("/{repository}"))
            });
            let number = reference
                .name("short")
                .or(reference.name("long"))?
                .as_str()
                .parse()
                .ok()?;
            is_here.then_some((
                number,
                reference.name("verb").or(reference.name("long")).is_some(),
            ))
        })
        .collect();
    found.sort_by_key(|(_, is_certain)| !is_certain);
    let mut seen = std::collections::HashSet::new();
    found.retain(|(number, _)| seen.insert(*number));
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_this_repositorys_issues_are_found() {
        let text = "Like #3 (#4). Fixes #12, closes a/b#13, closes x/y#14, &#15; https://forge.example/a/b/-/issues/16 https://forge.example/x/b/issues/17 #12";
        assert_eq!(
            super::references("a/b", text),
            [(12, true), (13, true), (16, true), (3, false), (4, false)]
        );
    }
}
