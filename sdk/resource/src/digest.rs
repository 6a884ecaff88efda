//! The hash that stands for tokens, stacks and inputs wherever they are stored.

use sha2::{Digest, Sha256};

/// 128 bits of SHA-256, in hex.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    format!("{:032x}", hasher.finalize().iter().take(16).fold(0_u128, |sum, byte| sum << 8 | u128::from(*byte)))
}
