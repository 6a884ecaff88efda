//! The limit on calls: a token bucket.

use std::time::Duration;

const BURST: u32 = 20;
/// One token's worth of time, at 20 calls a second.
const REFILL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Bucket {
    full_at: Duration,
}

impl Bucket {
    /// Whether there was a token to take.
    pub fn take(&mut self, now: Duration) -> bool {
        let full_at = self.full_at.max(now) + REFILL;
        let has_token = full_at <= now + REFILL * BURST;
        if has_token {
            self.full_at = full_at;
        }
        has_token
    }
}
