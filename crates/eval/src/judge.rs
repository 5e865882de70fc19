//! A model matches comments to known faults, and rules on the rest by reading the code.

use std::sync::LazyLock;

use deputy_core::finding::Finding;
use deputy_review::{Candidate, Engine, Question, Subject};
use minijinja::context;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{Fault, prompts};

pub(crate) const ROLE: &str = "judge";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Known,
    Useful,
    Trivial,
    False,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub verdict: Verdict,
    /// The known faults that the comment describes, counted from 0.
    pub faults: Vec<usize>,
    /// Comments that make the same point share this number.
    pub point: usize,
    pub why: String,
}

/// One ruling for each candidate. The judge is not told who said what, how surely, or what became of it.
pub(crate) async fn judge(
    engine: &Engine,
    subject: &Subject,
    faults: &[Fault],
    candidates: &[Candidate],
) -> Result<Vec<Ruling>, String> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let mut shown: Vec<(usize, &Finding)> = candidates
        .iter()
        .map(|candidate| &candidate.finding)
        .enumerate()
        .collect();
    shown.sort_by_key(|(_, finding)| (&finding.path, finding.line, &finding.description));
    let (places, comments): (Vec<usize>, Vec<&Finding>) = shown.into_iter().unzip();
    let text = prompts::render(prompts::JUDGE, context! { faults, comments });
    let question = Question {
        role: ROLE,
        step: ROLE,
        system: prompts::SYSTEM,
        text,
        with_tools: true,
    };
    let rulings = engine
        .consult(subject, question, |answer| {
            read(answer, comments.len(), faults.len())
        })
        .await?;
    let mut rulings: Vec<(usize, Ruling)> = places.into_iter().zip(rulings).collect();
    rulings.sort_by_key(|(place, _)| *place);
    Ok(rulings.into_iter().map(|(_, ruling)| ruling).collect())
}

fn read(answer: &str, comments: usize, faults: usize) -> Result<Vec<Ruling>, String> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)^[-\s]*(?:comment )?([0-9]+) ?[:.] *(known|useful|trivial|false)\b((?:[ ,0-9]|and|faults?)*)(?:same as (?:comment )?([0-9]+))?[ .]*(?:\|(.*))?\r?$").expect("a valid pattern")
    });
    let answer = answer.replace(['*', '`'], "");
    let mut rulings: Vec<Ruling> = Vec::new();
    for number in 1..=comments {
        let line = LINE
            .captures_iter(&answer)
            .filter(|line| line[1].parse() == Ok(number))
            .last();
        let line = line.ok_or_else(|| format!("it has no line for comment {number}"))?;
        let verdict = match line[2].to_lowercase().as_str() {
            "known" => Verdict::Known,
            "useful" => Verdict::Useful,
            "trivial" => Verdict::Trivial,
            _ => Verdict::False,
        };
        let named: Vec<usize> = line[3]
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|fault| fault.parse().ok())
            .filter(|_| verdict == Verdict::Known)
            .collect();
        if verdict == Verdict::Known
            && (named.is_empty() || named.iter().any(|fault| !(1..=faults).contains(fault)))
        {
            return Err(format!(
                "comment {number} is called known, but not by the number of a listed fault"
            ));
        }
        let earlier = line
            .get(4)
            .and_then(|same| rulings.get(same.as_str().parse::<usize>().ok()?.checked_sub(1)?));
        rulings.push(Ruling {
            verdict,
            faults: named.into_iter().map(|fault| fault - 1).collect(),
            point: earlier.map_or(number, |earlier| earlier.point),
            why: line.get(5).map_or("", |why| why.as_str().trim()).to_owned(),
        });
    }
    Ok(rulings)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn rulings_are_read_from_among_prose_and_markup() {
        let rulings = read("1. False alarms are common.\n\n- **1:** known 2 and 1 | both\r\n`2: useful, same as 1 | again`\nComment 3: FALSE", 3, 2).unwrap();
        let seen: Vec<_> = rulings
            .iter()
            .map(|ruling| (ruling.verdict, ruling.faults.clone(), ruling.point))
            .collect();
        assert_eq!(
            seen,
            [
                (Verdict::Known, vec![1, 0], 1),
                (Verdict::Useful, vec![], 1),
                (Verdict::False, vec![], 3)
            ]
        );
    }

    #[test]
    fn a_missing_ruling_or_an_invented_fault_is_refused() {
        assert!(
            read("1: useful | yes", 2, 1)
                .unwrap_err()
                .contains("comment 2")
        );
        assert!(
            read("1: known 2 | yes", 1, 1)
                .unwrap_err()
                .contains("listed fault")
        );
        assert!(read("1: known | yes", 1, 1).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_read_stays_within_the_lists(answer in "([12]: (known [0-3]|useful|false)(, same as [0-3])?( \\| .{0,5})?\n){0,5}") {
            for ruling in read(&answer, 2, 2).unwrap_or_default() {
                prop_assert!(ruling.faults.iter().all(|fault| *fault < 2) && (1..=2).contains(&ruling.point));
                prop_assert_eq!(ruling.verdict == Verdict::Known, !ruling.faults.is_empty());
            }
        }
    }
}
