//! The calls to IAM Identity Center, for one principal.

use std::{
    cell::Cell,
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use aws_sdk_ssoadmin::{
    Client,
    config::retry::RetryConfig,
    types::{self, AccountAssignmentOperationStatus as Status, ListAccountAssignmentsFilter, StatusValues},
};
use cfn_resource::prelude::*;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep_until};

use crate::{
    Groups,
    holding::{Change, Request},
    model::{Principal, PrincipalType},
    pairs::{Pair, Product},
};

/// The service works on this many requests at once.
pub const MAX_OUTSTANDING: usize = 10;

/// What Read can check in time with the per-principal listing: 100 pages.
const MAX_PAIRS: usize = 10_000;
/// What Read can check in time without it, at one call a pair.
const MAX_PAIRS_ONE_BY_ONE: usize = 300;

const PAGE_SIZE: i32 = 100;
/// A long listing stays just under the service's 20 calls a second, after a first burst.
const LISTING_INTERVAL: Duration = Duration::from_millis(55);
const LISTING_BURST: u32 = 15;

pub struct Sso {
    client: Client,
    /// For listings, which do no harm when repeated, and are too long to start again after one throttled page.
    retrying: Client,
    principal: Principal,
    /// Whether the per-principal listing has been refused.
    pub is_pair_by_pair: Cell<bool>,
    started: Instant,
    pages: Cell<u32>,
}

impl Sso {
    pub fn new(cx: &ReadCx<Groups>, principal: Principal) -> Self {
        let client = Client::new(cx.aws());
        let retries = RetryConfig::standard().with_max_attempts(6).with_initial_backoff(Duration::from_millis(100));
        let retrying = Client::from_conf(client.config().to_builder().retry_config(retries).build());
        let (is_pair_by_pair, pages) = Default::default();
        Self { client, retrying, principal, is_pair_by_pair, started: Instant::now(), pages }
    }

    /// Which of a whole group's pairs are live. Refuses a group that Read could not check in time.
    pub async fn survey(&self, product: &Product) -> Result<HashSet<Pair>> {
        refuse_over(MAX_PAIRS, product.accounts.len() * product.permission_sets.len(), "")?;
        self.live(product.pairs().collect()).await
    }

