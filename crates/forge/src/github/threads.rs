//! Conversations on GitHub. Whether a thread is resolved is known only to GraphQL.

use async_trait::async_trait;
use deputy_http::Method;
use serde_json::{Value, json};

use super::GitHub;
use crate::json::Fields;
use crate::rest::Rest;
use crate::{Comment, Forge, ForgeError, Person, PullRef, Result, Threads, wire};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes { id isResolved comments(first: 1) { nodes { databaseId } } } } } } }";
const RESOLVE: &str = "mutation($threadId: ID!) { resolveReviewThread(input: { threadId: $threadId }) { thread { id isResolved } } }";
const MOST_PAGES: usize = 50;

pub(super) struct Thread {
    id: String,
    pub first_comment: String,
    pub is_resolved: bool,
}

impl GitHub {
    /// A refusal is an answer without data.
    async fn graphql(&self, rest: &Rest, query: &str, variables: Value) -> Result<Value> {
        let rest = Rest {
            base: self.api_url.trim_end_matches("/v3").to_owned(),
            ..rest.clone()
        };
        match rest
            .write(
                Method::POST,
                "/graphql",
                &json!({ "query": query, "variables": variables }),
            )
            .await
        {
            Err(ForgeError::Denied { .. } | ForgeError::Refused { .. }) => Ok(Value::Null),
            Ok(answer) if answer.text("/errors/0/type") == "RATE_LIMITED" => {
                Err(ForgeError::RateLimited(std::time::Duration::from_secs(60)))
            }
            answer => answer,
        }
    }

    pub(super) async fn threads(&self, rest: &Rest, pull: &PullRef) -> Result<Vec<Thread>> {
        let (owner, name) = pull.repository.split_once('/').unwrap_or_default();
        let (mut threads, mut after) = (Vec::new(), Value::Null);
        for _ in 0..MOST_PAGES {
            let answer = self
                .graphql(
                    rest,
                    THREADS,
                    json!({ "owner": owner, "name": name, "number": pull.number, "after": after }),
                )
                .await?;
            let page = &answer["data"]["repository"]["pullRequest"]["reviewThreads"];
            threads.extend(page.items("/nodes").iter().map(|thread| Thread {
                id: thread.text("/id"),
                first_comment: thread.text("/comments/nodes/0/databaseId"),
                is_resolved: thread.is("/isResolved"),
            }));
            if !page.is("/pageInfo/hasNextPage") {
                break;
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
        Ok(threads)
    }
}

fn path_of(pull: &PullRef, comment: &Comment) -> String {
    format!(
        "/repos/{}/{}/comments/{}",
        pull.repository,
        if comment.place.is_some() {
            "pulls"
        } else {
            "issues"
        },
        comment.id
    )
}

#[async_trait]
impl Threads for GitHub {
    async fn handles(&self) -> Result<Vec<String>> {
        let login = self.login().await?;
        Ok(vec![
            login.to_owned(),
            login.trim_end_matches("[bot]").to_owned(),
        ])
    }

    async fn may_write(&self, pull: &PullRef, person: &Person) -> Result<bool> {
        self.authorized(pull, |rest| async move {
            wire::may_write(&rest, pull, person).await
        })
        .await
    }

    async fn reply(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        if comment.place.is_none() {
            return self.put_comment(pull, None, body).await;
        }
        self.write(
            pull,
            Method::POST,
            &pull.path("pulls", &format!("/comments/{}/replies", comment.thread)),
            &json!({ "body": body }),
        )
        .await
        .map(drop)
    }

    async fn edit(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.write(
            pull,
            Method::PATCH,
            &path_of(pull, comment),
            &json!({ "body": body }),
        )
        .await
        .map(drop)
    }

    /// It takes the permission to write code, which we do not ask for.
    async fn resolve(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        self.authorized(pull, |rest| async move {
            let Some(thread) = self
                .threads(&rest, pull)
                .await?
                .into_iter()
                .find(|thread| thread.first_comment == comment.thread)
            else {
                return Ok(false);
            };
            Ok(self
                .graphql(&rest, RESOLVE, json!({ "threadId": thread.id }))
                .await?
                .is("/data/resolveReviewThread/thread/isResolved"))
        })
        .await
    }

    async fn acknowledge(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        self.write(
            pull,
            Method::POST,
            &format!("{}/reactions", path_of(pull, comment)),
            &json!({ "content": "eyes" }),
        )
        .await
        .map(|_| true)
    }
}
