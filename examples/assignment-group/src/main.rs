//! IAM Identity Center has assignments but no groups of them, so a group exists only as its context.

mod holding;
mod model;
mod pairs;
mod round;
mod sso;

use cfn_resource::prelude::*;
use holding::Holding;
use model::{Group, GroupKey};
use sso::Sso;

struct Groups;

impl Resource for Groups {
    type Model = Group;
    type Context = Holding;
    type Callback = Option<round::Underway>;

    async fn read(&self, cx: &ReadCx<Self>, _: &GroupKey) -> Result<Option<Group>> {
        let Holding { group, owned, .. } = cx.context();
        let Some(mut group) = group.clone() else { return Ok(Some(Group::default())) };
        let product = group.product()?;
        let live = Sso::new(cx, group.principal()?).survey(&product).await?;
        group.retain_accounts(|id| product.pairs_in(id).all(|pair| live.contains(&pair) && owned.contains(&pair)));
        Ok(Some(group))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Group) -> Result<Progress<Self>> {
        round::run(cx, Some(want)).await
    }

    // What was read lacks the accounts that drifted, so Update and Delete work from the record.
    async fn update(&self, cx: &mut Cx<Self>, _: &Group, want: &Group) -> Result<Progress<Self>> {
        round::run(cx, Some(want)).await
    }

    async fn delete(&self, cx: &mut Cx<Self>, _: &Group) -> Result<Progress<Self>> {
        round::run(cx, None).await
    }

    async fn record(&self, cx: &mut Cx<Self>, existing: &Group) -> Result<()> {
        let product = existing.product()?;
        // A second record that no stack has would keep the assignments from ever being revoked.
        for (key, peer) in peers(cx, existing).await? {
            if let Some(pair) = peer.overlap(&product)? {
                let message = format!("{pair} belongs to the assignment group {}", key.resource_id);
                return Err(Error::new(ErrorCode::AlreadyExists, message));
            }
        }
        let mut holding = Holding { group: Some(existing.clone()), ..Holding::default() };
        product.pairs().for_each(|pair| holding.owned.set(&pair, true));
        cx.save(holding).await
    }
}

/// The other groups of the same principal. None of them can grant or revoke until this invocation ends.
async fn peers(cx: &mut Cx<Groups>, group: &Group) -> Result<Vec<(GroupKey, Holding)>> {
    let principal = group.principal()?;
    cx.peers(&format!("{}|{}", principal.instance_arn, principal.id.to_lowercase())).await
}

fn main() -> ExitCode {
    cfn_resource::run(Groups)
}
