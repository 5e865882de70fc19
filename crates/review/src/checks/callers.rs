//! Callers that a changed signature or a removed name breaks.

use deputy_core::finding::{Evidence, Finding, Severity};
use deputy_index::Breakage;

const MOST_NAMED: usize = 8;

/// One finding, on the line that causes it all: the callers may lie where no comment can go.
pub(super) fn finding(breakage: &Breakage) -> Finding {
    let named = &breakage.uses[..breakage.uses.len().min(MOST_NAMED)];
    let mut list: String = named
        .iter()
        .map(|broken| format!("\n- `{}:{}` {}", broken.path, broken.line, broken.problem))
        .collect();
    if breakage.uses.len() > named.len() {
        list += &format!("\n- and {} more", breakage.uses.len() - named.len());
    }
    let opening = if breakage.is_removed {
        format!(
            "`{}` is gone from here, but code still depends on it. Update that code, or keep the name.",
            breakage.name
        )
    } else {
        format!(
            "The new signature of `{}` breaks calls that fitted the old one. Update them, or keep accepting their arguments.",
            breakage.name
        )
    };
    Finding {
        path: breakage.path.clone(),
        side: breakage.side,
        line: breakage.line,
        end_line: breakage.line,
        agents: vec!["callers".to_owned()],
        bucket: "broken caller".to_owned(),
        severity: Severity::High,
        confidence: 0.95,
        description: format!("{opening}\n{list}"),
        evidence: named
            .iter()
            .map(|broken| Evidence {
                path: broken.path.clone(),
                line: broken.line,
                end_line: broken.line,
            })
            .collect(),
        ..Finding::default()
    }
}
