//! Known vulnerabilities in the package versions that a change brings in.

use std::collections::HashSet;
use std::time::Duration;

use deputy_core::diff::Change;
use deputy_core::finding::{Finding, Severity};
use deputy_core::report::Failure;
use deputy_core::settings::OsvSettings;
use deputy_core::text::shorten;
use deputy_http::{Again, Backoff, Client, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::lock_files::{Package, packages};

const LARGEST_BATCH: usize = 1000;
/// A batch gives only ids, and each description is a request of its own.
const MOST_DESCRIBED: usize = 40;
const MOST_IN_A_COMMENT: usize = 4;
const ID: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone)]
pub struct Osv {
    url: String,
    client: Client,
}

impl Osv {
    pub(crate) fn new(settings: &OsvSettings, client: &Client) -> Option<Self> {
        let url = settings.url.as_ref().map_or("https://api.osv.dev", |url| {
            url.as_str().trim_end_matches("/v1")
        });
        settings.enabled.then(|| Self {
            url: url.to_owned(),
            client: client.clone(),
        })
    }

    /// For `deputy doctor`.
    pub async fn ping(&self) -> Result<(), String> {
        self.advisories(&[&Package {
            ecosystem: "npm",
            name: "lodash".to_owned(),
            version: "4.17.21".to_owned(),
        }])
        .await
        .map(drop)
    }

    pub(crate) async fn check(&self, change: &Change) -> Result<Vec<Finding>, Failure> {
        let mut added: Vec<(Package, &str, u32)> = Vec::new();
        let files = || change.files.iter().chain(&change.lock_files);
        let mut seen: HashSet<Package> = files()
            .flat_map(|file| packages(&file.old_path, file.old.as_str()))
            .map(|(package, _)| package)
            .collect();
        for file in files() {
            added.extend(
                packages(&file.path, file.new.as_str())
                    .into_iter()
                    .filter(|(package, _)| seen.insert(package.clone()))
                    .map(|(package, line)| (package, file.path.as_str(), line)),
            );
        }
        let (mut findings, mut described) = (Vec::new(), 0);
        for batch in added.chunks(LARGEST_BATCH) {
            let advisories = self
                .advisories(
                    &batch
                        .iter()
                        .map(|(package, ..)| package)
                        .collect::<Vec<_>>(),
                )
                .await
                .map_err(|reason| Failure {
                    part: "The check for vulnerable dependencies (OSV)".to_owned(),
                    reason,
                })?;
            for ((package, path, line), ids) in batch
                .iter()
                .zip(advisories)
                .filter(|(_, ids)| !ids.is_empty())
            {
                let (mut list, mut severity) = (String::new(), None);
                for id in ids.iter().take(MOST_IN_A_COMMENT) {
                    described += 1;
                    let record = if described <= MOST_DESCRIBED {
                        self.ask(&format!("vulns/{}", utf8_percent_encode(id, ID)), None)
                            .await
                            .unwrap_or_default()
                    } else {
                        Value::Null
                    };
                    severity = severity.max(
                        record["database_specific"]["severity"]
                            .as_str()
                            .map(|word| word.parse().unwrap_or(Severity::Medium)),
                    );
                    list += &format!("\n- {id}{}", describe(&record, package));
                }
                if ids.len() > MOST_IN_A_COMMENT {
                    list += &format!("\n- and {} more", ids.len() - MOST_IN_A_COMMENT);
                }
                findings.push(Finding {
                    path: (*path).to_owned(),
                    line: *line,
                    end_line: *line,
                    agents: vec!["osv".to_owned()],
                    bucket: "vulnerable dependency".to_owned(),
                    severity: severity.unwrap_or(Severity::High),
                    confidence: 0.95,
                    description: format!(
                        "`{}` {} has known vulnerabilities. Choose a version without them.\n{list}",
                        package.name, package.version
                    ),
                    ..Finding::default()
                });
            }
        }
        Ok(findings)
    }

    /// The ids for each package, in order.
    async fn advisories(&self, packages: &[&Package]) -> Result<Vec<Vec<String>>, String> {
        let queries: Vec<Value> = packages.iter().map(|package| json!({ "package": { "ecosystem": package.ecosystem, "name": package.name }, "version": package.version })).collect();
        let answer = self
            .ask("querybatch", Some(&json!({ "queries": queries })))
            .await?;
        let results = answer["results"]
            .as_array()
            .filter(|results| results.len() == packages.len())
            .ok_or("its answer does not fit the question. Check `osv.url`")?;
        Ok(results
            .iter()
            .map(|result| {
                result["vulns"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|found| found["id"].as_str().map(str::to_owned))
                    .collect()
            })
            .collect())
    }

    async fn ask(&self, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let (url, mut backoff) = (
            format!("{}/v1/{path}", self.url),
            Backoff::new(2, Duration::from_secs(60)),
        );
        loop {
            let request = body.map_or_else(
                || self.client.request(Method::GET, &url),
                |body| self.client.request(Method::POST, &url).json(body),
            );
            let (why, again) = match deputy_http::send(request).await {
                Ok(response) if response.status.is_success() => {
                    return Ok(response.json().unwrap_or_default());
                }
                Ok(response) if response.status.is_server_error() || response.status == 429 => (
                    response.complaint(),
                    response.retry_after().map_or(Again::Soon, Again::After),
                ),
                Ok(response) => (response.complaint(), Again::Never),
                Err(error) => (error.to_string(), Again::Soon),
            };
            if !backoff.wait(again).await {
                return Err(format!("{why}. Check `osv.url`, or try later"));
            }
        }
    }
}

fn describe(record: &Value, package: &Package) -> String {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let own = list(&record["affected"]).into_iter().filter(|affected| {
        affected["package"]["name"]
            .as_str()
            .is_some_and(|name| name.eq_ignore_ascii_case(&package.name))
    });
    let events = own
        .flat_map(|affected| list(&affected["ranges"]))
        .filter(|range| range["type"] != "GIT")
        .flat_map(|range| list(&range["events"]));
    let fixed: Vec<String> = events
        .filter_map(|event| event["fixed"].as_str().map(str::to_owned))
        .take(4)
        .collect();
    let summary = record["summary"]
        .as_str()
        .map(|summary| format!(": {}", shorten(summary, 200)))
        .unwrap_or_default();
    if fixed.is_empty() {
        summary
    } else {
        format!("{summary} (fixed in {})", fixed.join(", "))
    }
}
