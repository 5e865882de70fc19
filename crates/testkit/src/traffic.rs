//! Keeps what the fakes were asked and what they answered, for `tests/conformance.py`.

use std::collections::HashMap;
use std::io::Write;

use axum::response::Response;
use serde_json::{Value, json};

/// Call it on a blocking thread.
pub(crate) fn record(
    service: &str,
    method: &str,
    path: &str,
    query: &HashMap<String, String>,
    request: &Value,
    response: Response,
) -> Response {
    let (parts, body) = response.into_parts();
    let body = crate::RUNTIME
        .block_on(axum::body::to_bytes(body, usize::MAX))
        .unwrap();
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    keep(
        &json!({ "service": service, "method": method, "path": path, "query": query, "request": request, "status": parts.status.as_u16(), "response": answer }),
    );
    Response::from_parts(parts, body.into())
}

/// Does nothing unless `DEPUTY_TRAFFIC` names a file.
pub fn keep(exchange: &Value) {
    if let Some(file) = std::env::var_os("DEPUTY_TRAFFIC") {
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(file)
            .unwrap()
            .write_all(format!("{exchange}\n").as_bytes())
            .unwrap();
    }
}
