//! Everything that is fixed about a resource type, put together once when the process starts.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use cfn_resource_schema::{Action, Change, Meaning, Pointer, Proofs, Schema, SchemaError, Trait};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    Declaration, IdentifierKind, Model,
    dialect::{Dialect, into_object, set_on_list},
    property::{Mark, Marks},
};
use crate::{
    Context, Resource, Role,
    clock::millis,
    context::{self, TABLE_SETTING},
    mark::{self, Carrier},
    resource::{has_list, has_search, has_update},
    tags::Tagging,
};

/// A Create without a store has to wait out the lag inside one invocation.
const LONGEST_LAG_WITHOUT_A_STORE: Duration = Duration::from_secs(30);

/// How a Create comes by a resource that is provably its own.
#[derive(Clone, Copy)]
pub(crate) enum Strategy {
    /// There is no store.
    Unrecorded,
    /// The service has the resource, and the store has an intent before that and a record after.
    Recorded,
    /// The record is the resource.
    RecordFirst,
}

pub(crate) struct Definition {
    pub(crate) schema: Schema,
    pub(crate) identifier: IdentifierKind,
    pub(crate) role: Role,
    pub(crate) strategy: Strategy,
    pub(crate) proofs: Proofs,
    admits_no_proof: bool,
    /// Where resources carry their mark, if they do.
    pub(crate) carrier: Option<Carrier>,
    /// Whether Create and its rollback may have to page through `list` to find a mark.
    pub(crate) lists_marks: bool,
    pub(crate) adopts: bool,
    pub(crate) has_update: bool,
    pub(crate) has_list: bool,
    pub(crate) read_lag: Duration,
    pub(crate) settle_within: Duration,
    /// The write-only parts of the type configuration.
    pub(crate) secret_settings: Vec<Pointer>,
    /// Paths that the service transforms in a way that only the schema's JSONata can tell.
    pub(crate) unsettled: Vec<Pointer>,
    /// Whether the model has an enum with data or a flattened field.
    pub(crate) may_drop_input: bool,
    pub(crate) tagging: Option<Tagging>,
    /// Each with its greatest length.
    pub(crate) generated_names: Vec<(Pointer, usize)>,
    meanings: Vec<(Pointer, Meaning)>,
    declaration: &'static Declaration,
}

/// What depends on the author's types. The rest is then compiled once.
struct Parts {
    declaration: &'static Declaration,
    document: Value,
    marks: Marks,
    settings: Marks,
    role: Role,
    adopts: bool,
    has_update: bool,
    has_list: bool,
    has_search: bool,
    is_idempotent: bool,
    admits_no_proof: bool,
    read_lag: Duration,
    settle_within: Duration,
}

impl Definition {
    pub(crate) fn new<R: Resource>() -> Result<Self, SchemaError> {
        let (mut generator, role) = (generator(), R::Context::ROLE);
        let model = generator.subschema_for::<R::Model>().to_value();
        let configuration = generator.subschema_for::<<R::Model as Model>::Configuration>().to_value();
        let dialect = Dialect::new(generator.take_definitions(false));
        Self::assemble(Parts {
            declaration: const { &R::Model::DECLARATION },
            document: types_document(dialect, model, configuration, role)?,
            marks: Marks::of::<R::Model>(),
            settings: Marks::of::<<R::Model as Model>::Configuration>(),
            role,
            adopts: R::ADOPTS,
            has_update: has_update::<R>(),
            has_list: has_list::<R>(),
            has_search: has_search::<R>(),
            is_idempotent: R::CREATE_IS_IDEMPOTENT,
            admits_no_proof: R::HAS_NO_PROOF,
            read_lag: R::READ_LAG,
            settle_within: R::SETTLE_WITHIN,
        })
    }

