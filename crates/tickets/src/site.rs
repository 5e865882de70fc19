//! One Jira or Confluence, and what one repository may read there.

use std::time::Duration;

use deputy_core::settings::{Secret, TrackerKind, TrackerSettings};
use deputy_http::{Again, Backoff, Client, Method};
use serde_json::Value;
use url::Url;

use crate::Reader;

const RETRIES: u32 = 2;
/// A review does not wait long for what it can do without.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Site {
    pub name: String,
    pub settings: TrackerSettings,
    /// For Confluence Cloud, both end in `/wiki`.
    pub web_url: String,
    api_url: String,
    client: Client,
}

pub(crate) struct Visit<'a> {
    pub site: &'a Site,
    keys: Vec<&'a str>,
    is_public: bool,
}

impl Site {
    pub fn new(name: &str, settings: &TrackerSettings, client: &Client) -> Self {
        let root = |url: &str| {
            if settings.kind == TrackerKind::Confluence {
                format!("{}/wiki", url.trim_end_matches("/wiki"))
            } else {
                url.to_owned()
            }
        };
        Self {
            name: name.to_owned(),
            web_url: root(settings.url.as_str()),
            api_url: root(settings.api_url.as_ref().unwrap_or(&settings.url).as_str()),
            settings: settings.clone(),
            client: client.clone(),
        }
    }

    pub fn visit(&self, reader: Reader<'_>) -> Visit<'_> {
        Visit {
            site: self,
            keys: self.settings.keys_for(reader.forge, reader.repository),
            is_public: reader.is_public,
        }
    }

    /// The parts of a link's path below this site's root. `None` for a link to anywhere else.
    pub fn path_of<'l>(&self, link: &'l Url) -> Option<Vec<&'l str>> {
        Some(
            link[..url::Position::AfterPath]
                .strip_prefix(&self.web_url)?
                .strip_prefix('/')?
                .split('/')
                .collect(),
        )
    }

    pub async fn check(&self) -> Result<String, String> {
        let path = match self.settings.kind {
            TrackerKind::Jira => "/rest/api/3/myself",
            TrackerKind::JiraDc => "/rest/api/2/myself",
            TrackerKind::Confluence => "/api/v2/spaces?limit=1",
            TrackerKind::ConfluenceDc => "/rest/api/space?limit=1",
        };
        self.get(path)
            .await
            .map(|_| format!("{} answers", self.web_url))
    }

    pub async fn get(&self, path: &str) -> Result<Value, String> {
        let token = self.settings.token.expose();
        let authorization = self.settings.email.as_ref().map_or_else(
            || Secret::new(format!("Bearer {token}")),
            |email| Secret::basic(email, token),
        );
        let mut backoff = Backoff::new(RETRIES, PATIENCE);
        loop {
            let request = self
                .client
                .request(Method::GET, &format!("{}{path}", self.api_url))
                .timeout(PATIENCE)
                .header("authorization", authorization.expose())
                .header("accept", "application/json");
            let (why, again) = match deputy_http::send(request).await {
                Err(error) => (error.to_string(), Again::Soon),
                Ok(response) => match response.status.as_u16() {
                    200 => {
                        return response.json().map_err(|_| {
                            format!("the answer is not JSON. Check `trackers.{}.url`", self.name)
                        });
                    }
                    401 => (
                        format!(
                            "the token was refused. Check `trackers.{}`; a scoped token needs `api_url`",
                            self.name
                        ),
                        Again::Never,
                    ),
                    403 | 404 => (
                        "it does not exist, or the bot's account may not see it".to_owned(),
                        Again::Never,
                    ),
                    429 | 500.. => (
                        format!("the server answered {}", response.status),
                        response.retry_after().map_or(Again::Soon, Again::After),
                    ),
                    _ => (
                        format!("the server answered {}", response.status),
                        Again::Never,
                    ),
                },
            };
            if !backoff.wait(again).await {
                return Err(why);
            }
        }
    }
}

impl Visit<'_> {
    /// Whether the operator wrote down this very key.
    pub fn lists(&self, key: &str) -> bool {
        self.keys
            .iter()
            .any(|listed| listed.eq_ignore_ascii_case(key))
    }

    pub fn allows(&self, key: &str) -> bool {
        self.lists(key) || self.keys.contains(&"*")
    }

    /// Ask before a request, with `None` if the project or space is not known yet, and again with the answer's.
    pub fn admit(&self, key: Option<&str>) -> Result<(), String> {
        let name = &self.site.name;
        if !key.map_or(!self.keys.is_empty(), |key| self.allows(key)) {
            Err(format!(
                "`trackers.{name}.access` does not open it to this repository"
            ))
        } else if self.is_public && !self.site.settings.allow_public {
            Err(format!(
                "this repository is public, and `trackers.{name}.allow_public` is off"
            ))
        } else {
            Ok(())
        }
    }
}
