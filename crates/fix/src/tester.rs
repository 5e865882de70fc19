//! Decides whether a patch may be called tested. No model has a say.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use deputy_core::repair::Reproduction;
use regex::Regex;
use tokio::sync::OnceCell;

use crate::sandbox::{End, Run, Sandbox};
use crate::tree::Draft;

/// How pytest, unittest, Go, Cargo, TAP, Node, Jest, Vitest, RSpec and Maven name a test that failed.
static FAILED_TEST: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:FAILED|ERROR) ([^\s(].*?)(?: - .*)?",
        r"(?:FAIL|ERROR): (.+)",
        r"--- FAIL: (\S+).*",
        r"test (.+) \.\.\. FAILED",
        r"not ok \d+ (.+)",
        r"[✕✖●×] (.+?)(?: \(?[\d.]+ ?m?s\)?)?",
        r"FAIL\s+(.+?)(?:\s+\(?[\d.]+ ?m?s\)?)?",
        r"rspec \S+ # (.+)",
        r"\[ERROR\] +(\S+).* <<< \w+!",
    ];
    Regex::new(&format!(r"(?mR)^\s*(?:{})$", forms.join("|"))).expect("a valid pattern")
});

pub(crate) struct Tester<'a> {
    sandbox: &'a Sandbox,
    /// The repository's own. Empty if it has none.
    test_command: &'a str,
    baseline: OnceCell<Run>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Each with what is told to people.
    Tested(String),
    Unknown(String),
    /// With what is told to the model.
    Fails(String),
}

impl<'a> Tester<'a> {
    pub fn new(sandbox: &'a Sandbox, test_command: &'a str) -> Self {
        Self {
            sandbox,
            test_command: test_command.trim(),
            baseline: OnceCell::new(),
        }
    }

    /// The script goes on last, so that no edit can change it.
    pub async fn run_script(
        &self,
        draft: &Draft,
        script: &Reproduction,
        command: &str,
    ) -> Result<Run, String> {
        let mut draft = draft.clone();
        draft.insert(script.path.clone(), script.script.clone().into_bytes());
        self.sandbox.run(&draft, command).await
    }

    /// The script is known to fail without the draft.
    pub async fn judge(&self, draft: &Draft, script: &Reproduction) -> Result<Verdict, String> {
        let run = self.run_script(draft, script, &script.command).await?;
        if !run.passed() {
            return Ok(Verdict::Fails(format!("The script still fails:\n{run}")));
        }
        if self.test_command.is_empty() {
            return Ok(Verdict::Tested("the script fails without the patch and passes with it. The repository sets no `review.test_command`".to_owned()));
        }
        let after = self.sandbox.run(draft, self.test_command).await?;
        if after.passed() {
            return Ok(Verdict::Tested("the script fails without the patch and passes with it, and the repository's tests pass".to_owned()));
        }
        let unchanged = Draft::new();
        let before = self
            .baseline
            .get_or_try_init(|| self.sandbox.run(&unchanged, self.test_command))
            .await?;
        Ok(compare(before, &after))
    }
}

fn failed_tests(run: &Run) -> BTreeSet<&str> {
    FAILED_TEST
        .captures_iter(&run.output)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
        .collect()
}

/// For tests that fail with the patch.
fn compare(before: &Run, after: &Run) -> Verdict {
    let (old, new) = (failed_tests(before), failed_tests(after));
    if !before.passed() && (old.is_empty() || matches!(before.end, End::Stopped(_))) {
        let end = before
            .to_string()
            .lines()
            .last()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_owned();
        Verdict::Unknown(format!(
            "the script passes with the patch, but `review.test_command` does not work even without it ({end}), so it cannot show that nothing broke"
        ))
    } else if before.end == after.end && !new.is_empty() && new.is_subset(&old) {
        Verdict::Tested("the script fails without the patch and passes with it, and the repository's tests that fail did so before".to_owned())
    } else {
        let broken: Vec<&str> = new.difference(&old).copied().take(20).collect();
        Verdict::Fails(format!(
            "The script passes, but the repository's tests got worse. {}\n{after}",
            broken.join(", ")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(status: i32, output: &str) -> Run {
        Run {
            end: End::Status(status),
            output: output.into(),
        }
    }

    #[test]
    fn failures_are_compared_by_name_in_each_runners_words() {
        for form in [
            "FAILED t.py::NAME - assert TIME",
            "FAIL: NAME (t.Case)",
            "    --- FAIL: NAME (TIMEs)",
            "test NAME ... FAILED",
            "not ok TIME - NAME",
            "  ✕ NAME (TIME ms)",
        ] {
            let line =
                |name: &str, time: &str| form.replace("NAME", name).replace("TIME", time) + "\n";
            let before = run(1, &(line("one", "1") + &line("two", "2")));
            assert!(
                matches!(
                    compare(&before, &run(1, &line("two", "3"))),
                    Verdict::Tested(_)
                ),
                "{form}"
            );
            assert!(
                matches!(
                    compare(&before, &run(1, &line("three", "2"))),
                    Verdict::Fails(_)
                ),
                "{form}"
            );
        }
    }

    #[test]
    fn tests_that_crash_or_never_ran_vouch_for_nothing() {
        assert!(matches!(
            compare(&run(0, ""), &run(1, "")),
            Verdict::Fails(_)
        ));
        assert!(matches!(
            compare(&run(1, "FAILED one"), &run(1, "Segmentation fault")),
            Verdict::Fails(_)
        ));
        assert!(matches!(
            compare(
                &run(127, "pytest: not found"),
                &run(127, "pytest: not found")
            ),
            Verdict::Unknown(_)
        ));
    }
}
