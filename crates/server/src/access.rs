//! Who is asking, and what they may do.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_lc_rs::hmac;
use axum::http::{HeaderMap, header};
use deputy_core::settings::{OidcSettings, Pattern};
use deputy_store::StoreError;
use serde::{Deserialize, Serialize};

use crate::hub::Hub;
use crate::services::Services;
use crate::vault::{hash, random_token};

pub(crate) const SESSION_COOKIE: &str = "deputy_session";
pub(crate) const TOKEN_HOLDER: &str = "the admin token";
const SESSION_SECS: i64 = 12 * 3600;
const ATTEMPT_WINDOW: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Visitor {
    pub name: String,
    pub is_admin: bool,
    /// Each form sends it back, which another site cannot.
    pub csrf: String,
}

/// Stored with a session. A changed token or list of admins takes effect on sessions that are open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Proof {
    TokenHash(String),
    Identities(Vec<String>),
}

/// `None` for someone with no role.
pub(crate) fn is_admin(oidc: &OidcSettings, identities: &[String]) -> Option<bool> {
    // An address pattern must not match a group that someone has named like an address.
    let matches = |pattern: &Pattern, identity: &String| {
        pattern.as_str().starts_with("group:") == identity.starts_with("group:")
            && pattern.matches_name(identity)
    };
    let is_among = |patterns: &[Pattern]| {
        patterns
            .iter()
            .any(|pattern| identities.iter().any(|identity| matches(pattern, identity)))
    };
    (is_among(&oidc.admins) || is_among(&oidc.viewers)).then(|| is_among(&oidc.admins))
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

impl Services {
    /// Our address as a browser or a forge knows it.
    pub fn home(&self, headers: &HeaderMap) -> String {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = if header("x-forwarded-proto") == Some("https") {
            "https"
        } else {
            "http"
        };
        self.settings.server.public_url.as_ref().map_or_else(
            || format!("{scheme}://{}", header("host").unwrap_or_default()),
            ToString::to_string,
        )
    }

    /// The value of a `Set-Cookie` header.
    pub fn cookie(&self, headers: &HeaderMap, name: &str, value: &str, seconds: i64) -> String {
        // Someone who signs in on the server's own port, past the proxy, has no TLS.
        let is_plain = headers
            .get(header::ORIGIN)
            .is_some_and(|origin| origin.as_bytes().starts_with(b"http://"));
        let is_secure = !is_plain && self.home(headers).starts_with("https:");
        format!(
            "{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{}",
            if is_secure { "; Secure" } else { "" }
        )
    }

    pub fn sign(&self, purpose: &str, text: &str) -> String {
        hex::encode(hmac::sign(
            &self.link_key,
            format!("{purpose} {text}").as_bytes(),
        ))
    }

    /// Returns its cookie.
    pub async fn start_session(
        &self,
        headers: &HeaderMap,
        person: &str,
        proof: &Proof,
    ) -> Result<String, StoreError> {
        let secret = random_token();
        self.store
            .start_session(
                &hash(&secret),
                person,
                &serde_json::to_string(proof)?,
                deputy_store::now() + SESSION_SECS * 1000,
            )
            .await?;
        Ok(self.cookie(headers, SESSION_COOKIE, &secret, SESSION_SECS))
    }
}

impl Hub {
    pub async fn visitor(
        &self,
        services: &Services,
        headers: &HeaderMap,
    ) -> Result<Option<Visitor>, StoreError> {
        let Some(secret) = cookie(headers, SESSION_COOKIE) else {
            return Ok(None);
        };
        let Some((name, proof)) = services.store.session(&hash(secret)).await? else {
            return Ok(None);
        };
        let is_admin = match serde_json::from_str(&proof)? {
            Proof::TokenHash(hash) => (hash == self.admin_token_hash).then_some(true),
            Proof::Identities(identities) => services
                .settings
                .oidc
                .as_ref()
                .and_then(|oidc| is_admin(oidc, &identities)),
        };
        Ok(is_admin.map(|is_admin| Visitor {
            name,
            is_admin,
            csrf: services.sign("form", secret),
        }))
    }
}

/// Wrong tokens by address, in this process.
#[derive(Default)]
pub(crate) struct Attempts(Mutex<HashMap<IpAddr, (Instant, u32)>>);

impl Attempts {
    /// `None`, without a look at the token, once an address has been wrong `most` times lately.
    pub fn check(
        &self,
        address: IpAddr,
        most: u32,
        is_right: impl FnOnce() -> bool,
    ) -> Option<bool> {
        let mut wrong = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wrong.retain(|_, (first, _)| first.elapsed() < ATTEMPT_WINDOW);
        if wrong.get(&address).is_some_and(|(_, count)| *count >= most) {
            return None;
        }
        let is_right = is_right();
        if !is_right {
            wrong.entry(address).or_insert((Instant::now(), 0)).1 += 1;
        }
        Some(is_right)
    }
}