    fn assemble(parts: Parts) -> Result<Self, SchemaError> {
        let Parts { declaration, mut document, mut marks, settings, role, adopts, has_update, has_list, .. } = parts;
        check_roles(declaration, role)?;
        if role == Role::None && parts.read_lag > LONGEST_LAG_WITHOUT_A_STORE {
            return Err(SchemaError::new("a `READ_LAG` of over 30 seconds needs a context, such as `KnownNames`"));
        }
        if adopts && role != Role::Hint {
            return Err(SchemaError::new(
                "adoption is kept on record, so it needs a hint context such as `KnownNames`",
            ));
        }
        let listed = declaration.pointers.iter();
        marks.found.extend(listed.map(|(kind, path)| (Pointer::new(path.iter().copied()), Mark::Trait(*kind))));
        if let Some(pointer) = &marks.endless {
            return Err(SchemaError::new(format!(
                "{pointer} is in a type that contains itself, and a schema cannot list a path for every depth; \
                 mark the property that holds the recursive part instead"
            )));
        }

        if document.get("description").is_none() {
            document["description"] = json!(declaration.type_name);
        }
        document["typeName"] = json!(declaration.type_name);
        add_identifiers(&mut document, declaration);
        let written = |action| match action {
            Action::Update => has_update,
            Action::List => has_list || role == Role::Truth,
            _ => true,
        };
        let tagging = tagging(&marks)?;
        let carrier = carrier(&marks, tagging.as_ref(), role)?;
        // With no name to look under, only a listing leads to a mark.
        let is_nameless = declaration.identifier == IdentifierKind::Assigned && declaration.identifiers.len() == 1;
        let lists_marks = carrier.is_some() && has_list && (is_nameless || !generated(&marks).is_empty());
        document["handlers"] = handlers(declaration, role, written, lists_marks, &document["handlers"])?;
        let meanings = apply_marks(&mut document, &marks)?;
        if let Some(Tagging { property, .. }) = &tagging {
            let is_create_only =
                marked(&marks, |mark| matches!(mark, Mark::Trait(Trait::CreateOnly))).contains(property);
            document["tagging"] = json!({
                "taggable": true,
                "tagOnCreate": true,
                "tagUpdatable": has_update && !is_create_only,
                "cloudFormationSystemTags": false,
                "tagProperty": property.to_string(),
                "permissions": declaration.tag_permissions,
            });
        }
        let generated_names = generated(&marks);
        generated_names.iter().try_for_each(|(pointer, _)| check_single(pointer))?;

        let mut schema = Schema::new(document)?;
        let named = marks.found.iter().map(|(pointer, _)| pointer);
        if let Some(pointer) = named.chain(schema.identifiers().iter().flatten()).find(|it| !schema.resolves(it)) {
            return Err(SchemaError::new(format!(
                "{pointer} is marked, but `schemars` gives the model no such property"
            )));
        }
        meanings.iter().for_each(|(pointer, meaning)| schema.set_meaning(pointer, meaning));

        let transforms = schema.document()["propertyTransform"].as_object().into_iter().flat_map(Map::keys);
        let transformed: Vec<Pointer> = transforms.filter_map(|pointer| pointer.parse().ok()).collect();
        Ok(Self {
            schema,
            identifier: declaration.identifier,
            role,
            strategy: match role {
                Role::None => Strategy::Unrecorded,
                Role::Hint => Strategy::Recorded,
                Role::Truth => Strategy::RecordFirst,
            },
            proofs: Proofs {
                token: parts.is_idempotent,
                mark: carrier.is_some() && (!is_nameless || has_list),
                record: role != Role::None,
                search: parts.has_search,
            },
            admits_no_proof: parts.admits_no_proof,
            carrier,
            lists_marks,
            adopts,
            has_update,
            has_list,
            read_lag: parts.read_lag,
            settle_within: parts.settle_within,
            may_drop_input: marks.may_drop_input,
            tagging,
            generated_names,
            secret_settings: marked(&settings, |mark| matches!(mark, Mark::Trait(Trait::WriteOnly))),
            unsettled: transformed.into_iter().filter(|path| !meanings.iter().any(|(own, _)| own == path)).collect(),
            meanings,
            declaration,
        })
    }

    /// Removes the mark from what a handler read.
    pub(crate) fn take_mark(&self, model: &mut Value) -> Option<mark::Mark> {
        self.carrier.as_ref()?.take(model)
    }

    /// A key that is never compared would never be applied.
    pub(crate) fn refuse_ignored_keys(&self, input: &Value) -> crate::Result<()> {
        for (pointer, meaning) in &self.meanings {
            let Meaning::IgnoredKeys(prefix) = meaning else { continue };
            let mut keys = pointer.select(input).into_iter().filter_map(Value::as_object).flat_map(Map::keys);
            if let Some(key) = keys.find(|key| key.starts_with(prefix)) {
                let path = pointer.to_model_path();
                return Err(crate::Error::invalid(format!(
                    "the property {path} has the key {key}, which the service manages"
                )));
            }
        }
        Ok(())
    }

    /// Whether the tag plan, and not the comparison, answers for this change.
    pub(crate) fn is_about_tags(&self, change: &Change) -> bool {
        self.tagging.as_ref().is_some_and(|tagging| tagging.governs(&Pointer::in_model(&change.path.to_string())))
    }

