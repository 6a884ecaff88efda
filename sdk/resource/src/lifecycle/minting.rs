//! Identifiers that the SDK makes up: the store's identity, a hyphen, and the hashed token.

use cfn_resource_schema::Identifier;

use crate::{
    Error, ErrorCode, Resource, Result,
    call::{Call, digest},
    context::{documents::StoreIdentity, ledger::busy},
    model::IdentifierKind,
};

const IDENTITY_LENGTH: usize = 12;

pub(super) async fn mint<R: Resource>(call: &Call<R>) -> Result<Identifier> {
    let ledger = call.ledger()?;
    let mut read = ledger.get::<StoreIdentity>("").await?;
    if read.value.is_none() {
        let fresh = StoreIdentity { identity: digest(&[&ledger.writer])[..IDENTITY_LENGTH].to_owned() };
        if ledger.replace(&read, &fresh).await? {
            read.value = Some(fresh);
        } else {
            read = ledger.get("").await?;
        }
    }
    let StoreIdentity { identity } = read.value.ok_or_else(busy)?;
    Ok(Identifier { index: 0, parts: vec![format!("{identity}-{}", call.token).into()] })
}

/// A missing record means "deleted" only in the store that minted the identifier.
pub(super) async fn check_absence<R: Resource>(call: &Call<R>, id: &Identifier) -> Result<()> {
    let text = id.to_string();
    let minted_by = text.split_once('-').filter(|(identity, token)| {
        identity.len() == IDENTITY_LENGTH
            && token.len() == call.token.len()
            && text.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
    });
    let (IdentifierKind::Minted, Some((minted_by, _))) = (call.definition.identifier, minted_by) else { return Ok(()) };
    let store = call.ledger()?.get::<StoreIdentity>("").await?.value;
    if store.is_some_and(|store| store.identity == minted_by) {
        return Ok(());
    }
    let message = format!(
        "{} was recorded in another context table, or this one has been emptied, so whether it exists cannot be told; \
         restore the table or correct ContextTable in the type configuration",
        call.describe(id)
    );
    Err(Error::new(ErrorCode::GeneralServiceException, message))
}
