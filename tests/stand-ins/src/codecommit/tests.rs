use std::time::Duration;

use super::*;

const CONTENT: &str = "approvalRuleTemplateContent";

fn content(approvals: u32) -> Value {
    json!({"Version": "2018-11-08", "Statements": [{"Type": "Approvers", "NumberOfApprovalsNeeded": approvals}]})
}

pub(crate) fn creation(name: &str) -> Value {
    json!({NAME: name, CONTENT: content(1).to_string()})
}

fn holding(names: impl IntoIterator<Item = impl ToString>) -> CodeCommit {
    let mut service = CodeCommit::open(None).unwrap();
    for name in names {
        service.add(&name.to_string()).unwrap();
    }
    service
}

/// A reply, or a fault's code.
type Outcome = Result<Value, &'static str>;

impl CodeCommit {
    fn ask_at(&mut self, millis: u64, operation: &str, input: Value) -> Outcome {
        self.answer(&Call { operation, input: &input, now: Duration::from_millis(millis), by_hand: false })
            .map_err(|fault| fault.code)
    }

    fn ask(&mut self, operation: &str, input: Value) -> Outcome {
        self.ask_at(1500, operation, input)
    }

    fn add(&mut self, name: &str) -> Outcome {
        self.ask("CreateApprovalRuleTemplate", creation(name))
    }

    fn get(&mut self, name: &str) -> Outcome {
        self.ask("GetApprovalRuleTemplate", json!({NAME: name})).map(|reply| reply["approvalRuleTemplate"].clone())
    }

    fn move_to(&mut self, old: &str, new: &str) -> Outcome {
        let input = json!({"oldApprovalRuleTemplateName": old, "newApprovalRuleTemplateName": new});
        self.ask("UpdateApprovalRuleTemplateName", input)
    }

    fn attach(&mut self, name: &str) -> Outcome {
        self.ask("AssociateApprovalRuleTemplateWithRepository", json!({NAME: name, "repositoryName": "repo"}))
    }

    fn remove(&mut self, name: &str) -> Outcome {
        self.ask("DeleteApprovalRuleTemplate", json!({NAME: name}))
    }
}

#[test]
fn content_comes_back_equal_as_json_but_not_as_text() {
    let template = holding(["a"]).get("a").unwrap();
    let text = template[CONTENT].as_str().unwrap();
    assert_ne!(text, content(1).to_string());
    assert_eq!(serde_json::from_str::<Value>(text).unwrap(), content(1));
}

#[test]
fn long_content_comes_back_within_the_limit() {
    let mut long = content(1);
    long["DestinationReferences"] = json!(vec!["refs/heads/a"; 190]);
    let text = content::rewritten(Some(&long.to_string())).unwrap();
    assert!(text.len() <= 3000);
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), long);
}

#[test]
fn create_keeps_to_the_limits() {
    let no_statement = json!({"Version": "2018-11-08", "Statements": []}).to_string();
    for (member, value, code) in [
        (NAME, Value::Null, Some("ApprovalRuleTemplateNameRequiredException")),
        (NAME, json!(""), Some("InvalidApprovalRuleTemplateNameException")),
        (NAME, json!("é".repeat(100)), None),
        (NAME, json!("a".repeat(101)), Some("InvalidApprovalRuleTemplateNameException")),
        (NAME, json!("taken"), Some("ApprovalRuleTemplateNameAlreadyExistsException")),
        (input::DESCRIPTION, json!("é".repeat(1000)), None),
        (input::DESCRIPTION, json!("a".repeat(1001)), Some("InvalidApprovalRuleTemplateDescriptionException")),
        (CONTENT, json!(""), Some("ApprovalRuleTemplateContentRequiredException")),
        (CONTENT, json!("{"), Some("InvalidApprovalRuleTemplateContentException")),
        (CONTENT, json!(no_statement), Some("InvalidApprovalRuleTemplateContentException")),
        (CONTENT, json!(format!("{:3000}", content(1).to_string())), None),
        (
            CONTENT,
            json!(format!("{:3001}", content(1).to_string())),
            Some("InvalidApprovalRuleTemplateContentException"),
        ),
    ] {
        let mut input = creation("a");
        input[member] = value;
        assert_eq!(holding(["taken"]).ask("CreateApprovalRuleTemplate", input.clone()).err(), code, "{input}");
    }
}

#[test]
fn a_rename_keeps_the_id_and_needs_a_free_name() {
    let mut service = holding(["a", "b"]);
    let id = service.get("a").unwrap()["approvalRuleTemplateId"].clone();
    assert_eq!(service.move_to("a", "b"), Err("ApprovalRuleTemplateNameAlreadyExistsException"));
    assert_eq!(service.move_to("a", "a"), Err("ApprovalRuleTemplateNameAlreadyExistsException"));
    service.move_to("a", "c").unwrap();
    assert_eq!(service.get("c").unwrap()["approvalRuleTemplateId"], id);
    assert_eq!(service.get("a"), Err("ApprovalRuleTemplateDoesNotExistException"));
}

