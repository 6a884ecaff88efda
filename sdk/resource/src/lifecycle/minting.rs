//! A resource that exists only as its record: its identifier, and what it means when there is no record.

use cfn_resource_schema::{Identifier, NEVER_RECORDED};

use crate::{
    Error, ErrorCode, Result,
    call::Call,
    context::{
        documents::{Record, StoreIdentity},
        ledger::busy,
    },
    digest::digest,
    model::IdentifierKind,
};

const IDENTITY_LENGTH: usize = 12;
const REMEDY: &str = "restore the table or correct ContextTable in the type configuration";

/// The store's identity, a hyphen, and the hashed token.
pub(super) async fn mint(call: &Call, token: &str) -> Result<Identifier> {
    Ok(Identifier { index: 0, parts: vec![format!("{}-{token}", identity(call).await?).into()] })
}

/// The store gets its identity with its first resource.
pub(super) async fn identity(call: &Call) -> Result<String> {
    let ledger = call.ledger()?;
    let mut read = ledger.get::<StoreIdentity>("").await?;
    if read.value.is_none() {
        let fresh = StoreIdentity { identity: digest(&[&ledger.writer])[..IDENTITY_LENGTH].to_owned() };
        if ledger.replace(&read, &fresh).await? {
            return Ok(fresh.identity);
        }
        read = ledger.get("").await?;
    }
    Ok(read.value.ok_or_else(busy)?.identity)
}

/// Fails unless the lack of a live record means "deleted". It does only in the store that had the record.
pub(super) async fn check_absence(call: &Call, id: &Identifier, record: Option<&Record>) -> Result<()> {
    let store = async || Ok::<_, Error>(call.ledger()?.get::<StoreIdentity>("").await?.value);
    let problem = if call.definition.identifier == IdentifierKind::Minted {
        let text = id.to_string();
        let Some(minted_by) = minted_by(call, &text) else { return Ok(()) };
        if store().await?.is_some_and(|store| store.identity == minted_by) {
            return Ok(());
        }
        "was recorded in another context table, or this one has been emptied"
    } else {
        // A chosen identifier does not name its store. But a stack has only identifiers that were on record, and a
        // deleted resource leaves a tombstone. Others may ask for anything, so for them a store in use will do.
        let has_tombstone = record.is_some_and(|record| record.created_by.is_some());
        if has_tombstone
            || call.request.rollback == Some(true)
            || call.request.stack_id.is_none() && store().await?.is_some()
        {
            return Ok(());
        }
        NEVER_RECORDED
    };
    let message = format!("{} {problem}, so whether it exists cannot be told; {REMEDY}", call.describe(id));
    Err(Error::new(ErrorCode::GeneralServiceException, message))
}

/// The store that an identifier names, if it has the form of a minted one.
fn minted_by<'a>(call: &Call, id: &'a str) -> Option<&'a str> {
    let (identity, token) = id.split_once('-')?;
    let is_hex = |part: &str, length| part.len() == length && part.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_hex(identity, IDENTITY_LENGTH) && is_hex(token, call.token.len())).then_some(identity)
}
