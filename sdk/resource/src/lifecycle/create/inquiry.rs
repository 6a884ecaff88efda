//! Finds out whether a Create has made a resource, by the proofs that its type has. Similar values are no proof.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Action, Identifier, MAY_BE_LEFT};

use crate::{
    Error, ErrorCode, Result, TagPlan,
    call::Call,
    clock::{guard, millis},
    context::documents::Record,
    handlers::Typed,
    lifecycle::{
        difference::{contradicts, tag_plan},
        input,
        observe::{Seen, observe_name, peek},
        operation::Operation,
        search::find_marked,
    },
    mark::Mark,
    model::IdentifierKind,
    scope::Scope,
};

/// Between two looks or two calls, inside one invocation.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// What is known of the creating calls that a token has made.
#[derive(Clone, Copy)]
pub(in crate::lifecycle) enum Doubt {
    /// There was none, or none had an effect.
    None,
    /// There is no store to say whether the event was delivered before.
    Redelivery,
    /// The service refused a call. That may have been the handler's second, after the first had made the resource.
    /// `is_taken` says that every refusal was for the name, as a first call's is when a stranger has it.
    Refused { shows_at: u64, is_taken: bool },
    /// A call that was made at `since` or later has no known outcome.
    Unanswered { since: u64, shows_at: u64 },
    /// The handler has made the resource, and not said what it is called.
    Succeeded,
}

impl Doubt {
    /// For an intent that an earlier invocation wrote `at` this time.
    pub(in crate::lifecycle) fn interrupted(call: &Call, at: u64) -> Self {
        let ended = call.clock.now().min(at + millis(Action::Create.time_limit()));
        Self::Unanswered { since: at, shows_at: ended + millis(call.definition.read_lag) }
    }

    pub(super) fn after(self, call: &Call, error: &Error) -> Self {
        let shows_at = call.after_lag();
        match self {
            Self::Unanswered { since, .. } => Self::Unanswered { since, shows_at },
            _ if error.is_ambiguous() => Self::Unanswered { since: call.clock.now(), shows_at },
            Self::Refused { is_taken: false, .. } => Self::Refused { shows_at, is_taken: false },
            _ => Self::Refused { shows_at, is_taken: error.code == ErrorCode::AlreadyExists },
        }
    }

    /// Whether a call is known to have been made, and may have left something.
    pub(super) fn is_open(self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Unanswered { .. } | Self::Succeeded)
    }
}

pub(in crate::lifecycle) enum Finding {
    Ours(Identifier),
    /// Something has one of the names. Unless that `is_disproved`, the Create may have made it all the same.
    Taken {
        name: Identifier,
        seen: Box<Seen>,
        is_disproved: bool,
    },
    /// The Create has made nothing, and its names are free.
    Nothing,
    /// There is no way to look, or no time to wait until a look could be believed.
    Unknown,
}

/// One Create, as a look for its resource needs to know it.
pub(in crate::lifecycle) struct Inquiry {
    token: String,
    names: Vec<Identifier>,
    /// What its creating call carries, if the type has a mark and the input leaves room for it.
    pub(super) mark: Option<Mark>,
    /// What `create` gets, the mark included.
    pub(super) want: Typed,
    pub(super) tags: TagPlan,
}

impl Inquiry {
    pub(in crate::lifecycle) fn new(op: &Operation, token: &str) -> Result<Self> {
        let (call, mut tags, mut mark) = (&op.call, tag_plan(op, None), None);
        if let Some(carrier) = &call.definition.carrier {
            let own = Mark::new(call.owner(), token);
            if carrier.has_room(call.schema(), &own, &op.input, &tags) {
                carrier.put_in_tags(&own, &mut tags);
                mark = Some(own);
            } else if call.ledger.is_none() && !call.definition.proofs.token && !call.definition.proofs.search {
                return Err(Error::invalid(format!(
                    "the properties leave no room for {carrier}, by which this type knows a resource for its own"
                )));
            }
        }
        let want = input::want(call, &op.input, mark.as_ref())?;
        Ok(Self { token: token.into(), names: input::names(call, &op.input), mark, want, tags })
    }

