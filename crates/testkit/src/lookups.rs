//! OSV and SearXNG.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

pub struct Lookup {
    pub url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Lookup {
    /// Knows one advisory, for the npm package `left` at 1.0.0.
    pub fn osv() -> Self {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&asked);
        let batch = async move |Json(body): Json<Value>| {
            let queries = body["queries"]
                .as_array()
                .filter(|queries| queries.len() <= 1000)
                .ok_or(StatusCode::BAD_REQUEST)?;
            let mut results = Vec::new();
            for query in queries {
                let field = |value: &Value| {
                    value
                        .as_str()
                        .map(str::to_owned)
                        .ok_or(StatusCode::BAD_REQUEST)
                };
                let package = [
                    field(&query["package"]["ecosystem"])?,
                    field(&query["package"]["name"])?,
                    field(&query["version"])?,
                ]
                .join(" ");
                // A batch gives ids alone, and leaves the key out for a sound package.
                results.push(if package == "npm left 1.0.0" { json!({ "vulns": [{ "id": "GHSA-test-0001", "modified": "2026-01-01T00:00:00Z" }] }) } else { json!({}) });
                log.lock().unwrap().push(package);
            }
            Ok::<_, StatusCode>(Json(json!({ "results": results })))
        };
        let record = async |Path(id): Path<String>| {
            let affected = json!([{ "package": { "ecosystem": "npm", "name": "left" }, "ranges": [{ "type": "SEMVER", "events": [{ "introduced": "0" }, { "fixed": "1.0.1" }] }] }]);
            (id == "GHSA-test-0001").then(|| Json(json!({ "id": id, "summary": "Prototype pollution", "affected": affected, "database_specific": { "severity": "CRITICAL" } }))).ok_or(StatusCode::NOT_FOUND)
        };
        Self {
            url: crate::serve(
                Router::new()
                    .route("/v1/querybatch", post(batch))
                    .route("/v1/vulns/{id}", get(record)),
            ),
            asked,
        }
    }

    /// A new installation has JSON switched off.
    pub fn searxng(allows_json: bool) -> Self {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&asked);
        let search = async move |Query(query): Query<HashMap<String, String>>| {
            query
                .get("format")
                .filter(|format| *format == "json" && allows_json)
                .ok_or(StatusCode::FORBIDDEN)?;
            log.lock()
                .unwrap()
                .push(query.get("q").ok_or(StatusCode::BAD_REQUEST)?.clone());
            Ok::<_, StatusCode>(Json(
                json!({ "results": [{ "title": "Rounding", "url": "http://127.0.0.1:1/rounding", "content": "Halves go to the even side." }] }),
            ))
        };
        Self {
            url: crate::serve(Router::new().route("/search", get(search))),
            asked,
        }
    }

    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}
