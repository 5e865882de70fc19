//! One model: sends a request until it has an answer or a reason.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use deputy_core::settings::{DEFAULT_ROLE, ModelSpec};
use deputy_core::text::estimate_tokens;
use deputy_http::{Backoff, Client, Method};
use serde_json::Value;

use crate::protocol::{self, Dispensable, Protocol};
use crate::{Answer, ModelError, Request};

/// The longest `Retry-After` that a review sits out.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// The model of each role.
#[derive(Clone, Default)]
pub struct Models(BTreeMap<String, Arc<Model>>);

impl Models {
    pub fn new(specs: BTreeMap<String, ModelSpec>, client: &Client) -> Self {
        let mut models: BTreeMap<String, Arc<Model>> = BTreeMap::new();
        for (role, spec) in specs {
            let same = models.values().find(|model| model.spec == spec).cloned();
            models.insert(
                role,
                same.unwrap_or_else(|| Arc::new(Model::new(spec, client.clone()))),
            );
        }
        Self(models)
    }

    /// `None` only if no model is configured at all.
    pub fn for_role(&self, role: &str) -> Option<&Model> {
        self.0
            .get(role)
            .or_else(|| self.0.get(DEFAULT_ROLE))
            .map(Arc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Model)> {
        self.0
            .iter()
            .map(|(role, model)| (role.as_str(), model.as_ref()))
    }
}

pub struct Model {
    spec: ModelSpec,
    client: Client,
    protocol: &'static dyn Protocol,
    /// Learned from the server's own complaints, since no list of model names stays true.
    refused: Mutex<Vec<&'static Dispensable>>,
}

impl Model {
    pub fn new(spec: ModelSpec, client: Client) -> Self {
        Self {
            protocol: protocol::of(spec.provider),
            spec,
            client,
            refused: Mutex::default(),
        }
    }

    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }

    pub async fn complete(&self, request: &Request) -> Result<Answer, ModelError> {
        let mut backoff = Backoff::new(self.spec.max_retries, PATIENCE);
        loop {
            let body = self.body(request);
            let error = match self.send(request, &body).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            tracing::debug!(step = request.step, %error, "a model call failed");
            if !self.learn_refusal(&error, &body) && !backoff.wait(error.again()).await {
                return Err(error);
            }
        }
    }

    async fn send(&self, request: &Request, body: &Value) -> Result<Answer, ModelError> {
        let call = self
            .client
            .request(Method::POST, &self.protocol.url(&self.spec))
            .timeout(self.spec.timeout)
            .header("x-deputy-step", &request.step)
            .json(body);
        let response = deputy_http::send(self.protocol.authorize(call, &self.spec)).await?;
        if !response.status.is_success() {
            return Err(ModelError::refused(response, self.spec.api_key.as_ref()));
        }
        let json = response
            .json()
            .map_err(|_| ModelError::Malformed("it is not JSON".to_owned()))?;
        let mut answer = self.protocol.answer(&json)?;
        if answer.usage.input_tokens == 0 {
            answer.usage.input_tokens = request.estimated_tokens() as u64;
            answer.usage.output_tokens = estimate_tokens(&answer.text) as u64;
        }
        answer.text = without_reasoning(&answer.text).trim().to_owned();
        Ok(answer)
    }

    fn body(&self, request: &Request) -> Value {
        let mut body = self.protocol.body(request, &self.spec);
        let refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        let fields = body.as_object_mut().expect("a request body is an object");
        for parameter in refused.iter() {
            let value = fields.shift_remove(parameter.key);
            let fallback = parameter
                .fallback
                .filter(|name| !refused.iter().any(|other| other.key == *name));
            if let (Some(value), Some(name)) = (value, fallback) {
                fields.insert(name.to_owned(), value);
            }
        }
        body
    }

    /// Whether the error names a parameter that we sent and can leave out from now on.
    fn learn_refusal(&self, error: &ModelError, sent: &Value) -> bool {
        let ModelError::Refused {
            status, complaint, ..
        } = error
        else {
            return false;
        };
        let is_named = |parameter: &&Dispensable| {
            let inner_keys = sent[parameter.key]
                .as_object()
                .into_iter()
                .flat_map(|inner| inner.keys());
            sent.get(parameter.key).is_some()
                && inner_keys
                    .map(String::as_str)
                    .chain([parameter.key])
                    .any(|key| complaint.contains(key))
        };
        // A prompt that is too long is often explained in terms of the output limit.
        let about_length = ["context length", "context window"]
            .iter()
            .any(|words| complaint.contains(words));
        let Some(parameter) = self
            .protocol
            .dispensable()
            .iter()
            .find(is_named)
            .filter(|_| matches!(status.as_u16(), 400 | 422) && !about_length)
        else {
            return false;
        };
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if !refused.contains(&parameter) {
            tracing::info!(
                model = self.spec.model,
                parameter = parameter.key,
                "the model refuses a parameter; going on without it"
            );
            refused.push(parameter);
        }
        true
    }
}

/// Local reasoning models put their thoughts first, and some templates supply the opening tag.
fn without_reasoning(text: &str) -> &str {
    let start = text.trim_start();
    for (opening, closing) in [("<think>", "</think>"), ("<thinking>", "</thinking>")] {
        let opened = start.starts_with(opening);
        match start.split_once(closing) {
            Some((thoughts, answer))
                if opened || thoughts.ends_with('\n') && !thoughts.contains(opening) =>
            {
                return answer;
            }
            None if opened => return "",
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::without_reasoning;

    #[test]
    fn reasoning_is_not_part_of_the_answer() {
        assert_eq!(
            without_reasoning("<think>hm <review/></think>answer"),
            "answer"
        );
        assert_eq!(without_reasoning("hm\n</think>answer"), "answer");
        assert_eq!(without_reasoning("<think>out of budget"), "");
        assert_eq!(
            without_reasoning("strip `<think>x</think>` here"),
            "strip `<think>x</think>` here"
        );
    }
}
