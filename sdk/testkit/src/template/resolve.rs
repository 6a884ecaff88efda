//! Evaluates compiled values.

use std::mem;

use serde_json::{Map, Value};

use super::expression::{AttributeUse, Expression, Form, Piece, Pseudo, check_static};
use super::node::{Checked, below, refuse};
use super::parameter::Parameters;

/// How many bytes one evaluation may produce, intermediate results included.
const BUDGET: usize = 8_000_000;

/// What the stack knows. `None` means "not known yet".
pub trait Scope {
    /// The value of a pseudo parameter.
    fn pseudo_parameter(&self, pseudo: Pseudo) -> Option<String>;
    /// What `Ref` gives for a resource.
    fn physical_id(&self, logical_id: &str) -> Option<String>;
    /// What `Fn::GetAtt` gives. [`Value::Null`] says that the resource has no such value, which is an error.
    fn attribute(&self, logical_id: &str, attribute: &str) -> Option<Value>;
}

/// The scope in which nothing is known yet.
#[derive(Clone, Copy, Debug)]
pub struct NothingKnown;

impl Scope for NothingKnown {
    fn pseudo_parameter(&self, _: Pseudo) -> Option<String> {
        None
    }

    fn physical_id(&self, _: &str) -> Option<String> {
        None
    }

    fn attribute(&self, _: &str, _: &str) -> Option<Value> {
        None
    }
}

/// A resource's properties or an output's value.
///
/// Paths are JSON pointers into `value`, such as `/Tags/0/Value`. An output's only path is the empty one.
#[derive(Clone, Default, PartialEq)]
pub struct Resolved {
    /// Every scalar is a string. What is not known yet is null, and nothing else is.
    pub value: Value,
    /// Where the value is not known yet.
    pub(crate) unknown: Vec<String>,
    /// Where a `NoEcho` parameter's value went in, whole or in part.
    pub(crate) no_echo: Vec<String>,
}

pub(super) struct Resolver<'a> {
    parameters: &'a Parameters,
    scope: &'a dyn Scope,
    spent: usize,
    /// Whether the property being evaluated has used a parameter without a value.
    is_lacking: bool,
}

/// A function's result, and whether a `NoEcho` value went into it. `AWS::NoValue` has no value.
struct Outcome {
    value: Option<Value>,
    secret: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(parameters: &'a Parameters, scope: &'a dyn Scope) -> Self {
        Self { parameters, scope, spent: 0, is_lacking: false }
    }

    pub fn properties(&mut self, properties: &Expression) -> Checked<Resolved> {
        let mut resolved = Resolved::default();
        resolved.value = self.place(properties, "", &mut resolved)?.unwrap_or_default();
        Ok(resolved)
    }

    pub fn output(&mut self, value: &Expression) -> Checked<Resolved> {
        let mut resolved = Resolved::default();
        match self.place(value, "", &mut resolved)? {
            Some(value @ (Value::String(_) | Value::Null)) => Ok(Resolved { value, ..resolved }),
            _ => refuse(value.line, "an output's Value must be text"),
        }
    }

    /// Evaluates what stands at `path`, and notes in `notes` where it is unknown or secret.
    fn place(&mut self, expression: &Expression, path: &str, notes: &mut Resolved) -> Checked<Option<Value>> {
        let line = expression.line;
        self.spend(path.len(), line)?;
        let mut secret = false;
        let value = match &expression.form {
            Form::NoValue => return Ok(None),
            Form::List(items) => {
                let mut list = Vec::new();
                for item in items {
                    list.extend(self.place(item, &format!("{path}/{}", list.len()), notes)?);
                }
                return Ok(Some(list.into()));
            }
            Form::Map(fields) => {
                let mut map = Map::new();
                for (key, field) in fields {
                    map.extend(self.property(field, &below(path, key), notes)?.map(|value| (key.clone(), value)));
                }
                return Ok(Some(map.into()));
            }
            Form::Text(text) => text.as_str().into(),
            Form::Pseudo(pseudo) => self.scope.pseudo_parameter(*pseudo).into(),
            Form::PhysicalId(logical_id) => self.scope.physical_id(logical_id).into(),
            Form::Attribute(used) => self.attribute(used)?,
            Form::Parameter(name) => {
                secret = self.parameters.is_no_echo(name);
                let value = self.parameters.get(name);
                self.is_lacking |= value.is_none();
                value.unwrap_or_default()
            }
            Form::Join { separator, list } => self.join(separator, list, &mut secret)?,
            Form::Sub { variables, pieces } => self.sub(variables, pieces, line, &mut secret)?,
        };
        self.spend(size(&value), line)?;
        notes.unknown.extend(value.is_null().then(|| path.to_owned()));
        notes.no_echo.extend(secret.then(|| path.to_owned()));
        Ok(Some(value))
    }

