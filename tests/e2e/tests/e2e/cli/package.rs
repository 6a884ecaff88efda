//! `cargo cfn package`, on the scripted handler's binary. The interop tests make the release build.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File, Permissions},
    io::{Cursor, Read},
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::LazyLock,
};

use cfn_resource_testkit::Package;
use serde_json::{Value, json};
use zip::{DateTime, ZipArchive};

use super::{
    run,
    script::{self, MANIFEST, Script},
};
use crate::common::cfn;

static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let package = Package::find(Some("plain"), Some(&MANIFEST)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    fs::read(runtime.block_on(package.compile("build", |cargo| cargo)).unwrap()).unwrap()
});

/// A package in a folder of its own, with the program as `built`: without its mode, as a pipeline leaves it.
fn project() -> Script {
    let script = Script::new(&[""]);
    for dir in ["inputs", ".cargo"] {
        fs::create_dir(script.path(dir)).unwrap();
    }
    let manifest = "[package]\nname = 'thing'\nedition = '2024'\nmetadata.cfn.language = 'go'\n\
        [[bin]]\nname = 'thing'\npath = 'main.rs'\n[workspace]\n";
    script.write("Cargo.toml", manifest);
    script.write("built", &*PROGRAM);
    script
}

fn package(project: &Script, options: &[&str]) -> Command {
    let mut command = cfn(&["package"]);
    command.args(options).current_dir(project.path("")).env("SCRIPT", project.path(""));
    command
}

/// Writes a shell script, and gives its path.
fn tool(project: &Script, name: &str, body: &str) -> String {
    let path = project.write(name, format!("#!/bin/sh\n{body}"));
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    path
}

/// Each entry's mode and content.
fn entries(zip: &[u8]) -> BTreeMap<String, (u32, Vec<u8>)> {
    let mut zip = ZipArchive::new(Cursor::new(zip)).unwrap();
    let indices = 0..zip.len();
    let read = |index| {
        let (mut file, mut content) = (zip.by_index(index).unwrap(), Vec::new());
        assert_eq!(file.last_modified(), Some(DateTime::default()));
        file.read_to_end(&mut content).unwrap();
        (file.name().into(), (file.unix_mode().unwrap() & 0o777, content))
    };
    indices.map(read).collect()
}

/// The program, with a name in its dynamic string table changed.
fn renaming(old: &str, new: &str) -> Vec<u8> {
    let mut program = PROGRAM.clone();
    let start = program.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    program[start..][..old.len()].fill(0);
    program[start..][..new.len()].copy_from_slice(new.as_bytes());
    program
}

#[test]
fn the_zip_is_the_same_wherever_and_however_its_files_were_saved() {
    let zip_with = |save: fn(&str) -> Vec<u8>, litter: &[&str]| {
        let project = project();
        project.write("inputs/inputs_1_create.json", save("{\n\"Name\": \"é\"}\n"));
        project.write("overrides.json", save("{\n}"));
        for name in litter {
            project.write(name, b"\xff");
        }
        let ran = run(&mut package(&project, &["--binary", "built"]), 0);
        ran.prints("cfn/example-test-scripted.zip").says("Example::Test::Scripted (resource type, ");
        fs::read(ran.stdout.trim()).unwrap()
    };
    let zip = zip_with(|text| text.into(), &[]);
    let windows = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    assert!(zip == zip_with(windows, &["inputs/.DS_Store", "inputs/inputs_1_create.json~"]));

    let outer = entries(&zip);
    let names = ".cfn_metadata.json .rpdk-config handler.zip inputs/inputs_1_create.json overrides.json schema.json";
    assert_eq!(Vec::from_iter(outer.keys().cloned()).join(" "), names);
    let parsed = |name: &str| serde_json::from_slice::<Value>(&outer[name].1).unwrap();
    assert_eq!(parsed("schema.json"), script::schema());
    assert_eq!(parsed("inputs/inputs_1_create.json"), json!({"Name": "é"}));
    assert_eq!(parsed(".rpdk-config")["language"], "go");
    assert!(entries(&outer["handler.zip"].1) == [("bootstrap".into(), (0o755, PROGRAM.clone()))].into());
}

#[test]
fn the_binary_says_whether_it_serves_custom_resources() {
    let project = project();
    let description =
        json!({"schema": script::schema(), "identifier": "chosen", "context": "none", "customResource": true});
    project.write("description", description.to_string());
    run(&mut package(&project, &["--binary", "built", "--output", "new/folder/a.zip"]), 0).says("and custom resource");
    assert_eq!(fs::read_dir(project.path("new/folder")).unwrap().count(), 1);
}

