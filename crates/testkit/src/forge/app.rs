//! The GitHub App's key, and GitHub's rules for its JWT.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;

pub(super) const APP_ID: u64 = 4711;
pub(super) const INSTALLATION: u64 = 42;

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

/// In PKCS#1, as GitHub hands it out.
pub fn private_key() -> String {
    // PKCS#8 is this much header, then the key in PKCS#1.
    const PKCS8_HEADER: usize = 26;
    let encoded = BASE64_STANDARD.encode(&KEY.as_der().unwrap().as_ref()[PKCS8_HEADER..]);
    let lines: Vec<_> = encoded
        .as_bytes()
        .chunks(64)
        .map(String::from_utf8_lossy)
        .collect();
    format!(
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----\n",
        lines.join("\n")
    )
}

pub(super) fn is_valid_jwt(token: &str) -> bool {
    let mut validation = Validation::new(Algorithm::RS256);
    validation.leeway = 0;
    let Ok(decoded) = jsonwebtoken::decode::<Value>(
        token,
        &DecodingKey::from_rsa_der(KEY.public_key().as_ref()),
        &validation,
    ) else {
        return false;
    };
    let (claims, now) = (decoded.claims, chrono::Utc::now().timestamp());
    claims["iss"].to_string().trim_matches('"') == APP_ID.to_string()
        && claims["iat"].as_i64().is_some_and(|issued| issued <= now)
        && claims["exp"]
            .as_i64()
            .is_some_and(|expires| expires <= now + 600)
}
