//! JSON requests to a forge, with the retries that are safe.

use std::time::Duration;

use deputy_core::settings::Secret;
use deputy_http::{Again, Backoff, Client, Method, Response, SendError, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json::Fields;
use crate::{ForgeError, Result};

const RETRIES: u32 = 3;
/// A longer wait frees the worker: the whole job is put back.
const PATIENCE: Duration = Duration::from_secs(90);
const MOST_PAGES: u32 = 200;

#[derive(Clone)]
pub(crate) struct Rest {
    pub client: Client,
    pub base: String,
    pub headers: &'static [(&'static str, &'static str)],
    /// The name of a header, and its value.
    pub authorization: (&'static str, Secret),
}

impl Rest {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(path, &self.send(Method::GET, path, None).await?)
    }

    /// Every page of a list. `page_size` is the query that asks for long pages.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, page_size: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=MOST_PAGES {
            let response = self
                .send(
                    Method::GET,
                    &format!("{path}?{page_size}&page={page}"),
                    None,
                )
                .await?;
            let batch: Vec<T> = parse(path, &response)?;
            let was_empty = batch.is_empty();
            items.extend(batch);
            let has_next = response
                .header("link")
                .is_some_and(|link| link.contains("rel=\"next\""))
                || response
                    .header("x-next-page")
                    .is_some_and(|page| !page.is_empty());
            let total = response
                .header("x-total-count")
                .and_then(|total| total.parse::<usize>().ok());
            if was_empty || !(has_next || total.is_some_and(|total| items.len() < total)) {
                break;
            }
        }
        Ok(items)
    }

    /// Every page of a list that is kept under `values`. `next` reads the next page's query from one.
    pub async fn values(
        &self,
        path: &str,
        first: &str,
        next: fn(&Value) -> Option<String>,
    ) -> Result<Vec<Value>> {
        let (mut items, mut query) = (Vec::new(), first.to_owned());
        for _ in 0..MOST_PAGES {
            let page: Value = self.get(&format!("{path}?{query}")).await?;
            items.extend_from_slice(page.items("/values"));
            let Some(more) = next(&page) else { break };
            query = more;
        }
        Ok(items)
    }

    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        Ok(self
            .send(method, path, Some(body))
            .await?
            .json()
            .unwrap_or_default())
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let describe = || format!("{method} {}", path.split('?').next().unwrap_or(path));
        // A POST that failed may have been stored all the same. The caller must read back first.
        let if_repeatable = if method == Method::POST {
            Again::Never
        } else {
            Again::Soon
        };
        let mut backoff = Backoff::new(RETRIES, PATIENCE);
        loop {
            let mut request = self
                .client
                .request(method.clone(), &format!("{}{path}", self.base))
                .header(self.authorization.0, self.authorization.1.expose());
            for (name, value) in self.headers {
                request = request.header(*name, *value);
            }
            if let Some(body) = body {
                request = request.json(body);
            }
            let (error, again) = match deputy_http::send(request).await {
                Ok(response) if response.status.is_success() => return Ok(response),
                Ok(response) => match error_for(describe(), &response) {
                    error @ ForgeError::RateLimited(wait) => (error, Again::After(wait)),
                    error @ ForgeError::Unavailable { .. } => (error, if_repeatable),
                    error => return Err(error),
                },
                Err(error) => {
                    let again = if matches!(error, SendError::Connect(_)) {
                        Again::Soon
                    } else {
                        if_repeatable
                    };
                    (
                        ForgeError::Unavailable {
                            request: describe(),
                            detail: error.to_string(),
                        },
                        again,
                    )
                }
            };
            if !backoff.wait(again).await {
                return Err(error);
            }
        }
    }
}

pub(crate) fn error_for(request: String, response: &Response) -> ForgeError {
    let detail = response.complaint();
    match (response.status.as_u16(), rate_limit_wait(response)) {
        (_, Some(wait)) => ForgeError::RateLimited(wait),
        (300..=399 | 401 | 403 | 404 | 410, _) => ForgeError::Denied { request, detail },
        (408 | 500.., _) => ForgeError::Unavailable { request, detail },
        _ => ForgeError::Refused { request, detail },
    }
}

/// GitHub reports limits with 403 as well as 429.
fn rate_limit_wait(response: &Response) -> Option<Duration> {
    if !matches!(
        response.status,
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS
    ) {
        return None;
    }
    let until_reset = || {
        let header = |name: &str| {
            response
                .header(&format!("x-{name}"))
                .or(response.header(name))
        };
        let reset: i64 = header("ratelimit-reset")?.parse().ok()?;
        let seconds = reset
            .saturating_sub(chrono::Utc::now().timestamp())
            .clamp(1, 24 * 3600);
        (header("ratelimit-remaining")? == "0").then(|| Duration::from_secs(seconds as u64))
    };
    let says_so = response.status == StatusCode::TOO_MANY_REQUESTS
        || response.complaint().contains("rate limit");
    response
        .retry_after()
        .or_else(until_reset)
        .or(says_so.then_some(Duration::from_secs(60)))
}

fn parse<T: DeserializeOwned>(path: &str, response: &Response) -> Result<T> {
    response.json().map_err(|error| ForgeError::Unavailable {
        request: format!("GET {path}"),
        detail: format!(
            "its answer is not what this kind of forge sends ({error}). Check `kind` and `url`"
        ),
    })
}

/// A file's path as part of a URL.
pub(crate) fn encode_path(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    utf8_percent_encode(path, ESCAPED).to_string()
}
