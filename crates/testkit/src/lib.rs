//! Stand-ins for tests. They share no code with the product, so they cannot share its mistakes,
//! and each refuses what the real service refuses. All listen on loopback.

pub mod atlassian;
pub mod forge;
pub mod identity;
pub mod lookups;
pub mod model;
pub mod network;
mod repo;
pub mod traffic;
pub mod vectors;
pub mod web;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use repo::Repo;
use serde_json::Value;
use tokio::runtime::Runtime;

/// Runs every fake, so that tests can be plain functions.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

fn listen() -> (tokio::net::TcpListener, u16) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let _inside = RUNTIME.enter();
    (tokio::net::TcpListener::from_std(listener).unwrap(), port)
}

/// Serves a router until the test process ends, and returns its address.
pub fn serve(router: axum::Router) -> String {
    let (listener, port) = listen();
    RUNTIME.spawn(
        axum::serve(
            listener,
            router.layer(axum::extract::DefaultBodyLimit::disable()),
        )
        .into_future(),
    );
    format!("http://127.0.0.1:{port}")
}

/// Sends one request, and returns the status and the JSON of the answer.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
    let web::Answer { status, text, .. } = exchange(method, url, headers, body);
    (status, serde_json::from_str(&text).unwrap_or_default())
}

pub fn page(url: &str) -> String {
    exchange("GET", url, &[], "").text
}

fn exchange(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> web::Answer {
    try_exchange(method, url, headers, body, Duration::from_secs(120)).unwrap()
}

pub fn try_exchange(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
    patience: Duration,
) -> reqwest::Result<web::Answer> {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .build()
            .unwrap()
    });
    let request = CLIENT
        .request(method.parse().unwrap(), url)
        .header(
            "content-type",
            if body.starts_with(char::is_alphabetic) && body.contains('=') {
                "application/x-www-form-urlencoded"
            } else {
                "application/json"
            },
        )
        .body(body.to_owned());
    let request = headers.iter().fold(request, |request, (name, value)| {
        request.header(*name, *value)
    });
    RUNTIME.block_on(async {
        let response = request.timeout(patience).send().await?;
        Ok(web::Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap_or_default(),
        })
    })
}

/// Polls until `check` has an answer. The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(answer) = check() {
            return answer;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
