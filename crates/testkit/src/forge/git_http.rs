//! Serves the repository through `git http-backend`, to those with a valid token.

use std::io::Write;
use std::process::Stdio;

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::api::basic;
use super::{Kind, State, TOKEN, github};
use crate::repo::git_command;

pub(super) fn respond(
    state: &State,
    method: &Method,
    path: &str,
    uri: &Uri,
    headers: &HeaderMap,
    body: &[u8],
) -> Response {
    let header = |name: &str| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let (user, token) = basic(header("authorization")).unwrap_or_default();
    let is_welcome = match state.kind {
        Kind::DataCenter => header("authorization") == format!("Bearer {TOKEN}"),
        _ if !github::accepts(state, &token) => false,
        Kind::GitHubApp => user == "x-access-token",
        Kind::Bitbucket => user == "x-bitbucket-api-token-auth",
        Kind::BitbucketToken => user == "x-token-auth",
        _ => true,
    };
    if !is_welcome {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response();
    }

    if !state.may_resolve && uri.to_string().contains("receive-pack") {
        return StatusCode::FORBIDDEN.into_response();
    }

    let mut command = git_command(state.folder.path());
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", state.folder.path())
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "deputy"),
            ("REQUEST_METHOD", method.as_str()),
            ("PATH_INFO", path),
            ("QUERY_STRING", uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
    let mut backend = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    backend.stdin.take().unwrap().write_all(body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;

    let split = output
        .windows(4)
        .position(|window| window == b"\r\n\r\n")
        .unwrap();
    let mut response = Response::builder();
    for (name, value) in String::from_utf8_lossy(&output[..split])
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        response = if name == "Status" {
            response.status(&value[..3])
        } else {
            response.header(name, value)
        };
    }
    response.body(output[split + 4..].to_vec().into()).unwrap()
}
