//! Why a case failed, and what is likely to fix that.

use std::fmt;

use anyhow::Result;

use super::case::{Case, Disturbance, Intruder, World};
use crate::{Handler, IdentifierKind, contract::Check};

/// What went wrong. As the context of an error, it begins the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Someone else's resource was reported, changed or deleted.
    Harmed,
    Doubled,
    Leaked,
    Vanished,
    /// The resource is not what its stack believes it to be.
    Differs,
    /// An operation that a stack depends on did not come to a good end.
    Stuck,
}

impl Cause {
    pub(super) fn unless(self, holds: bool, message: impl fmt::Display) -> Result<()> {
        if holds { Ok(()) } else { Err(anyhow::anyhow!("{message}").context(self)) }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Harmed => "harmed",
            Self::Doubled => "doubled",
            Self::Leaked => "leaked",
            Self::Vanished => "vanished",
            Self::Differs => "differs",
            Self::Stuck => "stuck",
        })
    }
}

/// What the report of a case that did not fail refers to.
pub(super) const SWEEP: &Check = &Check::outside_suite(
    "crash",
    "No fault, lag or race loses, doubles or damages a resource",
    "Make the call that is marked in the trace safe to repeat, and give its errors their right codes.",
);

macro_rules! advice {
    ($rule:expr, $fix:literal) => {
        const { &Check::outside_suite("crash", $rule, $fix) }
    };
}

const SPARES: &str = "An operation never reports, changes or deletes a resource that its stack does not have";
const ONCE: &str = "One Create makes at most one resource";
const REPORTS: &str = "What a Create made is deleted by its rollback, or said to be left";
const KEEPS: &str = "A resource lasts until its own stack deletes it";
const APPLIES: &str = "After an operation or its rollback, the resource is what the template says";
const ENDS: &str = "A retry or a rollback comes to a good end";

/// The rule that `error` broke, with the fix that fits this case and this type.
pub(super) fn diagnose(error: &anyhow::Error, case: &Case, handler: &Handler) -> &'static Check {
    let Some(cause) = error.downcast_ref::<Cause>() else { return SWEEP };
    let proofs = handler.proofs.unwrap_or_default();
    let is_raced = matches!(case.intruder(), Some(Intruder::Stranger | Intruder::Rival));
    let was_killed = matches!(case.disturbance, Disturbance::Fault { .. } | Disturbance::LoseAnswer);
    let lags = case.world != World::Tidy;
    match cause {
        Cause::Harmed | Cause::Vanished if is_raced && proofs.mark => advice!(
            SPARES,
            "Make the creating call one that the service refuses for a name that is taken, and not one that overwrites."
        ),
        Cause::Harmed | Cause::Vanished if handler.identifier == IdentifierKind::Chosen && !proofs.mark => advice!(
            SPARES,
            "A name does not say whose a resource is. Give the type a mark, with `#[cfn(tags)]` or `#[cfn(mark)]`."
        ),
        Cause::Harmed => advice!(
            SPARES,
            "Take a resource for your own only on proof. Equal values are none, in `could_have_made` or anywhere else."
        ),
        Cause::Vanished => {
            advice!(KEEPS, "Have `delete` act on `have` alone, and `read` return None only for what is gone.")
        }
        Cause::Doubled | Cause::Leaked if proofs.token && was_killed => advice!(
            ONCE,
            "The type sets `CREATE_IS_IDEMPOTENT`, so every creating call must pass `cx.token()` to the service."
        ),
        Cause::Doubled | Cause::Leaked if proofs.mark => advice!(
            REPORTS,
            "The mark must be in the first creating call, and `read` and `list` must return it. Send `cx.tags().set`, \
             or the marked property of `want`, in that call."
        ),
        Cause::Doubled | Cause::Leaked if proofs.search => {
            advice!(
                REPORTS,
                "`find_created` must find what any delivery with this `cx.token()` made, and nothing else."
            )
        }
        Cause::Doubled | Cause::Leaked if proofs.record && lags => advice!(
            REPORTS,
            "A read that lags was taken for proof. Save the context before each effect, and wait out `READ_LAG` before \
             you conclude that a call had none."
        ),
        Cause::Doubled | Cause::Leaked if proofs.record => {
            advice!(
                REPORTS,
                "Save the context before the effect that it describes, and have `delete` remove all it names."
            )
        }
        Cause::Doubled | Cause::Leaked => advice!(
            REPORTS,
            "Nothing tells a later delivery what an earlier one made. Give the type a proof: an idempotency token, a \
             mark, a context or `find_created`."
        ),
        Cause::Differs if lags => advice!(
            APPLIES,
            "A read that lags made a write look needless. Decide by `cx.changes()`, and not by a read of your own."
        ),
        Cause::Differs => {
            advice!(APPLIES, "Have `update` set every property that differs, and clear those that `want` lacks.")
        }
        Cause::Stuck => {
            advice!(ENDS, "A handler may meet its own half-done work. Have it skip each step that is done already.")
        }
    }
}
