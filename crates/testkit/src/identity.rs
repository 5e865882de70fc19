//! An OpenID Connect provider that insists on the client's secret, its redirect address and PKCE.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::forge::api::{basic, refuse, reply};

type Fields = HashMap<String, String>;

#[derive(Default)]
struct Session {
    claims: Value,
    asked: Option<Fields>,
}

pub struct IdentityProvider {
    pub url: String,
    session: Arc<Mutex<Session>>,
}

fn key() -> EncodingKey {
    EncodingKey::from_rsa_pem(crate::forge::private_key().as_bytes()).unwrap()
}

fn root(headers: &HeaderMap) -> String {
    format!("http://{}", headers["host"].to_str().unwrap())
}

impl IdentityProvider {
    pub fn start() -> Self {
        let session: Arc<Mutex<Session>> = Arc::default();
        let describe = async |headers: HeaderMap| {
            let root = root(&headers);
            Json(
                json!({ "issuer": root, "authorization_endpoint": format!("{root}/authorize"), "token_endpoint": format!("{root}/token"), "jwks_uri": format!("{root}/keys") }),
            )
        };
        let authorize = async |State(session): State<Arc<Mutex<Session>>>,
                               Query(asked): Query<Fields>| {
            let back = format!(
                "{}?code=once&state={}",
                asked["redirect_uri"], asked["state"]
            );
            session.lock().unwrap().asked = Some(asked);
            Redirect::to(&back)
        };
        let keys = async || {
            Json(json!({ "keys": [Jwk::from_encoding_key(&key(), Algorithm::RS256).unwrap()] }))
        };
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(describe))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/keys", get(keys));
        Self {
            url: crate::serve(router.with_state(Arc::clone(&session))),
            session,
        }
    }

    /// The next ID tokens have these claims, over the usual ones.
    pub fn vouch(&self, claims: Value) {
        self.session.lock().unwrap().claims = claims;
    }
}

async fn token(
    State(session): State<Arc<Mutex<Session>>>,
    headers: HeaderMap,
    Form(sent): Form<Fields>,
) -> Response {
    let mut session = session.lock().unwrap();
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest::digest(
        &digest::SHA256,
        sent["code_verifier"].as_bytes(),
    ));
    let is_client = basic(headers["authorization"].to_str().unwrap())
        == Some(("deputy".into(), "client-secret".into()));
    let Some(asked) = session.asked.take().filter(|asked| {
        is_client
            && asked["code_challenge"] == challenge
            && asked["redirect_uri"] == sent["redirect_uri"]
    }) else {
        return refuse(400, "invalid_grant");
    };
    let mut claims = json!({ "iss": root(&headers), "aud": "deputy", "sub": "7", "exp": chrono::Utc::now().timestamp() + 60, "nonce": asked["nonce"], "email_verified": true });
    claims
        .as_object_mut()
        .unwrap()
        .extend(session.claims.as_object().unwrap().clone());
    reply(
        200,
        json!({ "id_token": jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key()).unwrap() }),
    )
}
