//! `cargo cfn docs`: a type's reference page, for people who write templates.

use std::{collections::BTreeSet, fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use cfn_resource_schema::{Action, Pointer, Schema, Trait};
use serde_json::Value;

use crate::{args::BuildArgs, output, signals::until_signal};

#[derive(clap::Args)]
pub struct DocsArgs {
    /// Write the page here, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    build: BuildArgs,
}

pub fn run(args: &DocsArgs) -> Result<ExitCode> {
    let package = args.build.find()?;
    let page = page(&until_signal(package.build(args.build.release))?.schema);
    match &args.output {
        None => output::result(page.trim_end())?,
        Some(path) => {
            fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
            output::status("Wrote", path.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}

const LIMITS: [(&str, &str); 13] = [
    ("default", "Default"),
    ("enum", "Allowed values"),
    ("const", "Value"),
    ("pattern", "Pattern"),
    ("minLength", "Minimum length"),
    ("maxLength", "Maximum length"),
    ("minimum", "Minimum"),
    ("maximum", "Maximum"),
    ("exclusiveMinimum", "More than"),
    ("exclusiveMaximum", "Less than"),
    ("multipleOf", "Multiple of"),
    ("minItems", "Fewest items"),
    ("maxItems", "Most items"),
];

/// An object that gets a section. A definition gets a second one only where its properties behave differently.
struct Section<'s> {
    title: String,
    object: &'s Value,
    at: Vec<String>,
    behaviour: Vec<(Trait, Vec<String>)>,
}

struct Writer<'s> {
    schema: &'s Schema,
    sections: Vec<Section<'s>>,
}

fn page(schema: &Schema) -> String {
    let document = schema.document();
    let mut writer = Writer { schema, sections: Vec::new() };
    let mut page = format!("# {}\n\n{}\n\n## Syntax\n\n", schema.type_name(), prose(&document["description"]));
    let (properties, syntax) = writer.properties(document, &[], "###", true);

    let yaml: String = syntax.iter().map(|(name, kind)| format!("  {name}: {kind}\n")).collect();
    let json: Vec<String> = syntax.iter().map(|(name, kind)| format!("    \"{name}\": {kind}")).collect();
    let name = schema.type_name();
    page += &format!("```yaml\nType: {name}\nProperties:{}\n{yaml}```\n\n", if yaml.is_empty() { " {}" } else { "" });
    page +=
        &format!("```json\n{{\n  \"Type\": \"{name}\",\n  \"Properties\": {{\n{}\n  }}\n}}\n```\n\n", json.join(",\n"));
    page += &format!("## Properties\n\n{properties}{}", writer.return_values());

    if let Some(configuration) = document.get("typeConfiguration") {
        // No property has this name, so none of the model's pointers applies.
        let (settings, _) = writer.properties(configuration, &["-".into()], "###", false);
        page += "## Type configuration\n\nSet once for each account and region, with `aws cloudformation set-type-configuration`.\n\n";
        page += &settings;
    }
    let mut written = 0;
    while let Some(Section { title, object, at, .. }) = writer.sections.get(written) {
        let (title, object, at) = (title.clone(), *object, at.clone());
        let (properties, _) = writer.properties(object, &at, "####", at[0] != "-");
        page += if written == 0 { "## Property types\n\n" } else { "" };
        page += &format!("### {title} object\n\n{}{properties}", paragraph(&object["description"]));
        written += 1;
    }
    page.trim_end().to_owned() + "\n"
}

impl<'s> Writer<'s> {
    fn resolve(&self, node: &'s Value) -> &'s Value {
        let target =
            node["$ref"].as_str().and_then(|reference| self.schema.document().pointer(reference.strip_prefix('#')?));
        target.map_or(node, |target| self.resolve(target))
    }

    fn has(&self, kind: Trait, at: &[String]) -> bool {
        self.schema.pointers(kind).iter().any(|pointer| at.starts_with(pointer.segments()))
    }

    /// The text for the properties of `object` that a user sets, and each one's name and type for the syntax.
    fn properties(
        &mut self,
        object: &'s Value,
        at: &[String],
        heading: &str,
        is_updated: bool,
    ) -> (String, Vec<(String, String)>) {
        let (mut text, mut syntax) = (String::new(), Vec::new());
        for (name, property) in object["properties"].as_object().into_iter().flatten() {
            let at = [at, std::slice::from_ref(name)].concat();
            if self.has(Trait::ReadOnly, &at) {
                continue;
            }
            let (linked, plain) = self.kind(property, &at);
            let is_required = object["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
            let mut facts =
                vec![format!("Type: {linked}"), format!("Required: {}", if is_required { "Yes" } else { "No" })];
            facts.extend(self.limits(property));
            facts.extend(
                self.limits(&self.resolve(property)["items"]).into_iter().map(|limit| format!("Each item. {limit}")),
            );
            facts.extend(
                self.has(Trait::WriteOnly, &at).then(|| "Write-only: never returned, and not checked for drift".into()),
            );
            facts.extend(self.has(Trait::Deprecated, &at).then(|| "Deprecated".into()));
            facts.extend(is_updated.then(|| format!("Update requires: {}", self.update_requires(&at))));
            let facts: String = facts.iter().map(|fact| format!("- {fact}\n")).collect();
            text += &format!("{heading} {name}\n\n{}{facts}\n", self.description(property));
            syntax.push((name.clone(), plain));
        }
        (text, syntax)
    }

    /// A property's own, and that of an enum or a newtype behind it, which has no section.
    fn description(&self, property: &'s Value) -> String {
        let target =
            Some(self.resolve(property)).filter(|target| *target != property && target.get("properties").is_none());
        [property].into_iter().chain(target).map(|node| paragraph(&node["description"])).collect()
    }

    fn limits(&self, property: &'s Value) -> Vec<String> {
        let limit = |(keyword, label): (&str, &str)| {
            let value = property.get(keyword).or(self.resolve(property).get(keyword))?;
            let values =
                value.as_array().filter(|_| keyword == "enum").map_or(std::slice::from_ref(value), Vec::as_slice);
            Some(format!("{label}: {}", values.iter().map(code).collect::<Vec<_>>().join(", ")))
        };
        LIMITS.into_iter().filter_map(limit).collect()
    }

    fn update_requires(&self, at: &[String]) -> String {
        let replacing =
            [Trait::CreateOnly, Trait::ConditionalCreateOnly].into_iter().flat_map(|kind| self.schema.pointers(kind));
        let inside: Vec<String> = replacing.filter(|pointer| pointer.segments().starts_with(at)).map(dotted).collect();
        if self.has(Trait::CreateOnly, at) || !self.schema.has_handler(Action::Update) {
            "Replacement".into()
        } else if self.has(Trait::ConditionalCreateOnly, at) {
            "Replacement in some cases".into()
        } else if inside.is_empty() {
            "No interruption".into()
        } else {
            format!("No interruption, but a change to {} may replace the resource", inside.join(" or "))
        }
    }

    /// A value's type: in words with links, and as it stands in the syntax.
    fn kind(&mut self, node: &'s Value, at: &[String]) -> (String, String) {
        let target = self.resolve(node);
        let each = [at, &["*".to_owned()]].concat();
        let name = node["$ref"].as_str().and_then(|reference| reference.rsplit('/').next());
        let forms: Vec<&Value> =
            ["oneOf", "anyOf"].iter().filter_map(|keyword| target[keyword].as_array()).flatten().collect();
        if target.get("properties").is_some() {
            let title = self.section(
                name.or(at.iter().rfind(|it| *it != "*").map(String::as_str)).unwrap_or_default(),
                target,
                at,
            );
            (format!("[{title}](#{}-object)", title.to_lowercase()), title)
        } else if at.len() > 12 {
            // A list or a map of itself would never end.
            ("Json".into(), "Json".into())
        } else if let Some(items) = target.get("items") {
            let (linked, plain) = self.kind(items, &each);
            let list = if target["insertionOrder"] == false { "Unordered list" } else { "List" };
            (format!("{list} of {linked}"), format!("[{plain}, ...]"))
        } else if let Some(values) =
            target["patternProperties"].as_object().and_then(|patterns| patterns.values().next())
        {
            let (linked, plain) = self.kind(values, &each);
            (format!("Map of {linked}"), format!("{{String: {plain}, ...}}"))
        } else if !forms.is_empty() {
            let (mut linked, mut plain): (Vec<String>, Vec<String>) =
                forms.into_iter().map(|form| self.kind(form, at)).unzip();
            linked.dedup();
            plain.dedup();
            (linked.join(" or "), plain.join(" | "))
        } else {
            let types = target["type"].as_array().map_or(std::slice::from_ref(&target["type"]), Vec::as_slice);
            let word = |kind: &Value| match kind.as_str() {
                Some("string") => "String",
                Some("integer") => "Integer",
                Some("number") => "Number",
                Some("boolean") => "Boolean",
                Some("array") => "List",
                _ if target["additionalProperties"] == false => "{}",
                _ => "Json",
            };
            let words: Vec<&str> = types.iter().map(word).collect();
            (words.join(" or "), words.join(" | "))
        }
    }

    /// The title of the section for `object` at this place.
    fn section(&mut self, name: &str, object: &'s Value, at: &[String]) -> String {
        let pointers = Trait::ALL
            .into_iter()
            .flat_map(|kind| self.schema.pointers(kind).iter().map(move |it| (kind, it.segments())));
        let applying = pointers.filter(|(_, pointer)| pointer.starts_with(at) || at.starts_with(pointer));
        let behaviour: Vec<_> =
            applying.map(|(kind, pointer)| (kind, pointer.get(at.len()..).unwrap_or_default().to_vec())).collect();
        if let Some(known) =
            self.sections.iter().find(|it| std::ptr::eq(it.object, object) && it.behaviour == behaviour)
        {
            return known.title.clone();
        }
        let taken: BTreeSet<String> = self.sections.iter().map(|section| section.title.to_lowercase()).collect();
        let mut titles = std::iter::once(name.to_owned()).chain((2..).map(|n| format!("{name}{n}")));
        let title = titles.find(|title| !taken.contains(&title.to_lowercase())).unwrap_or_default();
        self.sections.push(Section { title: title.clone(), object, at: at.to_vec(), behaviour });
        title
    }

    fn return_values(&self) -> String {
        let parts: Vec<String> = self.schema.identifiers()[0].iter().map(dotted).collect();
        let joined = if parts.len() > 1 { ", joined by `|`" } else { "" };
        let mut text = format!(
            "## Return values\n\n### Ref\n\n`Ref` gives {}{joined}.\n\n### Fn::GetAtt\n\n",
            parts.join(" and ")
        );
        // An attribute is one value, which a path through a list is not.
        let attributes = self.schema.pointers(Trait::ReadOnly).iter().filter(|it| !it.segments().contains(&"*".into()));
        let line = |pointer: &Pointer| {
            let property = pointer
                .segments()
                .iter()
                .fold(self.schema.document(), |it, name| &self.resolve(it)["properties"][name]);
            let description = prose(&property["description"]).replace('\n', " ");
            format!("- {}{}{description}\n", dotted(pointer), if description.is_empty() { "" } else { ": " })
        };
        let lines: String = attributes.map(line).collect();
        text += if lines.is_empty() { "This type has no attributes.\n" } else { &lines };
        text + "\n"
    }
}

fn dotted(pointer: &Pointer) -> String {
    format!("`{}`", pointer.segments().join("."))
}

/// A description is Markdown, but `<name>` in one is a placeholder and no HTML.
fn prose(text: &Value) -> String {
    let parts = text.as_str().unwrap_or_default().split('`').enumerate();
    parts
        .map(|(index, part)| if index % 2 == 0 { part.replace('<', "\\<") } else { part.into() })
        .collect::<Vec<_>>()
        .join("`")
}

fn paragraph(text: &Value) -> String {
    Some(prose(text)).filter(|text| !text.is_empty()).map(|text| text + "\n\n").unwrap_or_default()
}

/// A code span, whatever backticks the value holds.
fn code(value: &Value) -> String {
    let text = value
        .as_str()
        .filter(|text| !text.is_empty() && !text.contains('\n'))
        .map_or_else(|| value.to_string(), str::to_owned);
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_page_says_what_a_template_author_needs() {
        let disk = json!({ "$ref": "#/definitions/Disk" });
        let schema = json!({
            "typeName": "Example::Test::Machine",
            "description": "Runs <name>.",
            "definitions": { "Disk": { "type": "object", "properties": {
                "Size": { "type": "integer", "minimum": 1 },
                "Mirror": disk,
            } } },
            "properties": {
                "Id": { "type": "string", "description": "Its ID." },
                "Zone": { "type": "string", "pattern": "^a`|b$" },
                "Key": { "type": "string" },
                "Boot": disk,
                "Data": { "type": "array", "insertionOrder": false, "items": disk },
            },
            "required": ["Zone"],
            "primaryIdentifier": ["/properties/Zone", "/properties/Id"],
            "readOnlyProperties": ["/properties/Id"],
            "writeOnlyProperties": ["/properties/Key"],
            "createOnlyProperties": ["/properties/Zone", "/properties/Boot/Size"],
            "handlers": { "update": { "permissions": [] } },
        });
        let page = page(&Schema::new(schema).unwrap());
        for expected in [
            "Runs \\<name>.",
            "Properties:\n  Boot: Disk\n  Data: [Disk2, ...]\n  Key: String\n  Zone: String\n```",
            "    \"Key\": String,\n    \"Zone\": String\n",
            "### Zone\n\n- Type: String\n- Required: Yes\n- Pattern: `` ^a`|b$ ``\n- Update requires: Replacement\n",
            "- Write-only: never returned",
            "a change to `Boot.Size` may replace",
            "- Type: Unordered list of [Disk2](#disk2-object)",
            "- Minimum: `1`\n- Update requires: Replacement\n\n### Disk2 object",
            "`Ref` gives `Zone` and `Id`, joined by `|`.",
            "- `Id`: Its ID.",
        ] {
            assert!(page.contains(expected), "no {expected:?} in:\n{page}");
        }
        assert!(page.ends_with("- Minimum: `1`\n- Update requires: No interruption\n") && !page.contains("### Id"));
    }
}
