//! The contract checks as tests of an author's `cargo test`.

use std::{path::Path, sync::OnceLock};

use anyhow::Result;

use crate::{
    Driver, Scenario,
    contract::{Inputs, Placeholders, Suite, Verdict},
    report,
};

/// Defines one test for each contract check, on the binary of the package that it is in. It is the whole of a file
/// such as `tests/contract.rs`.
///
/// The service and the type configuration are those of `[package.metadata.cfn]`.
/// A placeholder `{{Name}}` in the inputs takes its value from the variable `CFN_VALUE_Name`.
#[macro_export]
macro_rules! contract_tests {
    () => {
        $crate::__each_check!($crate::__contract_test);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __contract_test {
    ($($check:ident)*) => {
        mod contract {
            $(
                #[test]
                fn $check() {
                    let binary = env!(concat!("CARGO_BIN_EXE_", env!("CARGO_PKG_NAME")));
                    $crate::__assert_check(env!("CARGO_MANIFEST_DIR"), binary, stringify!($check));
                }
            )*
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __each_check {
    ($($then:ident)::+) => {
        $($then)::+! {
            create_delete create_create create_read create_list create_taggable create_from_read
            create_redelivered create_late_duplicate create_rollback create_replacement callback_fresh_process
            read_attributes read_by_each_identifier read_fresh_process read_emptied_store update_read
            update_list update_tag_updatable update_without_create update_removes_properties update_redelivered
            update_rollback delete_read delete_update delete_delete delete_list delete_create
            delete_by_each_identifier delete_with_properties delete_without_create delete_redelivered list_read
            list_pages cloud_control stack_tags
            schema_lint ownership_proof inputs_cover_properties inputs_are_portable reads_cover_properties permissions
        }
    };
}

/// A check's name, whether it failed, and what to show.
type Outcome = (&'static str, bool, String);

#[doc(hidden)]
#[track_caller]
pub fn assert_check(package_dir: &str, binary: &str, check: &str) {
    // One run serves every test: a service can take longer to start than all the checks do.
    static RUN: OnceLock<Result<Vec<Outcome>>> = OnceLock::new();
    let outcomes = match RUN.get_or_init(|| run(package_dir.as_ref(), binary.as_ref())) {
        Ok(outcomes) => outcomes.iter().filter(|(name, ..)| *name == check).collect::<Vec<_>>(),
        Err(error) => panic!("the contract checks could not run: {error:#}"),
    };
    outcomes.iter().for_each(|(.., text)| println!("{text}"));
    assert!(!outcomes.is_empty(), "the check {check} did not run");
    assert!(outcomes.iter().all(|(_, has_failed, _)| !has_failed), "the handler fails the check {check}");
}

fn run(package_dir: &Path, binary: &Path) -> Result<Vec<Outcome>> {
    let Scenario { host, runtime, package, type_configuration } = &Scenario::try_start(package_dir, binary)?;
    let mut values = Placeholders::new(host.region(), host.account_id());
    for name in Inputs::placeholder_names(&package.inputs_dir())? {
        if let Ok(value) = std::env::var(format!("CFN_VALUE_{name}")) {
            values.set(name, value);
        }
    }
    let inputs = Inputs::load(&package.inputs_dir(), host.schema(), &values)?;
    let reports = runtime.block_on(Suite::new(&Driver::new(host, type_configuration.clone()), &inputs).run(|_| {}));
    let outcome = |it: &crate::contract::Report| {
        let text = anstream::adapter::strip_str(&report::explain(host, it)).to_string();
        (it.check.name, matches!(it.verdict, Verdict::Failed(_)), text)
    };
    Ok(reports.iter().map(outcome).collect())
}

#[cfg(test)]
mod tests {
    macro_rules! names {
        ($($check:ident)*) => { [$(stringify!($check)),*] };
    }

    #[test]
    fn every_check_has_its_test() {
        let checks: Vec<&str> = crate::contract::CHECKS.iter().map(|check| check.name).collect();
        assert_eq!(__each_check!(names).to_vec(), checks);
    }
}
