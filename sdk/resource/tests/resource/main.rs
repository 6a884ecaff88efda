//! The SDK in process: small resource types over a pretend service, with the store in memory.

mod context;
mod cx;
mod events;
mod lifecycle;
mod schema;
mod stored;
mod support;

#[test]
fn misuse_is_a_compile_error_at_the_field() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
