//! Bitbucket Data Center.

mod threads;
pub(crate) mod webhook;

use std::collections::HashSet;

use async_trait::async_trait;
use deputy_core::diff::{DiffLine, Side};
use deputy_core::settings::{ForgeSettings, Secret};
use deputy_core::text::shorten;
use deputy_core::ticket::Ticket;
use deputy_git::Remote;
use deputy_http::{Client, Method};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::bitbucket::build_state;
use crate::json::{Fields, open_pulls};
use crate::rest::{Rest, encode_path};
use crate::{
    Comment, Features, Forge, ForgeError, InlineComment, OpenPull, Person, Place, Proposal,
    PullRef, PullRequest, Result, STATUS_KEY, STATUS_NAME, Status, Suggestions,
};

/// An older server ignores a range, and would apply a suggestion to its last line alone.
const RANGES_SINCE: [u32; 2] = [9, 3];

pub(crate) struct DataCenter {
    rest: Rest,
    web_url: String,
    account: Option<String>,
    server: OnceCell<Server>,
}

struct Server {
    version: Vec<u32>,
    login: Option<String>,
}

/// The same below the API's root and the web's.
fn repository(pull: &PullRef, rest: &str) -> String {
    format!(
        "/projects/{}{rest}",
        pull.repository.replacen('/', "/repos/", 1)
    )
}

fn request(pull: &PullRef, rest: &str) -> String {
    repository(pull, &format!("/pull-requests/{}{rest}", pull.number))
}

fn person(user: &Value) -> Person {
    Person {
        id: user.text("/name"),
        name: user.text("/name"),
        is_bot: user["type"] == "SERVICE",
    }
}

fn next_page(page: &Value) -> Option<String> {
    page.number("/nextPageStart")
        .filter(|_| !page.is("/isLastPage"))
        .map(|start| format!("limit=100&start={start}"))
}

fn line_type(line: DiffLine) -> &'static str {
    match line.only_in {
        Some(Side::New) => "ADDED",
        Some(Side::Old) => "REMOVED",
        None => "CONTEXT",
    }
}

impl DataCenter {
    pub fn new(settings: &ForgeSettings, client: &Client) -> Result<Self> {
        let authorization = (
            "authorization",
            Secret::new(format!("Bearer {}", crate::token_of(settings)?.expose())),
        );
        Ok(Self {
            rest: Rest {
                client: client.clone(),
                base: settings.api_url(),
                headers: &[],
                authorization,
            },
            web_url: settings.web_url().to_owned(),
            account: settings.account.clone(),
            server: OnceCell::new(),
        })
    }

    /// No call says who we are, but a header of every answer does.
    async fn server(&self) -> Result<&Server> {
        self.server
            .get_or_try_init(async || {
                let response = self
                    .rest
                    .send(Method::GET, "/application-properties", None)
                    .await?;
                let version = response
                    .json::<Value>()
                    .unwrap_or_default()
                    .need("/version")?;
                let login = response.header("x-ausername").map(|name| {
                    percent_encoding::percent_decode_str(name)
                        .decode_utf8_lossy()
                        .into_owned()
                });
                Ok(Server {
                    version: version
                        .split('.')
                        .map_while(|part| part.parse().ok())
                        .collect(),
                    login,
                })
            })
            .await
    }

    async fn login(&self) -> Result<Option<&str>> {
        match self.server().await {
            Err(ForgeError::Denied { detail, .. }) if detail.starts_with("404") => {
                Ok(self.account.as_deref())
            }
            server => Ok(server?.login.as_deref().or(self.account.as_deref())),
        }
    }

    /// An edit must name the version that it replaces.
    async fn update(&self, pull: &PullRef, id: &str, mut fields: Value) -> Result<()> {
        let path = request(pull, &format!("/comments/{id}"));
        fields["version"] = self.rest.get::<Value>(&path).await?["version"].take();
        self.rest.write(Method::PUT, &path, &fields).await.map(drop)
    }
}

