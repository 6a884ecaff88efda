//! A template's resources and outputs.

use serde::{Deserialize, Serialize};

use super::expression::{AttributeUse, Compiler, Expression, Form, Names};
use super::node::{Checked, Content, Entry, Node, refuse};

/// What happens to a resource that leaves its stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeletionPolicy {
    /// It is deleted.
    #[default]
    Delete,
    /// It is kept.
    Retain,
    /// It is kept, unless the operation that created it is rolled back.
    RetainExceptOnCreate,
}

impl DeletionPolicy {
    /// The policy as a template spells it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Delete => "Delete",
            Self::Retain => "Retain",
            Self::RetainExceptOnCreate => "RetainExceptOnCreate",
        }
    }
}

/// What happens to a resource that an update has replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum UpdateReplacePolicy {
    /// It is deleted.
    #[default]
    Delete,
    /// It is kept.
    Retain,
}

/// An entry of `Resources`.
#[derive(Clone)]
pub struct Resource {
    /// Its name in the template.
    pub logical_id: String,
    /// Its `Type`.
    pub(crate) type_name: String,
    /// The line of its name.
    pub(crate) line: usize,
    /// The line of its `Type`.
    pub(crate) type_line: usize,
    /// The resources that it refers to or `DependsOn`, sorted, each once.
    pub(crate) dependencies: Vec<String>,
    /// Its `DeletionPolicy`.
    pub(crate) deletion_policy: DeletionPolicy,
    /// Its `UpdateReplacePolicy`.
    pub(crate) update_replace_policy: UpdateReplacePolicy,
    /// The attributes of other resources that it uses.
    pub(crate) attributes: Vec<AttributeUse>,
    pub(super) properties: Expression,
}

impl Resource {
    pub(super) fn new(entry: &Entry, names: &Names<'_>) -> Checked<Self> {
        let (logical_id, line) = (entry.name(), entry.key.line);
        let mut compiler = Compiler::new(names);
        let mut properties = Expression { line, form: Form::Map(Vec::new()) };
        let (mut deletion_policy, mut update_replace_policy) = Default::default();
        for field in entry.value.expect_map(&format!("resource {logical_id}"))? {
            let value = &field.value;
            match field.name() {
                "Type" | "Metadata" => {}
                "Properties" => properties = compiler.compile(value)?,
                "DeletionPolicy" => deletion_policy = policy(field, "Delete, Retain and RetainExceptOnCreate")?,
                "UpdateReplacePolicy" => update_replace_policy = policy(field, "Delete and Retain")?,
                "DependsOn" => {
                    for name in one_or_many(value) {
                        compiler.depend_on(name.expect_text("a name in DependsOn")?, name.line)?;
                    }
                }
                _ => return field.unsupported(&format!("in resource {logical_id}")),
            }
        }
        if !matches!(properties.form, Form::Map(_)) {
            return refuse(properties.line, format!("the Properties of {logical_id} must be a map"));
        }
        let Some(type_name) = entry.value.get("Type") else {
            return refuse(line, format!("resource {logical_id} has no Type"));
        };
        Ok(Self {
            logical_id: logical_id.into(),
            type_name: type_name.expect_text("Type")?.into(),
            line,
            type_line: type_name.line,
            dependencies: compiler.dependencies.into_iter().collect(),
            deletion_policy,
            update_replace_policy,
            attributes: compiler.attributes,
            properties,
        })
    }
}

fn one_or_many(node: &Node) -> &[Node] {
    match &node.content {
        Content::List(items) if node.tag.is_none() => items,
        _ => std::slice::from_ref(node),
    }
}

fn policy<T: serde::de::DeserializeOwned>(field: &Entry, supported: &str) -> Checked<T> {
    let (key, name) = (field.name(), field.value.expect_text(field.name())?);
    serde_json::from_value(name.into()).or_else(|_| {
        refuse(field.value.line, format!("{key} {name:?} is not supported by a local stack, which has {supported}"))
    })
}

/// An entry of `Outputs`.
#[derive(Clone)]
pub struct Output {
    /// Its name in the template.
    pub name: String,
    /// The attributes that it uses.
    pub(crate) attributes: Vec<AttributeUse>,
    pub(super) value: Expression,
}

impl Output {
    pub(super) fn new(entry: &Entry, names: &Names<'_>) -> Checked<Self> {
        let (name, line) = (entry.name(), entry.key.line);
        let mut compiler = Compiler::new(names);
        let mut value = None;
        for field in entry.value.expect_map(&format!("output {name}"))? {
            match field.name() {
                "Description" => field.value.expect_text("Description").map(drop)?,
                "Value" => value = Some(compiler.compile(&field.value)?),
                _ => return field.unsupported(&format!("in output {name}")),
            }
        }
        let Some(value) = value else { return refuse(line, format!("output {name} has no Value")) };
        Ok(Self { name: name.into(), attributes: compiler.attributes, value })
    }
}
