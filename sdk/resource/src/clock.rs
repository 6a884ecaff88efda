//! The time that leases and budgets count, and the deadlines inside one invocation.

use std::{
    cell::Cell,
    panic::AssertUnwindSafe,
    rc::Rc,
    time::{Duration, SystemTime},
};

use cfn_resource_schema::Action;
use futures_util::FutureExt;
use tokio::time::Instant;

use crate::{Error, ErrorCode, Result, net::CONNECTIONS};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Counts milliseconds since the epoch. Clones show the same time.
#[derive(Clone)]
pub(crate) struct Clock {
    started: Instant,
    /// What the clock showed at `started`, plus every wait that was skipped since.
    base: Rc<Cell<u64>>,
    /// Where a local host takes the waits that it is to skip.
    wait_url: Option<String>,
}

impl Clock {
    pub(crate) fn new(now: SystemTime, wait_url: Option<String>) -> Self {
        Self { started: Instant::now(), base: Rc::new(Cell::new(epoch_ms(now))), wait_url }
    }

    pub(crate) fn now(&self) -> u64 {
        self.base.get() + millis(self.started.elapsed())
    }

    /// The time that it will be after `wait`.
    pub(crate) fn after(&self, wait: Duration) -> u64 {
        self.now().saturating_add(millis(wait))
    }

    /// Zero for a moment that has passed.
    pub(crate) fn until(&self, moment: u64) -> Duration {
        Duration::from_millis(moment.saturating_sub(self.now()))
    }

    pub(crate) fn since(&self, moment: u64) -> Duration {
        Duration::from_millis(self.now().saturating_sub(moment))
    }

    /// Waits inside the invocation. A local host moves its clock instead, as it does between invocations.
    pub(crate) async fn sleep(&self, wait: Duration) {
        if let Some(url) = &self.wait_url
            && let Ok(request) = http::Request::post(url).body(millis(wait).to_string().into())
            && CONNECTIONS.exchange(request).await.is_ok_and(|answer| answer.status().is_success())
        {
            return self.base.set(self.base.get() + millis(wait));
        }
        tokio::time::sleep(wait).await;
    }
}

pub(crate) fn epoch_ms(time: SystemTime) -> u64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Grows with the time already spent, so it needs no count of attempts.
pub(crate) fn backoff(spent: Duration) -> Duration {
    (spent / 2).clamp(Duration::from_secs(1), LONGEST_PAUSE)
}

/// Each stage stops in time for the next to tidy up after it.
#[derive(Clone, Copy)]
pub(crate) struct Deadlines {
    /// For work that is only worth a part of the invocation.
    pub(crate) half_time: Instant,
    /// For Create, Update and Delete handlers.
    pub(crate) acting: Instant,
    /// For Read and List handlers, which also look after an action ran out of time.
    pub(crate) looking: Instant,
    pub(crate) lifecycle: Instant,
    /// For ending leases.
    pub(crate) releasing: Instant,
    /// For the watchdog, when a handler blocks the thread.
    pub(crate) last_moment: Instant,
    /// When a wait inside the invocation must be over, by the [`Clock`], for a handler to have time after it.
    pub(crate) waiting: u64,
    /// When the invocation ends, by the [`Clock`].
    pub(crate) end: u64,
}

impl Deadlines {
    pub(crate) fn new(clock: &Clock, action: Action, time_left: Duration) -> Self {
        let (started, total) = (Instant::now(), time_left.min(action.time_limit()));
        let reserve = (total / 4).min(Duration::from_secs(8));
        let before_end = |eighths: u32| started + total - reserve * eighths / 8;
        Self {
            half_time: started + total / 2,
            acting: before_end(8),
            looking: before_end(4),
            lifecycle: before_end(3),
            releasing: before_end(2),
            last_moment: before_end(1),
            waiting: clock.after(total - reserve * 2),
            end: clock.after(total),
        }
    }
}

/// Turns a panic, or running past `deadline`, into an error.
pub(crate) async fn guard<T>(deadline: Instant, work: impl Future<Output = Result<T>>) -> Result<T> {
    // A timeout polls once before it looks at the clock, and that could send a request.
    if Instant::now() >= deadline {
        return Err(out_of_time());
    }
    match tokio::time::timeout_at(deadline, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(panic)) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = message.unwrap_or("no message");
            Err(Error::internal(format!(
                "the handler crashed, which is a bug to report to the type's author: {message}"
            )))
        }
        Err(_) => Err(out_of_time()),
    }
}

pub(crate) fn out_of_time() -> Error {
    Error::new(ErrorCode::NetworkFailure, "the handler ran out of time, perhaps waiting for a service; try again")
}
