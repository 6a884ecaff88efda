//! Splits a `propertyTransform` into its expressions.

const OR: &str = "$OR";

/// The expressions between `$OR`s, which are not JSONata.
pub(super) fn alternatives(source: &str) -> Vec<String> {
    let (mut parts, mut part, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = source.char_indices();
    while let Some((at, character)) = characters.next() {
        let ends_word = |rest: &str| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_');
        match (quote, character) {
            (_, '\\') => match characters.next().map(|(_, escaped)| escaped) {
                // JSONata allows `\/` in a string, as JSON does, but `jsonata-rs` does not.
                Some('/') if quote.is_some() => part.push('/'),
                escaped => part.extend([character].into_iter().chain(escaped)),
            },
            (None, _) if source[at..].strip_prefix(OR).is_some_and(ends_word) => {
                parts.push(std::mem::take(&mut part));
                characters.nth(OR.len() - 2);
            }
            _ => {
                if matches!(character, '"' | '\'' | '`') && quote.is_none_or(|open| open == character) {
                    quote = quote.xor(Some(character));
                }
                part.push(character);
            }
        }
    }
    parts.push(part);
    parts
}
