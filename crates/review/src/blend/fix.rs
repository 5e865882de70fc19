//! Makes a model's fix fit its file, and decides whether it is safe to apply with one click.

use deputy_core::diff::FileDiff;
use deputy_core::file_kind::is_documentation;
use deputy_core::finding::Finding;
use deputy_core::secrets::MASK_PREFIX;
use deputy_core::text::Text;

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The fix without a fence around it, and indented like the lines that it replaces.
pub(super) fn tidy(finding: &Finding, file: &FileDiff) -> String {
    let replaced = file
        .text(finding.side)
        .lines(finding.line, finding.end_line);
    let replaced: Vec<&str> = replaced
        .map(|(_, line)| line)
        .filter(|line| !line.trim().is_empty())
        .collect();
    let mut lines: Vec<&str> = finding.corrective_code.lines().collect();
    if let [first, inner @ .., last] = lines.as_slice()
        && !is_documentation(&file.path)
        && first.trim_start().starts_with("```")
        && last.trim() == "```"
        && !replaced.iter().any(|line| line.contains("```"))
    {
        lines = inner.to_vec();
    }
    let (Some(first), Some(wanted)) = (
        lines.first(),
        replaced.first().map(|line| indentation(line)),
    ) else {
        return lines.join("\n");
    };

    let uses_tabs = replaced.iter().any(|line| line.starts_with('\t'))
        && !replaced.iter().any(|line| line.starts_with(' '));
    let writes_spaces = !lines.iter().any(|line| line.starts_with('\t'));
    let step = if lines
        .iter()
        .all(|line| indentation(line).len().is_multiple_of(4))
    {
        4
    } else {
        2
    };
    let retab = |line: &str| {
        let spaces = if uses_tabs && writes_spaces {
            indentation(line).len() / step * step
        } else {
            0
        };
        format!("{}{}", "\t".repeat(spaces / step), &line[spaces..])
    };
    let mut fixed: Vec<String> = lines.iter().map(|line| retab(line)).collect();

    // Models trim the first line, or shift the whole block left. If only the indentation differs, that is the fix.
    let only_reindents = lines
        .iter()
        .map(|line| line.trim())
        .eq(replaced.iter().map(|line| line.trim()));
    if indentation(first).is_empty() && !wanted.is_empty() && !only_reindents {
        let opens_block = first.trim_end().ends_with([':', '{', '(', '[']);
        let rest = || fixed[1..].iter().filter(|line| !line.is_empty());
        let second_is_deep_enough = rest().next().is_none_or(|second| {
            indentation(second).len() >= wanted.len() + usize::from(opens_block)
        });
        let rest_is_in_place =
            second_is_deep_enough && rest().all(|line| !indentation(line).is_empty());
        let shifted = if rest_is_in_place { 1 } else { fixed.len() };
        fixed[..shifted]
            .iter_mut()
            .filter(|line| !line.is_empty())
            .for_each(|line| line.insert_str(0, wanted));
    }
    fixed.join("\n")
}

pub(super) fn replaces_exactly(finding: &Finding, text: &Text) -> bool {
    let fix: Vec<&str> = finding.corrective_code.lines().collect();
    let replaced: Vec<&str> = text
        .lines(finding.line, finding.end_line)
        .map(|(_, line)| line)
        .collect();
    let is_elided = |line: &&str| {
        let comment = line.trim().trim_start_matches(['#', '/', '*', ' ']);
        comment.starts_with("... ")
            || comment == "..." && !replaced.iter().any(|old| old.trim() == line.trim())
    };
    // A fix that restates the lines next to its range was written for a wider one.
    let restates_neighbour = |(_, neighbour): (u32, &str)| {
        neighbour.trim().len() > 5
            && !replaced.contains(&neighbour)
            && fix.iter().any(|line| line.trim() == neighbour.trim())
    };
    let mut neighbours = text
        .lines(finding.line.saturating_sub(2), finding.line - 1)
        .chain(text.lines(finding.end_line + 1, finding.end_line + 2));
    let touches_secret = fix
        .iter()
        .chain(&replaced)
        .any(|line| line.contains(MASK_PREFIX));
    !(fix.is_empty()
        || fix == replaced
        || touches_secret
        || fix.iter().any(is_elided)
        || neighbours.any(restates_neighbour))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(line: u32, end_line: u32, fix: &str) -> Finding {
        Finding {
            line,
            end_line,
            corrective_code: fix.to_owned(),
            ..Finding::default()
        }
    }

    #[test]
    fn a_fix_is_indented_like_the_file() {
        let spaces = FileDiff::between("a.py", "", "def f():\n    if a:\n        b()\n");
        for written in [
            "    if c:\n        d()",
            "if c:\n        d()",
            "if c:\n    d()",
            "```python\nif c:\n    d()\n```",
        ] {
            assert_eq!(
                tidy(&finding(2, 3, written), &spaces),
                "    if c:\n        d()",
                "{written:?}"
            );
        }
        let tabs = FileDiff::between(
            "a.go",
            "",
            "func f() {\r\n\tif a {\r\n\t\tb()\r\n\t}\r\n}\r\n",
        );
        for written in [
            "\tif c {\n\t\td()\n\t}",
            "    if c {\n        d()\n    }",
            "if c {\n\td()\n}",
            "if c {\n\t\td()\n\t}",
        ] {
            assert_eq!(
                tidy(&finding(2, 4, written), &tabs),
                "\tif c {\n\t\td()\n\t}",
                "{written:?}"
            );
        }
    }

    #[test]
    fn a_fix_that_would_damage_the_file_is_not_one_click() {
        let text = Text::new("start_up()\nwork(1)\nshut_down()\n");
        assert!(replaces_exactly(&finding(2, 2, "work(2)\nlog()"), &text));
        for fix in [
            "",
            "work(1)",
            "work(2)\nshut_down()",
            "work(2)\n# ... rest as before",
            "work('[masked GitHub token]')",
        ] {
            assert!(!replaces_exactly(&finding(2, 2, fix), &text), "{fix:?}");
        }
    }
}
