//! A key pair that may exist already, and whose service shows only a fingerprint of its key.

use std::time::Duration;

use cfn_resource::prelude::*;
use serde_json::{Value, json};
use stories::{Api, change_log};

/// A named public key.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Stories::Compute::KeyPair", configuration = Api)]
struct KeyPair {
    #[cfn(primary_id)]
    name: String,
    #[cfn(write_only, create_only)]
    public_key: Option<String>,
    /// The service shows nothing by which to check this.
    #[cfn(write_only, create_only)]
    passphrase: Option<String>,
    #[cfn(read_only)]
    fingerprint: Option<String>,
    comment: Option<String>,
    #[cfn(tags)]
    tags: Option<Vec<Tag>>,
}

struct KeyPairs;

fn body(cx: &Cx<KeyPairs>, want: &KeyPair) -> Value {
    let item = json!({ "Name": want.name, "PublicKey": want.public_key, "Comment": want.comment });
    json!({ "Item": item, "Changes": change_log(cx.changes().all()), "Set": cx.tags().set, "Remove": cx.tags().remove })
}

impl Resource for KeyPairs {
    type Model = KeyPair;
    type Context = KnownNames;
    type Callback = ();

    const ADOPTS: bool = true;
    const SETTLE_WITHIN: Duration = Duration::from_secs(20);

    async fn read(&self, cx: &ReadCx<Self>, key: &KeyPairKey) -> Result<Option<KeyPair>> {
        cx.configuration().get(&key.name).await
    }

    async fn has_secrets(&self, cx: &ReadCx<Self>, want: &KeyPair, found: &KeyPair) -> Result<Option<bool>> {
        if want.passphrase.is_some() {
            return Ok(None);
        }
        let fingerprint: String = cx.configuration().ask("fingerprint", json!(want.public_key)).await?;
        Ok(Some(found.fingerprint == Some(fingerprint)))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &KeyPair) -> Result<Progress<Self>> {
        cx.configuration().create(&want.name, body(cx, want)).await
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &KeyPair, want: &KeyPair) -> Result<Progress<Self>> {
        cx.configuration().update(&want.name, body(cx, want)).await
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &KeyPair) -> Result<Progress<Self>> {
        cx.configuration().delete(&have.name).await
    }

    async fn list(&self, cx: &ReadCx<Self>, _: Option<Cursor>) -> Result<Page<Self>> {
        Ok(Page::keys(cx.configuration().names().await?.into_iter().map(|name| KeyPairKey { name }), None))
    }
}

fn main() -> ExitCode {
    cfn_resource::run(KeyPairs)
}
