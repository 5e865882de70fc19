//! What each provider refuses. A model named `reasoner` has the rules of OpenAI's reasoning models.

use axum::http::HeaderMap;
use serde_json::Value;

use super::wire::{ENCRYPTED_REASONING, SIGNATURE};
use super::{API_KEY, Call, Reply, items, texts};

type Rule = (bool, u16, &'static str);

pub(super) fn refusal(call: &Call, headers: &HeaderMap, query: &str) -> Option<Reply> {
    let header = |name: &str| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let (path, body) = (call.path.as_str(), &call.body);
    let mut rules = match path {
        "/v1/messages" => anthropic(body, header("x-api-key"), header("anthropic-version")),
        "/api/chat" => vec![(
            tool_calls(body).any(|call| !call["function"]["arguments"].is_object()),
            400,
            "cannot unmarshal string into Go struct field of type api.ToolCallFunctionArguments",
        )],
        _ if path.ends_with("/responses") => responses(body),
        _ => chat_completions(body),
    };
    if path.starts_with("/openai/") {
        rules.insert(
            0,
            (
                header("api-key") != API_KEY,
                401,
                "Access denied due to invalid subscription key",
            ),
        );
        rules.insert(
            0,
            (
                path.contains("/deployments/") && !query.contains("api-version="),
                404,
                "Resource not found",
            ),
        );
    } else if path.starts_with("/v1/")
        && path != "/v1/messages"
        && header("authorization") != format!("Bearer {API_KEY}")
    {
        return Some(Reply::error(
            401,
            &format!("Incorrect API key provided: {}", header("authorization")),
        ));
    }
    rules
        .into_iter()
        .find(|(broken, ..)| *broken)
        .map(|(_, status, message)| Reply::error(status, message))
}

fn anthropic(body: &Value, key: &str, version: &str) -> Vec<Rule> {
    let messages: Vec<&Value> = items(&body["messages"]).collect();
    let ids = |message: &Value, kind: &str, field: &str| {
        items(&message["content"])
            .filter(|block| block["type"] == kind)
            .map(|block| block[field].clone())
            .collect::<Vec<_>>()
    };
    let calls_tools = |message: &&&Value| !ids(message, "tool_use", "id").is_empty();
    vec![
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
            body.to_string().matches("\"cache_control\":").count() > 4,
            400,
            "A maximum of 4 blocks with cache_control may be provided",
        ),
        (
            matches!(body["tool_choice"]["type"].as_str(), Some("any" | "tool")),
            400,
            "tool_choice: a forced choice is not available for this model",
        ),
        (
            items(&body["tools"]).any(|tool| tool["input_schema"]["type"] != "object"),
            400,
            "input_schema: Field required",
        ),
        (
            messages.windows(2).any(|pair| {
                ids(pair[0], "tool_use", "id") != ids(pair[1], "tool_result", "tool_use_id")
            }),
            400,
            "`tool_use` ids were found without `tool_result` blocks immediately after",
        ),
        (
            messages
                .iter()
                .filter(calls_tools)
                .any(|message| message["content"][0]["signature"] != SIGNATURE),
            400,
            "Invalid `signature` in `thinking` block",
        ),
    ]
}

fn chat_completions(body: &Value) -> Vec<Rule> {
    let reasons = body["model"] == "reasoner";
    let answered = items(&body["messages"])
        .filter(|message| message["role"] == "tool")
        .map(|message| &message["tool_call_id"]);
    vec![
        (
            reasons && body.get("max_tokens").is_some(),
            400,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        (
            reasons && body.get("temperature").is_some(),
            400,
            "Unsupported value: 'temperature'",
        ),
        (
            reasons && body.get("tools").is_some() && body["reasoning_effort"] != "none",
            400,
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses or set reasoning_effort to 'none'.",
        ),
        (
            body["tools"].as_array().is_some_and(Vec::is_empty),
            400,
            "Invalid 'tools': empty array",
        ),
        (
            tool_calls(body).any(|call| !call["function"]["arguments"].is_string()),
            400,
            "Invalid type for 'arguments': expected a string",
        ),
        (
            !tool_calls(body).map(|call| &call["id"]).eq(answered),
            400,
            "An assistant message with 'tool_calls' must be followed by messages responding to each 'tool_call_id'",
        ),
    ]
}

fn responses(body: &Value) -> Vec<Rule> {
    let of_type =
        |kind: &'static str| items(&body["input"]).filter(move |item| item["type"] == kind);
    let call_ids = |kind| of_type(kind).map(|item| &item["call_id"]);
    vec![
        (
            [
                "messages",
                "max_tokens",
                "max_completion_tokens",
                "reasoning_effort",
            ]
            .iter()
            .any(|key| body.get(key).is_some()),
            400,
            "Unknown parameter",
        ),
        (
            body["model"] == "reasoner" && body.get("temperature").is_some(),
            400,
            "Unsupported parameter: 'temperature'",
        ),
        (
            items(&body["tools"]).any(|tool| !tool["name"].is_string()),
            400,
            "Missing required parameter: 'name'",
        ),
        (
            !call_ids("function_call").eq(call_ids("function_call_output")),
            400,
            "No output found for a call",
        ),
        (
            body["store"] == false
                && of_type("reasoning")
                    .any(|item| item["encrypted_content"] != ENCRYPTED_REASONING),
            404,
            "Item not found. Items are not persisted when `store` is set to false.",
        ),
    ]
}

fn tool_calls(body: &Value) -> impl Iterator<Item = &Value> {
    items(&body["messages"]).flat_map(|message| items(&message["tool_calls"]))
}