#[test]
fn a_machine_that_cannot_run_the_binary_asks_a_build_of_its_own() {
    let project = project();
    tool(&project, "getconf", "echo glibc 2.2");
    // No loader knows this version, so only the other build can have answered.
    let program = renaming("GLIBC_2.2.5", "GLIBC_2.2.9");
    let [binary, zip] = [project.write("built", &program), project.path("a.zip")];
    let mut command = project.cfn("plain", &["package", "--binary", &binary, "--output", &zip]);
    let path = format!("{}:{}", project.path(""), env::var("PATH").unwrap());
    run(command.env("PATH", path), 0).says("a build for this machine").says("Example::Test::Scripted");
    assert!(entries(&entries(&fs::read(zip).unwrap())["handler.zip"].1)["bootstrap"].1 == program);
}

#[test]
fn what_lambda_or_the_registry_would_not_take_is_refused_and_the_old_zip_stays() {
    let project = project();
    let old = project.write("old.zip", "old");
    let refused = |binary, status| run(&mut package(&project, &["--binary", binary, "--output", &old]), status);
    let mut arm = PROGRAM.clone();
    arm[18] = 183;
    for (program, cause, remedy) in [
        (arm, "built for Arm", "cargo-zigbuild"),
        (b"\xcf\xfa\xed\xfe".into(), "not a Linux (ELF) program", "cargo-zigbuild"),
        (renaming("GLIBC_2.2.5", "GLIBC_2.99"), "needs glibc 2.99, and provided.al2023 has glibc 2.34", "zigbuild"),
        (renaming("libgcc_s.so.1", "libpq.so.5"), "needs libpq.so.5", "statically"),
        (renaming("/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1"), "through /lib/ld-musl", "zigbuild"),
        (PROGRAM[..PROGRAM.len() / 2].into(), "cannot run wrong", "cut short"),
    ] {
        project.write("wrong", program);
        refused("wrong", 1).says(cause).says(remedy);
    }
    File::create(project.path("wrong")).unwrap().set_len((250 << 20) + 1).unwrap();
    refused("wrong", 1).says("Lambda's limit is 250.00 MiB");
    refused("absent", 2).says("cannot read absent");
    run(&mut package(&project, &["--binary", "built", "--output", "inputs"]), 2).says("inputs is a folder");

    let mut schema = script::schema();
    schema["misspelt"] = json!(true);
    project.describe(&schema);
    refused("built", 1).says("/misspelt").says("the schema of Example::Test::Scripted has errors");
    assert_eq!(fs::read_to_string(old).unwrap(), "old");
}

#[test]
fn cargo_gets_the_users_flags_with_ours() {
    let project = project();
    let real = env!("CARGO");
    let recorder = format!(
        "[ \"$1\" = metadata ] && exec '{real}' \"$@\"\n\
         echo \"$* $CARGO_ENCODED_RUSTFLAGS\" | tr '\\037' '|' >&2\nexit 1\n"
    );
    let cargo = tool(&project, "cargo", &recorder);
    let ours = format!("--remap-path-prefix={}=/source", project.path("").trim_end_matches('/'));
    for (config, variable, theirs) in [
        ("build.rustflags = '--cfg built'", None, " --cfg|built|"),
        ("target.'cfg(unix)'.rustflags = ['--cfg', 'a b']", None, " --cfg|a b|"),
        ("build.rustflags = '--cfg built'", Some(("RUSTFLAGS", "--cfg named")), " --cfg|named|"),
    ] {
        project.write(".cargo/config.toml", config);
        let mut command = package(&project, &["--builder", "host"]);
        command.env("CARGO", &cargo).env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS").envs(variable);
        let ran = run(&mut command, 1);
        ran.says("--release --target x86_64-unknown-linux-").says(theirs).says(&ours).says("cannot build `thing`");
    }
}

#[test]
fn a_type_with_no_proof_is_packaged_only_if_it_says_so() {
    let project = project();
    let proofs = json!({"token": false, "mark": false, "record": false, "search": false});
    let mut description =
        json!({"schema": script::schema(), "identifier": "chosen", "context": "none", "proofs": proofs});
    project.write("description", description.to_string());
    run(&mut package(&project, &["--binary", "built"]), 1).says("has no proof").says("HAS_NO_PROOF");
    description["admitsNoProof"] = json!(true);
    project.write("description", description.to_string());
    run(&mut package(&project, &["--binary", "built"]), 0);
}
