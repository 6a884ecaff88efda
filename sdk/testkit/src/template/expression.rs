//! Compiles a value and its functions, and notes what it refers to.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::node::{Checked, Content, Entry, Node, refuse};

/// What starts a dynamic reference.
pub(super) const DYNAMIC_REFERENCE: &str = "{{resolve:";

/// A pseudo parameter that depends on the stack. `AWS::NoValue` and `AWS::NotificationARNs` (empty) do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pseudo {
    /// `AWS::AccountId`
    AccountId,
    /// `AWS::Partition`
    Partition,
    /// `AWS::Region`
    Region,
    /// `AWS::StackId`
    StackId,
    /// `AWS::StackName`
    StackName,
    /// `AWS::URLSuffix`
    UrlSuffix,
}

/// One `Fn::GetAtt`, or one `${Resource.Attribute}` in `Fn::Sub`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AttributeUse {
    /// The resource that is read.
    pub logical_id: String,
    /// The attribute as written, such as `Arn` or `Endpoint.Port`.
    pub attribute: String,
    /// Where it is used.
    pub line: usize,
}

#[derive(Clone)]
pub(super) struct Expression {
    pub line: usize,
    pub form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    Text(String),
    List(Vec<Expression>),
    Map(Vec<(String, Expression)>),
    NoValue,
    Pseudo(Pseudo),
    Parameter(String),
    PhysicalId(String),
    Attribute(AttributeUse),
    Join { separator: String, list: Box<Expression> },
    Sub { variables: Vec<Expression>, pieces: Vec<Piece> },
}

/// A part of `Fn::Sub`'s text.
#[derive(Clone)]
pub(super) enum Piece {
    /// An index into the function's own variables.
    Variable(usize),
    Other(Expression),
}

/// What a template declares.
pub(super) struct Names<'a> {
    pub parameters: HashSet<&'a str>,
    pub resources: HashSet<&'a str>,
}

/// Compiles the values of one resource or output.
pub(super) struct Compiler<'a> {
    names: &'a Names<'a>,
    pub dependencies: BTreeSet<String>,
    pub attributes: Vec<AttributeUse>,
}

impl<'a> Compiler<'a> {
    pub fn new(names: &'a Names<'a>) -> Self {
        Self { names, dependencies: BTreeSet::new(), attributes: Vec::new() }
    }

    pub fn compile(&mut self, node: &Node) -> Checked<Expression> {
        let line = node.line;
        let form = if node.is_tagged() {
            let Some(tag) = node.tag_name() else {
                return refuse(line, "a tag has no value after it; put quotes around text that starts with !");
            };
            self.function(tag, &Node { tag: None, ..node.clone() }, line)?
        } else {
            match &node.content {
                Content::Scalar { .. } => text(node.expect_value("a value")?, line)?,
                Content::List(items) => {
                    Form::List(items.iter().map(|item| self.compile(item)).collect::<Checked<_>>()?)
                }
                Content::Map(entries) => self.map(entries)?,
            }
        };
        Ok(Expression { line, form })
    }

    fn map(&mut self, entries: &[Entry]) -> Checked<Form> {
        if let [only] = entries
            && (matches!(only.name(), "Ref" | "Condition") || only.name().starts_with("Fn::"))
        {
            return self.function(only.name(), &only.value, only.key.line);
        }
        let fields = entries.iter().map(|entry| {
            let name = entry.key.expect_text("a key")?;
            if name.starts_with("Fn::") {
                return entry.unsupported("beside other keys");
            }
            check_static(name, entry.key.line)?;
            Ok((name.to_owned(), self.compile(&entry.value)?))
        });
        Ok(Form::Map(fields.collect::<Checked<_>>()?))
    }

    fn function(&mut self, name: &str, argument: &Node, line: usize) -> Checked<Form> {
        match name {
            "Ref" | "!Ref" => self.reference(argument.expect_text("Ref's name")?, line),
            "Fn::GetAtt" | "!GetAtt" => self.get_att(argument, line),
            "Fn::Join" | "!Join" => self.join(argument, line),
            "Fn::Sub" | "!Sub" => self.sub(argument, line),
            _ => refuse(
                line,
                format!(
                    "{} is not supported by a local stack, which has Ref, Fn::GetAtt, Fn::Sub and Fn::Join",
                    name.escape_debug()
                ),
            ),
        }
    }

