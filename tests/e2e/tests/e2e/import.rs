//! `cargo cfn import` into a local stack. `tests/interop` covers `--aws`.

mod guide;

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};

use crate::{cli::run, common::Bench, template::template};

impl Bench {
    fn import(&self, stack: &str, ids: &[&str]) -> Command {
        let mut command = self.cfn(&["import", "--stack", stack]);
        command.arg("--out").arg(self.path("out")).args(ids.iter().flat_map(|id| ["--id", id]));
        command
    }

    /// Makes a template in the service, and gives its ID.
    fn by_hand(&self, name: &str, description: &str) -> String {
        let input = json!({
            "approvalRuleTemplateName": name,
            "approvalRuleTemplateDescription": description,
            "approvalRuleTemplateContent": template(name, 1)["Content"].to_string(),
        });
        let made = self.service.call("CodeCommit_20150413.CreateApprovalRuleTemplate", input).unwrap();
        made["approvalRuleTemplate"]["approvalRuleTemplateId"].as_str().unwrap().into()
    }

    fn out(&self, name: &str) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    fn entries(&self) -> Vec<Value> {
        serde_json::from_str(&self.out("resources-to-import.json")).unwrap()
    }

    /// The logical IDs of the latest import.
    fn imported(&self) -> Vec<String> {
        self.entries().iter().map(|entry| entry["LogicalResourceId"].as_str().unwrap().into()).collect()
    }

