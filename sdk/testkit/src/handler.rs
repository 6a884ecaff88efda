//! A handler program and what it says about itself.

use std::{collections::BTreeSet, ffi::OsString, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{DEFAULT_READ_LAG, Meaning, Proofs, Schema, Trait};
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;

use crate::process::{Capture, Process, command_without_aws};

const DESCRIBE_LIMIT: Duration = Duration::from_secs(30);

/// A program that implements a resource type on the Lambda Runtime API.
pub struct Handler {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The type's schema.
    pub schema: Schema,
    /// Where its primary identifier comes from.
    pub identifier: IdentifierKind,
    /// What it keeps in the context store.
    pub context: ContextKind,
    /// How it knows a resource for its own. `None` if the handler does not say.
    pub proofs: Option<Proofs>,
    /// Whether its source says outright that it has no proof.
    pub admits_no_proof: bool,
    /// How long it expects a read to show the past after a write.
    pub read_lag: Duration,
    /// Whether it also answers the events of a `Custom::` resource.
    pub serves_custom_resources: bool,
    /// Why the schema lists each IAM action. Empty if the handler does not say.
    pub permissions: Permissions,
}

/// The IAM actions in a schema, by who needs them. An action may be in both sets.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Permissions {
    /// What the author declared.
    pub declared: BTreeSet<String>,
    /// What the context store needs, on its table.
    pub context: BTreeSet<String>,
}

/// Where a type's primary identifier comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IdentifierKind {
    /// The user chooses it.
    Chosen,
    /// The service assigns it.
    Assigned,
    /// The handler makes it up.
    Minted,
}

impl IdentifierKind {
    /// As far as a schema tells: one with a read-only part is assigned.
    pub fn of(schema: &Schema) -> Self {
        let mut primary = schema.identifiers().iter().take(1).flatten();
        let read_only = schema.pointers(Trait::ReadOnly);
        let is_assigned = primary.any(|part| read_only.iter().any(|it| part.segments().starts_with(it.segments())));
        if is_assigned { Self::Assigned } else { Self::Chosen }
    }
}

/// What a type keeps in the context store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContextKind {
    /// Nothing.
    None,
    /// What it could also find by searching the service.
    Hint,
    /// The only record of the resource.
    Truth,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    schema: Value,
    identifier: IdentifierKind,
    context: ContextKind,
    proofs: Option<Proofs>,
    #[serde(default)]
    admits_no_proof: bool,
    read_lag_ms: Option<u64>,
    #[serde(default)]
    meanings: Vec<Marked>,
    #[serde(default, rename = "customResource")]
    serves_custom_resources: bool,
    #[serde(default)]
    permissions: Permissions,
}

#[derive(Deserialize)]
struct Marked {
    pointer: String,
    meaning: Value,
}

/// The schema, set to compare as the handler does.
fn with_meanings(document: Value, mut meanings: Vec<Marked>) -> Result<Schema> {
    let mut schema = Schema::new(document)?;
    // The handler's own function stays in the handler. Here every value is the same, once the other meanings have
    // had their say on whether there is one.
    let is_function = |meaning: &Value| meaning == "normalized";
    meanings.sort_by_key(|marked| is_function(&marked.meaning));
    for Marked { pointer, meaning } in meanings {
        let meaning = match is_function(&meaning) {
            true => Meaning::Normalized(|_| Value::Bool(true)),
            false => Meaning::deserialize(meaning).with_context(|| format!("{pointer} has an unknown meaning"))?,
        };
        schema.set_meaning(&pointer.parse()?, &meaning);
    }
    Ok(schema)
}

impl Handler {
    /// Any program, of which nothing is known but its schema.
    ///
    /// A primary identifier with a read-only part counts as assigned. A type whose configuration has a `ContextTable`
    /// gets a context store, and is not expected to do without its records.
    pub fn from_schema(command: Vec<OsString>, schema: Schema) -> Self {
        let identifier = IdentifierKind::of(&schema);
        let table = schema.document().pointer("/typeConfiguration/properties/ContextTable");
        let context = if table.is_some() { ContextKind::Truth } else { ContextKind::None };
        Self {
            command,
            schema,
            identifier,
            context,
            proofs: None,
            admits_no_proof: false,
            read_lag: DEFAULT_READ_LAG,
            serves_custom_resources: false,
            permissions: Permissions::default(),
        }
    }

