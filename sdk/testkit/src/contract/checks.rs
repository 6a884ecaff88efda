//! The table of checks.

use cfn_resource_schema::Action::{List, Update};

use super::{Check, Method, lifecycle, stack, whole_run};

macro_rules! play {
    ($module:ident::$name:ident, $needs:expr, $rule:literal, $fix:literal) => {
        Check {
            name: stringify!($name),
            rule: $rule,
            fix: $fix,
            needs: &$needs,
            method: Method::Play(|trial| Box::pin($module::$name(trial))),
        }
    };
}

macro_rules! review {
    ($method:ident, $name:ident, $rule:literal, $fix:literal) => {
        Check { name: stringify!($name), rule: $rule, fix: $fix, needs: &[], method: Method::$method(whole_run::$name) }
    };
}

/// Every check: those that run once for each set of inputs, and then those over the whole run. Each stands alone.
pub const CHECKS: &[Check] = &[
    play!(
        lifecycle::create_delete,
        [],
        "Create returns its input, and Delete works from the identifier alone",
        "Return every input value as it was given, and look up whatever Delete needs beyond the identifier."
    ),
    play!(
        stack::create_create,
        [],
        "A second Create fails or makes another resource, and its rollback leaves the first alone",
        "Look for the resource before the first IN_PROGRESS, and answer AlreadyExists with no model."
    ),
    play!(
        lifecycle::create_read,
        [],
        "Read returns what was created, from the identifier alone",
        "Map every property in Read, and stay IN_PROGRESS until Read shows them all."
    ),
    play!(
        lifecycle::create_list,
        [List],
        "List includes what was created",
        "Return the same primary identifier from List as from Create, and follow the service's pages."
    ),
    play!(
        lifecycle::create_taggable,
        [],
        "The create input of a taggable type has tags",
        "Add tags to the create input."
    ),
    play!(
        lifecycle::create_from_read,
        [],
        "Read's result, less its read-only values, works as Create's input",
        "Return values in the form that Create takes, and mark those that only the service sets as read-only."
    ),
    play!(
        stack::create_redelivered,
        [],
        "Create makes one resource when each event arrives twice",
        "Pass the request's token to the service, put the mark in the creating call, or give the type a context."
    ),
    play!(
        stack::create_late_duplicate,
        [],
        "A Create that is repeated after it has finished reports the same resource",
        "Keep the record of a finished Create under its token."
    ),
    play!(
        stack::create_rollback,
        [],
        "Delete removes what an unfinished Create has reported",
        "Let Delete cope with a resource that is half made or not there yet."
    ),
    play!(
        stack::create_replacement,
        [],
        "A replacement exists beside the old resource under one logical ID, and outlives it",
        "Derive no name or key from the stack and logical ID alone."
    ),
    play!(
        stack::callback_fresh_process,
        [],
        "A Create goes on when its callback reaches another process",
        "Keep what the next step needs in the callback context, not in memory."
    ),
    play!(
        lifecycle::read_attributes,
        [],
        "Read returns every read-only property",
        "Fill in read-only properties in Read, which is where Fn::GetAtt gets them."
    ),
    play!(
        lifecycle::read_by_each_identifier,
        [],
        "Read finds the same resource by each additional identifier alone",
        "Handle every identifier in Read, or take it out of `additionalIdentifiers`."
    ),
    play!(
        stack::read_fresh_process,
        [],
        "Read works in a process that did not see the Create",
        "Ask the service or the context store, and keep no resource in memory."
    ),
    play!(
        stack::read_emptied_store,
        [],
        "With a hint context, Read and Delete work after the store is emptied",
        "Search the service when there is no hint, or declare the context to be the truth."
    ),
    play!(
        lifecycle::update_read,
        [Update],
        "Update and Read return the update input, under the same identifier",
        "Apply every changed property, and replace lists and maps whole."
    ),
    play!(
        lifecycle::update_list,
        [Update, List],
        "List includes what was updated",
        "Keep the primary identifier the same through an Update."
    ),
    play!(
        lifecycle::update_tag_updatable,
        [Update],
        "The update input of a type with updatable tags has tags",
        "Add tags to the update input."
    ),
    play!(
        lifecycle::update_without_create,
        [Update],
        "Update of something that never existed gives NotFound",
        "Read before updating, and answer NotFound also when the identifier is missing."
    ),
    play!(
        stack::update_removes_properties,
        [Update],
        "A property that an Update leaves out is removed or reset",
        "Treat an absent property as an order to clear it, not as one to keep it."
    ),
    play!(
        stack::update_redelivered,
        [Update],
        "Update succeeds when each event arrives twice",
        "Compare the desired state with the resource as it is, not with the previous state."
    ),
    play!(
        stack::update_rollback,
        [Update],
        "An Update with the states swapped restores the resource, whether or not the first took effect",
        "Compare the desired state with the resource as it is, not with the previous state."
    ),
    play!(
        lifecycle::delete_read,
        [],
        "Read after Delete gives NotFound",
        "Stay IN_PROGRESS until the resource is gone, and map the service's error to NotFound."
    ),
    play!(
        lifecycle::delete_update,
        [Update],
        "Update after Delete gives NotFound",
        "Read before updating, and never create in Update."
    ),
    play!(
        lifecycle::delete_delete,
        [],
        "Delete after Delete gives NotFound",
        "Read before deleting, since many services delete what is absent without an error."
    ),
    play!(
        lifecycle::delete_list,
        [List],
        "List omits what was deleted",
        "Leave out what the service still lists as deleted."
    ),
    play!(
        lifecycle::delete_create,
        [],
        "What was deleted can be created again",
        "Stay IN_PROGRESS until the name is free."
    ),
    play!(
        lifecycle::delete_by_each_identifier,
        [],
        "Delete works from each additional identifier alone",
        "Find the resource in Delete the way that Read does."
    ),
    play!(
        stack::delete_with_properties,
        [],
        "Delete works from the template's properties and the identifier",
        "Accept a whole model in Delete, and use only its identifier."
    ),
    play!(
        stack::delete_without_create,
        [],
        "Delete of a Create's bare input gives NotFound when nothing was made",
        "Answer NotFound when the identifier is missing, or else the stack's rollback fails."
    ),
    play!(
        stack::delete_redelivered,
        [],
        "Delete ends in SUCCESS or NotFound when each event arrives twice",
        "Treat a resource that is gone or already being deleted as progress."
    ),
    play!(
        lifecycle::list_read,
        [List],
        "Every listed identifier can be read",
        "List only what Read can find, under its primary identifier."
    ),
    play!(
        lifecycle::list_pages,
        [List],
        "List's pages end, show each resource once, and go on in another process",
        "Put the whole position into `nextToken`, and leave it out on the last page."
    ),
    play!(
        stack::cloud_control,
        [],
        "Every handler works with native scalars and without a stack",
        "Accept numbers and booleans both as such and as strings, and need no stack ID or logical ID."
    ),
    play!(
        stack::stack_tags,
        [],
        "Stack and system tags stay out of the models that Create and Update return",
        "Merge stack tags only into what is sent to the service."
    ),
    review!(ReviewInputs, schema_lint, "The schema has no lint error", "Apply the fix that each error names."),
    review!(
        ReviewInputs,
        ownership_proof,
        "The type can prove that a resource is its own, or says that it cannot",
        "A mark is the simplest: it needs no table, and protects a rollback too."
    ),
    review!(
        ReviewInputs,
        inputs_cover_properties,
        "The inputs together set every property that a user can set",
        "Set the property in an input, or add another set of inputs."
    ),
    review!(
        ReviewInputs,
        inputs_are_portable,
        "The inputs name no region, account or partition",
        "Write {{region}}, {{account}} and {{partition}} instead."
    ),
    review!(
        ReviewOperations,
        reads_cover_properties,
        "All Reads together return every property that is not write-only",
        "Return the property from Read and set it in an input, or mark it write-only."
    ),
    review!(
        ReviewOperations,
        permissions,
        "Each handler's `permissions` list the AWS calls that it makes",
        "Add the action to that handler's `permissions`."
    ),
];
