//! The hash behind names and tokens that must come out the same in every run.

use sha2::{Digest, Sha256};

/// In hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
