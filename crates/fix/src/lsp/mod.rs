//! The operator's language servers. Each starts when it is first needed, and one that fails is left out.

mod connection;
mod session;

use std::collections::BTreeMap;
use std::fmt;

use deputy_core::file_kind::extension;
use deputy_core::text::shorten;
use futures::future::BoxFuture;
use session::Session;
use tokio::sync::Mutex;

use crate::sandbox::Sandbox;

#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub path: String,
    pub text: String,
    /// Empty for a new file.
    pub original: String,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Position {
    pub line: u32,
    /// In UTF-16 units, from 0.
    pub column: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Diagnostic {
    pub path: String,
    pub line: u32,
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}: {}",
            self.path,
            self.line,
            shorten(&self.message, 400)
        )
    }
}

pub(crate) struct LanguageServers {
    sandbox: Sandbox,
    sessions: Mutex<BTreeMap<String, Result<Session, String>>>,
}

impl LanguageServers {
    pub fn new(sandbox: &Sandbox) -> Self {
        Self {
            sandbox: sandbox.clone(),
            sessions: Mutex::default(),
        }
    }

    pub fn server_for(&self, path: &str) -> Option<&str> {
        let mut servers = self.sandbox.settings.language_servers.iter();
        servers
            .find(|(_, server)| {
                server
                    .extensions
                    .iter()
                    .any(|own| own.trim_start_matches('.') == extension(path))
            })
            .map(|(name, _)| name.as_str())
    }

    pub async fn errors(
        &self,
        server: &str,
        documents: Vec<Document>,
    ) -> Result<Vec<Diagnostic>, String> {
        self.ask(server, |session| {
            Box::pin(async move { session.errors(&documents).await })
        })
        .await
    }

    /// Those that the edits brought. Lines move, so errors are told apart by their words.
    pub async fn new_errors(&self, documents: &[Document]) -> Vec<Diagnostic> {
        let mut new = Vec::new();
        for server in self.sandbox.settings.language_servers.keys() {
            let edited: Vec<Document> = documents
                .iter()
                .filter(|document| self.server_for(&document.path) == Some(server))
                .cloned()
                .collect();
            let originals = edited
                .iter()
                .map(|document| Document {
                    text: document.original.clone(),
                    ..document.clone()
                })
                .collect();
            if !edited.is_empty()
                && let Ok(mut known) = self.errors(server, originals).await
                && let Ok(errors) = self.errors(server, edited).await
            {
                new.extend(errors.into_iter().filter(|error| {
                    let at = known
                        .iter()
                        .position(|old| (&old.path, &old.message) == (&error.path, &error.message));
                    at.map(|at| known.remove(at)).is_none()
                }));
            }
        }
        new
    }

    pub async fn places(
        &self,
        server: &str,
        method: &'static str,
        document: Document,
        at: Position,
    ) -> Result<Vec<(String, u32)>, String> {
        self.ask(server, |session| {
            Box::pin(async move { session.places(method, &document, at).await })
        })
        .await
    }

    pub async fn check(&self, server: &str) -> Result<(), String> {
        self.ask(server, |_| Box::pin(async { Ok(()) })).await
    }

    pub async fn failures(&self) -> Vec<String> {
        let sessions = self.sessions.lock().await;
        sessions
            .iter()
            .filter_map(|(name, session)| {
                Some(format!(
                    "The language server {name} was left out: {}.",
                    session.as_ref().err()?
                ))
            })
            .collect()
    }

    async fn ask<T>(
        &self,
        server: &str,
        question: impl for<'s> FnOnce(&'s mut Session) -> BoxFuture<'s, Result<T, String>>,
    ) -> Result<T, String> {
        let mut sessions = self.sessions.lock().await;
        let known = sessions.remove(server);
        let answer = async {
            let mut session = match known {
                Some(session) => session?,
                None => {
                    Session::start(
                        &self.sandbox,
                        &self.sandbox.settings.language_servers[server].command,
                    )
                    .await?
                }
            };
            Ok((question(&mut session).await?, session))
        };
        let too_slow = |_| Err("it did not answer within `sandbox.timeout_secs`".to_owned());
        let (answer, session) = match tokio::time::timeout(self.sandbox.timeout(), answer)
            .await
            .unwrap_or_else(too_slow)
        {
            Ok((answer, session)) => (Ok(answer), Ok(session)),
            Err(why) => (Err(why.clone()), Err(why)),
        };
        sessions.insert(server.to_owned(), session);
        answer
    }
}
