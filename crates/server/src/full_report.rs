//! The whole of a report whose summary the forge could not hold, for whoever has the link in that summary.

use aws_lc_rs::hmac;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use deputy_core::report::FileOutcome;

use crate::hub::Live;
use crate::routes::Refusal;
use crate::services::Services;

pub(crate) fn url(services: &Services, id: &str) -> String {
    let server = &services.settings.server;
    let root = server
        .public_url
        .as_ref()
        .map_or_else(|| format!("http://{}", server.listen), ToString::to_string);
    format!(
        "{root}/reports/{id}/{}",
        hex::encode(hmac::sign(&services.link_key, id.as_bytes()))
    )
}

/// Plain text, so that nothing a model wrote can act in a browser.
pub(crate) async fn show(
    Live(services): Live,
    Path((id, signature)): Path<(String, String)>,
) -> Result<impl IntoResponse, Refusal> {
    let is_signed = hex::decode(signature)
        .is_ok_and(|signature| hmac::verify(&services.link_key, id.as_bytes(), &signature).is_ok());
    let report = services
        .store
        .review(&id)
        .await?
        .and_then(|(_, report)| report)
        .filter(|_| is_signed);
    let report = report.ok_or_else(|| {
        Refusal(
            StatusCode::NOT_FOUND,
            "there is no report at this address. Follow the link in the pull request's summary"
                .to_owned(),
        )
    })?;
    let findings = report.findings.iter().map(|finding| {
        format!(
            "{} ({}, {})\n{}",
            finding.location(),
            finding.severity,
            finding.bucket,
            finding.description
        )
    });
    let left_out = report
        .files
        .iter()
        .filter(|file| file.status != FileOutcome::Reviewed)
        .map(|file| format!("Not reviewed: {} ({})\n", file.path, file.reason))
        .collect();
    let blocks: Vec<String> = [
        report.headline(),
        report.warnings.join("\n"),
        report.summary.text.clone(),
    ]
    .into_iter()
    .chain(findings)
    .chain([left_out])
    .filter(|block| !block.is_empty())
    .collect();
    Ok((
        [
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "private, no-store"),
        ],
        blocks.join("\n\n"),
    ))
}
