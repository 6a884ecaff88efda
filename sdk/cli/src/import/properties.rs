//! Turns what Read gave into what a template says.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use cfn_resource_schema::{Path, Pointer, Schema, Step, Trait, Violation};
use cfn_resource_testkit::template::{DeletionPolicy, Document};
use serde_json::{Value, json};

/// AWS keeps tag keys with this prefix for itself.
const SYSTEM_PREFIX: &str = "aws:";

/// A resource's properties: valid as Create's input, once its secrets are supplied.
pub struct Properties {
    pub known: Value,
    pub secrets: Vec<Secret>,
}

/// A required write-only value, which Read cannot give.
pub struct Secret {
    pub path: Path,
    pub is_list: bool,
}

impl Properties {
    /// Fails with the reason if no template can describe the resource.
    pub fn of(schema: &Schema, model: &Value, stack_tags: &BTreeMap<String, String>) -> Result<Self> {
        let mut known = model.clone();
        schema.strip(Trait::ReadOnly, &mut known);
        schema.strip(Trait::WriteOnly, &mut known);
        remove_foreign_tags(schema, &mut known, stack_tags);
        // A trial, so that one resource that cannot be written does not stop the others.
        let trial = Document::empty().add_resource("it", schema.type_name(), DeletionPolicy::Retain, &known, &[]);
        // As text, since this is no wrong call.
        trial.map_err(|error| anyhow!("{error}"))?;
        let mut properties = Self { known, secrets: Vec::new() };
        properties.find_secrets(schema)?;
        Ok(properties)
    }

    /// Lets the schema name what is missing, until nothing is.
    fn find_secrets(&mut self, schema: &Schema) -> Result<()> {
        // Objects that are there only to hold a secret.
        let mut holders: Vec<Path> = Vec::new();
        loop {
            let promised: Vec<Path> = self.secrets.iter().map(|secret| secret.path.clone()).collect();
            let Err(violation) = schema.validate_input_without(&self.known, &promised) else { break };
            let path = violation.path.clone();
            let is_new = !promised.contains(&path) && !holders.contains(&path);
            let is_missing = is_new && self.known.pointer(&path.to_string()).is_none();
            let write_only = schema.pointers(Trait::WriteOnly);
            let is_secret = write_only.iter().any(|pointer| pointer.covers(&path));
            let leads_to_secret = write_only.iter().any(|pointer| leads_to(&path, pointer));
            ensure!(is_missing && (is_secret || leads_to_secret), "as Read shows it, {violation}");
            match self.shape_at(schema, &path) {
                Shape::Object => {
                    insert(&mut self.known, &path, json!({}));
                    holders.push(path);
                }
                Shape::Scalar if is_secret => self.secrets.push(Secret { path, is_list: false }),
                Shape::ListOfScalars if is_secret => self.secrets.push(Secret { path, is_list: true }),
                _ => return Err(beyond_parameters(&path)),
            }
        }
        // An empty object would be a value of our own invention, which an update would write to the resource.
        let holds_secret = |holder: &Path| self.secrets.iter().any(|it| it.path.steps().starts_with(holder.steps()));
        holders.iter().find(|holder| !holds_secret(holder)).map_or(Ok(()), |empty| Err(beyond_parameters(empty)))
    }

    fn shape_at(&self, schema: &Schema, path: &Path) -> Shape {
        let has_inside = |depth| schema.resolves(&Pointer::in_model(&format!("{path}{}", "/*".repeat(depth))));
        let takes = |value: Value| {
            let mut model = self.known.clone();
            insert(&mut model, path, value);
            !matches!(schema.validate_output(&model), Err(Violation { rule, .. }) if rule.starts_with("must be "))
        };
        if !has_inside(1) || takes(json!("")) {
            Shape::Scalar
        } else if takes(json!({})) {
            Shape::Object
        } else if has_inside(2) {
            Shape::ListOfContainers
        } else {
            Shape::ListOfScalars
        }
    }
}

enum Shape {
    Scalar,
    Object,
    ListOfScalars,
    ListOfContainers,
}

fn beyond_parameters(path: &Path) -> anyhow::Error {
    anyhow!("{path} is required, Read does not show it, and a parameter cannot hold it")
}

/// Whether `pointer` names something inside the value at `path`.
fn leads_to(path: &Path, pointer: &Pointer) -> bool {
    pointer.segments().get(..path.steps().len()).is_some_and(|start| Pointer::new(start).covers(path))
}

