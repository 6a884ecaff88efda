//! Adds entries to a template's text and leaves its other lines alone.

use std::ops::Range;

use super::emit::emit;
use super::node::{Entry, Node};
use super::read::read;

/// `text` with `added` in its top-level map `section`, or `None` if no edit of lines gives that meaning.
///
/// Where a section ends depends on block scalars, comments and anchors. So each likely edit is tried, and the
/// parser says whether it was right.
pub(super) fn splice(text: &str, section: &str, added: &[Entry]) -> Option<String> {
    let root = read(text).ok()?;
    let wanted = root.with_entries(section, added);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    edits(text, &root, section, added).into_iter().find_map(|(range, lines)| {
        let (before, after) = (text.get(..range.start)?, text.get(range.end..)?);
        let line_break = if before.is_empty() || before.ends_with(['\n', '\r']) { "" } else { newline };
        let edited = [before, line_break, &lines.replace('\n', newline), after].concat();
        read(&edited).is_ok_and(|tree| tree.means(&wanted)).then_some(edited)
    })
}

/// Ranges of `text` and the lines to put in their place, the tidiest first.
fn edits(text: &str, root: &Node, section: &str, added: &[Entry]) -> Vec<(Range<usize>, String)> {
    let sections = root.entries();
    let start_of = |index: usize| sections.get(index).map_or(text.len(), |entry| line_start(text, entry.key.offset));
    let position = |name| sections.iter().position(|entry| entry.name() == name);
    let margin = indent_at(text, start_of(0));
    let whole_section = emit(&[Entry::new(section, Node::map([root.section(section), added].concat()))], margin);
    let insert = |places: &[usize], lines: &str| places.iter().map(|&at| (at..at, lines.to_owned())).collect();

    let Some(index) = position(section) else {
        let next = start_of(position("Resources").unwrap_or(sections.len()));
        return insert(&[before_remarks(text, next, margin), next, start_of(0)], &whole_section);
    };
    let (start, next) = (start_of(index), start_of(index + 1));
    let end = before_remarks(text, next, margin);
    let first = root.section(section).first().map(|entry| line_start(text, entry.key.offset));
    let mut edits: Vec<_> = match first {
        Some(first) => insert(&[end, next, first], &emit(added, indent_at(text, first))),
        None => {
            let lines = emit(added, margin + 2);
            let old = text.get(start..end).unwrap_or_default();
            let opened = old.replacen(" {}", "", 1).replace("\r\n", "\n");
            vec![(start..end, format!("{}\n{lines}", opened.trim_end_matches('\n')))]
        }
    };
    edits.push((start..end, whole_section));
    edits
}

fn line_start(text: &str, offset: usize) -> usize {
    text.get(..offset).and_then(|before| before.rfind(['\n', '\r'])).map_or(0, |line_break| line_break + 1)
}

fn indent_at(text: &str, line_start: usize) -> usize {
    text[line_start..].bytes().take_while(|&byte| byte == b' ').count()
}

/// Moves up from `offset` past blank lines, top-level comments and an end marker: they belong to what follows.
fn before_remarks(text: &str, offset: usize, margin: usize) -> usize {
    let is_remark = |line: &&str| {
        matches!(line.trim(), "" | "...") || (line.trim_start().starts_with('#') && indent_at(line, 0) <= margin)
    };
    offset - text[..offset].split_inclusive('\n').rev().take_while(is_remark).map(str::len).sum::<usize>()
}