    /// Looks until it finds something, or until absence is evidence.
    pub(in crate::lifecycle) async fn find(&self, op: &Operation, doubt: Doubt) -> Result<Finding> {
        let call = &op.call;
        // From when a look that shows nothing can be believed, and from when one that shows another's resource.
        let (absence_at, other_at) = match doubt {
            Doubt::None if self.names.is_empty() => return Ok(Finding::Nothing),
            // A handler that has no name to be found by reports its identifier before it makes a second call.
            Doubt::Redelivery | Doubt::Refused { .. } if !self.can_look(call) => return Ok(Finding::Nothing),
            Doubt::Unanswered { .. } | Doubt::Succeeded if !self.can_look(call) => return Ok(Finding::Unknown),
            Doubt::Refused { shows_at, .. } | Doubt::Unanswered { shows_at, .. } => (shows_at, shows_at),
            Doubt::Succeeded => (u64::MAX, call.after_lag()),
            // The service would take a second resource, so an earlier delivery's must have had time to show.
            Doubt::Redelivery if self.names.is_empty() => match call.pause(call.definition.read_lag).await {
                true => (0, 0),
                false => return Ok(Finding::Unknown),
            },
            // The author's search may lag behind the read of the name.
            Doubt::Redelivery if call.definition.proofs.search => (0, call.after_lag()),
            Doubt::None | Doubt::Redelivery => (0, 0),
        };
        let started = call.clock.now();
        loop {
            let now = call.clock.now();
            let (wait, error) = match self.look(op, doubt).await {
                Ok(Finding::Nothing) if now < absence_at => (call.clock.until(absence_at), None),
                Ok(Finding::Taken { .. }) if now < other_at => (call.clock.until(other_at), None),
                // What this invocation knows of its call would be lost with it.
                Err(error) if error.code.is_retriable() && doubt.is_open() => (Duration::MAX, Some(error)),
                finding => return finding,
            };
            // After a call, there is likely something to find before the time is up.
            let poll = call.clock.since(started).clamp(Duration::from_secs(1), LONGEST_PAUSE);
            let wait = if doubt.is_open() { wait.min(poll) } else { wait };
            if !call.pause(wait).await {
                return error.map_or(Ok(Finding::Unknown), Err);
            }
        }
    }

    /// Whether the creating call is safe to make again without knowing what the last one did.
    pub(super) fn may_repeat(&self, call: &Call, doubt: Doubt) -> bool {
        // The service refuses a name that an earlier call has taken. Time is kept for one look that can be believed.
        let has_time = call.clock.after(call.definition.read_lag + 2 * LONGEST_PAUSE) < call.deadlines.waiting;
        call.definition.proofs.token || matches!(doubt, Doubt::Refused { .. }) && !self.names.is_empty() && has_time
    }

    /// As [`Self::find`], before a call that [may be repeated](Self::may_repeat), so absence needs no proof.
    pub(super) async fn find_obstacle(&self, op: &Operation, doubt: Doubt) -> Result<Finding> {
        let has_token = op.call.definition.proofs.token;
        let nothing_seen = if doubt.is_open() { Finding::Unknown } else { Finding::Nothing };
        // A service that assigns the identifier tells our repeat from a stranger's name, where the SDK could not.
        let is_the_services = has_token && op.call.ledger.is_none() && !self.names.iter().any(Identifier::is_primary);
        if self.names.is_empty() || is_the_services {
            return Ok(nothing_seen);
        }
        match self.look(op, doubt).await {
            Ok(Finding::Nothing) => Ok(nothing_seen),
            Ok(Finding::Taken { is_disproved: false, .. }) if has_token && doubt.is_open() => Ok(Finding::Unknown),
            Ok(Finding::Taken { .. }) | Err(_) if doubt.is_open() => self.find(op, doubt).await,
            finding => finding,
        }
    }

    /// The identifier of what `create` has just made without passing it to `cx.created`.
    pub(super) async fn identify(&self, op: &Operation) -> Result<Identifier> {
        let (call, doubt) = (&op.call, Doubt::Succeeded);
        match self.find(op, doubt).await.map_err(|error| self.unresolved(call, doubt, error))? {
            Finding::Ours(id) => Ok(id),
            _ if self.can_look(call) => {
                let unseen =
                    Error::new(ErrorCode::NotStabilized, "the resource was made, but the service does not show it");
                Err(self.unresolved(call, doubt, unseen))
            }
            _ => {
                let misuse = Error::internal("the type's `create` did not pass the new identifier to `cx.created`");
                Err(self.unresolved(call, doubt, misuse))
            }
        }
    }

    fn can_look(&self, call: &Call) -> bool {
        !self.names.is_empty() || call.definition.proofs.search || self.mark.is_some() && call.definition.has_list
    }

    async fn look(&self, op: &Operation, doubt: Doubt) -> Result<Finding> {
        for name in &self.names {
            if let Some(seen) = observe_name(&op.call, name).await? {
                return Ok(match self.is_ours(op, &seen, doubt).await? {
                    Some(true) => Finding::Ours(seen.id),
                    verdict => {
                        Finding::Taken { name: name.clone(), seen: seen.into(), is_disproved: verdict.is_some() }
                    }
                });
            }
        }
        let found = match &self.mark {
            _ if !self.names.is_empty() => None,
            Some(mark) if !op.call.definition.proofs.search => find_marked(&op.call, |it| it == mark).await?,
            _ => self.ask_the_author(&op.call).await?,
        };
        Ok(found.map_or(Finding::Nothing, Finding::Ours))
    }

