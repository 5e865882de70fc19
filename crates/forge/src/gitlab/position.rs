//! Where a comment stands in a GitLab diff.

use aws_lc_rs::digest;
use deputy_core::diff::{DiffLine, Side};
use serde_json::{Value, json};

use crate::json::Fields;
use crate::{InlineComment, Place};

/// The three commits that name one version of a merge request's diff.
pub(super) struct Version {
    pub base: String,
    pub start: String,
    pub head: String,
}

pub(super) fn of(comment: &InlineComment, version: &Version) -> Value {
    let [first, last] = comment.span;
    let mut position = json!({
        "position_type": "text", "base_sha": version.base, "start_sha": version.start, "head_sha": version.head,
        "old_path": comment.old_path, "new_path": comment.path,
    });
    add_numbers(&mut position, last);
    if first != last {
        let file = hex::encode(digest::digest(
            &digest::SHA1_FOR_LEGACY_USE_ONLY,
            comment.path.as_bytes(),
        ));
        let end = |line: DiffLine| {
            let kind = if line.only_in == Some(Side::New) {
                "new"
            } else {
                "old"
            };
            let mut end =
                json!({ "line_code": format!("{file}_{}_{}", line.old, line.new), "type": kind });
            add_numbers(&mut end, line);
            end
        };
        position["line_range"] = json!({ "start": end(first), "end": end(last) });
    }
    position
}

/// An unchanged line needs both numbers, and a changed one must have only its own.
fn add_numbers(fields: &mut Value, line: DiffLine) {
    if line.only_in != Some(Side::New) {
        fields["old_line"] = line.old.into();
    }
    if line.only_in != Some(Side::Old) {
        fields["new_line"] = line.new.into();
    }
}

pub(super) fn read(position: &Value) -> Option<Place> {
    let place = Place::new(
        position.text("/new_path"),
        position.number("/old_line"),
        position.number("/new_line"),
    );
    position
        .is_object()
        .then(|| place.starting_at(position.number("/line_range/start/new_line")))
}
