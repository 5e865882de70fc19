//! Picks the static or the dynamic path.

use deputy_core::repair::Approach;
use deputy_core::text::shorten;

use super::labelled;
use crate::workshop::Workshop;

/// Returns the reason too.
pub(crate) async fn plan(workshop: &Workshop<'_>) -> Result<(Approach, String), String> {
    let answer = workshop
        .dialogue("planner", None)
        .ask(include_str!("../../prompts/planner.md").to_owned())
        .await?;
    // An unclear answer costs least on the path that falls back on the other.
    let is_static = labelled(&answer, "PATH")
        .unwrap_or(&answer)
        .to_lowercase()
        .starts_with("static");
    Ok((
        if is_static {
            Approach::Static
        } else {
            Approach::Dynamic
        },
        shorten(
            labelled(&answer, "WHY")
                .unwrap_or(&answer)
                .trim_end_matches('.'),
            400,
        )
        .into_owned(),
    ))
}
