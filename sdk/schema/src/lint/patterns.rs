//! The rules for regular expressions.

use super::{Findings, Place};
use crate::pattern::Pattern;

pub(super) fn check(subschema: &Place, findings: &mut Findings) {
    let pattern = subschema.at("pattern");
    let own = pattern.value.as_str().map(|source| (source, pattern));
    for (source, at) in own.into_iter().chain(subschema.at("patternProperties").members()) {
        if source.contains("arn:aws:") {
            let message = "refuses the ARNs of other partitions, such as aws-cn";
            findings.warn("fixed-partition", &at, message, "Write arn:aws[a-z-]*: in place of arn:aws:");
        }
        if let Err(why) = Pattern::new(source).compile() {
            findings.error("invalid-pattern", &at, format!("does not compile: {why}"), "Correct the expression.");
        } else if let Some(construct) = unportable(source) {
            let message = format!("has {construct}, which AWS's Python tools may not compile");
            findings.warn("unportable-pattern", &at, message, "Use syntax that Java and Python share.");
        }
    }
}

/// The first construct that Python's `re` refuses, or accepts only in some forms.
fn unportable(source: &str) -> Option<String> {
    let (mut rest, mut in_class) = (source, false);
    while let Some(character) = rest.chars().next() {
        let is_first = rest.len() == source.len();
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' => {
                let escaped = rest.chars().next()?;
                rest = &rest[escaped.len_utf8()..];
                let is_unknown = escaped.is_ascii_alphabetic() && !"aAbBdDfnrsStuUvwWxZ".contains(escaped);
                if is_unknown || "xu".contains(escaped) && rest.starts_with('{') {
                    return Some(format!("the escape \\{escaped}"));
                }
                if in_class && "dDsSwW".contains(escaped) && rest.starts_with('-') && !rest.starts_with("-]") {
                    return Some(format!("a bare hyphen after \\{escaped}"));
                }
            }
            '[' | ']' => in_class = character == '[',
            '(' if !in_class => match rest.strip_prefix('?') {
                Some(group) if group.starts_with("<=") || group.starts_with("<!") => {
                    let body = group.split(')').next().unwrap_or_default();
                    if body.contains(['*', '+', '?', ',', '|']) {
                        return Some("a look-behind of varying length".into());
                    }
                }
                Some(group) if group.starts_with('<') => return Some("a named group".into()),
                Some(group) if !is_first && group.trim_start_matches(['i', 'm', 's', 'x', '-']).starts_with(')') => {
                    return Some("flags after its start".into());
                }
                _ => {}
            },
            _ => {}
        }
    }
    None
}
