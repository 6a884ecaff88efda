//! The rules for identifiers and pointer lists: each pointer leads somewhere, and the lists agree.

use std::collections::{HashSet, VecDeque};

use super::{
    Findings, Place,
    Severity::{self, Error, Warning},
};
use crate::{
    Pointer, SchemaError,
    Trait::{self, ConditionalCreateOnly, CreateOnly, ReadOnly, WriteOnly},
    node::{NodeId, Nodes, Types},
    pointer::EVERY,
};

const SECRET_ENDINGS: [&str; 8] = [
    "Password",
    "Passphrase",
    "PrivateKey",
    "SecretKey",
    "SecretAccessKey",
    "ClientSecret",
    "AccessToken",
    "AuthToken",
];

/// Pairs of traits that a property cannot have both of.
const CONFLICTS: [(Trait, Trait, Severity); 4] = [
    (ConditionalCreateOnly, CreateOnly, Error),
    (ConditionalCreateOnly, ReadOnly, Error),
    (CreateOnly, ReadOnly, Warning),
    (WriteOnly, ReadOnly, Warning),
];

pub(super) fn check(root: &Place, findings: &mut Findings) {
    conflicts(root, findings);
    identifiers(root, findings);
    match Nodes::compile(root.value, [root.value]) {
        Ok((nodes, [top])) => {
            let model = Model { root, nodes, top };
            model.destinations(findings);
            model.tags(findings);
            model.secrets(findings);
        }
        Err(_) if findings.0.iter().any(|finding| finding.rule == "broken-ref") => {}
        Err(error) => findings.error("broken-ref", root, error, "Make each `$ref` end at a schema with a `type`."),
    }
}

/// The well-formed pointers of a list.
pub(super) fn entries<'d>(list: &Place<'d>) -> Vec<(Pointer, Place<'d>)> {
    list.strings().into_iter().filter_map(|(text, at)| Some((text.parse().ok()?, at))).collect()
}

/// Whether the property, or one that holds it, has the trait.
pub(super) fn has_trait(root: &Place, kind: Trait, pointer: &Pointer) -> bool {
    entries(&root.at(kind.keyword())).iter().any(|(listed, _)| pointer.segments().starts_with(listed.segments()))
}

fn identifier_lists<'d>(root: &Place<'d>) -> Vec<Place<'d>> {
    [root.at("primaryIdentifier")].into_iter().chain(root.at("additionalIdentifiers").items()).collect()
}

fn conflicts(root: &Place, findings: &mut Findings) {
    for (first, second, severity) in CONFLICTS {
        for at in root.at(first.keyword()).items().iter().filter(|at| root.at(second.keyword()).lists(at)) {
            let message = format!("{} is also in `{}`", at.value, second.keyword());
            findings.add(severity, "conflicting-traits", at, message, "Keep it in one of the two lists.");
        }
    }
    for (name, at) in root.at("required").strings() {
        if has_trait(root, ReadOnly, &Pointer::new([name])) {
            let message = format!("`{name}` is required, but a template cannot set a read-only property");
            findings.warn("conflicting-traits", &at, message, "Take it out of `required`.");
        }
    }
}

fn identifiers(root: &Place, findings: &mut Findings) {
    for (pointer, at) in identifier_lists(root).iter().flat_map(entries) {
        if has_trait(root, WriteOnly, &pointer) {
            let message = format!("{pointer} is write-only, but identifiers are not kept secret");
            // Only the primary identifier is stored and shown; callers merely send the others.
            let severity = if root.at("primaryIdentifier").lists(&at) { Error } else { Warning };
            findings.add(severity, "secret-identifier", &at, message, "Identify the resource by something else.");
        }
    }
    for (pointer, at) in entries(&root.at("primaryIdentifier")) {
        if [ReadOnly, CreateOnly].iter().all(|kind| !root.at(kind.keyword()).lists(&at)) {
            let is_fixed = [ReadOnly, CreateOnly].iter().any(|kind| has_trait(root, *kind, &pointer));
            // An update that changes the identifier leaves the stack with one that names nothing.
            let severity = if is_fixed || !root.at("handlers").has("update") { Warning } else { Error };
            let message = format!("{pointer} is listed as neither read-only nor create-only");
            let fix = "Add it to `createOnlyProperties` or `readOnlyProperties`, so that no update changes it.";
            findings.add(severity, "mutable-identifier", &at, message, fix);
        }
    }
}

