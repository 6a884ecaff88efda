//! Names for resources whose user gave none.

use crate::wire::request::Request;

/// 64 bits of the token make a name unique.
const SUFFIX_LENGTH: usize = 16;

pub(crate) fn generated_name(request: &Request, token: &str, max_length: usize) -> String {
    let suffix = &token[..max_length.min(SUFFIX_LENGTH)];
    let stack = request.stack_id.as_deref().and_then(|arn| arn.split('/').nth(1));
    let plain = |text: &str| text.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect::<String>();
    // Without a stack the logical ID is no name: `cfn test` sends the bearer token there.
    let logical = request.data.logical_resource_id.as_deref().filter(|_| stack.is_some());
    let [stack, logical] = [stack, logical].map(|part| plain(part.unwrap_or_default()));

    // The two share the room, and the shorter leaves what it does not need.
    let room = max_length.saturating_sub(suffix.len() + 2);
    let for_logical = logical.len().min(room - stack.len().min(room / 2));
    let parts = [&stack[..stack.len().min(room - for_logical)], &logical[..for_logical], suffix];
    parts.map(|part| part.trim_matches('-')).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}
