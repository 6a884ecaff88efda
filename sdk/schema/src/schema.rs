//! A resource schema, and the questions that it answers.

use std::{fmt, time::Duration};

use serde_json::{Map, Value};

use crate::{
    Action, Change, Identifier, Meaning, Path, Pointer, Violation,
    coerce::{coerce, drop_nulls},
    compare::{Comparison, Mask},
    identifier::is_nested,
    node::{ANY, NodeId, Nodes},
    path::Trail,
    validate::{Rules, Validator},
};

const DEFAULT_TIMEOUT_MINUTES: u64 = 120;

/// Why a document cannot serve as a resource schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError(String);

impl SchemaError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SchemaError {}

/// What a schema's pointer lists can say about a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trait {
    /// Only the handler sets it.
    ReadOnly,
    /// It is accepted and never returned.
    WriteOnly,
    /// Changing it replaces the resource.
    CreateOnly,
    /// Changing it may replace the resource.
    ConditionalCreateOnly,
    /// It is still accepted, and perhaps ignored.
    Deprecated,
}

impl Trait {
    /// Every trait.
    pub const ALL: [Self; 5] =
        [Self::ReadOnly, Self::WriteOnly, Self::CreateOnly, Self::ConditionalCreateOnly, Self::Deprecated];

    /// The schema keyword that lists the properties with this trait.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::ReadOnly => "readOnlyProperties",
            Self::WriteOnly => "writeOnlyProperties",
            Self::CreateOnly => "createOnlyProperties",
            Self::ConditionalCreateOnly => "conditionalCreateOnlyProperties",
            Self::Deprecated => "deprecatedProperties",
        }
    }
}

/// A resource schema, compiled.
#[derive(Clone, Debug)]
pub struct Schema {
    document: Value,
    nodes: Nodes,
    root: NodeId,
    configuration: NodeId,
    identifiers: Vec<Vec<Pointer>>,
    pointers: Vec<Vec<Pointer>>,
    /// What a user does not choose.
    not_chosen: Mask,
    /// What Read is not expected to repeat.
    not_repeated: Mask,
}

impl Schema {
    /// Compiles a resource schema. This checks only what it needs in order to work.
    pub fn new(document: Value) -> Result<Self, SchemaError> {
        if !document["typeName"].is_string() {
            return Err(SchemaError::new("the schema has no `typeName`"));
        }
        let additional = document["additionalIdentifiers"].as_array().into_iter().flatten();
        let identifiers: Vec<Vec<Pointer>> = std::iter::once(&document["primaryIdentifier"])
            .chain(additional)
            .map(pointer_list)
            .collect::<Result<_, _>>()?;
        if identifiers.iter().any(Vec::is_empty) {
            return Err(SchemaError::new("`primaryIdentifier` is missing, or an identifier is empty"));
        }
        let pointers: Vec<Vec<Pointer>> =
            Trait::ALL.iter().map(|kind| pointer_list(&document[kind.keyword()])).collect::<Result<_, _>>()?;
        let mask = |kinds: &[Trait]| Mask::new(kinds.iter().flat_map(|kind| &pointers[*kind as usize]));
        let not_chosen = mask(&[Trait::ReadOnly]);
        let not_repeated = mask(&[Trait::ReadOnly, Trait::WriteOnly, Trait::Deprecated]);
        let (nodes, [root, configuration]) = Nodes::compile(&document, [&document, &document["typeConfiguration"]])?;
        Ok(Self { document, nodes, root, configuration, identifiers, pointers, not_chosen, not_repeated })
    }

    /// Compiles every pattern now, which otherwise happens on first use.
    pub fn check_patterns(&self) -> Result<(), SchemaError> {
        self.nodes.patterns().try_for_each(|pattern| match pattern.compile() {
            Ok(_) => Ok(()),
            Err(why) => Err(SchemaError::new(format!("the pattern {} is not valid: {why}", pattern.source))),
        })
    }

    /// The schema as JSON.
    pub fn document(&self) -> &Value {
        &self.document
    }

    /// The type's name, such as `Example::SSM::SecureParameter`.
    pub fn type_name(&self) -> &str {
        self.document["typeName"].as_str().unwrap_or_default()
    }

    /// The name of the schema's file without `.json`, such as `example-ssm-secureparameter`.
    pub fn file_stem(&self) -> String {
        self.type_name().to_lowercase().replace("::", "-")
    }

    /// Whether the type declares a handler for `action`.
    pub fn has_handler(&self, action: Action) -> bool {
        self.document["handlers"][action.name()].is_object()
    }

