//! Options that a later command must not forget.

use std::net::TcpListener;

use serde_json::json;

use super::bench::{Bench, schema, template};
use crate::{cli::run, common::with};

fn one() -> String {
    template(&[("A", "Properties: {Name: a}")])
}

#[test]
fn an_endpoint_may_move_but_not_come_or_go() {
    let services = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [first, second] = services.each_ref().map(|it| format!("http://{}", it.local_addr().unwrap()));
    let bench = Bench::new();
    bench.run_on(&one(), &["apply", "--endpoint-url", &first], 0);
    bench.apply(&one(), 2).says("made with --endpoint-url");
    run(&mut bench.import(&["a-1"]), 2).says("made with --endpoint-url");
    for word in ["drift", "destroy"] {
        bench.run(word, 2).says("made with --endpoint-url");
        assert_eq!(bench.operations(), [""; 0]);
    }
    bench.run("show", 0).prints("a-1");
    run(&mut bench.command(&["destroy", "--endpoint-url", &second]), 0);
    assert_eq!(bench.ids(), [""; 0]);

    bench.apply(&one(), 0);
    run(&mut bench.command(&["destroy", "--endpoint-url", &first]), 2).says("made without --endpoint-url");
}

#[test]
fn a_type_configuration_is_sent_is_not_stored_and_cannot_be_forgotten() {
    let bench = Bench::new();
    let properties = json!({"ApiKey": {"type": "string"}, "ContextTable": {"type": "string"}});
    let takes = json!({"typeConfiguration": {"properties": properties, "additionalProperties": false}});
    let description = json!({"schema": with(schema(), takes), "identifier": "chosen", "context": "truth"});
    bench.script.write("description", description.to_string());
    let file = |content: serde_json::Value| bench.script.write("configuration.json", content.to_string());
    let destroy =
        |content, status| run(&mut bench.command(&["destroy", "--type-configuration", &file(content)]), status);

    let full = json!({"ApiKey": "hunter22", "ContextTable": "ours"});
    bench.run_on(&one(), &["apply", "--type-configuration", &file(full.clone())], 0).hides("hunter22");
    assert_eq!(bench.sent(0)["typeConfiguration"], full);
    assert!(!bench.script.lines("state/stacks/demo.jsonl").concat().contains("hunter22"));

    bench.run("destroy", 2).says("--type-configuration for Example::Test::Item");
    destroy(json!({"Example::Test::Misspelt": full}), 2).says("--type-configuration for Example::Test::Item");
    destroy(json!({}), 2).says("in the table ours");
    destroy(json!({"ContextTable": "ours", "Other": "hunter22"}), 2).says("Other").hides("hunter22");
    assert_eq!(bench.operations(), [""; 0]);
    destroy(json!({"Example::Test::Item": {"ContextTable": "ours"}}), 0);
    assert_eq!(bench.sent(0)["typeConfiguration"], json!({"ContextTable": "ours"}));
}
