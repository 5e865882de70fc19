//! Conversations on Gitea, which has no call to reply or to resolve.

use async_trait::async_trait;
use deputy_http::Method;
use serde_json::{Value, json};

use super::Gitea;
use crate::json::Fields;
use crate::{
    Comment, Forge, ForgeError, InlineComment, Person, PullRef, Result, Threads, Votes, wire,
};

fn reactions(pull: &PullRef, comment: &Comment) -> String {
    format!(
        "/repos/{}/issues/comments/{}/reactions",
        pull.repository, comment.id
    )
}

#[async_trait]
impl Threads for Gitea {
    async fn handles(&self) -> Result<Vec<String>> {
        Ok(vec![self.login().await?.to_owned()])
    }

    /// Only a repository's admin may ask about others. Anyone may list who can be assigned.
    async fn may_write(&self, pull: &PullRef, person: &Person) -> Result<bool> {
        match wire::may_write(&self.rest, pull, person).await {
            Err(ForgeError::Denied { .. }) => Ok(self
                .rest
                .get::<Vec<Value>>(&format!("/repos/{}/assignees", pull.repository))
                .await?
                .iter()
                .any(|user| user.text("/login") == person.id)),
            known => known,
        }
    }

    /// A review comment on the same line joins the thread.
    async fn reply(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        let Some(place) = &comment.place else {
            return self.put_comment(pull, None, body).await;
        };
        let reply = InlineComment {
            path: place.path.clone(),
            old_path: place.path.clone(),
            side: place.side,
            first_line: place.line,
            last_line: place.line,
            span: Default::default(),
            body: body.to_owned(),
        };
        self.post_review(pull, &self.pull_request(pull).await?.head, "", &[reply])
            .await
    }

    async fn edit(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.put_comment(pull, Some(&comment.id), body).await
    }

    async fn resolve(&self, _pull: &PullRef, _comment: &Comment) -> Result<bool> {
        Ok(false)
    }

    async fn acknowledge(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        self.rest
            .write(
                Method::POST,
                &reactions(pull, comment),
                &json!({ "content": "eyes" }),
            )
            .await
            .map(|_| true)
    }

    async fn votes(&self, pull: &PullRef, comment: &Comment) -> Result<Votes> {
        Ok(Votes::count(
            self.rest
                .get::<Value>(&reactions(pull, comment))
                .await?
                .items(""),
            "content",
            ["+1", "-1"],
        ))
    }
}
