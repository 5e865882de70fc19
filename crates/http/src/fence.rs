//! Holds back a request whose sender has lost the right to make it. The connection writes on a task of
//! its own, so a process that was paused would otherwise finish a request that it began before.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::StatusCode;
use http_body::{Body, Frame, SizeHint};
use reqwest::{RequestBuilder, Response};

type Check = Arc<dyn Fn() -> bool + Send + Sync>;

tokio::task_local! {
    static MAY_SEND: Check;
}

/// Within `work`, a request's body is written only if `may_send` holds at that moment.
pub fn fenced<F: Future>(
    may_send: impl Fn() -> bool + Send + Sync + 'static,
    work: F,
) -> impl Future<Output = F::Output> {
    MAY_SEND.scope(Arc::new(may_send), work)
}

pub(crate) async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let bytes = request.body().and_then(reqwest::Body::as_bytes);
    let (Ok(may_send), Some(bytes), Some(mut guarded)) =
        (MAY_SEND.try_with(Arc::clone), bytes, request.try_clone())
    else {
        return client.execute(request).await;
    };
    *guarded.body_mut() = Some(reqwest::Body::wrap(Guarded {
        bytes: Some(Bytes::copy_from_slice(bytes)),
        may_send,
    }));
    let response = client.execute(guarded).await?;
    // reqwest cannot take such a body along a redirect, as to a repository's new name.
    if matches!(
        response.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    ) {
        return client.execute(request).await;
    }
    Ok(response)
}

struct Guarded {
    bytes: Option<Bytes>,
    may_send: Check,
}

impl Body for Guarded {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready(self.bytes.take().map(|bytes| {
            if (self.may_send)() {
                Ok(Frame::data(bytes))
            } else {
                Err(io::Error::other(
                    "the request was held back, because this worker was paused or cut off",
                ))
            }
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use axum::response::Redirect;
    use axum::routing::post;

    use super::*;
    use crate::{Client, Method};

    #[tokio::test]
    async fn a_body_arrives_only_while_its_sender_may_send_and_follows_a_redirect() {
        static ARRIVED: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let keep = async |headers: http::HeaderMap, body: String| {
            ARRIVED
                .lock()
                .unwrap()
                .push(format!("{body} {:?}", headers["content-length"]))
        };
        let url = deputy_testkit::serve(
            axum::Router::new()
                .route("/new", post(keep))
                .route("/old", post(async || Redirect::temporary("/new"))),
        );
        let client = Client::new(&Default::default()).unwrap();
        for (path, may_send) in [
            ("/new", true),
            ("/new", false),
            ("/old", true),
            ("/old", false),
        ] {
            let request = client
                .request(Method::POST, &format!("{url}{path}"))
                .body(path);
            assert_eq!(
                fenced(move || may_send, crate::send(request)).await.is_ok(),
                may_send
            );
        }
        assert_eq!(*ARRIVED.lock().unwrap(), ["/new \"4\"", "/old \"4\""]);
    }
}
