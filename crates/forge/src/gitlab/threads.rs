//! Conversations on GitLab.

use async_trait::async_trait;
use deputy_http::Method;
use serde_json::{Value, json};

use super::{GitLab, request};
use crate::rest::encode_path;
use crate::{Comment, Forge, Person, PullRef, Result, Threads, Votes};

fn emoji(pull: &PullRef, comment: &Comment) -> String {
    request(pull, &format!("/notes/{}/award_emoji", comment.id))
}

fn discussion(pull: &PullRef, comment: &Comment) -> String {
    request(
        pull,
        &format!("/discussions/{}", encode_path(&comment.thread)),
    )
}

#[async_trait]
impl Threads for GitLab {
    async fn handles(&self) -> Result<Vec<String>> {
        Ok(vec![self.user().await?.name.clone()])
    }

    async fn may_write(&self, pull: &PullRef, person: &Person) -> Result<bool> {
        self.is_developer(pull, &person.id).await
    }

    async fn reply(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.rest
            .write(
                Method::POST,
                &format!("{}/notes", discussion(pull, comment)),
                &json!({ "body": body }),
            )
            .await
            .map(drop)
    }

    async fn edit(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.put_comment(pull, Some(&comment.id), body).await
    }

    async fn resolve(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        self.rest
            .write(
                Method::PUT,
                &discussion(pull, comment),
                &json!({ "resolved": true }),
            )
            .await
            .map(|_| true)
    }

    async fn acknowledge(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        self.rest
            .write(
                Method::POST,
                &emoji(pull, comment),
                &json!({ "name": "eyes" }),
            )
            .await
            .map(|_| true)
    }

    async fn votes(&self, pull: &PullRef, comment: &Comment) -> Result<Votes> {
        Ok(Votes::count(
            &self
                .rest
                .list::<Value>(&emoji(pull, comment), "per_page=100")
                .await?,
            "name",
            ["thumbsup", "thumbsdown"],
        ))
    }
}
