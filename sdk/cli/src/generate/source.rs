//! Lays out Rust items. Token printers break JSON inside attributes badly, and drop blank lines.

use std::collections::BTreeSet;

use heck::ToSnakeCase;
use serde_json::Value;

const WIDTH: usize = 100;
/// The compiler stops at 128, of which the derive uses a few.
const MAX_EXPANSIONS: usize = 110;

/// A piece of an attribute: on one line if it fits, else one child a line.
#[derive(Clone)]
pub(super) struct Meta {
    open: String,
    children: Vec<Meta>,
    close: &'static str,
}

impl Meta {
    pub(super) fn word(text: impl Into<String>) -> Self {
        Self { open: text.into(), children: Vec::new(), close: "" }
    }

    /// `name(a, b)`, unless there are no arguments.
    pub(super) fn call(name: &str, children: Vec<Self>) -> Option<Self> {
        (!children.is_empty()).then(|| Self { open: format!("{name}("), children, close: ")" })
    }

    pub(super) fn json(name: &str, value: &Value) -> Self {
        Self::value(value).after(&format!("{name} = "))
    }

    pub(super) fn entry(keyword: &str, value: &Value) -> Self {
        if expansions(value) <= MAX_EXPANSIONS {
            return Self::json(&literal(keyword), value);
        }
        let open = format!("{} = ", literal(keyword));
        let text = format!("{value:#}");
        let hashes = (1..).map(|n| "#".repeat(n)).find(|it| !text.contains(&format!("\"{it}"))).unwrap_or_default();
        let text = if text.is_ascii() { format!("r{hashes}\"{text}\"{hashes}") } else { literal(&text) };
        Self::word(format!("{open}{text}.parse::<cfn_resource::serde_json::Value>().expect(\"valid JSON\")"))
    }

    /// A value as `serde_json::json!` reads it.
    pub(super) fn value(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::word(literal(text)),
            Value::Array(items) => {
                Self { open: "[".into(), children: items.iter().map(Self::value).collect(), close: "]" }
            }
            Value::Object(map) => {
                let members = map.iter().map(|(key, value)| Self::value(value).after(&format!("{}: ", literal(key))));
                Self { open: "{".into(), children: members.collect(), close: "}" }
            }
            // An integer without a suffix is an `i32`.
            Value::Number(n) if n.as_i64().is_some_and(|n| i32::try_from(n).is_err()) => Self::word(format!("{n}_i64")),
            Value::Number(n) if n.is_u64() && !n.is_i64() => Self::word(format!("{n}_u64")),
            other => Self::word(other.to_string()),
        }
    }

    fn after(mut self, text: &str) -> Self {
        self.open.insert_str(0, text);
        self
    }

    fn flat(&self) -> String {
        let children: Vec<String> = self.children.iter().map(Self::flat).collect();
        let pad = if self.close == "}" && !children.is_empty() { " " } else { "" };
        format!("{}{pad}{}{pad}{}", self.open, children.join(", "), self.close)
    }

    fn laid_out(&self, indent: usize) -> String {
        let flat = self.flat();
        if self.children.is_empty() || indent + flat.len() + "#[]".len() <= WIDTH {
            return flat;
        }
        let pad = " ".repeat(indent);
        let lines: Vec<String> =
            self.children.iter().map(|it| format!("{pad}    {}", it.laid_out(indent + 4))).collect();
        format!("{}\n{}\n{pad}{}", self.open, lines.join(",\n"), self.close)
    }
}

/// How deep `json!` recurses, at most, to read a value.
fn expansions(value: &Value) -> usize {
    let steps: Vec<usize> = match value {
        Value::Array(items) => items.iter().zip(1..).map(|(item, nth)| 2 * nth + expansions(item)).collect(),
        Value::Object(map) => map.values().zip(1..).map(|(item, nth)| 3 * nth + expansions(item)).collect(),
        _ => Vec::new(),
    };
    2 + steps.into_iter().max().unwrap_or(0)
}

fn literal(text: &str) -> String {
    let can_be_raw = text.chars().all(|c| c != '"' && (c == ' ' || c.is_ascii_graphic()));
    if text.contains('\\') && can_be_raw { format!("r\"{text}\"") } else { format!("{text:?}") }
}

/// The doc comment and attributes of an item, a field or a variant.
#[derive(Clone, Default)]
pub(super) struct Attributes {
    pub(super) doc: String,
    pub(super) serde: Vec<Meta>,
    pub(super) cfn: Vec<Meta>,
    pub(super) schemars: Vec<Meta>,
    pub(super) extend: Vec<Meta>,
}

impl Attributes {
    fn lists(&self, indent: usize) -> String {
        let schemars = self.schemars.iter().cloned().chain(Meta::call("extend", self.extend.clone())).collect();
        let lists = [("serde", self.serde.clone()), ("cfn", self.cfn.clone()), ("schemars", schemars)];
        let lists = lists.into_iter().filter_map(|(name, arguments)| Meta::call(name, arguments));
        lists.map(|list| format!("{:indent$}#[{}]\n", "", list.laid_out(indent))).collect()
    }

