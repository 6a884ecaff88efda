//! What a project takes from an existing resource schema.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::Result;
use cfn_resource_schema::{Action, Pointer, Schema, Trait};
use cfn_resource_testkit::{
    IdentifierKind, Misuse,
    contract::{Inputs, Placeholders},
    read_object,
};
use serde_json::{Value, json};

use super::{assigned, names};
use crate::{generate, output};

pub struct FromSchema {
    schema: Schema,
    generated: generate::Generated,
}

impl FromSchema {
    pub fn read(file: &Path, type_name: Option<&str>) -> Result<Self> {
        let wrong = |problem: String| Misuse(format!("{}: {problem}", file.display()));
        let mut document = read_object(file)?;
        if let Some(type_name) = type_name {
            document["typeName"] = json!(type_name);
        }
        names::type_name(document["typeName"].as_str().unwrap_or_default())
            .map_err(|problem| wrong(format!("typeName: {problem}. --type-name gives it another name")))?;
        let generated = generate::models(&document, None).map_err(|error| wrong(format!("{error:#}")))?;
        if document["handlers"].as_object().is_none_or(|handlers| handlers.is_empty()) {
            document["handlers"] = json!({ "create": {}, "read": {}, "update": {}, "delete": {}, "list": {} });
        }
        Ok(Self { schema: Schema::new(document).map_err(|error| wrong(error.to_string()))?, generated })
    }

    /// `dir` is where the project will be.
    pub fn add_variables(&self, dir: &Path, variables: &mut Value) -> Result<()> {
        let schema = &self.schema;
        let identifier =
            |parts: &Vec<Pointer>| format!("&{:?}", parts.iter().map(Pointer::to_model_path).collect::<Vec<_>>());
        let assigned = assigned::patterns(schema).into_iter().map(|pair| format!("{pair:?}"));
        // Where no model can be drawn, `finish` finds that the empty one does not fit.
        let (create, update) = self.inputs(dir).map_or((json!({}), json!({})), |it| (it.create, it.update));
        let tags = self.tag_property();
        let more = [
            ("type_name", json!(schema.type_name())),
            ("model", json!(self.generated.model)),
            ("model_source", json!(self.generated.source)),
            ("identifiers", json!(schema.identifiers().iter().map(identifier).collect::<Vec<_>>().join(", "))),
            ("assigned", json!(assigned.collect::<Vec<_>>().join(", "))),
            ("has_update", json!(schema.has_handler(Action::Update))),
            ("has_list", json!(schema.has_handler(Action::List))),
            ("tags", json!(tags.map(|name| format!("{name:?}")))),
            ("tags_are_list", json!(tags.is_some_and(|name| schema.resolves(&Pointer::new([name, "*", "Key"]))))),
            ("create_input", json!(serde_json::to_string_pretty(&create)?)),
            ("update_input", json!(serde_json::to_string_pretty(&update)?)),
            ("sample_properties", json!(serde_json::to_string_pretty(&create)?.replace('\n', "\n      "))),
        ];
        more.into_iter().for_each(|(name, value)| variables[name] = value);
        if IdentifierKind::of(schema) == IdentifierKind::Chosen && variables["context"] == false {
            variables["context"] = json!(true);
            output::status(
                "Note",
                "users choose the identifier, so the type keeps a record to tell its own resources from others'. \
                 With `#[cfn(tags)]` or `#[cfn(mark)]` in the model, it can do without",
            );
        }
        Ok(())
    }

    /// Formats the project in `dir`, and removes inputs that the checks would refuse as an author's own.
    pub fn finish(&self, dir: &Path) -> Result<()> {
        let mut rustfmt = Command::new("rustfmt");
        rustfmt.args(["--edition", "2024", "src/main.rs"]).current_dir(dir).stderr(Stdio::null());
        if !rustfmt.status().is_ok_and(|status| status.success()) {
            output::status("Note", "rustfmt did not run; `cargo fmt` will tidy the code");
        }
        if !self.inputs(dir).is_ok_and(|inputs| inputs.literals.is_empty() && self.is_covered_by(&inputs.create)) {
            fs::remove_dir_all(dir.join("inputs"))?;
            output::status(
                "Note",
                "no inputs/: none drawn was full and portable. The checks draw theirs until you add it",
            );
        }
        Ok(())
    }

    /// The first set in the project's files or, while there are none, a drawn one.
    fn inputs(&self, dir: &Path) -> Result<Inputs> {
        let placeholders = Placeholders::new("us-east-1", "123456789012");
        Ok(Inputs::load(&dir.join("inputs"), &self.schema, &placeholders)?.swap_remove(0))
    }

    fn is_covered_by(&self, model: &Value) -> bool {
        let exempt = [Trait::ReadOnly, Trait::Deprecated].map(|kind| self.schema.pointers(kind)).concat();
        let mut names = self.schema.document()["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
        names.all(|name| model.get(name).is_some() || exempt.contains(&Pointer::new([name])))
    }

    /// The top-level property that the model marks with `#[cfn(tags)]`.
    fn tag_property(&self) -> Option<&str> {
        let file = syn::parse_file(&self.generated.source).ok()?;
        let root = file.items.iter().find_map(|item| match item {
            syn::Item::Struct(item) if item.ident == self.generated.model => Some(item),
            _ => None,
        })?;
        let lists = root.fields.iter().flat_map(|field| &field.attrs).filter_map(|it| it.meta.require_list().ok());
        let mut words = lists.filter(|list| list.path.is_ident("cfn")).flat_map(|list| list.tokens.clone());
        let pointer = self.schema.document()["tagging"]["tagProperty"].as_str().unwrap_or("/properties/Tags");
        words.any(|word| word.to_string() == "tags").then(|| pointer.rsplit('/').next())?
    }
}
