//! Any template, kept as it was written and added to.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::emit::emit;
use super::limits::{COUNTED, Excess, MAX_BYTES, MAX_INLINE_BYTES, bad_name};
use super::literal::literal;
use super::node::{Checked, Entry, Node};
use super::read::read;
use super::resource::DeletionPolicy;
use super::splice::splice;
use crate::Misuse;

/// A template in YAML or JSON, whatever types and functions it uses.
#[derive(Clone)]
pub struct Document {
    pub(super) file_name: String,
    source: String,
    root: Node,
    new_parameters: Vec<Entry>,
    new_resources: Vec<Entry>,
    /// Parameters and resources share one namespace.
    names: HashSet<String>,
}

impl Document {
    /// Reads a template. `file_name` is for messages. [`read_text`](crate::read_text) turns a file into `text`.
    pub fn parse(text: &str, file_name: &str) -> Result<Self> {
        if let Some(excess) = Excess::of("bytes", text.len(), MAX_BYTES) {
            bail!(Misuse(format!("{file_name}: {excess}")));
        }
        let source = text.trim_start_matches('\u{feff}');
        let root = read(source).and_then(check_outline).map_err(|problem| problem.in_file(file_name))?;
        Ok(Self::new(file_name, source.into(), root))
    }

    /// A template with nothing but its format version.
    pub fn empty() -> Self {
        let root = Node::map(vec![Entry::new("AWSTemplateFormatVersion", Node::text("2010-09-09"))]);
        Self::new("template.yaml", emit(root.entries(), 0), root)
    }

    fn new(file_name: &str, source: String, root: Node) -> Self {
        let entries = root.section("Parameters").iter().chain(root.section("Resources"));
        let names = entries.map(|entry| entry.name().to_owned()).collect();
        Self { file_name: file_name.into(), source, root, new_parameters: Vec::new(), new_resources: Vec::new(), names }
    }

    /// Each resource's logical ID and type name, in the order written. The type name is empty if there is none.
    pub fn logical_ids(&self) -> Vec<(&str, &str)> {
        let resources = self.root.section("Resources").iter().chain(&self.new_resources);
        resources.map(|entry| (entry.name(), entry.value.get("Type").and_then(Node::written).unwrap_or(""))).collect()
    }

    /// The parameters' names, in the order written.
    pub fn parameter_names(&self) -> Vec<&str> {
        self.root.section("Parameters").iter().chain(&self.new_parameters).map(Entry::name).collect()
    }

    /// Whether a resource or a parameter has this name. They cannot share one.
    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Adds a resource whose `properties` are all literal. After an error, the document is as it was.
    ///
    /// Each of `references` is a JSON pointer into the properties, such as `/Login/Password`, and the name of the
    /// parameter to `Ref` there. Missing objects on the way are created. The parameter may be added later.
    ///
    /// A null, or a value that CloudFormation would evaluate, is refused with its path.
    pub fn add_resource(
        &mut self,
        logical_id: &str,
        type_name: &str,
        deletion_policy: DeletionPolicy,
        properties: &Value,
        references: &[(String, String)],
    ) -> Result<()> {
        let unwritable = |why: String| Misuse(format!("{logical_id} cannot be written to a template: {why}"));
        ensure!(properties.is_object(), unwritable("its properties are not an object".into()));
        let properties = literal(properties, references).map_err(unwritable)?;
        let mut fields = vec![
            Entry::new("Type", Node::text(type_name)),
            Entry::new("DeletionPolicy", Node::text(deletion_policy.name())),
        ];
        // A replacement would otherwise delete what the policy protects, and cfn-lint warns of that.
        if deletion_policy == DeletionPolicy::Retain {
            fields.push(Entry::new("UpdateReplacePolicy", Node::text("Retain")));
        }
        if !properties.entries().is_empty() {
            fields.push(Entry::new("Properties", properties));
        }
        self.claim(logical_id)?;
        self.new_resources.push(Entry::new(logical_id, Node::map(fields)));
        Ok(())
    }

    /// Adds a parameter of a type such as `String`. An empty `description` is left out.
    pub fn add_parameter(&mut self, name: &str, type_name: &str, no_echo: bool, description: &str) -> Result<()> {
        self.claim(name)?;
        let mut fields = vec![Entry::new("Type", Node::text(type_name))];
        fields.extend(no_echo.then(|| Entry::new("NoEcho", Node::bare("true"))));
        fields.extend((!description.is_empty()).then(|| Entry::new("Description", Node::text(description))));
        self.new_parameters.push(Entry::new(name, Node::map(fields)));
        Ok(())
    }

    fn claim(&mut self, name: &str) -> Result<()> {
        if let Some(why) = bad_name(name) {
            bail!(Misuse(why));
        }
        let taken = || Misuse(format!("{} already has a resource or parameter named {name}", self.file_name));
        ensure!(self.names.insert(name.into()), taken());
        Ok(())
    }

    /// The template with its additions. Each call parses the result, so call it once after adding everything.
    ///
    /// Block YAML keeps its comments and layout. JSON, and YAML whose lines cannot be added to without a change of
    /// meaning, is written afresh as block YAML. With no additions, the text is the one that was parsed.
    pub fn to_yaml(&self) -> String {
        let spliced = self.additions().try_fold(self.source.clone(), |text, (name, added)| splice(&text, name, added));
        spliced.unwrap_or_else(|| emit(self.tree().entries(), 0))
    }

    /// The quotas that [`to_yaml`](Self::to_yaml)'s result exceeds, if it is sent `inline` or else through S3.
    pub fn exceeded_limits(&self, inline: bool) -> Vec<Excess> {
        let tree = self.tree();
        let counts = COUNTED.map(|(section, unit, limit)| Excess::of(unit, tree.section(section).len(), limit));
        let size = Excess::of("bytes", self.to_yaml().len(), if inline { MAX_INLINE_BYTES } else { MAX_BYTES });
        counts.into_iter().chain([size]).flatten().collect()
    }

    pub(super) fn tree(&self) -> Node {
        self.additions().fold(self.root.clone(), |tree, (name, added)| tree.with_entries(name, added))
    }

    fn additions(&self) -> impl Iterator<Item = (&str, &[Entry])> {
        let sections = [("Resources", &self.new_resources[..]), ("Parameters", &self.new_parameters[..])];
        sections.into_iter().filter(|(_, added)| !added.is_empty())
    }
}

/// Shows no content, which may be secret.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("file_name", &self.file_name).finish_non_exhaustive()
    }
}

/// Checks that what is added to is a map.
fn check_outline(root: Node) -> Checked<Node> {
    for entry in root.expect_map("a template")? {
        if matches!(entry.name(), "Resources" | "Parameters") && !entry.value.is_null() {
            entry.value.expect_map(entry.name())?;
        }
    }
    Ok(root)
}