    fn has_no_drift(&self, stack: &str) {
        run(&mut self.cfn(&["stack", "drift", "--stack", stack]), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn awkward_names_and_text_show_no_drift_and_only_reads_reach_the_service() {
    let bench = Bench::new("approval-rule-template").await;
    let texts = ["no", "007", "a: b", "a-b", "a_b", "1e3", "null", "日本語", "${x}", "# x"];
    texts.iter().for_each(|text| drop(bench.by_hand(text, text)));
    bench.by_hand("dynamic", "{{resolve:ssm:key}}");
    run(&mut bench.import("rules", &["dynamic"]), 1).says("/Description holds text");
    run(&mut bench.import("rules", &[]), 0).says("/Description holds text");
    assert_eq!(bench.imported().iter().collect::<BTreeSet<_>>().len(), texts.len());
    assert!(!bench.out("template.yaml").contains("Sha256"));
    bench.has_no_drift("rules");
    let written = bench.path("out/template.yaml");
    run(bench.cfn(&["stack", "apply", "--stack", "rules"]).arg(written), 0);
    let calls = BTreeSet::from_iter(bench.service.take_calls());
    assert_eq!(Vec::from_iter(calls), ["GetApprovalRuleTemplate", "ListApprovalRuleTemplates"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_id_is_primary_or_additional_and_a_resource_joins_one_stack_once() {
    let bench = Bench::new("approval-rule-template").await;
    let first = bench.by_hand("first", "");
    bench.by_hand("second", "");
    let impostor = bench.by_hand(&first, "");
    run(&mut bench.import("rules", &["first", "absent"]), 1).says("found no").says("\"absent\"");
    run(&mut bench.import("rules", &[r#"{"name":"first"}"#]), 2).says(r#"{"Id":"..."} or {"Name":"..."}"#);
    assert!(!bench.path("out").exists());
    run(&mut bench.cfn(&["stack", "show", "--stack", "rules"]), 2);

    run(&mut bench.import("rules", &[&first, "first", r#"{"Name":"first"}"#]), 0);
    let entry = json!({
        "ResourceType": "Example::CodeCommit::ApprovalRuleTemplate",
        "LogicalResourceId": "First",
        "ResourceIdentifier": { "Id": first },
    });
    assert_eq!(bench.entries(), [entry]);
    run(&mut bench.import("rules", &["first"]), 0).says("nothing to import");
    run(&mut bench.import("other", &["second", "first"]), 1).says("already exists in the stack rules");

    let before = bench.out("template.yaml");
    run(&mut bench.import("rules", &["second"]), 0).hides("Kept");
    assert!(bench.out("template.yaml").starts_with(&before));
    assert_eq!(bench.imported(), ["Second"]);
    bench.has_no_drift("rules");

    let edited = bench.out("template.yaml") + "# mine\n";
    fs::write(bench.path("out/template.yaml"), &edited).unwrap();
    run(&mut bench.import("other", &[]), 0).says("2 in the stack rules").says("template.yaml.1.bak");
    assert_eq!(bench.out("template.yaml.1.bak"), edited);
    let [only] = &bench.entries()[..] else { panic!("{:?}", bench.entries()) };
    assert_eq!(only["ResourceIdentifier"]["Id"], impostor);
}

#[tokio::test(flavor = "multi_thread")]
async fn templates_that_the_store_has_never_seen_take_at_most_four_calls_each() {
    // More than one page.
    const COUNT: usize = 110;
    let ways: [fn(&str, &str) -> Option<String>; 4] = [
        |_, _| None,
        |id, _| Some(id.into()),
        |_, name| Some(name.into()),
        |id, _| Some(json!({ "Id": id }).to_string()),
    ];
    for way in ways {
        let bench = Bench::new("approval-rule-template").await;
        let names = (0..COUNT).map(|number| format!("rule-{number:03}"));
        let ids: Vec<String> = names.filter_map(|name| way(&bench.by_hand(&name, ""), &name)).collect();
        run(&mut bench.import("rules", &ids.iter().map(String::as_str).collect::<Vec<_>>()), 0);
        let calls = bench.service.take_calls().len();
        assert_eq!(bench.imported().len(), COUNT);
        assert!((COUNT..=4 * COUNT).contains(&calls), "{calls} calls with --id {:?}", ids.first());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn too_many_are_refused_before_any_is_read_and_limit_splits_them() {
    let bench = Bench::new("approval-rule-template").await;
    (0..201).for_each(|number| drop(bench.by_hand(&format!("rule-{number}"), "")));
    run(&mut bench.import("rules", &[]), 1).says("201 resources").says("--limit 200");
    // The listing alone: three pages, and a look at each name on them.
    assert_eq!(bench.service.take_calls().len(), 3 + 201);
    assert!(!bench.path("out").exists());
    run(bench.import("rules", &[]).args(["--limit", "2"]), 0).says("199 for a later import");
    assert_eq!(bench.imported().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_assignment_group_is_imported_once_it_is_put() {
    let bench = Bench::new("assignment-group").await;
    let set = "arn:aws:sso:::permissionSet/ssoins-0123456789abcdef/ps-0123456789abcdef";
    let principal = json!({
        "InstanceArn": "arn:aws:sso:::instance/ssoins-0123456789abcdef",
        "PrincipalId": "01234567-89ab-cdef-0123-456789abcdef",
        "PrincipalType": "GROUP",
    });
    let with = |more| crate::common::with(principal.clone(), more);
    let grant = with(json!({ "PermissionSetArn": set, "TargetType": "AWS_ACCOUNT", "TargetId": "012345678901" }));
    bench.service.call("SWBExternalService.CreateAccountAssignment", grant).unwrap();
    run(&mut bench.import("access", &[]), 0).says("nothing to import").says("cargo cfn context put");

    let targets = json!([{ "TargetType": "AWS_ACCOUNT", "TargetIds": ["012345678901"] }]);
    fs::write(bench.path("group.json"), with(json!({ "PermissionSets": [set], "Targets": targets })).to_string())
        .unwrap();
    let id = run(bench.cfn(&["context", "put"]).arg(bench.path("group.json")), 0).stdout;
    run(&mut bench.import("access", &[id.trim()]), 0).prints(id.trim());
    assert!(bench.out("template.yaml").contains("\"012345678901\""));
    bench.has_no_drift("access");
    assert!(bench.service.take_calls().iter().all(|call| call.starts_with("List")));
}
