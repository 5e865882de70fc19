//! Signs in as a GitHub App. octocrab signs the JWTs and caches the installation tokens; our own
//! client carries its requests, so that one CA and proxy setting serves it too.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use deputy_core::settings::Secret;
use deputy_http::Client;
use http_body_util::{BodyExt, Full};
use jsonwebtoken::EncodingKey;
use octocrab::auth::AppAuth;
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use crate::rest::error_for;
use crate::{ForgeError, Result};

/// A token must outlast the clone that it is handed to.
const SHORTEST_TOKEN_LIFE: Duration = Duration::from_secs(5 * 60);

pub(super) struct App {
    auth: AppAuth,
    octocrab: Octocrab,
    /// Each holds its installation's token. The inner lock makes concurrent jobs share one.
    installations: Mutex<HashMap<u64, Arc<Mutex<Octocrab>>>>,
}

impl App {
    pub fn new(id: u64, private_key: &Secret, api_url: String, client: Client) -> Result<Self> {
        // A key in an environment variable often has its line breaks escaped.
        let key = EncodingKey::from_rsa_pem(private_key.expose().replace("\\n", "\n").as_bytes())
            .map_err(|_| unusable_key())?;
        let auth = AppAuth {
            app_id: id.into(),
            key,
        };
        let transport =
            tower::service_fn(move |request| forward(client.clone(), api_url.clone(), request));
        let Ok(octocrab) = OctocrabBuilder::new_empty()
            .with_service(transport)
            .with_auth(AuthState::App(auth.clone()))
            .build();
        let app = Self {
            auth,
            octocrab,
            installations: Mutex::default(),
        };
        app.jwt()?;
        Ok(app)
    }

    pub fn jwt(&self) -> Result<Secret> {
        octocrab::auth::create_jwt(self.auth.app_id, &self.auth.key)
            .map(Secret::new)
            .map_err(|_| unusable_key())
    }

    pub async fn installation_token(&self, installation: u64) -> Result<Secret> {
        let holder = {
            let mut installations = self.installations.lock().await;
            let fresh = self
                .octocrab
                .installation(installation.into())
                .map_err(from_octocrab)?;
            Arc::clone(
                installations
                    .entry(installation)
                    .or_insert_with(|| Arc::new(Mutex::new(fresh))),
            )
        };
        let life = SHORTEST_TOKEN_LIFE
            .try_into()
            .expect("minutes fit any duration type");
        let token = holder
            .lock()
            .await
            .installation_token_with_buffer(life)
            .await
            .map_err(from_octocrab)?;
        Ok(Secret::new(token.expose_secret()))
    }

    /// For when GitHub has stopped taking a token before its time.
    pub async fn forget_token(&self, installation: u64) {
        self.installations.lock().await.remove(&installation);
    }
}

async fn forward(
    client: Client,
    api_url: String,
    request: http::Request<OctoBody>,
) -> Result<http::Response<Full<bytes::Bytes>>> {
    let (parts, body) = request.into_parts();
    let description = format!("{} {}", parts.method, parts.uri.path());
    let unavailable = |detail: String| ForgeError::Unavailable {
        request: description.clone(),
        detail,
    };
    let body = body
        .collect()
        .await
        .map_err(|error| unavailable(error.to_string()))?
        .to_bytes();
    let request = client
        .request(parts.method, &format!("{api_url}{}", parts.uri.path()))
        .headers(parts.headers)
        .body(body);
    let request = super::HEADERS
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
    let response = deputy_http::send(request)
        .await
        .map_err(|error| unavailable(error.to_string()))?;
    if !response.status.is_success() {
        return Err(error_for(description, &response));
    }
    // octocrab insists on fields that GitHub's specification makes optional.
    let granted: serde_json::Value = response.json().unwrap_or_default();
    let token = serde_json::json!({ "token": granted["token"], "expires_at": granted["expires_at"], "permissions": {} });
    Ok(http::Response::new(Full::new(token.to_string().into())))
}

/// Digs out the error that `forward` returned.
fn from_octocrab(error: octocrab::Error) -> ForgeError {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
        cause.source()
    });
    let ours = causes
        .find_map(|cause| cause.downcast_ref::<ForgeError>())
        .cloned();
    ours.unwrap_or_else(|| ForgeError::Unavailable {
        request: "a request for an installation token".to_owned(),
        detail: error
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned(),
    })
}

fn unusable_key() -> ForgeError {
    ForgeError::Settings("`private_key` is not an RSA key in PEM form. Give the content of the .pem file from the App's page, or name that file in `private_key_file`".to_owned())
}
