//! Lets another operation act between two calls of the one under test.

use anyhow::Result;
use tokio::sync::oneshot;

use super::case::{Point, Points};
use crate::{Host, Operation, host::Moment};

/// Runs `subject` until it is about to make the call at `point`, and then `intruder` until that ends or waits for
/// the first time. `subject` then runs to its end, and `intruder` after it. So the order is the same in every run.
///
/// Returns both operations, or only `subject` if it never made that call.
pub(super) async fn interleave(
    host: &Host,
    point: &Point,
    subject: impl Future<Output = Result<Operation>>,
    intruder: impl Future<Output = Result<Operation>>,
) -> Result<(Operation, Option<Operation>)> {
    // A receiver holds its party until the sender is dropped.
    let (start_intruder, intruder_starts) = oneshot::channel();
    let (resume_subject, subject_resumes) = oneshot::channel::<()>();
    let (resume_intruder, intruder_resumes) = oneshot::channel::<()>();

    let (point, mut points) = (point.clone(), Points::default());
    let mut at_point = Some((start_intruder, subject_resumes));
    let mut at_first_wait = Some((resume_subject, intruder_resumes));
    host.hold_at(move |moment| match moment {
        Moment::Call(call) => {
            let (start_intruder, subject_resumes) = at_point.take_if(|_| points.add(call) == point)?;
            start_intruder.send(()).ok().map(|()| subject_resumes)
        }
        Moment::Wait => at_first_wait.take_if(|_| at_point.is_none()).map(|(_, intruder_resumes)| intruder_resumes),
    });

    let subject = async {
        let operation = subject.await;
        host.hold_at(|_| None);
        drop(resume_intruder);
        operation
    };
    let intruder = async {
        let Ok(()) = intruder_starts.await else { return Ok(None) };
        let operation = intruder.await;
        host.hold_at(|_| None);
        operation.map(Some)
    };
    let (subject, intruder) = tokio::join!(subject, intruder);
    Ok((subject?, intruder?))
}