#[test]
fn an_empty_description_clears_it_and_time_runs_forwards() {
    let mut service = holding(["a"]);
    let mut describe = |millis, text: Value| {
        let input = json!({NAME: "a", input::DESCRIPTION: text});
        service.ask_at(millis, "UpdateApprovalRuleTemplateDescription", input).and_then(|_| service.get("a"))
    };
    assert_eq!(describe(9250, json!("text")).unwrap()[input::DESCRIPTION], "text");
    assert_eq!(describe(9500, Value::Null), Err("InvalidApprovalRuleTemplateDescriptionException"));
    let cleared = describe(2000, json!("")).unwrap();
    assert_eq!(cleared.get(input::DESCRIPTION), None);
    assert_eq!((&cleared["creationDate"], &cleared["lastModifiedDate"]), (&json!(1.5), &json!(9.25)));
}

#[test]
fn the_hash_guards_the_content() {
    let mut service = holding(["a"]);
    let first = service.get("a").unwrap()["ruleContentSha256"].clone();
    let mut update = |approvals, hash: &Value| {
        let content = content(approvals).to_string();
        let input = json!({NAME: "a", "newRuleContent": content, "existingRuleContentSha256": hash});
        service.ask("UpdateApprovalRuleTemplateContent", input).err()
    };
    assert_eq!(update(2, &first), None);
    assert_eq!(update(3, &first), Some("InvalidRuleContentSha256Exception"));
    assert_eq!(update(3, &Value::Null), None);
}

#[test]
fn deleting_fails_while_in_use_and_succeeds_when_missing() {
    let mut service = holding(["a"]);
    let id = service.get("a").unwrap()["approvalRuleTemplateId"].clone();
    service.attach("a").unwrap();
    service.move_to("a", "b").unwrap();
    assert_eq!(service.remove("b"), Err("ApprovalRuleTemplateInUseException"));

    let link = json!({NAME: "b", "repositoryName": "repo"});
    let repositories = service.ask("ListRepositoriesForApprovalRuleTemplate", link.clone());
    assert_eq!(repositories, Ok(json!({"repositoryNames": ["repo"]})));
    let templates = service.ask("ListAssociatedApprovalRuleTemplatesForRepository", link.clone());
    assert_eq!(templates, Ok(json!({"approvalRuleTemplateNames": ["b"]})));

    service.ask("DisassociateApprovalRuleTemplateFromRepository", link).unwrap();
    assert_eq!(service.remove("b"), Ok(json!({"approvalRuleTemplateId": id})));
    assert_eq!(service.remove("b"), Ok(json!({})));
}

#[test]
fn a_repository_takes_25_templates() {
    let mut service = holding(0..26);
    for name in (0..25).chain([0]) {
        service.attach(&name.to_string()).unwrap();
    }
    assert_eq!(service.attach("25"), Err("MaximumRuleTemplatesAssociatedWithRepositoryException"));
}

#[test]
fn a_full_account_refuses_more_and_lists_in_pages() {
    let names: Vec<_> = (0..1000).map(|n| format!("{n:04}")).collect();
    let mut service = holding(&names);
    assert_eq!(service.add("more"), Err("NumberOfRuleTemplatesExceededException"));

    let (mut listed, mut token) = (Vec::new(), Value::Null);
    for _ in 0..10 {
        let page = service.ask("ListApprovalRuleTemplates", json!({"nextToken": token, "maxResults": 1000})).unwrap();
        listed.extend_from_slice(page["approvalRuleTemplateNames"].as_array().unwrap());
        token = page["nextToken"].clone();
    }
    assert_eq!((json!(listed), token), (json!(names), Value::Null));
}

#[test]
fn paging_survives_a_deletion_and_refuses_bad_parameters() {
    let mut service = holding(["a", "b"]);
    let first = service.ask("ListApprovalRuleTemplates", json!({"maxResults": 1})).unwrap();
    service.remove("a").unwrap();
    let mut list = |input| service.ask("ListApprovalRuleTemplates", input);
    assert_eq!(list(json!({"nextToken": first["nextToken"]})), Ok(json!({"approvalRuleTemplateNames": ["b"]})));
    assert_eq!(list(json!({"maxResults": 0})), Err("InvalidMaxResultsException"));
    assert_eq!(list(json!({"nextToken": ""})), Err("InvalidContinuationTokenException"));
    assert_eq!(list(json!({"nextToken": "next"})), Err("InvalidContinuationTokenException"));
}

#[test]
fn state_lasts_and_has_one_owner() {
    let dir = tempfile::tempdir().unwrap();
    let mut service = CodeCommit::open(Some(dir.path())).unwrap();
    service.add("a").unwrap();
    service.add("gone").unwrap();
    service.attach("a").unwrap();
    service.move_to("a", "team/b").unwrap();
    service.remove("gone").unwrap();
    let before = service.get("team/b").unwrap();
    assert!(CodeCommit::open(Some(dir.path())).is_err());
    drop(service);

    let mut service = CodeCommit::open(Some(dir.path())).unwrap();
    assert_eq!(service.by_name.keys().collect::<Vec<_>>(), ["team/b"]);
    assert_eq!(service.get("team/b"), Ok(before));
    assert_eq!(service.remove("team/b"), Err("ApprovalRuleTemplateInUseException"));
}

#[test]
fn a_damaged_record_is_named_and_not_skipped() {
    let dir = tempfile::tempdir().unwrap();
    drop(CodeCommit::open(Some(dir.path())).unwrap());
    std::fs::write(dir.path().join("codecommit/damaged.json"), "{").unwrap();
    let error = CodeCommit::open(Some(dir.path())).err().unwrap();
    assert!(error.to_string().contains("damaged.json"), "{error}");
}