    fn reference(&mut self, name: &str, line: usize) -> Checked<Form> {
        Ok(match name {
            "AWS::AccountId" => Form::Pseudo(Pseudo::AccountId),
            "AWS::Partition" => Form::Pseudo(Pseudo::Partition),
            "AWS::Region" => Form::Pseudo(Pseudo::Region),
            "AWS::StackId" => Form::Pseudo(Pseudo::StackId),
            "AWS::StackName" => Form::Pseudo(Pseudo::StackName),
            "AWS::URLSuffix" => Form::Pseudo(Pseudo::UrlSuffix),
            "AWS::NotificationARNs" => Form::List(Vec::new()),
            "AWS::NoValue" => Form::NoValue,
            _ if self.names.parameters.contains(name) => Form::Parameter(name.into()),
            _ if self.names.resources.contains(name) => {
                self.depend_on(name, line)?;
                Form::PhysicalId(name.into())
            }
            _ => return refuse(line, format!("no parameter, pseudo parameter or resource is named {name:?}")),
        })
    }

    pub fn depend_on(&mut self, logical_id: &str, line: usize) -> Checked<()> {
        if !self.names.resources.contains(logical_id) {
            return refuse(line, format!("no resource is named {logical_id:?}"));
        }
        self.dependencies.insert(logical_id.into());
        Ok(())
    }

    fn get_att(&mut self, argument: &Node, line: usize) -> Checked<Form> {
        let what = "a name in Fn::GetAtt";
        let names = match &argument.content {
            Content::List(_) => match argument.expect_list("Fn::GetAtt's argument")? {
                [resource, attribute] => Some((resource.expect_text(what)?, attribute.expect_text(what)?)),
                _ => None,
            },
            _ => argument.expect_text(what)?.split_once('.'),
        };
        match names {
            Some((resource, attribute)) => self.attribute(resource, attribute, line),
            None => refuse(line, "Fn::GetAtt takes Resource.Attribute or [Resource, Attribute]"),
        }
    }

    fn attribute(&mut self, logical_id: &str, attribute: &str, line: usize) -> Checked<Form> {
        self.depend_on(logical_id, line)?;
        if attribute.is_empty() {
            return refuse(line, format!("the name of {logical_id}'s attribute is missing"));
        }
        let used = AttributeUse { logical_id: logical_id.into(), attribute: attribute.into(), line };
        self.attributes.push(used.clone());
        Ok(Form::Attribute(used))
    }

    fn join(&mut self, argument: &Node, line: usize) -> Checked<Form> {
        let [separator, list] = argument.expect_list("Fn::Join's argument")? else {
            return refuse(line, "Fn::Join takes [separator, list]");
        };
        let separator = separator.expect_value("Fn::Join's separator")?.into();
        Ok(Form::Join { separator, list: Box::new(self.compile(list)?) })
    }

    fn sub(&mut self, argument: &Node, line: usize) -> Checked<Form> {
        let (source, entries) = match &argument.content {
            Content::List(_) => match argument.expect_list("Fn::Sub's argument")? {
                [source, variables] => (source, variables.expect_map("Fn::Sub's second item")?),
                _ => return refuse(line, "Fn::Sub takes text or [text, variables]"),
            },
            _ => (argument, &[][..]),
        };
        let variables = entries.iter().map(|entry| self.compile(&entry.value)).collect::<Checked<_>>()?;
        let indices: HashMap<_, _> = entries.iter().map(Entry::name).zip(0..).collect();
        let line = source.line;
        let other = |form| Piece::Other(Expression { line, form });

        let mut rest = source.expect_text("Fn::Sub's text")?;
        check_static(rest, line)?;
        let mut pieces = Vec::new();
        while let Some((before, opened)) = rest.split_once("${") {
            if let Some(after) = opened.strip_prefix('!') {
                pieces.push(other(Form::Text(format!("{before}${{"))));
                rest = after;
                continue;
            }
            let Some((name, after)) = opened.split_once('}') else { break };
            let name = name.trim();
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:".contains(c)) {
                return refuse(line, "a ${…} in Fn::Sub holds no name; write ${!…} to keep it as text");
            }
            pieces.push(other(Form::Text(before.into())));
            pieces.push(match (indices.get(name), name.split_once('.')) {
                (Some(&index), _) => Piece::Variable(index),
                (None, Some((resource, attribute))) => other(self.attribute(resource, attribute, line)?),
                (None, None) => other(self.reference(name, line)?),
            });
            rest = after;
        }
        pieces.push(other(Form::Text(rest.into())));
        Ok(Form::Sub { variables, pieces })
    }
}

fn text(text: &str, line: usize) -> Checked<Form> {
    check_static(text, line).map(|()| Form::Text(text.into()))
}

pub(super) fn check_static(text: &str, line: usize) -> Checked<()> {
    if text.contains(DYNAMIC_REFERENCE) {
        return refuse(line, "a dynamic reference, {{resolve:…}}, is not supported by a local stack");
    }
    Ok(())
}
