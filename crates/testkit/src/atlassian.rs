//! Jira and Confluence at one address, as Cloud or as Data Center.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Query;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::forge::EMAIL;
use crate::forge::api::{basic, refuse, reply};

const TOKEN: &str = "atlassian-token-for-tests";

#[derive(Clone, Default)]
pub struct Issue {
    pub key: &'static str,
    /// It answers under this key too.
    pub moved_from: &'static str,
    /// `{site}` stands for this server's address.
    pub text: String,
    pub criteria: &'static str,
    pub parent: &'static str,
    pub remote_link: &'static str,
}

#[derive(Clone)]
pub struct Page {
    pub id: u64,
    pub space: &'static str,
    pub title: &'static str,
    pub storage: String,
}

pub struct Atlassian {
    pub url: String,
    is_cloud: bool,
    pub requests: Arc<Mutex<Vec<String>>>,
}

struct Site {
    is_cloud: bool,
    issues: Vec<Issue>,
    pages: Vec<Page>,
}

impl Atlassian {
    /// Its very first answer is a 429.
    pub fn start(is_cloud: bool, issues: Vec<Issue>, pages: Vec<Page>) -> Self {
        let (site, requests) = (
            Arc::new(Site {
                is_cloud,
                issues,
                pages,
            }),
            Arc::new(Mutex::new(Vec::new())),
        );
        let log = Arc::clone(&requests);
        let handle = async move |uri: Uri,
                                 Query(query): Query<HashMap<String, String>>,
                                 headers: HeaderMap| {
            let work = move || {
                let mut log = log.lock().unwrap();
                log.push(uri.to_string());
                if log.len() == 1 {
                    return ([("retry-after", "0")], refuse(429, "Rate limit exceeded"))
                        .into_response();
                }
                let response = site.respond(uri.path(), &query, &headers);
                match (is_cloud, uri.path().strip_prefix("/wiki/api/v2")) {
                    (false, _) => response,
                    (true, Some(path)) => crate::traffic::record(
                        "confluence",
                        "GET",
                        path,
                        &query,
                        &Value::Null,
                        response,
                    ),
                    (true, None) => crate::traffic::record(
                        "jira",
                        "GET",
                        uri.path(),
                        &query,
                        &Value::Null,
                        response,
                    ),
                }
            };
            tokio::task::spawn_blocking(work).await.unwrap()
        };
        Self {
            url: crate::serve(axum::Router::new().fallback(axum::routing::get(
                move |uri, query, headers| handle.clone()(uri, query, headers),
            ))),
            is_cloud,
            requests,
        }
    }

    pub fn wiki(&self) -> String {
        format!("{}{}", self.url, if self.is_cloud { "/wiki" } else { "" })
    }

    /// `more` goes into both sections.
    pub fn settings(&self, more: &str) -> String {
        let (ending, email) = if self.is_cloud {
            ("", format!("email = '{EMAIL}'"))
        } else {
            ("-dc", String::new())
        };
        ["jira", "confluence"].map(|kind| format!("[trackers.{kind}]\nkind = '{kind}{ending}'\nurl = '{}'\ntoken = '{TOKEN}'\n{email}\n{more}\n", self.url)).concat()
    }
}

impl Site {
    fn respond(
        &self,
        path: &str,
        query: &HashMap<String, String>,
        headers: &HeaderMap,
    ) -> Response {
        let header = |name: &str| {
            headers
                .get(name)
                .map_or("", |value| value.to_str().unwrap())
        };
        if !if self.is_cloud {
            basic(header("authorization")) == Some((EMAIL.to_owned(), TOKEN.to_owned()))
        } else {
            header("authorization") == format!("Bearer {TOKEN}")
        } {
            return refuse(401, "Client must be authenticated");
        }
        let asked = |name: &str| query.get(name).map_or("", String::as_str);
        let placed = |text: &str| {
            text.replace(
                "{site}",
                &format!(
                    "http://{}{}",
                    header("host"),
                    if self.is_cloud { "/wiki" } else { "" }
                ),
            )
        };
        let issue = |key: &str| {
            self.issues
                .iter()
                .find(|issue| issue.key == key || issue.moved_from == key)
        };
        let page = |id: &str| self.pages.iter().find(|page| page.id.to_string() == id);
        // A space has the id of its first page.
        let space = |key: &str| {
            self.pages
                .iter()
                .find(|page| page.space == key)
                .map(|page| json!({ "id": page.id.to_string(), "key": key }))
        };
        let page_json = |page: &Page| {
            let mut json = json!({ "id": page.id.to_string(), "title": page.title });
            if asked("body-format") == "storage" || asked("expand").contains("body.storage") {
                json["body"] =
                    json!({ "storage": { "value": page.storage, "representation": "storage" } });
            }
            if self.is_cloud {
                json["spaceId"] = space(page.space).unwrap()["id"].take();
            } else if asked("expand").contains("space") {
                json["space"] = space(page.space).unwrap();
            }
            json
        };
        let titled = |key: &str| json!({ "results": self.pages.iter().filter(|page| page.space == key && page.title == asked("title")).map(page_json).collect::<Vec<_>>() });
        let answer = match (self.is_cloud, path.split('/').skip(1).collect::<Vec<_>>().as_slice()) {
            (false, ["rest", "api", "3", ..]) => None,
            (_, ["rest", "api", _, "myself"]) => Some(json!({ "displayName": "Deputy" })),
            (_, ["rest", "api", version, "issue", key]) => issue(key).map(|issue| {
                let rich = |text: &str| if *version == "3" { document(&placed(text)) } else { placed(text).into() };
                let mut json = json!({ "key": issue.key, "fields": { "summary": format!("Summary of {}", issue.key), "description": rich(&issue.text), "customfield_7": rich(issue.criteria) } });
                if !issue.parent.is_empty() { json["fields"]["parent"] = json!({ "key": issue.parent }); }
                if asked("expand").contains("names") { json["names"] = json!({ "customfield_7": "Done when" }); }
                json
            }),
            (_, ["rest", "api", _, "issue", key, "remotelink"]) => issue(key).map(|issue| issue.remote_link.split_whitespace().map(|url| json!({ "object": { "url": placed(url), "title": "Page" } })).collect()),
            (true, ["wiki", "api", "v2", "pages", id]) | (false, ["rest", "api", "content", id]) => page(id).map(page_json),
            (true, ["wiki", "api", "v2", "pages"]) => page(asked("space-id")).map(|first| titled(first.space)),
            (true, ["wiki", "api", "v2", "spaces", id]) => page(id).and_then(|first| space(first.space)),
            (true, ["wiki", "api", "v2", "spaces"]) | (false, ["rest", "api", "space"]) => Some(json!({ "results": Vec::from_iter(space(asked("keys"))) })),
            (false, ["rest", "api", "content"]) => Some(titled(asked("spaceKey"))),
            _ => None,
        };
        answer.map_or(
            refuse(404, "It does not exist, or you may not see it"),
            |answer| reply(200, answer),
        )
    }
}

/// A paragraph for each line. A link becomes a card, which has no text.
fn document(text: &str) -> Value {
    let inline = |line: &str| {
        if line.starts_with("http") {
            json!({ "type": "inlineCard", "attrs": { "url": line } })
        } else {
            json!({ "type": "text", "text": line })
        }
    };
    json!({ "type": "doc", "version": 1, "content": text.lines().map(|line| json!({ "type": "paragraph", "content": [inline(line)] })).collect::<Vec<_>>() })
}
