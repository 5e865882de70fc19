//! The vocabulary that every other crate shares. Nothing here does I/O.

pub mod command;
pub mod diff;
pub mod file_kind;
pub mod finding;
pub mod ledger;
pub mod repair;
pub mod report;
pub mod sarif;
pub mod secrets;
pub mod settings;
pub mod suggestion;
pub mod text;
pub mod ticket;
pub mod tracking;

use sha2::{Digest, Sha256};

/// A short, stable name for a sequence of strings. Markers on forges hold these, so the
/// result must never change between releases.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part.as_bytes());
    }
    hex::encode(&hasher.finalize()[..10])
}

#[cfg(test)]
mod tests {
    #[test]
    fn digests_are_stable_and_keep_parts_apart() {
        assert_eq!(super::digest(&["ab", "c"]), "43ee655579de01ca739b");
        assert_ne!(super::digest(&["ab", "c"]), super::digest(&["a", "bc"]));
    }
}
