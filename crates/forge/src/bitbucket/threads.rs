//! Conversations on Bitbucket Cloud, which has no reactions.

use async_trait::async_trait;
use deputy_http::Method;
use serde_json::{Value, json};

use super::{Bitbucket, request};
use crate::json::Fields;
use crate::rest::encode_path;
use crate::{Comment, Forge, ForgeError, Person, PullRef, Result, Threads};

#[async_trait]
impl Threads for Bitbucket {
    /// The editor writes a mention as the account's id in braces.
    async fn handles(&self) -> Result<Vec<String>> {
        let Some(user) = self.user().await? else {
            return Ok(Vec::new());
        };
        let account: Value = self.rest.get("/user").await?;
        Ok(vec![
            format!("{{{}}}", account.text("/account_id")),
            user.id.clone(),
            user.name.clone(),
        ])
    }

    async fn may_write(&self, pull: &PullRef, person: &Person) -> Result<bool> {
        let (workspace, name) = pull.repository.split_once('/').unwrap_or_default();
        let filter = encode_path(&format!("user.uuid=\"{}\"", person.id));
        let found: Value = self
            .rest
            .get(&format!(
                "/workspaces/{workspace}/permissions/repositories/{name}?q={filter}"
            ))
            .await?;
        Ok(found.items("/values").iter().any(|access| {
            access["user"]["uuid"] == person.id
                && matches!(access["permission"].as_str(), Some("write" | "admin"))
        }))
    }

    async fn reply(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        let reply = json!({ "content": { "raw": body }, "parent": { "id": comment.id.parse::<u64>().ok() } });
        self.rest
            .write(Method::POST, &request(pull, "/comments"), &reply)
            .await
            .map(drop)
    }

    async fn edit(&self, pull: &PullRef, comment: &Comment, body: &str) -> Result<()> {
        self.put_comment(pull, Some(&comment.id), body).await
    }

    async fn resolve(&self, pull: &PullRef, comment: &Comment) -> Result<bool> {
        match self
            .rest
            .send(
                Method::POST,
                &request(pull, &format!("/comments/{}/resolve", comment.thread)),
                None,
            )
            .await
        {
            Err(ForgeError::Refused { detail, .. }) if detail.starts_with("409") => Ok(true),
            resolved => resolved.map(|_| true),
        }
    }

    async fn acknowledge(&self, _pull: &PullRef, _comment: &Comment) -> Result<bool> {
        Ok(false)
    }
}
