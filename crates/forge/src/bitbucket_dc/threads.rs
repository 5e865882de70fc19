//! Conversations on Bitbucket Data Center.

use async_trait::async_trait;
use deputy_http::Method;
use serde_json::{Value, json};

use super::{DataCenter, request};
use crate::json::Fields;
use crate::rest::{Rest, encode_path};
use crate::{Comment, Person, PullRef, Result, Threads, Votes};

pub(super) fn votes(comment: &Value) -> Votes {
    let count = |name: &str| {
        comment
            .items("/properties/reactions")
            .iter()
            .filter(|reaction| reaction["emoticon"]["shortcut"] == name)
            .map(|reaction| reaction.items("/users").len() as u32)
            .sum()
    };
    Votes {
        up: count("thumbsup"),
        down: count("thumbsdown"),
    }
}

#[async_trait]
impl Threads for DataCenter {
    async fn handles(&self) -> Result<Vec<String>> {
        Ok(self
            .login()
            .await?
            .into_iter()
            .flat_map(|login| [format!("\"{login}\""), login.to_owned()])
            .collect())
    }

    /// Anyone who is signed in may filter users by permission.
    async fn may_write(&self, pull: &PullRef, person: &Person) -> Result<bool> {
        let (project, slug) = pull.repository.split_once('/').unwrap_or_default();
        let query = format!(
            "filter={}&permission=REPO_WRITE&permission.projectKey={project}&permission.repositorySlug={slug}&limit=1000",
            encode_path(&person.id)
        );
        Ok(self
            .rest
            .values("/users", &query, |_| None)
            .await?
            .iter()
            .any(|user| user["name"] == person.id))
    }

    async fn reply(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.rest
            .write(
                Method::POST,
                &request(pull, "/comments"),
                &json!({ "text": body, "parent": { "id": comment.id.parse::<u64>().ok() } }),
            )
            .await
            .map(drop)
    }

    async fn edit(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.update(pull, &comment.id, json!({ "text": body }))
            .await
    }

    async fn resolve(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        self.update(pull, &comment.thread, json!({ "threadResolved": true }))
            .await
            .map(|()| true)
    }

    async fn acknowledge(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        let likes = Rest {
            base: self.rest.base.replace("/rest/api/", "/rest/comment-likes/"),
            ..self.rest.clone()
        };
        likes
            .send(
                Method::PUT,
                &request(pull, &format!("/comments/{}/reactions/eyes", comment.id)),
                None,
            )
            .await
            .map(|_| true)
    }
}
