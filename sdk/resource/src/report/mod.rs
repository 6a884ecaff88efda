//! Sends an invocation's log and metrics to the type's owner, who never sees a hosted function's output.

mod api;
mod logs;
mod metrics;

use std::time::{Duration, Instant};

use cfn_resource_schema::{Action, ErrorCode};
use futures_util::future::join;

use self::api::Api;
pub(crate) use self::logs::Lines;
use crate::{
    net::{Connections, Failure, explain},
    wire::request::Request,
};

/// The longest that an answer waits for the report.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// Where one invocation is reported, and with whose credentials.
pub(crate) struct Report {
    api: Api,
    group: String,
    stream: String,
    type_name: String,
    action: Action,
    started: Instant,
    time_limit: Duration,
}

impl Report {
    /// There is none unless the type was registered with a log role.
    pub(crate) fn of(request: &Request, type_name: &str, time_left: Duration) -> Option<Self> {
        Some(Self {
            api: Api::new(request.data.provider_credentials.as_ref()?, &request.region)?,
            group: request.data.provider_log_group_name.clone().filter(|group| !group.is_empty())?,
            stream: logs::stream_name(request),
            type_name: type_name.into(),
            action: request.action,
            started: Instant::now(),
            time_limit: time_left.min(request.action.time_limit()),
        })
    }

    /// Never fails, and leaves the answer half of whatever time remains.
    pub(crate) async fn deliver(&self, connections: &Connections, lines: Lines, failure: Option<ErrorCode>) {
        let duration = self.started.elapsed();
        let patience = LONGEST_DELAY.min(self.time_limit.saturating_sub(duration) / 2);
        let logs = logs::deliver(self, connections, lines);
        let metrics = metrics::publish(self, connections, duration, failure);
        join(best_effort("logs", patience, logs), best_effort("metrics", patience, metrics)).await;
    }
}

async fn best_effort(what: &str, patience: Duration, work: impl Future<Output = Result<(), Failure>>) {
    if let Err(failure) = tokio::time::timeout(patience, work).await.unwrap_or_else(|late| Err(late.into())) {
        tracing::warn!("could not deliver the {what}: {}", explain(&*failure));
    }
}