/// Sets a property of an object that `model` has.
fn insert(model: &mut Value, path: &Path, value: Value) {
    let pointer = path.to_string();
    let parent = pointer.rsplit_once('/').and_then(|(parent, _)| model.pointer_mut(parent));
    if let (Some(Value::Object(parent)), Some(Step::Key(key))) = (parent, path.steps().last()) {
        parent.insert(key.clone(), value);
    }
}

/// Removes AWS's own tags, and those that the stack sets anyway.
fn remove_foreign_tags(schema: &Schema, model: &mut Value, stack_tags: &BTreeMap<String, String>) {
    let tagging = &schema.document()["tagging"];
    let Ok(property) = tagging["tagProperty"].as_str().unwrap_or("/properties/Tags").parse::<Pointer>() else { return };
    let is_own = |key: &str, value: &Value| {
        let is_the_stacks =
            tagging["taggable"] != false && stack_tags.get(key).is_some_and(|set| value == set.as_str());
        !key.starts_with(SYSTEM_PREFIX) && !is_the_stacks
    };
    let left = match model.pointer_mut(&property.to_model_path()) {
        Some(Value::Array(tags)) if !tags.is_empty() => {
            tags.retain(|tag| tag["Key"].as_str().is_none_or(|key| is_own(key, &tag["Value"])));
            tags.len()
        }
        Some(Value::Object(tags)) if !tags.is_empty() => {
            tags.retain(|key, value| is_own(key, value));
            tags.len()
        }
        _ => return,
    };
    if left == 0 {
        property.remove(model);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(required: &[&str]) -> Schema {
        let text = json!({ "type": "string", "minLength": 3 });
        let login = json!({
            "type": "object",
            "properties": { "Name": text, "Password": text, "Arn": text },
            "required": ["Password"],
        });
        let document = json!({
            "typeName": "Example::Test::Cluster",
            "properties": {
                "Id": text, "Hint": text, "Admin": login, "Root": login, "Policy": { "type": "object" },
                "Blob": { "type": "object" }, "Tags": { "type": "array" },
                "Users": { "type": "array", "items": login },
                "Vault": { "type": "array", "items": login },
                "Keys": { "type": "array", "items": text, "minItems": 1 },
            },
            "required": required,
            "primaryIdentifier": ["/properties/Id"],
            "readOnlyProperties": ["/properties/Id", "/properties/Users/*/Arn"],
            "writeOnlyProperties": (["Hint", "Admin/Password", "Root", "Users/*/Password", "Keys", "Blob", "Vault"]
                .map(|path| format!("/properties/{path}"))),
        });
        Schema::new(document).unwrap()
    }

    #[test]
    fn only_required_secrets_become_parameters_at_any_depth() {
        let tags = [("aws:x", "1"), ("team", "a"), ("stage", "own")].map(|(k, v)| json!({ "Key": k, "Value": v }));
        let model =
            json!({ "Id": "id-1", "Users": [{ "Name": "ann", "Arn": "arn" }, { "Name": "bob" }], "Tags": tags });
        let stack_tags = [("team".into(), "a".into()), ("stage".into(), "other".into())].into();
        let properties = Properties::of(&schema(&["Admin", "Root", "Keys"]), &model, &stack_tags).unwrap();
        let mut secrets: Vec<_> = properties.secrets.iter().map(|it| (it.path.to_string(), it.is_list)).collect();
        secrets.sort();
        let expected = ["/Admin/Password", "/Keys", "/Root/Password", "/Users/0/Password", "/Users/1/Password"];
        assert_eq!(secrets, expected.map(|path| (path.to_owned(), path == "/Keys")));
        let users = json!([{ "Name": "ann" }, { "Name": "bob" }]);
        assert_eq!(properties.known, json!({ "Admin": {}, "Root": {}, "Users": users, "Tags": [tags[2]] }));
    }

    #[test]
    fn what_a_template_cannot_say_is_refused() {
        for (required, model, reason) in [
            (&["Blob"][..], json!({}), "/Blob is required, Read does not show it"),
            (&["Vault"], json!({}), "/Vault is required, Read does not show it"),
            (&["Users"], json!({}), "/Users is required, Read does not show it"),
            (&["Policy"], json!({}), "as Read shows it, /Policy is required"),
            (&[], json!({ "Admin": { "Name": "x" } }), "/Admin/Name must have at least 3"),
            (&[], json!({ "Policy": { "A": [{ "Ref": "x" }] } }), "/Policy/A/0 has a key"),
            (&[], json!({ "Policy": { "A": "x {{resolve:ssm:y}}" } }), "/Policy/A holds text"),
        ] {
            let error = Properties::of(&schema(required), &model, &BTreeMap::new()).err().unwrap().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
