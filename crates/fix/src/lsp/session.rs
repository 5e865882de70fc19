//! What we ask a language server. Its disk has the files as they were, and edits go to it as open documents.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use deputy_core::secrets;
use serde_json::{Value, json};
use url::Url;

use super::connection::Connection;
use super::{Diagnostic, Document, Position};
use crate::sandbox::{Sandbox, WORK};

/// Some servers report on a file in several steps.
const QUIET: Duration = Duration::from_millis(400);
const ERROR: u64 = 1;

pub(super) struct Session {
    connection: Connection,
    /// The text on the server's disk, for each document that is open with another.
    edited: BTreeMap<String, String>,
    versions: HashMap<String, u64>,
}

fn uri(path: &str) -> String {
    Url::from_file_path(format!("{WORK}/{path}"))
        .map(String::from)
        .unwrap_or_default()
}

/// Absolute for a file outside the repository.
fn path_of(uri: &Value) -> Option<String> {
    let path = Url::parse(uri.as_str()?).ok()?.to_file_path().ok()?;
    Some(
        path.strip_prefix(WORK)
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned(),
    )
}

fn line_of(range: &Value) -> u32 {
    range["start"]["line"]
        .as_u64()
        .unwrap_or(0)
        .min(u64::from(u32::MAX / 2)) as u32
        + 1
}

impl Session {
    pub async fn start(sandbox: &Sandbox, command: &[String]) -> Result<Self, String> {
        let mut connection = Connection::start(sandbox, command).await?;
        let capabilities = json!({ "textDocument": { "publishDiagnostics": { "versionSupport": true }, "definition": {}, "references": {} } });
        let folders = json!([{ "uri": uri(""), "name": "repository" }]);
        connection.request("initialize", json!({ "processId": null, "rootUri": uri(""), "workspaceFolders": folders, "capabilities": capabilities })).await?;
        connection.notify("initialized", json!({})).await?;
        connection
            .notify(
                "workspace/didChangeConfiguration",
                json!({ "settings": {} }),
            )
            .await?;
        Ok(Self {
            connection,
            edited: BTreeMap::new(),
            versions: HashMap::new(),
        })
    }

    /// The errors in these documents, while all others are as on the disk.
    pub async fn errors(&mut self, documents: &[Document]) -> Result<Vec<Diagnostic>, String> {
        self.show(documents).await?;
        let mut reports: BTreeMap<String, Value> = BTreeMap::new();
        loop {
            let mut message = if reports.len() < documents.len() {
                self.connection.next().await?
            } else if let Ok(message) = tokio::time::timeout(QUIET, self.connection.next()).await {
                message?
            } else {
                break;
            };
            let path = path_of(&message["params"]["uri"])
                .filter(|path| documents.iter().any(|document| document.path == *path));
            if let Some(path) =
                path.filter(|_| message["method"] == "textDocument/publishDiagnostics")
                && message["params"]["version"]
                    .as_u64()
                    .is_none_or(|version| version == self.versions[&path])
            {
                reports.insert(path, message["params"]["diagnostics"].take());
            }
        }
        let errors = reports.iter().flat_map(|(path, report)| {
            let all = report.as_array().into_iter().flatten();
            all.filter(|one| one["severity"].as_u64().unwrap_or(ERROR) == ERROR)
                .map(|one| Diagnostic {
                    path: path.clone(),
                    line: line_of(&one["range"]),
                    message: secrets::mask(one["message"].as_str().unwrap_or_default())
                        .into_owned(),
                })
        });
        Ok(errors.collect())
    }

    /// `method` is `definition` or `references`.
    pub async fn places(
        &mut self,
        method: &str,
        document: &Document,
        at: Position,
    ) -> Result<Vec<(String, u32)>, String> {
        self.show(std::slice::from_ref(document)).await?;
        let params = json!({ "textDocument": { "uri": uri(&document.path) }, "position": { "line": at.line - 1, "character": at.column }, "context": { "includeDeclaration": false } });
        let found = self
            .connection
            .request(&format!("textDocument/{method}"), params)
            .await?;
        let places = found
            .as_array()
            .map_or(std::slice::from_ref(&found), Vec::as_slice);
        Ok(places
            .iter()
            .filter_map(|place| Some((path_of(&place["uri"])?, line_of(&place["range"]))))
            .collect())
    }

    async fn show(&mut self, documents: &[Document]) -> Result<(), String> {
        let mut texts = std::mem::take(&mut self.edited);
        for Document {
            path,
            text,
            original,
        } in documents
        {
            texts.insert(path.clone(), text.clone());
            self.edited
                .extend((text != original).then(|| (path.clone(), original.clone())));
        }
        for (path, text) in texts {
            let version = *self
                .versions
                .entry(path.clone())
                .and_modify(|version| *version += 1)
                .or_insert(1);
            if version == 1 {
                let language = deputy_syntax::Language::of(&path)
                    .map_or(deputy_core::file_kind::extension(&path), |language| {
                        language.name
                    })
                    .replace("tsx", "typescriptreact");
                self.connection.notify("textDocument/didOpen", json!({ "textDocument": { "uri": uri(&path), "languageId": language, "version": version, "text": text } })).await?;
            } else {
                self.connection.notify("textDocument/didChange", json!({ "textDocument": { "uri": uri(&path), "version": version }, "contentChanges": [{ "text": text }] })).await?;
            }
        }
        Ok(())
    }
}
