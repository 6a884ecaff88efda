//! Builds a tree from YAML events. JSON is read as the YAML that it is, which keeps its lines and digits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag, options};
use serde::de::IgnoredAny;

use super::emit::needs_quotes;
use super::limits::MAX_BYTES;
use super::node::{Checked, Content, Entry, MAX_DEPTH, Node, Problem, refuse};

/// A finished node, and what it amounts to with its aliases expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    height: usize,
}

/// A list or map whose end is still to come.
struct Open {
    whole: Measured,
    anchor: usize,
    children: Vec<Node>,
}

#[derive(Default)]
struct Reader {
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    aliased_bytes: usize,
    root: Option<Node>,
}

pub(super) fn read(text: &str) -> Checked<Node> {
    let options = options! {
        emit_comments: false,
        // A block scalar at the very end gains no line break in the YAML 1.1 parsers that AWS's tools use.
        block_scalar_eof_without_line_feed: true,
        // JSON's keys have no length limit.
        simple_key_max_lookahead: MAX_BYTES,
    };
    let mut reader = Reader::default();
    let in_braces = text.trim_start().starts_with('{');
    for event in Parser::new_from_str_with_options(&as_yaml(text), options) {
        let (event, span) = event.map_err(syntax_problem)?;
        if in_braces && holds_comment(&event) {
            return refuse(span.start.line(), "JSON has no comments; remove this one, or put quotes around the text");
        }
        reader.take(event, span)?;
    }
    reader.root.map_or_else(|| refuse(1, "the template is empty"), Ok)
}

/// JSON allows a few raw characters in strings that YAML wants escaped.
fn as_yaml(text: &str) -> Cow<'_, str> {
    let is_unprintable = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !text.contains(is_unprintable) || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    text.chars().map(|c| if is_unprintable(c) { format!("\\u{:04X}", u32::from(c)) } else { c.into() }).collect()
}

/// YAML would take a `//` or `/*` comment in JSON for part of the next value.
fn holds_comment(event: &Event<'_>) -> bool {
    matches!(event.scalar(), Some((text, ScalarStyle::Plain { .. })) if text.contains("//") || text.contains("/*"))
}

fn syntax_problem(error: ScanError) -> Problem {
    let line = error.marker().line();
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        // The parser's own message quotes the character, which may be part of a secret.
        ErrorKind::UnexpectedCharacter { .. } => "unexpected character".into(),
        _ => error.info(),
    };
    Problem { line, message: format!("not valid YAML or JSON at column {}: {cause}", error.marker().col() + 1) }
}

fn too_deep(line: usize) -> Problem {
    Problem { line, message: format!("lists and maps are nested more than {MAX_DEPTH} deep") }
}

impl Reader {
    fn take(&mut self, event: Event<'_>, span: Span) -> Checked<()> {
        let line = span.start.line();
        let start = |content, tag: Option<&Tag>| Measured {
            node: Node {
                content,
                tag: tag.map(|tag| spelling(tag).into()),
                line: span.tag_start().map_or(line, |tag| tag.line()),
                offset: span.start.byte_offset().unwrap_or_default(),
            },
            bytes: 1,
            height: 0,
        };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let left_out = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let text = if left_out { "" } else { &value };
                let bare = matches!(style, ScalarStyle::Plain { .. }) && needs_quotes(text) && !text.contains('\n');
                let scalar = start(Content::Scalar { text: text.into(), bare }, tag.as_deref());
                self.finish(Measured { bytes: text.len() + 1, ..scalar }, anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                self.begin(start(Content::List([].into()), tag.as_deref()), anchor_id)
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                self.begin(start(Content::Map([].into()), tag.as_deref()), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, line),
            _ => Ok(()),
        }
    }

    fn begin(&mut self, whole: Measured, anchor: usize) -> Checked<()> {
        self.check_depth(1, whole.node.line)?;
        self.open.push(Open { whole: Measured { height: 1, ..whole }, anchor, children: Vec::new() });
        Ok(())
    }

    fn end(&mut self) -> Checked<()> {
        let Some(Open { mut whole, anchor, children }) = self.open.pop() else { return Ok(()) };
        whole.node.content = match whole.node.content {
            Content::Map(_) => Content::Map(pair_up(&children)?.into()),
            _ => Content::List(children.into()),
        };
        self.finish(whole, anchor)
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Checked<()> {
        let Some(target) = self.anchors.get(&anchor).cloned() else {
            return refuse(line, "an alias stands inside the value that it refers to");
        };
        self.aliased_bytes += target.bytes;
        if self.aliased_bytes > MAX_BYTES {
            return refuse(line, format!("aliases expand to more than {MAX_BYTES} bytes"));
        }
        self.check_depth(target.height, line)?;
        self.finish(target, 0)
    }

    fn check_depth(&self, height: usize, line: usize) -> Checked<()> {
        if self.open.len() + height > MAX_DEPTH { Err(too_deep(line)) } else { Ok(()) }
    }

    fn finish(&mut self, done: Measured, anchor: usize) -> Checked<()> {
        if anchor != 0 {
            self.anchors.insert(anchor, done.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.whole.bytes += done.bytes;
                parent.whole.height = parent.whole.height.max(done.height + 1);
                parent.children.push(done.node);
            }
            None if self.root.is_some() => {
                return refuse(done.node.line, "a second YAML document starts here; a template is one document");
            }
            None => self.root = Some(done.node),
        }
        Ok(())
    }
}

fn spelling(tag: &Tag) -> String {
    match tag.parts() {
        ("tag:yaml.org,2002:", suffix) => format!("!!{suffix}"),
        ("!", suffix) | (suffix @ "", "!") => format!("!{suffix}"),
        (handle, suffix) => format!("!<{handle}{suffix}>"),
    }
}

/// Turns alternating keys and values into entries, and expands merge keys.
fn pair_up(children: &[Node]) -> Checked<Vec<Entry>> {
    let (mut entries, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for [key, value] in children.as_chunks().0 {
        let Some(name) = key.written() else {
            return refuse(key.line, "a key must be text; put quotes around a value that starts with {{");
        };
        if !names.insert(name) {
            return refuse(key.line, format!("the key {} appears twice", name.escape_debug()));
        }
        match (&key.content, &value.content) {
            (Content::Scalar { bare: true, .. }, Content::List(maps)) if name == "<<" => merged.extend(maps.iter()),
            (Content::Scalar { bare: true, .. }, _) if name == "<<" => merged.push(value),
            _ => entries.push(Entry { key: key.clone(), value: value.clone() }),
        }
    }
    for map in merged {
        entries.extend(map.expect_map("what << merges")?.iter().filter(|entry| names.insert(entry.name())).cloned());
    }
    Ok(entries)
}