    /// What tools need to know about the type.
    pub(crate) fn describe(&self) -> Result<Value, SchemaError> {
        self.schema.check_patterns()?;
        let meanings = self.meanings.iter().map(|(pointer, meaning)| {
            // A function cannot leave the process, so tools learn only that there is one.
            json!({ "pointer": pointer.to_string(), "meaning": serde_json::to_value(meaning).unwrap_or(json!("normalized")) })
        });
        let Declaration { handlers, tag_permissions, .. } = self.declaration;
        let declared: BTreeSet<_> = handlers.iter().flat_map(|it| it.permissions).chain(*tag_permissions).collect();
        let context: BTreeSet<_> = Action::ALL.into_iter().flat_map(|it| context::permissions(self.role, it)).collect();
        Ok(json!({
            "schema": self.schema.document(),
            "identifier": self.identifier,
            "context": self.role,
            "proofs": self.proofs,
            "admitsNoProof": self.admits_no_proof,
            "readLagMs": millis(self.read_lag),
            "permissions": { "declared": declared, "context": context },
            "customResource": cfg!(feature = "custom-resource"),
            "meanings": meanings.collect::<Vec<_>>(),
        }))
    }
}

fn marked(marks: &Marks, is_wanted: fn(&Mark) -> bool) -> Vec<Pointer> {
    marks.found.iter().filter(|(_, mark)| is_wanted(mark)).map(|(pointer, _)| pointer.clone()).collect()
}

fn tagging(marks: &Marks) -> Result<Option<Tagging>, SchemaError> {
    let mut lifted = Vec::new();
    let mut ignored = Vec::new();
    let properties = marked(marks, |mark| matches!(mark, Mark::Tags));
    for (pointer, mark) in &marks.found {
        match mark {
            Mark::FromTag(key) => lifted.push((pointer.clone(), *key)),
            Mark::IgnoredKeys(prefix) if properties.contains(pointer) => ignored.push(*prefix),
            _ => {}
        }
    }
    properties.iter().chain(lifted.iter().map(|(pointer, _)| pointer)).try_for_each(check_single)?;
    match &properties[..] {
        [] if lifted.is_empty() => Ok(None),
        [property] => Ok(Some(Tagging { property: property.clone(), ignored, lifted })),
        _ => Err(SchemaError::new("tags need exactly one property marked `#[cfn(tags)]`")),
    }
}

/// A text property that is named for it, or else the tags. A resource that is its record needs no mark.
fn carrier(marks: &Marks, tagging: Option<&Tagging>, role: Role) -> Result<Option<Carrier>, SchemaError> {
    match &marked(marks, |mark| matches!(mark, Mark::Carrier))[..] {
        [] => {
            let tagging = tagging.filter(|tagging| role != Role::Truth && !tagging.is_managed(mark::KEY));
            Ok(tagging.map(|tagging| Carrier::Tags(tagging.property.clone())))
        }
        [_] if role == Role::Truth => Err(SchemaError::new("a context that is the truth needs no `#[cfn(mark)]`")),
        [property] => check_single(property).map(|()| Some(Carrier::Text(property.clone()))),
        _ => Err(SchemaError::new("only one property can be marked `#[cfn(mark)]`")),
    }
}

/// The properties that get a generated name, each with its greatest length.
fn generated(marks: &Marks) -> Vec<(Pointer, usize)> {
    let generated = marks.found.iter().filter_map(|(pointer, mark)| match mark {
        Mark::GeneratedName(length) => Some((pointer.clone(), *length)),
        _ => None,
    });
    generated.collect()
}

fn check_single(pointer: &Pointer) -> Result<(), SchemaError> {
    match pointer.segments().iter().any(|segment| segment == "*") {
        true => Err(SchemaError::new(format!("{pointer} is inside a list or a map, where its mark cannot be"))),
        false => Ok(()),
    }
}

fn check_roles(declaration: &Declaration, role: Role) -> Result<(), SchemaError> {
    let problem = match (declaration.identifier, role) {
        (IdentifierKind::Minted, Role::None | Role::Hint) => {
            "a minted identifier needs a context whose role is `Role::Truth`"
        }
        (IdentifierKind::Assigned, Role::Truth) => {
            "a context that is the truth is saved before anything is made, so the identifier must be minted or chosen"
        }
        (_, Role::Truth) if declaration.identifiers.len() > 1 => {
            "a context that is the truth is found by the primary identifier alone; remove `additional_id`"
        }
        _ => return Ok(()),
    };
    Err(SchemaError::new(problem))
}

fn generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/definitions".into()).into_generator()
}

