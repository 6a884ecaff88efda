//! Runs the walk through in `docs/import.md`.

use std::{fs, process::Command};

use super::Bench;
use crate::common::{binary, cfn, root};

/// Whether `line` fits `pattern`, where `…` stands for any text and any run of spaces is as good as one.
fn fits(line: &str, pattern: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = squeeze(line);
    squeeze(pattern).split('…').try_fold(line.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_do_what_the_guide_says() {
    let bench = Bench::new("approval-rule-template").await;
    let guide = fs::read_to_string(root().join("docs/import.md")).unwrap();
    let walk = guide.split("\n## ").find(|section| section.starts_with("A walk through")).unwrap();
    let cargo = r#"cargo() { "$CFN" "$@" --endpoint-url "$SERVICE" --state-dir "$STATE"; }"#;
    let mut printed = String::new();
    for block in walk.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => {
                let script = script.replace("target/rules", bench.path("out").to_str().unwrap());
                let mut shell = Command::new("bash");
                shell.args(["-ec", &format!("{cargo}\n{script}")]).current_dir(root());
                shell.envs(cfn(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
                shell.env("CFN", binary("cargo-cfn")).env("SERVICE", bench.service.url());
                shell.env("STATE", bench.path("state"));
                printed = super::run(&mut shell, i32::from(script.contains("# exits with 1"))).stdout;
            }
            ("text", lines) => {
                for pattern in lines.lines() {
                    assert!(printed.lines().any(|line| fits(line, pattern)), "no {pattern:?} in:\n{printed}");
                }
            }
            (language, _) => panic!("a block of {language:?}"),
        }
    }
    let names = crate::template::names(&bench.service);
    assert_eq!(names, serde_json::json!(["main-branch", "release-branches"]));
    assert_eq!(bench.imported(), ["MainBranch", "ReleaseBranches"]);
}