#[async_trait]
impl Forge for DataCenter {
    async fn features(&self) -> Features {
        let ranges = self
            .server()
            .await
            .is_ok_and(|server| server.version[..] >= RANGES_SINCE[..]);
        Features {
            ranges,
            suggestions: Suggestions::OfTheAnchor,
            batches: false,
            hides_html: false,
            longest_comment: 32_768,
        }
    }

    async fn check(&self) -> Result<String> {
        let login = self
            .server()
            .await?
            .login
            .as_ref()
            .or(self.account.as_ref());
        let login = login.ok_or_else(|| ForgeError::Settings("the server answers, but does not say who we are. Check `token`; if a proxy removes the X-AUSERNAME header, set `account`".to_owned()))?;
        Ok(format!("signed in to {} as {login}", self.web_url))
    }

    async fn pull_request(&self, pull: &PullRef) -> Result<PullRequest> {
        let found: Value = self.rest.get(&request(pull, "")).await?;
        let default_branch: Value = match self.rest.get(&repository(pull, "/default-branch")).await
        {
            Err(ForgeError::Denied { .. }) => {
                self.rest
                    .get(&repository(pull, "/branches/default"))
                    .await?
            }
            branch => branch?,
        };
        let name = |side: &str| {
            ["project/key", "slug"].map(|part| found.text(&format!("/{side}/repository/{part}")))
        };
        let from_fork = name("fromRef") != name("toRef");
        Ok(PullRequest {
            title: found.text("/title"),
            description: found.text("/description"),
            author: person(&found["author"]["user"]),
            open: found["state"] == "OPEN",
            draft: found.is("/draft"),
            from_fork,
            by_member: !from_fork,
            is_public: found.is("/toRef/repository/public")
                || found.is("/toRef/repository/project/public"),
            head: found.need("/fromRef/latestCommit")?,
            head_ref: format!("refs/pull-requests/{}/from", pull.number),
            head_repository: None,
            source_branch: found.text("/fromRef/displayId"),
            target_branch: found.need("/toRef/displayId")?,
            default_branch: default_branch.need("/displayId")?,
        })
    }

    async fn open_pulls(&self, beside: &PullRef) -> Result<Vec<OpenPull>> {
        Ok(open_pulls(
            &self
                .rest
                .values(
                    &repository(beside, "/pull-requests"),
                    "limit=100",
                    next_page,
                )
                .await?,
            "/id",
            "/fromRef/latestCommit",
        ))
    }

