use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn edit(before: &str, after: &str) -> Edit {
    let lines = |text: &str| text.lines().map(str::to_owned).collect();
    Edit {
        path: "a.py".into(),
        before: lines(before),
        after: lines(after),
    }
}

fn apply(file: &str, before: &str, after: &str) -> Result<String, String> {
    edit(before, after)
        .apply(Some(file.as_bytes()))
        .map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn indentation_is_restored_in_the_files_own_kind() {
    for (file, before, after, expected) in [
        (
            "def f():\n    if a:\n        b()\n",
            "if a:\n    b()",
            "if a:\n    if c:\n        b()",
            "def f():\n    if a:\n        if c:\n            b()\n",
        ),
        (
            "{\n\tif a {\n\t\tb()\n\t}\n",
            "  if a {\n    b()",
            "  if a {\n    for {\n      b()",
            "{\n\tif a {\n\t\tfor {\n\t\t\tb()\n\t}\n",
        ),
        (
            "    if a:\n        b()\n",
            "if a:\n        b()",
            "if x:\n        if c:\n            b()",
            "    if x:\n        if c:\n            b()\n",
        ),
        ("a\n\n  b\n\n  c\n", "\nb\nc", "\nb\nd", "a\n\n  b\n  d\n"),
        (
            "x = total(a) + subtotal(a)\n",
            "total(a)",
            "sum(a)",
            "x = sum(a) + subtotal(a)\n",
        ),
    ] {
        assert_eq!(apply(file, before, after).as_deref(), Ok(expected));
    }
}

#[test]
fn what_cannot_be_placed_for_certain_is_refused_with_the_reason() {
    for (file, before, why) in [
        ("a\nb\na\n", "a", "at lines 1, 3"),
        ("  a\n    a\n", "a", "more than one place"),
        ("f(a) + f(a)\n", "f(a)", "more than one place"),
        ("a\n", "b", "no line `b`"),
        ("a\nb\nc\n", "a\nc", "not in a row"),
        ("if a:\n    b\n", "if a:\nb", "indented unlike"),
        ("a\n", "", "the file exists"),
        ("\0\0\0\x01", "a", "not a text file"),
    ] {
        assert!(
            apply(file, before, "z").unwrap_err().contains(why),
            "{file:?}"
        );
    }
    assert!(
        edit("a", "b")
            .apply(None)
            .unwrap_err()
            .contains("no such file")
    );
    assert!(
        edit("é", "→")
            .apply(Some(b"\xe9\n"))
            .unwrap_err()
            .contains("Use ASCII")
    );
    assert_eq!(apply("  a\na\n", "a", "b").unwrap(), "  a\nb\n");
}

#[test]
fn a_masked_secret_can_be_quoted_and_is_never_overwritten_by_its_mask() {
    let file = format!("key = 'ghp_{}'\nretries = 0\n", "a1B2".repeat(9));
    let shown = deputy_core::secrets::mask(&file);
    assert_eq!(
        apply(&file, &shown, &shown.replace("= 0", "= 3")).unwrap(),
        file.replace("= 0", "= 3")
    );
    assert!(
        apply(&file, &shown, &shown.replace("key", "other"))
            .unwrap_err()
            .contains("masked secret")
    );
}

#[test]
fn blocks_are_read_as_models_write_them() {
    let answer = "It was off by one.\n\n**`./a.py`**\n```python\n<<<<<<< SEARCH\n7 | a\n=======\nb\n>>>>>>> REPLACE\n```\nAnd this:\n<<<<<<<<< BEFORE\n=======\n=========\n>>>>>>>>> AFTER";
    assert_eq!(
        parse(answer),
        Ok((
            vec![edit("a", "b"), edit("=======", "")],
            "It was off by one.\n\nAnd this:".into()
        ))
    );
    for broken in [
        "<<<<<<< SEARCH\na\n=======\n>>>>>>> REPLACE",
        "a.py\n<<<<<<< SEARCH\na\n=======\nb",
        "a.py\n<<<<<<< SEARCH\n=======\n=======\n>>>>>>> REPLACE",
    ] {
        assert!(parse(broken).is_err(), "{broken}");
    }
}

/// Distinct lines with their depths, and a range of them.
fn source() -> impl Strategy<Value = (Vec<(usize, String)>, std::ops::Range<usize>)> {
    (
        prop::collection::vec((0..4usize, "[a-zé(=]{1,6}"), 1..12),
        any::<prop::sample::Index>(),
        1..4usize,
    )
        .prop_map(|(lines, start, length)| {
            let start = start.index(lines.len());
            let range = start..(start + length).min(lines.len());
            (
                lines
                    .into_iter()
                    .enumerate()
                    .map(|(at, (depth, text))| (depth, format!("line_{at}_ {text}")))
                    .collect(),
                range,
            )
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_the_quoted_lines_change_in_any_encoding_line_end_and_indentation(
        (lines, range) in source(), encoding in 0..5, end in "\r?\n", ends_open: bool, unit in "\t|  |    ", written_unit in "\t|  |    ", dedents: bool,
    ) {
        let indented = |lines: &[(usize, String)], unit: &str, less: usize| -> Vec<String> { lines.iter().map(|(depth, text)| unit.repeat(depth - less) + text).collect() };
        let encode = |lines: &[(usize, String)]| {
            let text = indented(lines, &unit, 0).join(&end) + if ends_open && lines.len() > 2 { "" } else { &end };
            match encoding {
                0 => text.into_bytes(),
                1 => format!("\u{feff}{text}").into_bytes(),
                2 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
                3 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
                _ => text.chars().map(|c| c as u8).collect(),
            }
        };
        let mut changed = lines.clone();
        changed[range.end - 1].1 += " + 1";
        let less = if dedents { lines[range.clone()].iter().map(|line| line.0).min().unwrap() } else { 0 };
        let edit = Edit { path: String::new(), before: indented(&lines[range.clone()], &written_unit, less), after: indented(&changed[range], &written_unit, less) };
        prop_assert_eq!(edit.apply(Some(&encode(&lines))), Ok(encode(&changed)));
    }

    #[test]
    fn lines_that_stand_twice_are_never_edited((lines, range) in source()) {
        let lines: Vec<String> = lines.into_iter().map(|(depth, text)| " ".repeat(depth) + &text + "\n").collect();
        prop_assert!(apply(&lines.concat().repeat(2), &lines[range].concat(), "new").is_err());
    }

    #[test]
    fn an_edit_that_changes_nothing_keeps_every_byte(file in "([ab\t é]{0,3}(\n|\r\n|\r)){0,6}[ab]?", start in 0..6usize, length in 1..4usize) {
        let quoted: Vec<String> = file.lines().skip(start).take(length).map(str::to_owned).collect();
        if quoted.iter().any(|line| !line.trim().is_empty()) && let Ok(bytes) = (Edit { path: String::new(), before: quoted.clone(), after: quoted }).apply(Some(file.as_bytes())) {
            prop_assert_eq!(bytes, file.as_bytes());
        }
    }

    #[test]
    fn no_answer_or_file_breaks_the_applier(answer in "(a\\.py\n<<<<<<< SEARCH\n([aé \t]{0,4}\n){0,3}=======\n([aé \t]{0,4}\n){0,3}>>>>>>> REPLACE\n|<<<<<<<|=======|```|é|\n){0,4}", file in prop::collection::vec(prop::sample::select(b"a \t\r\n\xc3\xa9\xff\xfe".to_vec()), 0..24)) {
        for edit in parse(&answer).unwrap_or_default().0 {
            if let Ok(bytes) = edit.apply(Some(&file)) {
                prop_assert!(bytes.len() <= 2 * (file.len() + 4 * answer.len()));
            }
        }
    }
}
