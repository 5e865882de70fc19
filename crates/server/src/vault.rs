//! Encrypts the dashboard's settings. The key is never in the database.

use std::io::Write;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{digest, rand};
use deputy_core::settings::{Layer, ServerSettings};
use deputy_store::Sealed;

use crate::StartError;

const KEY_FILE: &str = "encryption.key";

pub(crate) struct Vault(LessSafeKey);

pub(crate) fn random_token() -> String {
    hex::encode(random::<24>())
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub(crate) fn hash(token: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, token.as_bytes()))
}

impl Vault {
    pub fn open(server: &ServerSettings) -> Result<Self, StartError> {
        let file = server.data_dir.join(KEY_FILE);
        let from_file = || {
            if !file.exists() {
                let mut new = tempfile::NamedTempFile::new_in(&server.data_dir)?;
                new.write_all(random_token().as_bytes())?;
                new.as_file().sync_all()?;
                // Of two processes that start together, the first one's key stands.
                let _ = new.persist_noclobber(&file);
            }
            std::fs::read_to_string(&file)
        };
        let key = match server
            .encryption_key
            .as_ref()
            .filter(|key| !key.expose().is_empty())
        {
            Some(key) => key.expose().to_owned(),
            None => from_file().map_err(|error: std::io::Error| {
                StartError::Setting(format!(
                    "{} cannot be used: {error}. Make it readable, or set `server.encryption_key`",
                    file.display()
                ))
            })?,
        };
        Ok(Self(LessSafeKey::new(
            UnboundKey::new(
                &AES_256_GCM,
                digest::digest(&digest::SHA256, key.trim().as_bytes()).as_ref(),
            )
            .expect("a hash has a key's length"),
        )))
    }

    pub fn seal(&self, scope: &str, layer: &Layer) -> String {
        let (nonce, mut bytes) = (
            random::<NONCE_LEN>(),
            serde_json::to_vec(layer).expect("a layer is JSON"),
        );
        self.0
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(scope),
                &mut bytes,
            )
            .expect("settings are small enough to seal");
        hex::encode([&nonce[..], &bytes].concat())
    }

    pub fn unseal(&self, sealed: &Sealed) -> Result<Layer, StartError> {
        let open = || {
            let mut bytes = hex::decode(&sealed.sealed).ok()?;
            let (nonce, rest) = bytes.split_at_mut_checked(NONCE_LEN)?;
            serde_json::from_slice(
                self.0
                    .open_in_place(
                        Nonce::try_assume_unique_for_key(nonce).ok()?,
                        Aad::from(&sealed.scope),
                        rest,
                    )
                    .ok()?,
            )
            .ok()
        };
        open().ok_or_else(|| StartError::Setting(format!("the dashboard's settings were encrypted with another key. Restore `server.encryption_key`, or the file {KEY_FILE} in `server.data_dir`")))
    }
}