    /// Nothing in it may become a doc test, so lines lose their indentation and fences their meaning.
    fn comment(&self, indent: usize) -> String {
        let is_unfit = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let mut paragraphs = Vec::new();
        for paragraph in self.doc.replace("```", "`").replace("~~~", "~").lines() {
            let paragraph = paragraph.replace(is_unfit, " ");
            let mut words = paragraph.split_whitespace();
            let Some(first) = words.next() else { continue };
            let hanging =
                if first == ">" { "> ".into() } else { " ".repeat(usize::from(is_marker(first)) * (first.len() + 1)) };
            let mut lines = vec![first.to_owned()];
            for word in words {
                match lines.last_mut() {
                    Some(line)
                        if indent + line.len() + word.len() + 5 <= WIDTH
                            || is_marker(word)
                            || word.starts_with('>') =>
                    {
                        *line += &format!(" {word}");
                    }
                    _ => lines.push(format!("{hanging}{word}")),
                }
            }
            paragraphs.push(lines.iter().map(|line| format!("{:indent$}/// {line}\n", "")).collect::<String>());
        }
        paragraphs.join(&format!("{:indent$}///\n", ""))
    }
}

/// Whether Markdown starts a list item with this word.
fn is_marker(word: &str) -> bool {
    ["-", "*", "+"].contains(&word) || word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Struct,
    Newtype,
    Enum,
}

/// A field or a variant. A plain variant has no type.
#[derive(Clone, Default)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) ty: String,
    pub(super) attributes: Attributes,
}

pub(super) struct Item {
    pub(super) name: String,
    pub(super) form: Form,
    pub(super) derives: &'static str,
    pub(super) attributes: Attributes,
    pub(super) members: Vec<Member>,
}

impl Item {
    pub(super) fn new(name: &str, form: Form) -> Self {
        Self { name: name.into(), form, derives: "", attributes: Attributes::default(), members: Vec::new() }
    }

    /// The names in its members' types.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        self.members.iter().flat_map(|member| member.ty.split(['<', '>', ',', ' ']))
    }

    /// The schema chose these names and sizes.
    fn allowed_lints(&self) -> Option<Meta> {
        let words = |name: &str| name.to_snake_case().split('_').map(str::to_owned).collect::<Vec<_>>();
        let ends = |end: fn(&[String]) -> Option<&String>| {
            self.members.iter().map(|member| end(&words(&member.name)).cloned()).collect::<BTreeSet<_>>().len()
        };
        let repeats = self.members.iter().any(|member| member.name.contains(&self.name))
            || ends(<[String]>::first) == 1
            || ends(<[String]>::last) == 1;
        let lints = [
            (repeats && self.members.len() > 2, "clippy::enum_variant_names"),
            (self.members.iter().any(|member| !member.ty.is_empty()), "clippy::large_enum_variant"),
        ];
        let lints = lints.into_iter().filter(|(applies, _)| *applies && self.form == Form::Enum);
        Meta::call("allow", lints.map(|(_, lint)| Meta::word(lint)).collect())
    }

    fn print(&self) -> String {
        let Self { name, derives, attributes, .. } = self;
        let mut out = attributes.comment(0);
        out += &format!("#[derive(Clone, Debug, {derives}Serialize, Deserialize, JsonSchema, Model)]\n");
        out += &attributes.lists(0);
        out.extend(self.allowed_lints().map(|allow| format!("#[{}]\n", allow.flat())));
        let members = self.members.iter().map(|Member { name, ty, attributes }| {
            let head = attributes.comment(4) + &attributes.lists(4);
            match (self.form, attributes.schemars.len() + attributes.extend.len()) {
                (Form::Struct, _) => format!("{head}    pub {name}: {ty},\n"),
                (Form::Newtype, _) => format!("{head}    pub {ty},\n"),
                (Form::Enum, _) if ty.is_empty() => format!("{head}    {name},\n"),
                (Form::Enum, 0) => format!("{head}    {name}({ty}),\n"),
                (Form::Enum, _) => {
                    let outer = Attributes { serde: attributes.serde.clone(), ..Attributes::default() }.lists(4);
                    let inner = Attributes { serde: Vec::new(), ..attributes.clone() }.lists(8);
                    format!("{}{outer}    {name}(\n{inner}        {ty},\n    ),\n", attributes.comment(4))
                }
            }
        });
        let members: String = members.collect();
        out + &match self.form {
            Form::Struct if members.is_empty() => format!("pub struct {name} {{}}\n"),
            Form::Struct => format!("pub struct {name} {{\n{members}}}\n"),
            Form::Newtype => format!("pub struct {name}(\n{members});\n"),
            Form::Enum => format!("pub enum {name} {{\n{members}}}\n"),
        }
    }
}

pub(super) fn module(type_name: &str, items: &[Item]) -> String {
    let mentioned: BTreeSet<&str> = items.iter().flat_map(Item::mentions).collect();
    let mut out = format!("//! The model of `{type_name}`.\n\n");
    if mentioned.contains("BTreeMap") {
        out += "use std::collections::BTreeMap;\n\n";
    }
    out += "use cfn_resource::prelude::*;\n";
    out += match (mentioned.contains("Map"), mentioned.contains("Value")) {
        (true, _) => "use cfn_resource::serde_json::{Map, Value};\n",
        (false, true) => "use cfn_resource::serde_json::Value;\n",
        (false, false) => "",
    };
    items.iter().fold(out, |out, item| out + "\n" + &item.print())
}
