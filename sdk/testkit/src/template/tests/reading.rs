use serde_json::json;

use super::*;

#[test]
fn scalars_stay_as_written_except_booleans() {
    let text = with_properties(
        "Date: 2018-11-08\nAccount: 012345678901\nVersion: 1.10\nHex: 0x1F\nTime: 12:30\nEmpty: ''\n\
         Flags: [yes, No, ON, off, True, false, y, 'no', !!str on, 'null']\nno: key",
    );
    let expected = json!({
        "Date": "2018-11-08", "Account": "012345678901", "Version": "1.10", "Hex": "0x1F", "Time": "12:30", "Empty": "",
        "Flags": ["true", "false", "true", "false", "true", "false", "y", "no", "on", "null"], "no": "key",
    });
    assert_eq!(properties(&text), expected);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = format!("# é\n---\n{}...\n", with_properties("Text: | # why\n  é\n  b\nFolded: a\n  b"));
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for text in [&clean, &windows] {
        assert_eq!(properties(text), json!({"Text": "é\nb\n", "Folded": "a b"}));
    }
}

#[test]
fn utf16_is_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = format!("\u{feff}{}", with_properties("Name: é"));
    std::fs::write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(properties(&crate::read_text(file.path()).unwrap()), json!({"Name": "é"}));
}

#[test]
fn json_is_read_in_any_layout() {
    let long = "k".repeat(2000);
    let tokens = format!(
        r#"{{ "Resources" : {{ "A" : {{ "Type" : "T" , "Properties" : {{ "N" : 1.10 , "B" : true ,
        "S" : "\ud83d\ude00\/{}" , "{long}" : [ -1e3 , "no" ] }} }} }} }}"#,
        "\u{7f}\u{2028}\u{feff}\u{9f}"
    );
    for gap in ["", " ", "\t", "\n", "\r\n\t\t"] {
        let text: String = tokens.split_ascii_whitespace().flat_map(|token| [gap, token]).collect();
        let expected = json!({"N": "1.10", "B": "true", "S": "😀/\u{7f}\u{2028}\u{feff}\u{9f}", &long: ["-1e3", "no"]});
        assert_eq!(properties(&text), expected, "{gap:?}");
    }
}

#[test]
fn aliases_and_merge_keys_are_expanded() {
    let text = with_properties("X: &x {a: 1, b: 2}\nY: *x\nZ: {b: 3, <<: [*x, {a: 4, c: 5}]}\nW: {'<<': 6}");
    let x = json!({"a": "1", "b": "2"});
    assert_eq!(properties(&text), json!({"X": x, "Y": x, "Z": {"a": "1", "b": "3", "c": "5"}, "W": {"<<": "6"}}));
}

#[test]
fn broken_files_are_refused_by_line() {
    for (lines, line, words) in [
        ("X: hunter2\n'X': hunter2", 6, "the key X appears twice"),
        ("X: hunter2: b", 5, "not valid YAML"),
        ("X: *hunter2", 5, "not valid YAML"),
        ("X: @hunter2", 5, "at column 10: unexpected character"),
        ("X: a\0hunter2\nY: b", 5, "not valid YAML"),
        ("X: !hunter2", 5, "put quotes around"),
        ("X: {{resolve:hunter2}}", 5, "a key must be text"),
        ("X: &x [*x]", 5, "an alias stands inside"),
        ("X:\n\nY: b", 5, "null values are not allowed"),
        ("X:\n- a\n- ~", 7, "null values are not allowed"),
        ("", 4, "null values are not allowed"),
    ] {
        assert_refused(&with_properties(lines), line, words);
    }
    for json in ["{\"X\": [\n// why\n\"a\"]}", "{\n\"X\": 1 /* why */}"] {
        assert_refused(json, 2, "JSON has no comments");
    }
    assert_refused("# nothing\n", 1, "empty");
    assert_refused("hunter2", 1, "a template must be a map");
    assert_refused("Resources: [a]", 1, "Resources must be a map");
    assert_refused("Description: a\n---\nDescription: b", 3, "a second YAML document");
}

#[test]
fn alias_bombs_are_refused() {
    let levels: String = (1..30).map(|n| format!("L{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9))).collect();
    assert_refused(&format!("L0: &l0 []\n{levels}"), 8, "aliases expand to more than");
    let chain: String = (1..1000).map(|n| format!("L{n}: &l{n} [*l{}]\n", n - 1)).collect();
    assert_refused(&format!("L0: &l0 []\n{chain}"), 64, "nested more than 64 deep");
}

#[test]
fn nesting_bombs_and_huge_files_are_refused() {
    for opening in ["[", "{a: ", "- ", "? ", "!Join ["] {
        assert_refused(&opening.repeat(100_000), 1, "nested more than 64 deep");
    }
    let message = misuse(Document::parse(&"#".repeat(1_000_001), "t.yaml"));
    assert_eq!(message, "t.yaml: the template has 1000001 bytes, and CloudFormation takes at most 1000000");
}

#[test]
fn the_deepest_template_is_evaluated() {
    let text = with_properties(&format!("X: {}a{}", "!Sub ['${v}', {v: ".repeat(30), "}]".repeat(30)));
    assert_eq!(properties(&text), json!({"X": "a"}));
}