    async fn remote(&self, pull: &PullRef) -> Result<Remote> {
        // The pull request's ref is brought up to date only when someone looks at its changes.
        self.rest
            .send(Method::GET, &request(pull, "/changes?limit=1"), None)
            .await?;
        Ok(Remote {
            url: format!(
                "{}/scm/{}.git",
                self.web_url,
                pull.repository.to_lowercase()
            ),
            authorization: self.rest.authorization.1.clone(),
        })
    }

    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        let login = self.login().await?;
        let (mut comments, mut seen) = (Vec::new(), HashSet::new());
        for activity in self
            .rest
            .values(&request(pull, "/activities"), "limit=100", next_page)
            .await?
        {
            if activity["action"] != "COMMENTED"
                || activity["commentAction"]
                    .as_str()
                    .is_some_and(|action| action != "ADDED")
            {
                continue;
            }
            let first = &activity["comment"];
            let anchor = [&activity["commentAnchor"], &first["anchor"]]
                .into_iter()
                .find(|anchor| anchor.is_object());
            let place = anchor.map(|anchor| {
                Place::new(
                    anchor.text("/path"),
                    anchor.number("/line"),
                    anchor
                        .number("/line")
                        .filter(|_| anchor["lineType"] != "REMOVED"),
                )
                .starting_at(anchor.number("/multilineMarker/startLine"))
            });
            let mut unread = vec![first];
            while let Some(comment) = unread.pop() {
                unread.extend(comment.items("/comments"));
                let author = person(&comment["author"]);
                comments.extend(seen.insert(comment.text("/id")).then(|| Comment {
                    id: comment.text("/id"),
                    thread: first.text("/id"),
                    body: comment.text("/text"),
                    // Only its author may edit a comment.
                    is_own: login.map_or(comment.is("/permittedOperations/editable"), |login| {
                        author.id.eq_ignore_ascii_case(login)
                    }),
                    author,
                    place: place.clone(),
                    is_resolved: first.is("/threadResolved"),
                    votes: threads::votes(comment),
                }));
            }
        }
        comments.sort_by_key(|comment| comment.id.parse::<u64>().ok());
        Ok(comments)
    }

    /// It has no issues of its own.
    async fn issue(&self, _pull: &PullRef, _number: u64) -> Result<Option<Ticket>> {
        Ok(None)
    }

    async fn post_review(
        &self,
        pull: &PullRef,
        _head: &str,
        _body: &str,
        comments: &[InlineComment],
    ) -> Result<()> {
        let ranges = self.features().await.ranges;
        for comment in comments {
            let (file, start, end) = if comment.side == Side::Old {
                ("FROM", "srcSpanStart", "srcSpanEnd")
            } else {
                ("TO", "dstSpanStart", "dstSpanEnd")
            };
            let mut anchor = json!({ "diffType": "EFFECTIVE", "path": comment.path, "line": comment.last_line, "lineType": line_type(comment.span[1]), "fileType": file });
            if comment.old_path != comment.path {
                anchor["srcPath"] = comment.old_path.as_str().into();
            }
            if ranges && comment.first_line < comment.last_line {
                anchor["multilineMarker"] = json!({ "startLine": comment.first_line, "startLineType": line_type(comment.span[0]) });
                anchor["multilineSpan"] =
                    json!({ start: comment.first_line, end: comment.last_line });
            }
            self.rest
                .write(
                    Method::POST,
                    &request(pull, "/comments"),
                    &json!({ "text": comment.body, "anchor": anchor }),
                )
                .await?;
        }
        Ok(())
    }

    async fn put_comment(&self, pull: &PullRef, existing: Option<&str>, body: &str) -> Result<()> {
        match existing {
            Some(id) => self.update(pull, id, json!({ "text": body })).await,
            None => self
                .rest
                .write(
                    Method::POST,
                    &request(pull, "/comments"),
                    &json!({ "text": body }),
                )
                .await
                .map(drop),
        }
    }

    async fn set_status(
        &self,
        pull: &PullRef,
        head: &str,
        status: &Status,
        _handle: Option<&str>,
    ) -> Result<Option<String>> {
        let url = format!("{}{}", self.web_url, request(pull, ""));
        let body = json!({ "key": STATUS_KEY, "name": STATUS_NAME, "state": build_state(status.state), "url": url, "description": shorten(&status.description, 255) });
        self.rest
            .write(
                Method::POST,
                &repository(pull, &format!("/commits/{head}/builds")),
                &body,
            )
            .await
            .map(|_| None)
    }

    async fn propose(&self, pull: &PullRef, proposal: &Proposal<'_>) -> Result<String> {
        let end = |branch: &str| json!({ "id": format!("refs/heads/{branch}") });
        let fields = json!({ "fromRef": end(proposal.branch), "toRef": end(proposal.target), "title": proposal.title, "description": proposal.body });
        let opened = self
            .rest
            .write(Method::POST, &repository(pull, "/pull-requests"), &fields)
            .await?;
        Ok(format!(
            "{}{}/{}",
            self.web_url,
            repository(pull, "/pull-requests"),
            opened.number("/id").unwrap_or(0)
        ))
    }

    fn line_link(&self, pull: &PullRef, commit: &str, path: &str, line: u32) -> String {
        format!(
            "{}{}/{}?at={commit}#{line}",
            self.web_url,
            repository(pull, "/browse"),
            encode_path(path)
        )
    }
}