    /// As [`Self::place`], but gives nothing if a parameter without a value went in.
    fn property(&mut self, expression: &Expression, path: &str, notes: &mut Resolved) -> Checked<Option<Value>> {
        let (outer, unknown) = (mem::take(&mut self.is_lacking), notes.unknown.len());
        let value = self.place(expression, path, notes)?;
        if mem::replace(&mut self.is_lacking, outer) {
            notes.unknown.truncate(unknown);
            return Ok(None);
        }
        Ok(value)
    }

    fn argument(&mut self, expression: &Expression) -> Checked<Outcome> {
        let mut notes = Resolved::default();
        let value = self.place(expression, "", &mut notes)?;
        Ok(Outcome { value, secret: !notes.no_echo.is_empty() })
    }

    fn attribute(&self, used: &AttributeUse) -> Checked<Value> {
        let Some(mut value) = self.scope.attribute(&used.logical_id, &used.attribute) else { return Ok(Value::Null) };
        cfn_resource_schema::drop_nulls(&mut value);
        cfn_resource_schema::stringify(&mut value);
        if holds_null(&value) {
            return refuse(used.line, format!("{} has no value for {}", used.logical_id, used.attribute));
        }
        Ok(value)
    }

    fn join(&mut self, separator: &str, list: &Expression, secret: &mut bool) -> Checked<Value> {
        let outcome = self.argument(list)?;
        *secret = outcome.secret;
        match &outcome.value {
            Some(Value::Null) => Ok(Value::Null),
            Some(Value::Array(items)) => self.concatenate(items.iter(), separator, "Fn::Join", list.line),
            _ => refuse(list.line, "the second item of Fn::Join must be a list"),
        }
    }

    fn sub(&mut self, variables: &[Expression], pieces: &[Piece], line: usize, secret: &mut bool) -> Checked<Value> {
        let mut outcomes = variables.iter().map(|variable| self.argument(variable)).collect::<Checked<Vec<_>>>()?;
        let mut order = Vec::new();
        for piece in pieces {
            order.push(match piece {
                Piece::Variable(index) => *index,
                Piece::Other(expression) => {
                    outcomes.push(self.argument(expression)?);
                    outcomes.len() - 1
                }
            });
        }
        *secret = order.iter().any(|&index| outcomes[index].secret);
        self.concatenate(order.iter().filter_map(|&index| outcomes[index].value.as_ref()), "", "Fn::Sub", line)
    }

    /// Pays for each part before it is copied. Known parts count even beside unknown ones, so a plan fails early.
    fn concatenate<'v>(
        &mut self,
        parts: impl Iterator<Item = &'v Value>,
        separator: &str,
        function: &str,
        line: usize,
    ) -> Checked<Value> {
        let (mut texts, mut known) = (Vec::new(), true);
        for part in parts {
            self.spend(size(part) + separator.len(), line)?;
            match part {
                Value::String(text) => texts.push(text.as_str()),
                Value::Null => known = false,
                _ => return refuse(line, format!("{function} takes text, and was given a list or a map")),
            }
        }
        if !known {
            return Ok(Value::Null);
        }
        let text = texts.join(separator);
        check_static(&text, line)?;
        Ok(text.into())
    }

    fn spend(&mut self, bytes: usize, line: usize) -> Checked<()> {
        self.spent += bytes;
        if self.spent > BUDGET {
            return refuse(line, format!("the template's values expand to more than {BUDGET} bytes"));
        }
        Ok(())
    }
}

fn holds_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_null),
        Value::Object(map) => map.values().any(holds_null),
        other => other.is_null(),
    }
}

/// Roughly the bytes that a value takes in memory.
fn size(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() + size(value)).sum(),
        _ => 0,
    };
    content + 8
}
