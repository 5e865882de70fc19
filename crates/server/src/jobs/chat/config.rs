//! `#dd config`: each review setting, and the layer that it comes from.

use deputy_core::settings::REPOSITORY_FILE;
use deputy_core::text::shorten;
use deputy_forge::reply::{code_span, one_line};
use deputy_review::RepositorySettings;

use crate::services::Services;
use crate::values;

const MOST_ROWS: usize = 120;

pub(super) fn table(services: &Services, scope: &str, repository: &RepositorySettings) -> String {
    let operator = services.settings_for(scope);
    let (own, values) = (
        values::changed(&operator.review_settings(), &repository.values),
        values::flattened(&repository.values),
    );
    let rows = values.iter().take(MOST_ROWS).map(|(key, value)| {
        let source = if own.contains_key(key) {
            format!("`{REPOSITORY_FILE}`")
        } else {
            services
                .source_of(scope, key)
                .replace("this repository", "the dashboard, for this repository")
        };
        let is_locked = operator
            .policy
            .locked
            .iter()
            .any(|locked| key == locked || key.starts_with(&format!("{locked}.")));
        let cell = |text: &str| code_span(&shorten(text, 80).replace('|', "¦"));
        format!(
            "| {} | {} | {source}{} |\n",
            cell(key),
            cell(&value.to_string()),
            if is_locked { ", locked" } else { "" }
        )
    });
    let warnings = repository
        .warnings
        .iter()
        .take(10)
        .map(|warning| format!("\n- {}", one_line(warning)));
    format!(
        "| Setting | Value | From |\n|---|---|---|\n{}",
        rows.chain(warnings).collect::<String>()
    )
}
