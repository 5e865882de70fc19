//! One model: sends a request until it has an answer or a reason.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use deputy_core::settings::{Api, DEFAULT_ROLE, FALLBACK_ROLE, ModelSpec, Provider};
use deputy_core::text::estimate_tokens;
use deputy_http::{Backoff, Client, Method};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::anthropic::Anthropic;
use crate::chat_completions::ChatCompletions;
use crate::ollama::Ollama;
use crate::protocol::Protocol;
use crate::quirks::Quirks;
use crate::responses::Responses;
use crate::{Answer, ModelError, Request};

/// Gateways and older models take this version too.
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// The longest `Retry-After` that a review sits out.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// The model of each role.
#[derive(Clone, Default)]
pub struct Models(BTreeMap<String, Arc<Model>>);

impl Models {
    pub fn new(specs: BTreeMap<String, ModelSpec>, client: &Client) -> Self {
        Self::default().with(specs, client)
    }

    /// Other roles. A model that is among these already keeps its one limit on calls.
    pub fn with(&self, specs: BTreeMap<String, ModelSpec>, client: &Client) -> Self {
        let mut models: BTreeMap<String, Arc<Model>> = BTreeMap::new();
        for (role, spec) in specs {
            let same = self
                .0
                .values()
                .chain(models.values())
                .find(|model| model.spec == spec)
                .cloned();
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

    pub fn fallback(&self) -> Option<&Model> {
        self.0.get(FALLBACK_ROLE).map(Arc::as_ref)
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
    quirks: Mutex<Quirks>,
    /// Shared by every review of the process.
    free_calls: Semaphore,
}

impl Model {
    pub fn new(spec: ModelSpec, client: Client) -> Self {
        Self {
            free_calls: Semaphore::new(spec.max_concurrent_calls),
            spec,
            client,
            quirks: Mutex::default(),
        }
    }

    /// One short call without retries. Either result names the model and its server.
    pub async fn probe(spec: ModelSpec, client: &Client) -> Result<String, String> {
        let name = format!("{} at {}", spec.model, spec.base_url);
        let impatient = ModelSpec {
            max_retries: 0,
            timeout: spec.timeout.min(Duration::from_secs(120)),
            max_output_tokens: 64,
            ..spec
        };
        let request = Request {
            step: "doctor".to_owned(),
            system: "This is a connection test.".to_owned(),
            messages: vec![crate::Message::user("Answer with the word OK.".to_owned())],
            ..Request::default()
        };
        Self::new(impatient, client.clone())
            .complete(&request)
            .await
            .map(|_| format!("{name} answers"))
            .map_err(|error| format!("{name}: {error}"))
    }

    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }

    pub fn calls_tools(&self) -> bool {
        self.spec.tools && !self.quirks().refuses_tools()
    }

    pub async fn complete(&self, request: &Request) -> Result<Answer, ModelError> {
        let mut backoff = Backoff::new(self.spec.max_retries, PATIENCE);
        loop {
            let slot = self.free_calls.acquire().await;
            let known = self.quirks().clone();
            let protocol = self.protocol(&known);
            let mut body = protocol.body(request, &self.spec);
            known.apply(&mut body);
            if !self.spec.tools {
                body.as_object_mut()
                    .map(|fields| fields.shift_remove("tools"));
            }
            let error = match self.send(protocol, request, &body).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            drop(slot);
            tracing::debug!(step = request.step, %error, "a model call failed");
            self.quirks().learn(&error, &body, self.spec.api);
            let has_learned = *self.quirks() != known && error.again() == deputy_http::Again::Never
                || self.quirks().refuses_tools() != known.refuses_tools();
            if !has_learned && !backoff.wait(error.again()).await {
                return Err(error);
            }
        }
    }

    fn quirks(&self) -> MutexGuard<'_, Quirks> {
        self.quirks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn protocol(&self, quirks: &Quirks) -> &'static dyn Protocol {
        match (self.spec.provider, self.spec.api) {
            (Provider::Anthropic, _) => &Anthropic,
            (Provider::Ollama, _) => &Ollama,
            (_, Some(Api::Responses)) => &Responses,
            (Provider::Openai | Provider::Azure, None)
                if self.spec.api_version.is_none() && !quirks.only_chat =>
            {
                &Responses
            }
            _ => &ChatCompletions,
        }
    }

    async fn send(
        &self,
        protocol: &dyn Protocol,
        request: &Request,
        body: &Value,
    ) -> Result<Answer, ModelError> {
        let mut call = self
            .client
            .request(Method::POST, &protocol.url(&self.spec))
            .timeout(self.spec.timeout)
            .header("x-deputy-step", &request.step)
            .json(body);
        if self.spec.provider == Provider::Anthropic {
            call = call.header("anthropic-version", ANTHROPIC_VERSION);
        }
        call = match (self.spec.provider, &self.spec.api_key) {
            (_, None) => call,
            (Provider::Anthropic, Some(key)) => call.header("x-api-key", key.expose()),
            (Provider::Azure, Some(key)) => call.header("api-key", key.expose()),
            (_, Some(key)) => call.bearer_auth(key.expose()),
        };
        let response = deputy_http::send(call).await?;
        if !response.status.is_success() {
            return Err(ModelError::refused(response, self.spec.api_key.as_ref()));
        }
        let json = response
            .json()
            .map_err(|_| ModelError::Malformed("it is not JSON".to_owned()))?;
        let mut answer = protocol.answer(&json)?;
        if answer.usage.input_tokens == 0 {
            answer.usage.input_tokens = request.estimated_tokens() as u64;
            answer.usage.output_tokens = estimate_tokens(&answer.text) as u64;
        }
        answer.usage.calls = 1;
        answer.usage.cost = self.spec.prices.map(|prices| prices.of(&answer.usage));
        answer.text = without_reasoning(&answer.text).trim().to_owned();
        answer.origin = protocol.origin(&self.spec);
        // The last call of an answer that was cut off may be half written.
        if answer.cut_off {
            answer.tool_calls.clear();
        }
        Ok(answer)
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
