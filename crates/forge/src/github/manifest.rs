//! Creates a GitHub App from a manifest.

use deputy_core::settings::{ForgeKind, ForgeSettings, Secret, WebUrl};
use deputy_http::{Client, Method};
use serde_json::{Value, json};

use crate::json::Fields;
use crate::rest::{encode_path, error_for};
use crate::{ForgeError, Result};

pub struct NewApp {
    pub id: String,
    pub slug: String,
    pub private_key: Secret,
    pub webhook_secret: Secret,
}

/// `home` is our own address.
pub fn manifest(home: &str, webhook_url: &str, redirect_url: &str) -> Value {
    json!({
        "name": "Diff Deputy", "url": home, "public": false, "redirect_url": redirect_url, "setup_url": home,
        "hook_attributes": { "url": webhook_url },
        "default_permissions": { "contents": "read", "pull_requests": "write", "issues": "read", "checks": "write", "metadata": "read" },
        "default_events": ["pull_request", "issue_comment", "pull_request_review_comment", "pull_request_review_thread"],
    })
}

/// Trades the code that GitHub sent back for the App's credentials. It works once.
pub async fn convert(client: &Client, web_url: WebUrl, code: &str) -> Result<NewApp> {
    let api_url =
        ForgeSettings::with_token(ForgeKind::Github, web_url, None, Secret::new("")).api_url();
    let request = || "the App's creation".to_owned();
    let sent = client
        .request(
            Method::POST,
            &format!(
                "{api_url}/app-manifests/{}/conversions",
                encode_path(code).replace(['/', '.'], "")
            ),
        )
        .header("accept", "application/vnd.github+json");
    let response = deputy_http::send(sent)
        .await
        .map_err(|error| ForgeError::Unavailable {
            request: request(),
            detail: error.to_string(),
        })?;
    if !response.status.is_success() {
        return Err(error_for(request(), &response));
    }
    let app: Value = response.json().unwrap_or_default();
    Ok(NewApp {
        id: app.need("/id")?,
        slug: encode_path(&app.need("/slug")?),
        private_key: Secret::new(app.need("/pem")?),
        webhook_secret: Secret::new(app.need("/webhook_secret")?),
    })
}