    /// Which of `pairs` are live.
    pub async fn live(&self, pairs: HashSet<Pair>) -> Result<HashSet<Pair>> {
        if !self.is_pair_by_pair.get() {
            match self.list_for_principal(&pairs).await? {
                Some(listed) => return Ok(listed.into_iter().filter(|pair| pairs.contains(pair)).collect()),
                None => self.is_pair_by_pair.set(true),
            }
        }
        refuse_over(MAX_PAIRS_ONE_BY_ONE, pairs.len(), " where sso:ListAccountAssignmentsForPrincipal is denied")?;
        let lookups = pairs.into_iter().map(async |pair| Ok::<_, Error>(self.has(&pair).await?.then_some(pair)));
        let found: Vec<_> = stream::iter(lookups).buffer_unordered(MAX_OUTSTANDING).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// How many calls `live` takes for a batch.
    pub fn lookups(&self, batch: &[Pair]) -> usize {
        if self.is_pair_by_pair.get() { batch.len() } else { accounts(batch).len() }
    }

    /// How many pages have been listed so far.
    pub fn pages(&self) -> usize {
        self.pages.get() as usize
    }

    /// `None` if the caller may not use this listing.
    async fn list_for_principal(&self, pairs: &HashSet<Pair>) -> Result<Option<Vec<Pair>>> {
        let accounts = accounts(pairs);
        let filter = |account| Some(ListAccountAssignmentsFilter::builder().account_id(account).build());
        let filters = match accounts.len() {
            ..=MAX_OUTSTANDING => accounts.into_iter().map(filter).collect(),
            _ => vec![None],
        };
        let mut listed = Vec::new();
        for filter in filters {
            let list = (self.retrying.list_account_assignments_for_principal())
                .instance_arn(&self.principal.instance_arn)
                .principal_id(&self.principal.id)
                .principal_type(self.principal_type())
                .set_filter(filter);
            let mut pages = list.into_paginator().page_size(PAGE_SIZE).send();
            while let Some(page) = pages.next().await {
                if page
                    .as_ref()
                    .is_err_and(|error| error.as_service_error().is_some_and(|it| it.is_access_denied_exception()))
                {
                    return Ok(None);
                }
                // A deleted principal has no assignments.
                let Some(page) = page.found()? else { break };
                // A user's listing also has what the user gets through groups.
                let own = page.account_assignments().iter().filter(|it| self.is_principal(it.principal_id()));
                listed.extend(own.filter_map(|it| Some(Pair::new(it.account_id()?, it.permission_set_arn()?))));
                self.pace().await;
            }
        }
        Ok(Some(listed))
    }

    async fn has(&self, pair: &Pair) -> Result<bool> {
        let list = (self.retrying.list_account_assignments().instance_arn(&self.principal.instance_arn))
            .account_id(&pair.account)
            .permission_set_arn(&pair.permission_set);
        let mut pages = list.into_paginator().page_size(PAGE_SIZE).send();
        loop {
            self.pace().await;
            // Nor has a deleted permission set.
            let Some(page) = pages.try_next().await.found()?.flatten() else { return Ok(false) };
            let is_there = page.account_assignments().iter().any(|it| self.is_principal(it.principal_id()));
            if is_there || page.next_token().is_none() {
                return Ok(is_there);
            }
        }
    }

    /// Sends a request, and returns its ID.
    pub async fn send(&self, Request { change, pair, .. }: &Request) -> Result<String> {
        // The two builders have the same methods and no trait.
        macro_rules! send {
            ($call:ident) => {
                (self.client.$call().instance_arn(&self.principal.instance_arn))
                    .principal_id(&self.principal.id)
                    .principal_type(self.principal_type())
                    .permission_set_arn(&pair.permission_set)
                    .target_type(types::TargetType::AwsAccount)
                    .target_id(&pair.account)
                    .send()
                    .await?
            };
        }
        let status = match change {
            Change::Grant => send!(create_account_assignment).account_assignment_creation_status,
            Change::Revoke => send!(delete_account_assignment).account_assignment_deletion_status,
        };
        status.and_then(|status| status.request_id).ok_or_else(|| Error::internal("the service sent no request ID"))
    }

    /// `None` if the service no longer knows the request.
    pub async fn status(&self, change: Change, id: &str) -> Result<Option<Status>> {
        let instance = &self.principal.instance_arn;
        Ok(match change {
            Change::Grant => {
                let describe = self.client.describe_account_assignment_creation_status().instance_arn(instance);
                let answer = describe.account_assignment_creation_request_id(id).send().await.found()?;
                answer.and_then(|answer| answer.account_assignment_creation_status)
            }
            Change::Revoke => {
                let describe = self.client.describe_account_assignment_deletion_status().instance_arn(instance);
                let answer = describe.account_assignment_deletion_request_id(id).send().await.found()?;
                answer.and_then(|answer| answer.account_assignment_deletion_status)
            }
        })
    }

    /// The principal's requests that are in progress, whoever made them.
    pub async fn in_progress(&self, change: Change) -> Result<Vec<(Pair, String)>> {
        let instance = &self.principal.instance_arn;
        let filter = types::OperationStatusFilter::builder().status(StatusValues::InProgress).build();
        let listed: Vec<_> = match change {
            Change::Grant => {
                let list = self.retrying.list_account_assignment_creation_status().instance_arn(instance);
                list.filter(filter).into_paginator().items().send().try_collect().await.found()?
            }
            Change::Revoke => {
                let list = self.retrying.list_account_assignment_deletion_status().instance_arn(instance);
                list.filter(filter).into_paginator().items().send().try_collect().await.found()?
            }
        }
        .unwrap_or_default();
        let mut found = Vec::new();
        for id in listed.into_iter().filter_map(|request| request.request_id) {
            self.pace().await;
            let status = self.status(change, &id).await?.filter(|status| self.is_principal(status.principal_id()));
            found.extend(status.and_then(|it| Some((Pair::new(it.target_id()?, it.permission_set_arn()?), id))));
        }
        Ok(found)
    }

    async fn pace(&self) {
        let pages = self.pages.replace(self.pages.get() + 1);
        if let Some(beyond) = pages.checked_sub(LISTING_BURST) {
            sleep_until(self.started + LISTING_INTERVAL * beyond).await;
        }
    }

    fn is_principal(&self, id: Option<&str>) -> bool {
        id.is_some_and(|id| id.eq_ignore_ascii_case(&self.principal.id))
    }

    fn principal_type(&self) -> types::PrincipalType {
        match self.principal.kind {
            PrincipalType::Group => types::PrincipalType::Group,
            PrincipalType::User => types::PrincipalType::User,
        }
    }
}

fn accounts<'p>(pairs: impl IntoIterator<Item = &'p Pair>) -> BTreeSet<&'p str> {
    pairs.into_iter().map(|pair| pair.account.as_str()).collect()
}

fn refuse_over(cap: usize, pairs: usize, condition: &str) -> Result<()> {
    if pairs <= cap {
        return Ok(());
    }
    let message = format!("the group has {pairs} assignments, and Read can check {cap} in time{condition}");
    Err(Error::new(ErrorCode::ServiceLimitExceeded, message))
}