struct Model<'a> {
    root: &'a Place<'a>,
    nodes: Nodes,
    top: NodeId,
}

impl Model<'_> {
    fn follow(&self, text: &str) -> Result<Pointer, SchemaError> {
        let pointer: Pointer = text.parse()?;
        let is_found = !self.nodes.resolve(self.top, pointer.segments()).is_empty();
        is_found.then_some(pointer).ok_or_else(|| SchemaError::new(format!("{text} names no property")))
    }

    fn destinations(&self, findings: &mut Findings) {
        let root = self.root;
        let of_trait = |kind: Trait| {
            (root.at(kind.keyword()).strings(), if matches!(kind, WriteOnly | CreateOnly) { Error } else { Warning })
        };
        let others = [root.at("nonPublicProperties").strings(), root.at("propertyTransform").members()];
        let lists = (identifier_lists(root).into_iter().map(|list| (list.strings(), Error)))
            .chain(Trait::ALL.map(of_trait))
            .chain(others.map(|list| (list, Warning)));
        for (list, severity) in lists {
            for (text, at) in list {
                if let Err(why) = self.follow(text) {
                    let fix = "Follow the shape of the data: /properties/A/B, or /properties/List/*/Key in a list.";
                    findings.add(severity, "broken-pointer", &at, why, fix);
                }
            }
        }
    }

    fn tags(&self, findings: &mut Findings) {
        if self.root["tagging"]["taggable"] != true {
            return;
        }
        let at = self.root.at("tagging").at("tagProperty");
        let text = at.as_str().unwrap_or("/properties/Tags");
        match self.follow(text.strip_prefix('#').unwrap_or(text)) {
            Err(why) => findings.error("invalid-tagging", &at, why, "Name the property that holds the tags."),
            Ok(pointer) => {
                for kind in [WriteOnly, CreateOnly].into_iter().filter(|kind| has_trait(self.root, *kind, &pointer)) {
                    let message = format!("{pointer} holds the tags, but is in `{}`", kind.keyword());
                    findings.warn("restricted-tags", &at, message, "Let tags be read and updated.");
                }
            }
        }
    }

    /// Looks at each subschema once, by its shortest path from a property that is not write-only.
    fn secrets(&self, findings: &mut Findings) {
        let mut seen = HashSet::new();
        let mut queue = VecDeque::from([(self.top, Vec::<String>::new())]);
        while let Some((id, path)) = queue.pop_front() {
            let (node, pointer) = (&self.nodes[id], Pointer::new(&path));
            let is_text = self.nodes.rules_of(id).types == Types::STRING && self.nodes.rules_of(id).allowed.is_none();
            let is_secret = path.last().is_some_and(|name| SECRET_ENDINGS.iter().any(|it| name.ends_with(it)));
            if has_trait(self.root, WriteOnly, &pointer) {
                continue;
            }
            if is_text && is_secret {
                let message = format!("{pointer} looks like a secret, and Read may return it");
                let at = self.root.at("properties").at(&path[0]);
                findings.warn("readable-secret", &at, message, "Add it to `writeOnlyProperties`.");
            } else if seen.insert(id) {
                let below = |segment: &str| path.iter().cloned().chain([segment.to_owned()]).collect();
                let each = node.items.into_iter().chain(node.pattern_properties.iter().map(|(_, id)| *id));
                queue.extend(node.parts().map(|part| (part, path.clone())));
                queue.extend(node.properties.iter().map(|(name, id)| (*id, below(name))));
                queue.extend(each.map(|id| (id, below(EVERY))));
            }
        }
    }
}
