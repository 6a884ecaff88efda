//! Writes a tree as block YAML that means the same in YAML 1.1 and 1.2.

use super::node::{Content, Entry, Node};

/// Parsers look only 1,024 characters ahead for a key's colon. A longer key needs the `? key` form.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// Whether `text` might be read as anything but itself without quotes. It errs towards quoting.
pub(super) fn needs_quotes(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    !text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        || !text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./:@+=()".contains(c))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword))
}

/// Whole lines, with every key `indent` spaces in.
pub(super) fn emit(entries: &[Entry], indent: usize) -> String {
    let mut out = String::new();
    write_entries(&mut out, entries, indent, false);
    out
}

/// `after_dash` says that the first line is begun already.
fn write_entries(out: &mut String, entries: &[Entry], indent: usize, after_dash: bool) {
    let margin = " ".repeat(indent);
    for (index, entry) in entries.iter().enumerate() {
        out.push_str(if after_dash && index == 0 { " " } else { &margin });
        let key = inline(&entry.key);
        if key.is_empty() || key.len() > LONGEST_SIMPLE_KEY || entry.key.tag.is_some() {
            out.extend(["? ", &key, "\n", &margin]);
        } else {
            out.push_str(&key);
        }
        out.push(':');
        write_value(out, &entry.value, indent + 2);
    }
}

/// Continues a line that ends in `:` or `-`.
fn write_value(out: &mut String, node: &Node, indent: usize) {
    let rest_of_line = inline(node);
    out.extend([if rest_of_line.is_empty() { "" } else { " " }, &rest_of_line, "\n"]);
    match &node.content {
        Content::Scalar { .. } => {}
        Content::Map(entries) => write_entries(out, entries, indent, false),
        Content::List(items) => {
            for item in items.iter() {
                out.extend([&" ".repeat(indent), "-"]);
                match item.entries() {
                    entries @ [_, ..] if item.tag.is_none() => write_entries(out, entries, indent + 2, true),
                    _ => write_value(out, item, indent + 2),
                }
            }
        }
    }
}

/// A node's tag, and its content unless that takes lines of its own.
fn inline(node: &Node) -> String {
    let content = match &node.content {
        Content::Scalar { text, bare: false } if needs_quotes(text) => quoted(text),
        Content::Scalar { text, .. } => text.to_string(),
        Content::List(items) if items.is_empty() => "[]".into(),
        Content::Map(entries) if entries.is_empty() => "{}".into(),
        _ => String::new(),
    };
    match &node.tag {
        Some(tag) if content.is_empty() => tag.to_string(),
        Some(tag) => format!("{tag} {content}"),
        None => content,
    }
}

/// All but ASCII is escaped: the AWS CLI decodes a template file by the user's locale.
fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            ' '..='~' => out.push(c),
            '\0'..='\u{ffff}' => out.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => out.push_str(&format!("\\U{:08X}", u32::from(c))),
        }
    }
    out + "\""
}