    /// The same handler, for another host.
    pub fn try_clone(&self) -> Result<Self> {
        let permissions = self.permissions.clone();
        Ok(Self { command: self.command.clone(), schema: self.schema.clone(), permissions, ..*self })
    }

    /// Asks a binary built with `cfn-resource` to describe itself.
    pub async fn describe(binary: &Path) -> Result<Self> {
        Self::describe_command(vec![binary.into()]).await
    }

    /// As [`Self::describe`], for a binary that is run through another program, such as `env`.
    pub async fn describe_command(argv: Vec<OsString>) -> Result<Self> {
        let call = format!("`{} --describe`", argv.join(" ".as_ref()).display());
        let (mut stdout, mut stderr) = (Capture::new()?, Capture::new()?);
        let mut command = command_without_aws(&argv)?;
        command.arg("--describe").stdout(stdout.writer()?).stderr(stderr.writer()?);
        let mut process = Process::spawn(&mut command, Signal::KILL)?;
        let status = tokio::time::timeout(DESCRIBE_LIMIT, process.wait())
            .await
            .with_context(|| format!("{call} did not end"))??;
        ensure!(status.success(), "{call} failed ({status}): {}", stderr.take()?.trim());
        let it: Description = serde_json::from_str(&stdout.take()?)
            .with_context(|| format!("{call} printed no description; is it built with cfn-resource?"))?;
        Ok(Self {
            command: argv,
            schema: with_meanings(it.schema, it.meanings)
                .with_context(|| format!("{call} printed an unusable schema"))?,
            identifier: it.identifier,
            context: it.context,
            proofs: it.proofs,
            admits_no_proof: it.admits_no_proof,
            read_lag: it.read_lag_ms.map_or(DEFAULT_READ_LAG, Duration::from_millis),
            serves_custom_resources: it.serves_custom_resources,
            permissions: it.permissions,
        })
    }

    /// Whether a rollback can tell its own Create's resource from another's that has the same chosen identifier.
    pub(crate) fn can_roll_back(&self) -> bool {
        self.identifier != IdentifierKind::Chosen || self.proofs.is_none_or(|proofs| proofs.mark || proofs.record)
    }

    /// Fails for a type that cannot know a resource for its own, unless its source admits that.
    pub fn require_proof(&self) -> Result<()> {
        ensure!(
            self.admits_no_proof || self.proofs.is_none_or(Proofs::any),
            "{} has no proof that a resource is its own, so an interrupted Create can leave one behind. Add one:\n\
             - `#[cfn(tags)]` on its tags, or `#[cfn(mark)]` on a text property, to carry a mark\n\
             - `const CREATE_IS_IDEMPOTENT: bool = true`, if `create` passes `cx.token()` to the service\n\
             - `type Context = KnownNames`, to keep a record in DynamoDB\n\
             - a `find_created` handler, which finds what `cx.token()` made\n\
             If the service allows none of these, say so with `const HAS_NO_PROOF: bool = true`",
            self.schema.type_name()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn described_meanings_hide_spelling_but_not_presence() {
        let document = json!({
            "typeName": "Example::Test::Thing",
            "properties": { "Name": {}, "Host": {} },
            "primaryIdentifier": ["/properties/Name"],
        });
        let meanings = [("Name", "caseInsensitive"), ("Host", "normalized"), ("Host", "emptyIsAbsent")]
            .map(|(name, meaning)| Marked { pointer: format!("/properties/{name}"), meaning: meaning.into() });
        let schema = with_meanings(document, meanings.into()).unwrap();
        let asked = json!({ "Name": "A", "Host": "a." });
        assert_eq!(schema.unmet(&asked, &json!({ "Name": "a", "Host": "a" })), []);
        assert_eq!(schema.unmet(&asked, &json!({ "Name": "b", "Host": "" })).len(), 2);
        assert_eq!(schema.unmet(&json!({ "Host": "" }), &json!({})), []);
    }
}
