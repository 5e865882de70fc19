//! OpenID Connect's code flow, with PKCE.

use aws_lc_rs::digest;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use deputy_core::settings::{OidcSettings, Secret};
use deputy_http::{Method, RequestBuilder};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;
use url::form_urlencoded;

use crate::services::Services;

const ALGORITHMS: [Algorithm; 7] = [
    Algorithm::RS256,
    Algorithm::RS384,
    Algorithm::RS512,
    Algorithm::PS256,
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::EdDSA,
];

/// One person's way to the provider and back. All its secrets follow from `seed`, which their browser holds.
pub(crate) struct Flow<'a> {
    pub services: &'a Services,
    pub settings: &'a OidcSettings,
    pub seed: &'a str,
    pub redirect_url: String,
}

async fn json(request: RequestBuilder) -> Result<Value, String> {
    let response = deputy_http::send(request)
        .await
        .map_err(|error| error.to_string())?;
    if !response.status.is_success() {
        return Err(response.complaint());
    }
    response
        .json()
        .map_err(|_| "its answer is not JSON".to_owned())
}

fn text<'v>(value: &'v Value, field: &str) -> &'v str {
    value[field].as_str().unwrap_or_default()
}

impl Flow<'_> {
    pub fn secret(&self, purpose: &str) -> String {
        self.services.sign(purpose, self.seed)
    }

    async fn discover(&self) -> Result<Value, String> {
        let provider = json(self.services.client.request(
            Method::GET,
            &format!("{}/.well-known/openid-configuration", self.settings.issuer),
        ))
        .await?;
        if text(&provider, "issuer").trim_end_matches('/') == self.settings.issuer.as_str() {
            Ok(provider)
        } else {
            Err("it goes by another name than `oidc.issuer`".to_owned())
        }
    }

    pub async fn start_url(&self) -> Result<String, String> {
        let provider = self.discover().await?;
        let has_groups = provider["scopes_supported"]
            .as_array()
            .is_some_and(|scopes| scopes.contains(&"groups".into()));
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest::digest(
            &digest::SHA256,
            self.secret("verifier").as_bytes(),
        ));
        let query = [
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", &self.redirect_url),
            (
                "scope",
                if has_groups {
                    "openid email groups"
                } else {
                    "openid email"
                },
            ),
            ("state", &self.secret("state")),
            ("nonce", &self.secret("nonce")),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        url::Url::parse_with_params(text(&provider, "authorization_endpoint"), query)
            .map(String::from)
            .map_err(|error| error.to_string())
    }

    /// The person's name, and their verified address and groups.
    pub async fn finish(&self, code: &str) -> Result<(String, Vec<String>), String> {
        let (provider, client) = (self.discover().await?, &self.services.client);
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("grant_type", "authorization_code"),
                ("code", code),
                ("redirect_uri", &self.redirect_url),
                ("code_verifier", &self.secret("verifier")),
            ])
            .finish();
        let [id, secret] = [
            &self.settings.client_id,
            self.settings.client_secret.expose(),
        ]
        .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        let request = client
            .request(Method::POST, text(&provider, "token_endpoint"))
            .header("authorization", Secret::basic(&id, &secret).expose())
            .header("content-type", "application/x-www-form-urlencoded");
        let tokens = json(request.body(body)).await?;
        let claims = self
            .verify(
                text(&tokens, "id_token"),
                text(&provider, "issuer"),
                &json(client.request(Method::GET, text(&provider, "jwks_uri"))).await?,
            )
            .ok_or("its ID token is not valid")?;
        let email = claims["email"]
            .as_str()
            .filter(|_| claims["email_verified"] == true);
        let groups = claims["groups"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|group| Some(format!("group:{}", group.as_str()?)));
        Ok((
            email.unwrap_or(text(&claims, "sub")).to_owned(),
            email.map(str::to_owned).into_iter().chain(groups).collect(),
        ))
    }

    fn verify(&self, token: &str, issuer: &str, keys: &Value) -> Option<Value> {
        let algorithm = jsonwebtoken::decode_header(token)
            .ok()
            .map(|header| header.alg)
            .filter(|algorithm| ALGORITHMS.contains(algorithm))?;
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[&self.settings.client_id]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        let mut keys = keys["keys"].as_array()?.iter().filter_map(|key| {
            DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok()
        });
        keys.find_map(|key| jsonwebtoken::decode::<Value>(token, &key, &validation).ok())
            .map(|token| token.claims)
            .filter(|claims| claims["nonce"] == self.secret("nonce"))
    }
}