/// The part of the schema that `schemars` knows: properties, definitions and the type configuration.
fn types_document(mut dialect: Dialect, model: Value, configuration: Value, role: Role) -> Result<Value, SchemaError> {
    let mut document = dialect.top_level(model)?;
    document.remove("title");
    let untagged =
        json!({ "taggable": false, "tagOnCreate": false, "tagUpdatable": false, "cloudFormationSystemTags": false });
    document.entry("tagging").or_insert(untagged);

    let mut configuration =
        if configuration["type"] == "null" { json!({}) } else { dialect.top_level(configuration)?.into() };
    if role != Role::None {
        configuration["properties"][TABLE_SETTING] = context::table_setting_schema();
    }
    if configuration.get("properties").is_some() {
        configuration["additionalProperties"] = json!(false);
        document.insert("typeConfiguration".into(), configuration);
    }
    let definitions = dialect.into_definitions();
    if !definitions.is_empty() {
        document.insert("definitions".into(), definitions.into());
    }
    Ok(document.into())
}

fn add_identifiers(document: &mut Value, declaration: &Declaration) {
    let pointers =
        |paths: &&[&[&str]]| paths.iter().map(|path| Pointer::new(path.iter().copied()).to_string()).collect::<Value>();
    let mut identifiers = declaration.identifiers.iter().map(pointers);
    document["primaryIdentifier"] = identifiers.next().unwrap_or_default();
    if identifiers.len() > 0 {
        document["additionalIdentifiers"] = identifiers.collect();
    }
}

fn handlers(
    declaration: &Declaration,
    role: Role,
    written: impl Fn(Action) -> bool,
    lists_marks: bool,
    extended: &Value,
) -> Result<Value, SchemaError> {
    let declared = |action: Action| &declaration.handlers[action as usize];
    let mut handlers = Map::new();
    for action in Action::ALL {
        if !written(action) {
            if !declared(action).permissions.is_empty() {
                return Err(SchemaError::new(format!(
                    "the model has permissions for `{}`, but no such handler",
                    action.name()
                )));
            }
            continue;
        }
        // The lifecycle calls Read around every change, Update to finish an interrupted Create, and List to find a mark.
        let also_runs: &[Action] = match action {
            Action::Create if lists_marks => &[Action::Read, Action::Update, Action::List],
            Action::Delete if lists_marks => &[Action::Read, Action::List],
            Action::Create => &[Action::Read, Action::Update],
            Action::Update | Action::Delete => &[Action::Read],
            Action::Read | Action::List => &[],
        };
        let own = also_runs.iter().chain([&action]).flat_map(|action| declared(*action).permissions);
        let tags = declaration.tag_permissions.iter().filter(|_| matches!(action, Action::Create | Action::Update));
        let permissions: BTreeSet<&str> = own.chain(tags).chain(context::permissions(role, action)).copied().collect();
        let mut handler = Value::from(into_object(extended[action.name()].clone()));
        handler["permissions"] = json!(permissions);
        if let Some(minutes) = declared(action).timeout_minutes {
            handler["timeoutInMinutes"] = json!(minutes);
        }
        handlers.insert(action.name().into(), handler);
    }
    Ok(handlers.into())
}

/// Writes the marks that a schema can express, and returns the others.
fn apply_marks(document: &mut Value, marks: &Marks) -> Result<Vec<(Pointer, Meaning)>, SchemaError> {
    let mut lists: BTreeMap<Trait, BTreeSet<String>> = BTreeMap::new();
    let mut meanings = Vec::new();
    for (pointer, mark) in &marks.found {
        let mut set = |keyword: &str, value: Value| match set_on_list(document, "", pointer.segments(), keyword, &value)
        {
            true => Ok(()),
            false => Err(SchemaError::new(format!("{pointer} is marked as a list, but its schema is not one"))),
        };
        match mark {
            Mark::Trait(kind) => drop(lists.entry(*kind).or_default().insert(pointer.to_string())),
            Mark::Unordered => set("insertionOrder", json!(false))?,
            Mark::AttributeList => set("arrayType", json!("AttributeList"))?,
            Mark::Meaning(meaning) => meanings.push((pointer.clone(), meaning.clone())),
            Mark::IgnoredKeys(prefix) => meanings.push((pointer.clone(), Meaning::IgnoredKeys((*prefix).into()))),
            Mark::Tags => {
                // Tags in map shape are no list, and need nothing.
                set("insertionOrder", json!(false)).ok();
                meanings.push((pointer.clone(), Meaning::EmptyIsAbsent));
            }
            // A text that is only a mark reads as none.
            Mark::Carrier => meanings.push((pointer.clone(), Meaning::EmptyIsAbsent)),
            Mark::FromTag(_) | Mark::GeneratedName(_) => {}
            Mark::Transform(expression) => document["propertyTransform"][pointer.to_string()] = json!(expression),
        }
    }
    lists.into_iter().for_each(|(kind, pointers)| document[kind.keyword()] = json!(pointers));
    Ok(meanings)
}
