//! A stack's file.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::bench::{Bench, template};

/// A stack that was interrupted while it replaced B. Later versions must go on opening it.
const FORMAT_1: &str = include_str!("format-1.jsonl");

fn saved(text: &str) -> Bench {
    let bench = Bench::new();
    fs::create_dir_all(bench.script.path("state/stacks")).unwrap();
    bench.script.write("state/stacks/demo.jsonl", text);
    bench
}

#[test]
fn format_1_opens_even_with_half_a_last_line() {
    let bench = saved(&format!("{FORMAT_1}{{\"end\":\"succ"));
    bench.run("show", 0).prints("APPLY_IN_PROGRESS").prints("team = x").prints("CREATE_IN_PROGRESS");
    bench.service().items.extend(["b-1", "a-2", "c-3"].map(|id| (id.into(), json!({"Id": id}))));
    bench.run("destroy", 0);
    assert_eq!(bench.service().events[0]["callbackContext"], json!({"made": true}));
    assert_eq!(bench.ids(), [""; 0]);
}

#[test]
fn a_newer_or_damaged_file_is_refused_and_left_alone() {
    for (text, cause) in [
        ("{\"format\":2}\n".into(), "needs a newer cargo-cfn"),
        (FORMAT_1.replacen("\n", "\n\"hunter22\"\n", 1), "damaged at line 2"),
    ] {
        let bench = saved(&text);
        bench.apply(&template(&[("A", "Properties: {Name: a}")]), 1).says(cause).hides("hunter22");
        assert_eq!(fs::read_to_string(bench.script.path("state/stacks/demo.jsonl")).unwrap(), text);
    }
}

#[test]
fn it_is_private_and_ignored_in_a_folder_that_was_there() {
    let bench = saved(FORMAT_1);
    bench.apply(&template(&[("Z", "Properties: {Name: z}")]), 0);
    let mode = fs::metadata(bench.script.path("state/stacks/demo.jsonl")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert!(bench.script.lines("state/stacks/.gitignore").contains(&"*".into()));
}
