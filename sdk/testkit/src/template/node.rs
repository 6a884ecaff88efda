//! The tree of a template, with scalars as they were written.

use std::sync::Arc;

use cfn_resource_schema::Pointer;

use crate::Misuse;

/// How deep lists and maps may nest. It bounds every recursion over a tree.
pub(super) const MAX_DEPTH: usize = 64;

/// What is wrong, and on which line.
#[derive(Debug)]
pub(super) struct Problem {
    pub line: usize,
    pub message: String,
}

pub(super) type Checked<T> = Result<T, Problem>;

impl Problem {
    pub fn in_file(self, file_name: &str) -> anyhow::Error {
        Misuse(format!("{file_name}:{}: {}", self.line, self.message)).into()
    }
}

pub(super) fn refuse<T>(line: usize, message: impl Into<String>) -> Checked<T> {
    Err(Problem { line, message: message.into() })
}

/// A value. Clones share their content, so an alias costs nothing until it is walked.
#[derive(Clone)]
pub(super) struct Node {
    pub content: Content,
    /// Such as `!Ref` or `!!str`.
    pub tag: Option<Arc<str>>,
    pub line: usize,
    /// In bytes from the start of the source.
    pub offset: usize,
}

#[derive(Clone)]
pub(super) enum Content {
    /// `bare` marks unquoted text that YAML may take for a null, a boolean, a number or a date.
    Scalar {
        text: Arc<str>,
        bare: bool,
    },
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

#[derive(Clone)]
pub(super) struct Entry {
    /// Always a scalar.
    pub key: Node,
    pub value: Node,
}

impl Entry {
    pub fn new(name: &str, value: Node) -> Self {
        Self { key: Node::text(name), value }
    }

    pub fn name(&self) -> &str {
        self.key.written().unwrap_or_default()
    }

    /// The refusal of a key that a local stack does not know.
    pub fn unsupported<T>(&self, place: &str) -> Checked<T> {
        refuse(self.key.line, format!("{} {place} is not supported by a local stack", self.name().escape_debug()))
    }
}

impl Node {
    pub fn new(content: Content) -> Self {
        Self { content, tag: None, line: 1, offset: 0 }
    }

    pub fn text(text: &str) -> Self {
        Self::new(Content::Scalar { text: text.into(), bare: false })
    }

    pub fn bare(text: &str) -> Self {
        Self::new(Content::Scalar { text: text.into(), bare: true })
    }

    pub fn map(entries: Vec<Entry>) -> Self {
        Self::new(Content::Map(entries.into()))
    }

    /// A scalar's text, whatever its tag.
    pub fn written(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A map's entries. Anything else has none.
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.name() == name).map(|entry| &entry.value)
    }

    /// The entries of the map under `name`.
    pub fn section(&self, name: &str) -> &[Entry] {
        self.get(name).map_or(&[], Node::entries)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.untyped(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    fn untyped(&self) -> Option<&str> {
        match (&self.content, &self.tag) {
            (Content::Scalar { text, bare: true }, None) => Some(text),
            _ => None,
        }
    }

    /// The text that CloudFormation passes on, if this is a scalar and no function.
    pub fn passed(&self) -> Option<&str> {
        match self.untyped() {
            Some("True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON") => Some("true"),
            Some("False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF") => Some("false"),
            _ => self.written().filter(|_| !self.is_tagged()),
        }
    }

    /// Whether there is a tag that says more than "this is text".
    pub fn is_tagged(&self) -> bool {
        self.tag.as_deref().is_some_and(|tag| tag != "!!str")
    }

    /// A name or keyword, as written.
    pub fn expect_text(&self, what: &str) -> Checked<&str> {
        self.written().filter(|_| !self.is_tagged()).ok_or_else(|| self.must_be(what, "plain text"))
    }

    /// A value, as CloudFormation passes it.
    pub fn expect_value(&self, what: &str) -> Checked<&str> {
        self.passed().ok_or_else(|| self.must_be(what, "plain text"))
    }

    pub fn expect_map(&self, what: &str) -> Checked<&[Entry]> {
        match &self.content {
            Content::Map(entries) if self.tag.is_none() => Ok(entries),
            _ => Err(self.must_be(what, "a map")),
        }
    }

    pub fn expect_list(&self, what: &str) -> Checked<&[Node]> {
        match &self.content {
            Content::List(items) if self.tag.is_none() => Ok(items),
            _ => Err(self.must_be(what, "a list")),
        }
    }

    fn must_be(&self, what: &str, shape: &str) -> Problem {
        let found = self.tag_name().map(|tag| format!(", not {tag}")).unwrap_or_default();
        Problem { line: self.line, message: format!("{what} must be {shape}{found}") }
    }

    /// The tag, if it may be shown. One with nothing after it is probably a value that starts with `!`.
    pub fn tag_name(&self) -> Option<&str> {
        self.tag.as_deref().filter(|_| self.written() != Some(""))
    }

    /// Whether both mean the same, wherever they stand and in whichever order their keys are.
    pub fn means(&self, other: &Node) -> bool {
        fn sorted(entries: &[Entry]) -> Vec<&Entry> {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|entry| entry.name());
            entries
        }
        self.tag == other.tag
            && match (&self.content, &other.content) {
                (Content::Scalar { text: a, bare: a_bare }, Content::Scalar { text: b, bare: b_bare }) => {
                    a == b && a_bare == b_bare
                }
                (Content::List(a), Content::List(b)) => {
                    a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.means(b))
                }
                (Content::Map(a), Content::Map(b)) => {
                    let mut pairs = sorted(a).into_iter().zip(sorted(b));
                    a.len() == b.len() && pairs.all(|(a, b)| a.key.means(&b.key) && a.value.means(&b.value))
                }
                _ => false,
            }
    }

    /// This map with `added` at the end of its map `section`. A new section goes before `Resources`.
    pub fn with_entries(&self, section: &str, added: &[Entry]) -> Node {
        let mut entries = self.entries().to_vec();
        let position = |name| self.entries().iter().position(|entry| entry.name() == name);
        let value = Node::map([self.section(section), added].concat());
        match position(section) {
            Some(index) => entries[index].value = value,
            None => entries.insert(position("Resources").unwrap_or(entries.len()), Entry::new(section, value)),
        }
        Node::map(entries)
    }
}

/// The JSON pointer one step below `parent`.
pub(super) fn below(parent: &str, step: &str) -> String {
    format!("{parent}{}", Pointer::new([step]).to_model_path())
}
