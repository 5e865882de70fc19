//! A model that says what a test tells it to, in each provider's protocol.

mod cache;
mod rules;
mod wire;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::watch;

pub const API_KEY: &str = "model-key-for-tests";
pub const ANSWER: &str = "Because the list can be empty.";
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
    /// Of the whole input, tool definitions included, at four bytes each.
    pub tokens: usize,
    /// Those that the provider would have had in its cache when the call came.
    pub cached_tokens: usize,
    /// Calls without an answer when it came, itself included.
    pub in_flight: usize,
}

impl Call {
    pub fn tool_names(&self) -> Vec<&str> {
        items(&self.body["tools"])
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
            .collect()
    }

    pub fn tool_results(&self) -> Vec<&str> {
        let messages = items(&self.body["messages"]).chain(items(&self.body["input"]));
        let parts =
            messages.flat_map(|message| std::iter::once(message).chain(items(&message["content"])));
        let is_result = |part: &&Value| {
            part["role"] == "tool"
                || part["type"] == "tool_result"
                || part["type"] == "function_call_output"
        };
        parts.filter(is_result).flat_map(texts).collect()
    }

    /// The findings that a verifier is asked about, each as the XML that it was shown.
    pub fn shown_comments(&self) -> Vec<&str> {
        let shown = self
            .prompt
            .rsplit_once("<review><comments>")
            .map_or("", |(_, shown)| shown);
        shown
            .split_inclusive("</comment>")
            .filter(|comment| comment.ends_with("</comment>"))
            .collect()
    }
}

#[derive(Debug, Clone)]
pub enum Reply {
    Text(String),
    CutOff(String),
    /// No answer ever comes.
    Silence,
    /// Each tool's name and arguments.
    Tools(Vec<(&'static str, String)>),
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

    /// What a model with nothing to report, and nothing to refute, says at this step.
    pub fn quiet(call: &Call) -> Self {
        match call.step.as_str() {
            "summary" => Self::text(SUMMARY),
            "chat" => Self::text(ANSWER),
            "verify" => Self::Text(format!(
                "<review><comments>{}</comments></review>",
                call.shown_comments().concat()
            )),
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
    cache: Mutex<cache::PromptCache>,
    in_flight: AtomicUsize,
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
            cache: Mutex::default(),
            in_flight: AtomicUsize::new(0),
        });
        let router = [
            "/v1/chat/completions",
            "/v1/responses",
            "/v1/messages",
            "/api/chat",
            "/openai/v1/responses",
            "/openai/v1/chat/completions",
            "/openai/deployments/{name}/chat/completions",
        ]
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
    let step = headers
        .get("x-deputy-step")
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    let input = cache::Input::new(uri.path(), &body);
    let call = {
        let mut calls = shared.calls.lock().unwrap();
        let call = Call {
            earlier: calls.iter().filter(|call| call.step == step).count(),
            step,
            path: uri.path().to_owned(),
            prompt: texts(&json!([
                body["system"],
                body["instructions"],
                body["messages"],
                body["input"]
            ]))
            .join("\n"),
            body,
            at: std::time::Instant::now(),
            tokens: input.tokens(),
            cached_tokens: shared.cache.lock().unwrap().read(&input),
            in_flight: shared.in_flight.fetch_add(1, Ordering::SeqCst) + 1,
        };
        calls.push(call.clone());
        call
    };
    let reply = rules::refusal(&call, &headers, uri.query().unwrap_or_default())
        .or_else(|| shared.script.lock().unwrap()(&call))
        .unwrap_or_else(|| Reply::quiet(&call));
    // Calls that were sent together must meet here, as they would at a real provider.
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    shared
        .held
        .subscribe()
        .wait_for(|held| !held)
        .await
        .unwrap();
    if !matches!(reply, Reply::Error { .. }) {
        shared.cache.lock().unwrap().write(input);
    }
    shared.in_flight.fetch_sub(1, Ordering::SeqCst);
    if matches!(reply, Reply::Silence) {
        std::future::pending::<()>().await;
    }
    wire::respond(&call, reply)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => ["content", "text", "output"]
            .iter()
            .filter_map(|name| fields.get(*name))
            .flat_map(texts)
            .collect(),
        _ => Vec::new(),
    }
}
