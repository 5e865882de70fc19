//! A model that says what a test tells it to, in each provider's protocol.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::watch;

pub const API_KEY: &str = "model-key-for-tests";
pub const SUMMARY: &str = "Changes how the total is worked out.";

#[derive(Debug, Clone)]
pub struct Call {
    pub step: String,
    pub path: String,
    pub body: Value,
    /// All the text of the request.
    pub prompt: String,
    /// How many calls of the same step came before.
    pub earlier: usize,
    pub at: std::time::Instant,
}

#[derive(Debug, Clone)]
pub enum Reply {
    Text(String),
    CutOff(String),
    Error {
        status: u16,
        message: String,
        retry_after: Option<u32>,
    },
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::Error {
            status,
            message: message.to_owned(),
            retry_after: None,
        }
    }

    pub fn findings(comments: &[Comment]) -> Self {
        Self::Text(format!(
            "<review><comments>{}</comments></review>",
            comments.iter().map(Comment::to_string).collect::<String>()
        ))
    }

    /// What a model with nothing to report says at this step.
    pub fn quiet(call: &Call) -> Self {
        match call.step.as_str() {
            "summary" => Self::text(SUMMARY),
            step if step.ends_with("/review") => Self::text("My notes on the change."),
            _ => Self::findings(&[]),
        }
    }
}

/// One finding, as a model writes it.
#[derive(Debug, Clone)]
pub struct Comment(Vec<(&'static str, String)>);

pub fn comment(path: &str, line: u32, description: &str) -> Comment {
    Comment(Vec::new())
        .with("description", description)
        .with("file_path", path)
        .with("line_number", line)
        .with("confidence_score", 0.95)
        .with("bucket", "bug")
}

impl Comment {
    pub fn with(mut self, field: &'static str, value: impl ToString) -> Self {
        self.0.retain(|(name, _)| *name != field);
        self.0.push((field, value.to_string()));
        self
    }
}

impl std::fmt::Display for Comment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "<comment>{}</comment>",
            self.0
                .iter()
                .map(|(name, value)| format!("<{name}>{value}</{name}>"))
                .collect::<String>()
        )
    }
}

type Script = Box<dyn Fn(&Call) -> Option<Reply> + Send>;

struct Shared {
    script: Mutex<Script>,
    calls: Mutex<Vec<Call>>,
    held: watch::Sender<bool>,
}

pub struct ScriptedModel {
    pub url: String,
    shared: Arc<Shared>,
}

impl ScriptedModel {
    /// Where the script has no reply, the model is quiet.
    pub fn new(script: impl Fn(&Call) -> Option<Reply> + Send + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Mutex::new(Box::new(script)),
            calls: Mutex::default(),
            held: watch::Sender::new(false),
        });
        let router = ["/v1/chat/completions", "/v1/messages", "/api/chat"]
            .into_iter()
            .fold(axum::Router::new(), |router, path| {
                router.route(path, axum::routing::post(answer))
            });
        Self {
            url: crate::serve(router.with_state(Arc::clone(&shared))),
            shared,
        }
    }

    /// The error agent reports these, and the others nothing.
    pub fn reporting(comments: &[Comment]) -> Self {
        let model = Self::new(|_| None);
        model.report(comments);
        model
    }

    pub fn report(&self, comments: &[Comment]) {
        let reply = Reply::findings(comments);
        *self.shared.script.lock().unwrap() =
            Box::new(move |call| (call.step == "error/reflect").then(|| reply.clone()));
    }

    /// While held, calls are recorded and not answered.
    pub fn hold(&self, held: bool) {
        self.shared.held.send_replace(held);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn calls_to(&self, step: &str) -> Vec<Call> {
        self.calls()
            .into_iter()
            .filter(|call| call.step == step)
            .collect()
    }

    /// Ends in the open section, so that a test can add keys to it.
    pub fn settings(&self) -> String {
        format!(
            "[models.default]\nbase_url = '{}/v1'\nmodel = 'scripted'\napi_key = '{API_KEY}'\n",
            self.url
        )
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let header = |name: &str| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let step = header("x-deputy-step").to_owned();
    let call = {
        let mut calls = shared.calls.lock().unwrap();
        let earlier = calls.iter().filter(|call| call.step == step).count();
        let prompt = texts(&json!([body["system"], body["messages"]])).join("\n");
        calls.push(Call {
            step,
            path: uri.path().to_owned(),
            body,
            prompt,
            earlier,
            at: std::time::Instant::now(),
        });
        calls.last().unwrap().clone()
    };
    let reply = match call.path.as_str() {
        "/v1/messages" => {
            anthropic_refusal(&call.body, header("x-api-key"), header("anthropic-version"))
        }
        "/v1/chat/completions" if header("authorization") != format!("Bearer {API_KEY}") => {
            Some(Reply::error(
                401,
                &format!("Incorrect API key provided: {}", header("authorization")),
            ))
        }
        _ => None,
    };
    let reply = reply
        .or_else(|| shared.script.lock().unwrap()(&call))
        .unwrap_or_else(|| Reply::quiet(&call));
    shared
        .held
        .subscribe()
        .wait_for(|held| !held)
        .await
        .unwrap();
    respond(&call, reply)
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => ["content", "text"]
            .iter()
            .filter_map(|name| fields.get(*name))
            .flat_map(texts)
            .collect(),
        _ => Vec::new(),
    }
}