    /// The IAM actions that a handler declares.
    pub fn permissions(&self, action: Action) -> Vec<&str> {
        let declared = self.document["handlers"][action.name()]["permissions"].as_array();
        declared.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// How long a whole operation may take.
    pub fn timeout(&self, action: Action) -> Duration {
        let minutes = self.document["handlers"][action.name()]["timeoutInMinutes"].as_u64();
        Duration::from_secs(minutes.unwrap_or(DEFAULT_TIMEOUT_MINUTES).saturating_mul(60))
    }

    /// Whether a replacement deletes the old resource first, because two cannot exist at once.
    pub fn deletes_before_replacing(&self) -> bool {
        self.document()["replacementStrategy"] == "delete_then_create"
    }

    /// The properties that have a trait.
    pub fn pointers(&self, kind: Trait) -> &[Pointer] {
        &self.pointers[kind as usize]
    }

    /// Whether a model can have a value at `pointer`.
    pub fn resolves(&self, pointer: &Pointer) -> bool {
        !self.nodes.resolve(self.root, pointer.segments()).is_empty()
    }

    /// The schema's `default` for the property at `pointer`.
    pub fn default_at(&self, pointer: &Pointer) -> Option<&Value> {
        self.nodes.resolve(self.root, pointer.segments()).into_iter().find_map(|id| self.nodes.default_of(id))
    }

    /// Whether the schema says what a resource has at `path` when its template leaves that out: a default, or nothing.
    pub fn knows_default(&self, path: &Path) -> bool {
        let nodes = self.nodes.resolve(self.root, Pointer::in_model(&path.to_string()).segments());
        let is_none = |id: NodeId| self.nodes[id].meanings.iter().any(|it| matches!(it, Meaning::EmptyIsAbsent));
        nodes.into_iter().any(|id| self.nodes.default_of(id).is_some() || is_none(id))
    }

    /// Removes the values that have a trait.
    pub fn strip(&self, kind: Trait, model: &mut Value) {
        self.pointers(kind).iter().for_each(|pointer| pointer.remove(model));
    }

    /// The properties of each identifier, the primary one first.
    pub fn identifiers(&self) -> &[Vec<Pointer>] {
        &self.identifiers
    }

    /// The primary identifier of `model`, if it has every part.
    pub fn identify(&self, model: &Value) -> Option<Identifier> {
        self.identify_by(0, model)
    }

    /// The identifier at `index` of [`Self::identifiers`], if `model` has every part. An empty string is no part.
    pub fn identify_by(&self, index: usize, model: &Value) -> Option<Identifier> {
        let part =
            |pointer: &Pointer| pointer.select(model).pop().filter(|part| !part.is_null() && *part != "").cloned();
        Some(Identifier { index, parts: self.identifiers.get(index)?.iter().map(part).collect::<Option<_>>()? })
    }

    /// The primary identifier that [`Identifier::to_physical_id`] spells as `text`.
    pub fn parse_physical_id(&self, text: &str) -> Option<Identifier> {
        let count = self.identifiers().first()?.len();
        let parts: Vec<Value> = match count {
            1 => vec![self.nested_part(text).unwrap_or_else(|| text.into())],
            _ => serde_json::from_str(text).unwrap_or_else(|_| text.split('|').map(Value::from).collect()),
        };
        let mut model = (parts.len() == count).then(|| self.model_of(&Identifier { index: 0, parts }))?;
        self.coerce(&mut model);
        self.identify(&model)
    }

    /// The list or object that `text` spells, where the identifier's one part can be that and cannot be `text` itself.
    fn nested_part(&self, text: &str) -> Option<Value> {
        let fits = |part| self.validate_output(&self.model_of(&Identifier { index: 0, parts: vec![part] })).is_ok();
        serde_json::from_str(text).ok().filter(|part| is_nested(part) && !fits(text.into()) && fits(part.clone()))
    }

    /// The additional identifiers that `model` has.
    pub fn additional_identifiers(&self, model: &Value) -> Vec<Identifier> {
        (1..self.identifiers.len()).filter_map(|index| self.identify_by(index, model)).collect()
    }

    /// Writes an identifier into `model`.
    pub fn set_identifier(&self, identifier: &Identifier, model: &mut Value) {
        let pointers = self.identifiers.get(identifier.index).into_iter().flatten();
        pointers.zip(&identifier.parts).for_each(|(pointer, part)| pointer.set(model, part.clone()));
    }

    /// The model that has this identifier and nothing else.
    pub fn model_of(&self, identifier: &Identifier) -> Value {
        let mut model = Value::Object(Map::new());
        self.set_identifier(identifier, &mut model);
        model
    }

    /// Gives scalars the types that the schema asks for, and drops null properties. A null model becomes `{}`.
    pub fn coerce(&self, model: &mut Value) {
        self.coerce_from(self.root, model);
    }

    /// As [`Self::coerce`], for the type configuration.
    pub fn coerce_configuration(&self, configuration: &mut Value) {
        self.coerce_from(self.configuration, configuration);
    }

    fn coerce_from(&self, root: NodeId, value: &mut Value) {
        if value.is_null() {
            *value = Value::Object(Map::new());
        }
        drop_nulls(value);
        coerce(&Validator::new(&self.nodes), root, value);
    }

    /// Checks a coerced Create or Update input against every rule.
    pub fn validate_input(&self, model: &Value) -> Result<(), Violation> {
        self.validate(self.root, model, Rules::Input).map_err(|violation| self.conceal(violation))
    }

    /// As [`Self::validate_input`] for an object, with the required properties at `promised` still to be supplied.
    pub fn validate_input_without(&self, model: &Value, promised: &[Path]) -> Result<(), Violation> {
        let checked = Validator::promised(&self.nodes, promised).check(self.root, model, Rules::Input, &Trail::Root);
        checked.map_err(|violation| self.conceal(violation))
    }

    /// Checks a returned model, which may lack required properties.
    pub fn validate_output(&self, model: &Value) -> Result<(), Violation> {
        self.validate(self.root, model, Rules::Output).map_err(|violation| self.conceal(violation))
    }

    /// Checks a coerced type configuration.
    pub fn validate_configuration(&self, configuration: &Value) -> Result<(), Violation> {
        self.validate(self.configuration, configuration, Rules::Input)
    }

    fn validate(&self, root: NodeId, value: &Value, rules: Rules) -> Result<(), Violation> {
        if !value.is_object() {
            return Err(Violation { path: Trail::Root.path(), rule: "must be an object".into() });
        }
        Validator::new(&self.nodes).check(root, value, rules, &Trail::Root)
    }

    /// Inside a write-only value, a key that the schema does not name is part of the secret.
    fn conceal(&self, mut violation: Violation) -> Violation {
        if let Some(secret) = self.pointers(Trait::WriteOnly).iter().find(|pointer| pointer.covers(&violation.path)) {
            for step in violation.path.0.iter_mut().skip(secret.segments().len()) {
                if let crate::Step::Key(key) = step
                    && !self.nodes.declares(key)
                {
                    *key = "*".into();
                }
            }
        }
        violation
    }

    /// Makes comparisons read the property at `pointer` by a meaning, and not by its spelling.
    pub fn set_meaning(&mut self, pointer: &Pointer, meaning: &Meaning) {
        for id in self.nodes.resolve(self.root, pointer.segments()).into_iter().filter(|id| *id != ANY) {
            // A shared definition is reached by many pointers, and a normaliser must run once.
            if !self.nodes[id].meanings.iter().any(|set| set.is_same_kind(meaning)) {
                self.nodes[id].meanings.push(meaning.clone());
            }
        }
    }

    /// How two models that a user wrote differ in meaning. Read-only values are left out.
    pub fn changes(&self, old: &Value, new: &Value) -> Vec<Change> {
        Comparison::exact(&self.nodes).run(self.root, &self.not_chosen, old, new)
    }

    /// Where a Read's result falls short of what was asked. `old` is what was asked, and `new` what was observed.
    ///
    /// Properties that were not asked for may have any value, and write-only ones are not expected back.
    pub fn unmet(&self, asked: &Value, observed: &Value) -> Vec<Change> {
        Comparison::fulfilment(&self.nodes).run(self.root, &self.not_repeated, asked, observed)
    }

    /// As [`Self::unmet`], seen as work to do: `old` is what was observed, and `new` what was asked.
    pub fn to_do(&self, observed: &Value, asked: &Value) -> Vec<Change> {
        let unmet =
            Comparison::fulfilment(&self.nodes).by_old_index().run(self.root, &self.not_repeated, asked, observed);
        unmet.into_iter().map(|Change { path, old, new }| Change { path, old: new, new: old }).collect()
    }

    /// The first of `changes` that touches a property with this trait, with that property's pointer.
    pub fn touching<'c>(&self, kind: Trait, changes: &'c [Change]) -> Option<(&Pointer, &'c Change)> {
        let touched =
            |change| Some((self.pointers(kind).iter().find(|pointer| Change::touches(change, pointer))?, change));
        changes.iter().find_map(touched)
    }

    /// Adds to `asked` what only `observed` has: defaults and read-only values. What was asked keeps its spelling.
    pub fn complete(&self, asked: &mut Value, observed: Value) {
        Comparison::fulfilment(&self.nodes).complete(self.root, asked, observed);
    }
}

fn pointer_list(list: &Value) -> Result<Vec<Pointer>, SchemaError> {
    list.as_array().into_iter().flatten().map(|pointer| pointer.as_str().unwrap_or_default().parse()).collect()
}
