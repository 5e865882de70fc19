//! Reads the blocks in a model's answer.

use std::sync::LazyLock;

use regex::Regex;

use super::Edit;

static LINE_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\d+ [|+]( |$)").expect("a valid pattern"));

/// Returns the edits, and the words around them.
pub(crate) fn parse(answer: &str) -> Result<(Vec<Edit>, String), String> {
    let (mut edits, mut words): (Vec<Edit>, Vec<&str>) = (Vec::new(), Vec::new());
    let mut lines = answer.lines();
    while let Some(line) = lines.next() {
        let Some(length) = marker(line, '<') else {
            words.extend(Some(line).filter(|line| !line.trim_start().starts_with("```")));
            continue;
        };
        while words.pop_if(|line| line.trim().is_empty()).is_some() {}
        let path = match words.last().and_then(|line| path_in(line)) {
            Some(path) => words.pop().map(|_| path),
            None => edits.last().map(|edit| edit.path.clone()),
        };
        let path = path.ok_or(
            "a block has no path. Write the file's path on the line above `<<<<<<< SEARCH`",
        )?;

        let mut block: Vec<&str> = Vec::new();
        loop {
            match lines.next() {
                Some(line) if marker(line, '>') == Some(length) => break,
                Some(line) if marker(line, '<') != Some(length) => block.push(line),
                _ => {
                    return Err(format!(
                        "the block for {path} does not end with `>>>>>>> REPLACE`"
                    ));
                }
            }
        }
        let divider = "=".repeat(length);
        let [before, after] = block
            .split(|line| line.trim_end() == divider)
            .collect::<Vec<_>>()[..]
        else {
            return Err(format!(
                "the block for {path} needs exactly one `{divider}` line. If the file has such a line itself, make all three markers longer"
            ));
        };
        let is_numbered =
            !before.is_empty() && before.iter().all(|line| LINE_NUMBER.is_match(line));
        let plain = |lines: &[&str]| {
            lines
                .iter()
                .map(|line| {
                    if is_numbered {
                        LINE_NUMBER.replace(line, "").into_owned()
                    } else {
                        (*line).to_owned()
                    }
                })
                .collect()
        };
        edits.push(Edit {
            path,
            before: plain(before),
            after: plain(after),
        });
    }
    Ok((edits, words.join("\n").trim().to_owned()))
}

/// The length of a marker such as `<<<<<<< SEARCH`.
fn marker(line: &str, sign: char) -> Option<usize> {
    let label = line.trim_start_matches(sign);
    let length = line.len() - label.len();
    (length >= 5 && label.trim().chars().all(|c| c.is_ascii_alphabetic())).then_some(length)
}

fn path_in(line: &str) -> Option<String> {
    let bare = line
        .trim()
        .trim_start_matches("# ")
        .trim_matches(['*', '`', ':']);
    let bare = ["FILE:", "File:", "Path:"]
        .iter()
        .find_map(|label| bare.strip_prefix(label))
        .unwrap_or(bare)
        .trim_matches([' ', '*', '`']);
    // A sentence is no path, though a path can have spaces.
    let is_sentence = bare.ends_with(['.', '!', '?', ','])
        || bare.contains('`')
        || bare.contains(' ') && (!bare.contains('.') || line.ends_with(':'));
    (!bare.is_empty() && !is_sentence).then(|| bare.trim_start_matches("./").to_owned())
}
