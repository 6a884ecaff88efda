//! The stacks that a type needs: their names, and their templates rendered from `templates/`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{Action, DEFAULT_TABLE, Schema};
use cfn_resource_testkit::{ContextKind, Handler};
use liquid::partials::{EagerCompiler, InMemorySource};
use serde_json::{Value, json};

use crate::hash::sha256;

/// How the description of each of our stacks starts, whoever deployed it.
pub const MARK: &str = "cargo cfn submit:";
const LONGEST_STACK_NAME: usize = 128;

const PARTS: [(&str, &str); 4] = [
    ("boundary", include_str!("templates/parts/boundary.yaml")),
    ("context-table", include_str!("templates/parts/context-table.yaml")),
    ("permissions", include_str!("templates/parts/permissions.yaml")),
    ("registry-trust", include_str!("templates/parts/registry-trust.yaml")),
];

pub struct Template {
    pub stack: String,
    pub body: String,
}

/// What the user chose, and the package's place in the bucket.
#[derive(Default)]
pub struct Choices<'a> {
    pub boundary: Option<&'a str>,
    pub table: Option<&'a str>,
    pub role_arn: Option<&'a str>,
    pub code_key: &'a str,
}

pub struct Templates {
    type_name: String,
    parser: liquid::Parser,
    variables: liquid::Object,
}

impl Templates {
    pub fn new(handler: &Handler, choices: &Choices) -> Result<Self> {
        let (schema, context) = (&handler.schema, &handler.permissions.context);
        let type_name = schema.type_name();
        // Only then is it safe to write unquoted, and does each type get stack names of its own.
        let is_part = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric());
        ensure!(type_name.split("::").all(is_part), "{type_name:?} is not a type name such as Org::Service::Resource");
        let has_context = handler.context != ContextKind::None;
        ensure!(!has_context || !context.is_empty(), "the handler is built with an older cfn-resource; update it");

        let is_dynamodb = |action: &&str| action.to_lowercase().starts_with("dynamodb:");
        let (dynamodb, others): (Vec<_>, Vec<_>) = own_actions(handler).into_iter().partition(is_dynamodb);
        let variables = json!({
            "mark": MARK,
            "type_name": type_name,
            "log_group": log_group(schema),
            "session_seconds": session_seconds(schema),
            "has_context": has_context,
            "has_permissions": has_context || !dynamodb.is_empty() || !others.is_empty(),
            "actions": others.into_iter().map(quoted).collect::<Vec<_>>(),
            "dynamodb_actions": dynamodb.into_iter().map(quoted).collect::<Vec<_>>(),
            "context_actions": context.iter().map(|action| quoted(action)).collect::<Vec<_>>(),
            "default_table": DEFAULT_TABLE,
            "table": quoted(choices.table.unwrap_or(DEFAULT_TABLE)),
            "boundary": quoted(choices.boundary.unwrap_or_default()),
            "role_arn": choices.role_arn.map(quoted),
            "code_key": quoted(choices.code_key),
        });
        let mut parts = EagerCompiler::<InMemorySource>::empty();
        for (name, source) in PARTS {
            parts.add(name, source);
        }
        let parser = liquid::ParserBuilder::with_stdlib().partials(parts).build()?;
        Ok(Self { type_name: type_name.into(), parser, variables: liquid::to_object(&variables)? })
    }

    pub fn bucket(&self) -> Result<Template> {
        self.render("cfn-resource-packages".into(), include_str!("templates/bucket.yaml"))
    }

    pub fn table(&self) -> Result<Template> {
        self.render("cfn-resource-context".into(), include_str!("templates/table.yaml"))
    }

    pub fn logs(&self) -> Result<Template> {
        self.render(stack_name("logs", &self.type_name), include_str!("templates/logs.yaml"))
    }

    pub fn role(&self) -> Result<Template> {
        self.render(stack_name("role", &self.type_name), include_str!("templates/role.yaml"))
    }

    pub fn function(&self) -> Result<Template> {
        self.render(stack_name("function", &self.type_name), include_str!("templates/function.yaml"))
    }

    fn render(&self, stack: String, source: &str) -> Result<Template> {
        let body = self.parser.parse(source).and_then(|template| template.render(&self.variables));
        Ok(Template { body: body.with_context(|| format!("cannot write the template of {stack}"))?, stack })
    }
}

