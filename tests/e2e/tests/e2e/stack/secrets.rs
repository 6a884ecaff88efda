//! No output shows a write-only or `NoEcho` value.

use serde_json::json;

use super::{bench::Bench, pair};

#[test]
fn secrets_stay_hidden_wherever_they_flow() {
    let bench = Bench::new();
    // The NoEcho values are too short to be recognised inside other text.
    let text = |password: &str, note: &str| {
        pair(&format!("Name: !Sub 'x${{P}}x', Password: {password}, Note: {note}"), "Name: a, Note: !Sub 'y${B}y'")
            + "Parameters: {P: {Type: String, NoEcho: true}}\n"
            + "Outputs: {Arn: {Value: !GetAtt B.Arn}, Joined: {Value: !Join ['', [z, !Ref P]]}, Open: {Value: !Ref A}}"
    };
    let file = bench.script.write("parameters.json", json!({"P": "qzq"}).to_string());
    let mut ran = vec![bench.run_on(&text("hunter-one", "n"), &["apply", "-v", "--parameters-file", &file], 0)];
    ran[0].prints("Arn = ****").prints("Open = a-2");
    assert_eq!(bench.ids(), ["a-2", "xqzqx-1"]);

    ran.push(bench.run_on(&text("hunter-two", "n"), &["plan", "-v", "--parameter", "P=wzw"], 0));
    ran[1].prints("/Password: **** -> ****").prints("/Name: **** -> ****  forces replacement");
    ran.push(bench.run_on(&text("hunter-two", "fail"), &["apply", "-v", "--parameter", "P=wzw"], 1));
    ran[2].says("cannot do");
    bench.service().items.get_mut("a-2").unwrap()["Note"] = json!("hunter-by-hand");
    ran.push(bench.run("drift", 1));
    ran[3].prints("/Note: expected ****, actual ****");
    ran.push(bench.run_on(&text("hunter-one", "n"), &["apply", "--parameter", "qzq"], 2));
    ran.extend([bench.run("show", 0), bench.run("destroy", 0)]);
    for ran in ran {
        ran.hides("qzq").hides("wzw").hides("hunter");
    }
}
