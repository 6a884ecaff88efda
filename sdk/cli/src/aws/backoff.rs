//! Ever longer pauses between two looks at something that AWS is working on.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(5);

pub struct Backoff(Duration);

impl Backoff {
    pub fn starting_at(first: Duration) -> Self {
        Self(first)
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = LONGEST.min(self.0 * 3 / 2);
    }
}