/// Where a registered type's logs go.
pub fn log_group(schema: &Schema) -> String {
    format!("{}-logs", schema.file_stem())
}

/// The schema's actions, tagging's too, less those that only the context needs.
fn own_actions(handler: &Handler) -> BTreeSet<&str> {
    let Handler { schema, permissions, .. } = handler;
    let tagging = schema.document()["tagging"]["permissions"].as_array().into_iter().flatten();
    let all = Action::ALL.into_iter().flat_map(|it| schema.permissions(it)).chain(tagging.filter_map(Value::as_str));
    all.filter(|action| !permissions.context.contains(*action) || permissions.declared.contains(*action)).collect()
}

/// Long enough for the slowest handler, within IAM's limits.
fn session_seconds(schema: &Schema) -> u64 {
    let handled = Action::ALL.into_iter().filter(|action| schema.has_handler(*action));
    let minutes = handled.map(|action| schema.timeout(action).as_secs() / 60).max().unwrap_or_default();
    minutes.saturating_mul(70).clamp(3600, 43200)
}

/// A JSON string is also a YAML one.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// Keeps the type's case, and ends a name that is too long with a hash of the whole.
fn stack_name(purpose: &str, type_name: &str) -> String {
    let name = format!("cfn-resource-{purpose}-{}", type_name.replace("::", "-"));
    if name.len() <= LONGEST_STACK_NAME {
        return name;
    }
    let ending = format!("--{}", &sha256(type_name)[..16]);
    format!("{}{ending}", &name[..LONGEST_STACK_NAME - ending.len()])
}

#[cfg(test)]
mod tests {
    use cfn_resource_testkit::Permissions;

    use super::*;

    #[test]
    fn types_never_share_a_stack() {
        let long = format!("{0}::{0}::{0}", "A".repeat(60));
        let types = ["Ab::Cd::Ef".into(), "Ab::Cd::EF".into(), format!("{long}x"), format!("{long}y")];
        let names = BTreeSet::from(types.map(|name| stack_name("function", &name)));
        assert_eq!(names.len(), 4);
        assert!(names.iter().all(|name| name.len() <= LONGEST_STACK_NAME));
    }

    /// The actions of each statement in the role of a type that declares `declared`.
    fn granted(declared: &[&str], context: &[&str]) -> Vec<(String, Vec<String>)> {
        let document = json!({
            "typeName": "Example::Test::Thing",
            "properties": { "Name": {} },
            "primaryIdentifier": ["/properties/Name"],
            "handlers": { "create": { "permissions": ([declared, context].concat()) } },
            "tagging": { "permissions": ["things:Untag"] },
        });
        let set = |actions: &[&str]| actions.iter().map(ToString::to_string).collect();
        let handler = Handler {
            context: ContextKind::Hint,
            permissions: Permissions { declared: set(declared), context: set(context) },
            ..Handler::from_schema(Vec::new(), Schema::new(document).unwrap())
        };
        let body = Templates::new(&handler, &Choices::default()).unwrap().role().unwrap().body;
        let statement = |text: &str| {
            let actions = text.lines().filter_map(|line| serde_json::from_str(line.trim().strip_prefix("- ")?).ok());
            (text.lines().next().unwrap().to_owned(), actions.collect())
        };
        body.split("- Sid: ").skip(1).map(statement).collect()
    }

    #[test]
    fn an_authors_dynamodb_actions_are_kept_apart_from_the_contexts() {
        let found = granted(&["dynamodb:GetItem", "things:\"${Make}\n"], &["dynamodb:GetItem", "dynamodb:PutItem"]);
        let expected = json!([
            ["Declared", ["things:\"${Make}\n", "things:Untag"]],
            ["DeclaredOnOtherTables", ["dynamodb:GetItem"]],
            ["OwnContexts", ["dynamodb:GetItem", "dynamodb:PutItem"]],
        ]);
        assert_eq!(json!(found), expected);
    }
}