fn anthropic_refusal(body: &Value, key: &str, version: &str) -> Option<Reply> {
    let messages = body["messages"].as_array()?;
    let rules = [
        (key != API_KEY, 401, "invalid x-api-key"),
        (
            !["2023-06-01", "2026-10-21"].contains(&version),
            400,
            "anthropic-version: header is required",
        ),
        (
            !body["max_tokens"].is_u64(),
            400,
            "max_tokens: Field required",
        ),
        (
            body.get("temperature").is_some_and(|value| value != 1.0),
            400,
            "`temperature` is deprecated for this model",
        ),
        (
            messages.iter().any(|message| message["role"] == "system"),
            400,
            "messages: Unexpected role \"system\"",
        ),
        (
            messages.last().is_none_or(|last| last["role"] != "user"),
            400,
            "This model does not support assistant message prefill",
        ),
        (
            texts(&body["messages"])
                .iter()
                .any(|text| text.trim().is_empty()),
            400,
            "text content blocks must be non-empty",
        ),
        (
            body.to_string().matches("\"cache_control\"").count() > 4,
            400,
            "A maximum of 4 blocks with cache_control may be provided",
        ),
    ];
    rules
        .into_iter()
        .find(|(broken, ..)| *broken)
        .map(|(_, status, message)| Reply::error(status, message))
}

fn respond(call: &Call, reply: Reply) -> Response {
    let (text, cut_off) = match reply {
        Reply::Text(text) => (text, false),
        Reply::CutOff(text) => (text, true),
        Reply::Error {
            status,
            message,
            retry_after,
        } => {
            let headers = retry_after.map(|seconds| [("retry-after", seconds.to_string())]);
            return (
                StatusCode::from_u16(status).unwrap(),
                headers,
                Json(json!({ "error": { "message": message } })),
            )
                .into_response();
        }
    };
    let (asked, said) = (call.prompt.len() / 4, text.len() / 4);
    let stop = if cut_off { "length" } else { "stop" };
    Json(match call.path.as_str() {
        "/v1/messages" => json!({
            "content": [{ "type": "thinking", "thinking": "", "signature": "s" }, { "type": "text", "text": text }],
            "stop_reason": if cut_off { "max_tokens" } else { "end_turn" },
            "usage": { "input_tokens": asked - asked / 2, "cache_read_input_tokens": asked / 2, "output_tokens": said },
        }),
        "/api/chat" => json!({ "message": { "content": text }, "done": true, "done_reason": stop, "prompt_eval_count": asked, "eval_count": said }),
        _ => json!({
            "choices": [{ "message": { "role": "assistant", "content": text }, "finish_reason": stop }],
            "usage": { "prompt_tokens": asked, "completion_tokens": said },
        }),
    })
    .into_response()
}