    /// Whether this token made `seen`, or `None` if nothing tells.
    async fn is_ours(&self, op: &Operation, seen: &Seen, doubt: Doubt) -> Result<Option<bool>> {
        let call = &op.call;
        if let Some(mark) = &seen.mark {
            return Ok(Some(Some(mark) == self.mark.as_ref()));
        }
        let record = peek(call, &seen.id).await?.filter(Record::is_live);
        if let Some(maker) = record.as_ref().and_then(|record| record.created_by.as_ref()) {
            if *maker == self.token {
                return Ok(Some(true));
            }
            // A service may give an identifier out again, so only a record that is in use speaks against us.
            let is_in_use = |since: u64| record.as_ref().and_then(|it| it.changed).is_some_and(|at| at >= since);
            if call.definition.identifier == IdentifierKind::Chosen && doubt.is_open()
                || matches!(doubt, Doubt::Unanswered { since, .. } if is_in_use(since))
            {
                return Ok(Some(false));
            }
        }
        match doubt {
            Doubt::None => return Ok(Some(false)),
            // The service let us have the name, so what has it is ours.
            Doubt::Succeeded => return Ok(Some(true)),
            _ => {}
        }
        if call.definition.proofs.search {
            return Ok(Some(self.ask_the_author(call).await? == Some(seen.id.clone())));
        }
        Ok(match doubt {
            // The creating call carries the mark. A resource without it is never taken, but if it appeared during
            // our call, a handler that tags in a second call may have made it.
            Doubt::Redelivery if self.mark.is_some() => Some(false),
            Doubt::Redelivery | Doubt::Refused { is_taken: true, .. } => None,
            _ if self.mark.is_some() || record.is_some_and(|record| record.created_by.is_some()) => None,
            _ => {
                (!contradicts(op, &seen.json) && call.handlers.could_have_made(&self.want, &seen.model)).then_some(true)
            }
        })
    }

    async fn ask_the_author(&self, call: &Rc<Call>) -> Result<Option<Identifier>> {
        let scope = Rc::new(Scope { token: self.token.clone(), ..Scope::new(call, None) });
        let found = guard(call.deadlines.looking, call.handlers.find_created(scope, &self.want)).await;
        let Some(found) = found.map_err(|error| error.not_found_as(ErrorCode::GeneralServiceException))? else {
            return Ok(None);
        };
        let unidentified =
            || Error::internal("the type's `find_created` returned a model without its primary identifier");
        call.schema().identify(&found.json).ok_or_else(unidentified).map(Some)
    }

    /// `error`, saying what may be left if `doubt` is still open.
    pub(super) fn unresolved(&self, call: &Call, doubt: Doubt, error: Error) -> Error {
        if doubt.is_open() { self.with_leftover(call, error) } else { error }
    }

    fn with_leftover(&self, call: &Call, mut error: Error) -> Error {
        // The handler's own text may be long, and the end of a message is cut.
        error.message = format!("{:.600}. {}", call.secrets.redact(&error.message), self.may_be_left(call));
        error
    }

    /// Ends a Create that cannot know what its call did, and so must not repeat it.
    pub(super) fn give_up(&self, call: &Call, failure: Option<Error>) -> Error {
        let interrupted =
            || Error::new(ErrorCode::NetworkFailure, "an earlier delivery of this Create may have been interrupted");
        let mut error = failure.unwrap_or_else(interrupted);
        // CloudFormation would send a Create with such a code again, which only a type that can look survives.
        if error.code.is_retriable() && !self.can_look(call) {
            error.code = ErrorCode::GeneralServiceException;
        }
        self.with_leftover(call, error)
    }

    /// What a person has to look for.
    pub(in crate::lifecycle) fn may_be_left(&self, call: &Call) -> String {
        let what = match (self.names.first(), call.definition.carrier.as_ref().zip(self.mark.as_ref())) {
            (Some(name), _) => call.describe(name),
            (None, Some((carrier, mark))) => format!("{} with {mark} in {carrier}", call.schema().type_name()),
            (None, None) => format!("{} with this resource's properties", call.schema().type_name()),
        };
        let intent =
            if call.ledger.is_some() { "; `cargo cfn context list` shows the intent until you forget it" } else { "" };
        format!(
            "One {what} {MAY_BE_LEFT} by this Create, which has no proof either way. If it is yours, delete or \
             import it{intent}"
        )
    }
}
