//! Fuzz targets, chosen by `FUZZ_TARGET`. Each takes any bytes, and panics if a property does not hold.
//!
//! Built by `tests/fuzz/run`, this is a libFuzzer program. Built plainly, it replays the files that it is given.
#![cfg_attr(libfuzzer, no_main)]
// Only libFuzzer mutates.
#![cfg_attr(not(libfuzzer), allow(dead_code))]

mod coercion;
mod event;
mod mutate;
mod pointers;
mod schema;
#[cfg(feature = "template")]
mod template;

use std::sync::LazyLock;

use serde_json::Value;

#[derive(Clone, Copy)]
enum Target {
    /// Takes bytes, which may be JSON.
    Bytes(fn(&[u8])),
    Json(fn(&Value)),
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("coercion") => Target::Json(coercion::check),
    Ok("event") => Target::Bytes(event::check),
    Ok("pointers") => Target::Json(pointers::check),
    Ok("schema") => Target::Json(schema::check),
    #[cfg(feature = "template")]
    Ok("template") => Target::Bytes(template::check),
    _ => panic!("FUZZ_TARGET names no target of this build"),
});

fn check(input: &[u8]) {
    match *TARGET {
        Target::Bytes(check) => check(input),
        Target::Json(check) => serde_json::from_slice(input).iter().for_each(check),
    }
}

#[cfg(libfuzzer)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

#[cfg(libfuzzer)]
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::Mutator::new(seed, libfuzzer_sys::fuzzer_mutate).mutate(data, size, max_size)
});

#[cfg(libfuzzer)]
libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
    mutate::Mutator::new(seed, libfuzzer_sys::fuzzer_mutate).cross(one, other, out)
});

#[cfg(not(libfuzzer))]
fn main() -> std::io::Result<()> {
    std::env::args().skip(1).try_for_each(|file| std::fs::read(file).map(|input| check(&input)))
}
