//! An OpenAI-compatible embeddings endpoint.

use std::time::Duration;

use deputy_core::settings::RerankSettings;
use deputy_http::{Backoff, Client, Method};
use serde::Deserialize;
use serde_json::json;

use crate::ModelError;

/// Some servers take no more in one request.
const TEXTS_AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Embedder {
    pub settings: RerankSettings,
    pub client: Client,
}

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embedder {
    /// The cosine of each text with the query.
    pub async fn similarities(
        &self,
        query: &str,
        texts: &[String],
    ) -> Result<Vec<f32>, ModelError> {
        let all: Vec<&str> = std::iter::once(query)
            .chain(texts.iter().map(String::as_str))
            .collect();
        let mut vectors = Vec::new();
        for batch in all.chunks(TEXTS_AT_ONCE) {
            let mut backoff = Backoff::new(1, PATIENCE);
            vectors.extend(loop {
                match self.embed(batch).await {
                    Err(error) if backoff.wait(error.again()).await => {}
                    result => break result?,
                }
            });
        }
        let product = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let query = &vectors[0];
        Ok(vectors[1..]
            .iter()
            .map(|text| {
                product(query, text)
                    / (product(query, query) * product(text, text))
                        .sqrt()
                        .max(f32::MIN_POSITIVE)
            })
            .collect())
    }

    async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut request = self
            .client
            .request(
                Method::POST,
                &format!("{}/embeddings", self.settings.base_url),
            )
            .header("x-deputy-step", "rerank")
            .json(&json!({ "model": self.settings.model, "input": texts }));
        if let Some(key) = &self.settings.api_key {
            request = request.bearer_auth(key.expose());
        }
        let response = deputy_http::send(request).await?;
        if !response.status.is_success() {
            return Err(ModelError::refused(
                response,
                self.settings.api_key.as_ref(),
            ));
        }
        let embeddings = response
            .json::<Embeddings>()
            .ok()
            .filter(|embeddings| embeddings.data.len() == texts.len());
        let mut data = embeddings
            .ok_or_else(|| {
                ModelError::Malformed("it does not hold one vector for each text".to_owned())
            })?
            .data;
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
