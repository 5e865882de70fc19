//! The one HTTP client. Trust roots, the proxy and the rules for waiting are set here for all.

mod download;
mod fence;
mod retry;

use std::error::Error as _;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use deputy_core::settings::NetworkSettings;
use deputy_core::text::shorten;
pub use download::DownloadError;
pub use fence::fenced;
pub use http::{HeaderMap, Method, StatusCode};
pub use reqwest::RequestBuilder;
pub use retry::{Again, Backoff};
use serde::de::DeserializeOwned;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RESPONSE_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "`network.ca_file` ({path}) cannot be used: {reason}. Name a PEM file with your CA's certificate"
    )]
    CaFile { path: String, reason: String },
    #[error("`network.proxy` is not a proxy address. Write it like http://proxy.example:3128")]
    Proxy,
    #[error("the HTTP client cannot start: {0}")]
    Client(String),
}

/// A request that got no whole answer.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SendError {
    /// Nothing was sent, so trying again is always safe.
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("no answer in time")]
    TimedOut,
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("the request is not valid: {0}")]
    Invalid(String),
}

#[derive(Debug, Clone)]
pub struct Client(reqwest::Client);

impl Client {
    pub fn new(network: &NetworkSettings) -> Result<Self, SetupError> {
        // A redirect could carry a credential to a host that the operator never named.
        let same_origin = reqwest::redirect::Policy::custom(|attempt| {
            let stays = attempt
                .previous()
                .iter()
                .all(|url| url.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= 5 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("diff-deputy/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(Duration::from_secs(network.timeout_secs))
            .redirect(same_origin);
        if let Some(path) = &network.ca_file {
            let fail = |reason: String| SetupError::CaFile {
                path: path.display().to_string(),
                reason,
            };
            let pem = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
            let certificates = reqwest::Certificate::from_pem_bundle(&pem)
                .map_err(|error| fail(root_cause(&error)))?;
            if certificates.is_empty() {
                return Err(fail("it holds no certificate".to_owned()));
            }
            builder = builder.tls_certs_merge(certificates);
        }
        if let Some(address) = &network.proxy {
            let proxy = reqwest::Proxy::all(address.expose()).map_err(|_| SetupError::Proxy)?;
            builder = builder
                .proxy(proxy.no_proxy(reqwest::NoProxy::from_string(&network.no_proxy.join(","))));
        }
        builder
            .build()
            .map(Self)
            .map_err(|error| SetupError::Client(root_cause(&error)))
    }

    pub fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.0.request(method, url)
    }
}

/// Sends a request once and reads the whole answer. Any status is an answer.
pub async fn send(request: RequestBuilder) -> Result<Response, SendError> {
    let mut response = fence::send(request).await?;
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
            return Err(SendError::Broken(format!(
                "the answer is larger than {} MB",
                MAX_RESPONSE_BYTES >> 20
            )));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Response {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body: body.freeze(),
    })
}

impl From<reqwest::Error> for SendError {
    fn from(error: reqwest::Error) -> Self {
        let cause = root_cause(&error);
        if error.is_builder() {
            Self::Invalid(cause)
        } else if error.is_connect() && cause.contains("certificate") {
            Self::Connect(format!("{cause} (for a private CA, set network.ca_file)"))
        } else if error.is_connect() {
            Self::Connect(cause)
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Broken(cause)
        }
    }
}

/// The outer messages only repeat the URL, which may be internal.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes
        .last()
        .map_or_else(|| "unknown cause".to_owned(), ToString::to_string)
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_slice(&self.body)
    }

    /// What the server says went wrong, in one short line.
    pub fn complaint(&self) -> String {
        let json: serde_json::Value = self.json().unwrap_or_default();
        let message = ["/error/message", "/message", "/error", "/detail"]
            .iter()
            .find_map(|place| json.pointer(place)?.as_str());
        let mut text = match message {
            Some(message) => message.to_owned(),
            None if self.body.trim_ascii_start().starts_with(b"<") => String::new(),
            None => String::from_utf8_lossy(&self.body).into_owned(),
        };
        for detail in json["errors"].as_array().into_iter().flatten() {
            text += &format!(
                "; {}",
                detail
                    .as_str()
                    .or(detail["message"].as_str())
                    .map_or_else(|| detail.to_string(), str::to_owned)
            );
        }
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let text = shorten(&deputy_core::secrets::mask(&text), 400).into_owned();
        if text.is_empty() {
            self.status.to_string()
        } else {
            format!("{}: {text}", self.status.as_u16())
        }
    }

    /// The wait that the server asks for, in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        if let Ok(seconds) = value.parse::<f64>() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        let date = chrono::DateTime::parse_from_rfc2822(value).ok()?;
        Some(
            (date.to_utc() - chrono::Utc::now())
                .to_std()
                .unwrap_or_default(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(retry_after: &str, body: &'static str) -> Response {
        let headers =
            HeaderMap::from_iter([(http::header::RETRY_AFTER, retry_after.parse().unwrap())]);
        Response {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            headers,
            body: body.into(),
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(
            response("7", "").retry_after(),
            Some(Duration::from_secs(7))
        );
        assert_eq!(
            response("Wed, 21 Oct 2015 07:28:00 GMT", "").retry_after(),
            Some(Duration::ZERO)
        );
        assert!(
            response("Fri, 01 Jan 2100 00:00:00 GMT", "")
                .retry_after()
                .unwrap()
                > Duration::from_secs(3600)
        );
        assert_eq!(response("-1", "").retry_after(), None);
    }

    #[test]
    fn complaints_are_one_line_without_markup() {
        assert_eq!(
            response("", r#"{"message": "Bad\nanchor", "errors": ["line 3"]}"#).complaint(),
            "422: Bad anchor; line 3"
        );
        assert_eq!(
            response("", "<html>oops</html>").complaint(),
            "422 Unprocessable Entity"
        );
    }
}
