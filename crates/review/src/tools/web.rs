//! Web search through the operator's SearXNG. No result's address is ever fetched.

use std::time::Duration;

use deputy_core::secrets;
use deputy_core::settings::WebUrl;
use deputy_core::text::shorten;
use deputy_http::{Client, Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::prompts::quoted;

/// Enough for a question, and too little to carry a file away.
const LONGEST_QUERY: usize = 200;
const RESULTS: usize = 6;

#[derive(Clone)]
pub struct WebSearch {
    pub url: WebUrl,
    pub client: Client,
}

impl WebSearch {
    pub async fn search(&self, query: &str) -> Result<String, String> {
        let query = secrets::mask(query);
        let url = format!(
            "{}/search?format=json&q={}",
            self.url.as_str().trim_end_matches("/search"),
            utf8_percent_encode(&shorten(&query, LONGEST_QUERY), NON_ALPHANUMERIC)
        );
        let response = deputy_http::send(
            self.client
                .request(Method::GET, &url)
                .timeout(Duration::from_secs(20)),
        )
        .await
        .map_err(|error| format!("{error}. Check `web_search.url`"))?;
        if response.status == StatusCode::FORBIDDEN {
            return Err(
                "SearXNG answered 403. Add `json` to `search.formats` in its settings".to_owned(),
            );
        }
        let answer: Value = response.json().unwrap_or_default();
        let results = answer["results"].as_array().ok_or_else(|| {
            format!(
                "the server answered {} without results. Check `web_search.url`",
                response.status
            )
        })?;
        let show = |result: &Value| {
            quoted(
                &["title", "url", "content"]
                    .map(|field| shorten(result[field].as_str().unwrap_or_default(), 600))
                    .join("\n"),
            )
        };
        Ok(results
            .iter()
            .take(RESULTS)
            .map(show)
            .collect::<Vec<_>>()
            .join("\n\n"))
    }
}
