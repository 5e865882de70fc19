//! A reply in each provider's form.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Call, Reply, items};

pub(super) const SIGNATURE: &str = "signed-thinking";
pub(super) const ENCRYPTED_REASONING: &str = "encrypted-reasoning";

pub(super) fn respond(call: &Call, reply: Reply) -> Response {
    let (text, cut_off, tools) = match reply {
        Reply::Text(text) => (text, false, Vec::new()),
        Reply::Silence => unreachable!("it is never sent"),
        Reply::CutOff(text) => (text, true, Vec::new()),
        Reply::Tools(tools) => (String::new(), false, tools),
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
    let (asked, cached, said) = (call.tokens, call.cached_tokens, text.len() / 4);
    let stop = if cut_off { "length" } else { "stop" };
    let calls = |shape: &dyn Fn(String, &str, &str) -> Value| {
        tools
            .iter()
            .enumerate()
            .map(|(index, (name, arguments))| {
                shape(format!("call_{}_{index}", call.earlier), name, arguments)
            })
            .collect::<Vec<_>>()
    };
    let object = |arguments: &str| serde_json::from_str(arguments).unwrap_or(json!({}));
    let unless_calling = |block: Value| Vec::from_iter(tools.is_empty().then_some(block));
    Json(match call.path.as_str() {
        "/v1/messages" => {
            let thinking = vec![json!({ "type": "thinking", "thinking": "", "signature": SIGNATURE })];
            let content = [thinking, unless_calling(json!({ "type": "text", "text": text })), calls(&|id, name, arguments| json!({ "type": "tool_use", "id": id, "name": name, "input": object(arguments) }))].concat();
            json!({
                "content": content,
                "stop_reason": if cut_off { "max_tokens" } else if tools.is_empty() { "end_turn" } else { "tool_use" },
                "usage": { "input_tokens": asked - cached, "cache_read_input_tokens": cached, "output_tokens": said },
            })
        }
        "/api/chat" => json!({
            "message": { "content": text, "tool_calls": calls(&|_, name, arguments| json!({ "function": { "name": name, "arguments": object(arguments) } })) },
            "done": true, "done_reason": stop, "prompt_eval_count": asked, "eval_count": said,
        }),
        path if path.ends_with("/responses") => {
            let encrypted = items(&call.body["include"]).any(|wanted| wanted == "reasoning.encrypted_content").then_some(ENCRYPTED_REASONING);
            let reasoning = vec![json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": encrypted })];
            let message = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
            let output = [reasoning, unless_calling(message), calls(&|id, name, arguments| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }))].concat();
            json!({
                "status": if cut_off { "incomplete" } else { "completed" },
                "output": output,
                "usage": { "input_tokens": asked, "input_tokens_details": { "cached_tokens": cached }, "output_tokens": said },
            })
        }
        _ => json!({
            "choices": [{
                "message": { "role": "assistant", "content": text, "tool_calls": calls(&|id, name, arguments| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })) },
                // llama.cpp's word, which is not OpenAI's.
                "finish_reason": if tools.is_empty() { stop } else { "tool" },
            }],
            "usage": { "prompt_tokens": asked, "prompt_tokens_details": { "cached_tokens": cached }, "completion_tokens": said },
        }),
    })
    .into_response()
}
