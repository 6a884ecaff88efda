//! Which keywords a resource schema may have, where, and with what values.

use self::Shape::{AnyValue, Boolean, Count, Integer, List, Matching, Named, Number, Object, OneOf, Subschema, Text};

pub(super) enum Shape {
    AnyValue,
    Text,
    Boolean,
    False,
    Number,
    Positive,
    Count,
    Integer(u32, u32),
    OneOf(&'static [&'static str]),
    /// A regular expression, and what it asks for in words.
    Matching(&'static str, &'static str),
    List(&'static Shape),
    NonEmpty(&'static Shape),
    Distinct(&'static Shape),
    /// An object whose keys are names of letters and digits.
    Named(&'static Shape),
    /// An object with any keys.
    Map(&'static Shape),
    /// The first if the value is a list, else the second.
    ListOr(&'static Shape, &'static Shape),
    /// CloudFormation does not look inside, so a fault there is only a warning.
    Unchecked(&'static Shape),
    /// Its keywords, and those that it requires.
    Object(&'static [Keywords], &'static [&'static str]),
    Subschema,
}

/// Keywords, between spaces, that take the same shape.
pub(super) type Keywords = (&'static str, Shape);

const NAMES: Shape = Shape::Distinct(&List(&Text));
const PROPERTIES: Shape = Shape::NonEmpty(&Named(&Subschema));
const POINTERS: Shape = Shape::NonEmpty(&List(&Text));
const BRANCHES: Keywords = ("allOf anyOf oneOf", Shape::NonEmpty(&List(&Subschema)));
const PERMISSIONS: Keywords = ("permissions", List(&Text));
const TIMEOUT: Keywords = ("timeoutInMinutes", Integer(2, 2160));
const TYPE: Shape = OneOf(&["string", "integer", "number", "boolean", "object", "array", "null"]);
const TYPE_NAME: Shape =
    Matching("^[A-Za-z0-9]{2,64}(::[A-Za-z0-9]{2,64}){2}$", "three parts of 2 to 64 letters or digits, joined by `::`");
const URL: Shape = Matching(
    r"^(?!.{4097})https://[A-Za-z0-9][\w.-]*[A-Za-z0-9](:[0-9]*)?([/?#].*)?$",
    "an https URL of at most 4096 characters",
);

pub(super) const RESOURCE: Shape = Object(
    &[
        ("$schema $id $comment title description", Text),
        ("type", OneOf(&["RESOURCE"])),
        ("typeName", TYPE_NAME),
        ("sourceUrl documentationUrl", URL),
        ("definitions", Named(&Subschema)),
        ("properties", PROPERTIES),
        ("additionalProperties", Shape::False),
        ("required", NAMES),
        BRANCHES,
        ("primaryIdentifier readOnlyProperties writeOnlyProperties createOnlyProperties", POINTERS),
        ("conditionalCreateOnlyProperties deprecatedProperties nonPublicProperties nonPublicDefinitions", POINTERS),
        ("additionalIdentifiers", Shape::NonEmpty(&List(&POINTERS))),
        ("propertyTransform", Shape::Map(&Text)),
        ("replacementStrategy", OneOf(&["create_then_delete", "delete_then_create"])),
        ("taggable", Boolean),
        ("tagging", TAGGING),
        ("handlers", Object(&[("create read update delete", HANDLER), ("list", LIST_HANDLER)], &[])),
        ("resourceLink", RESOURCE_LINK),
        ("typeConfiguration", CONFIGURATION),
    ],
    &["typeName", "description", "properties", "primaryIdentifier", "additionalProperties"],
);

const TAGGING: Shape = Object(
    &[("taggable tagOnCreate tagUpdatable cloudFormationSystemTags", Boolean), ("tagProperty", Text), PERMISSIONS],
    &["taggable"],
);

const HANDLER: Shape = Object(&[PERMISSIONS, TIMEOUT], &["permissions"]);
const LIST_HANDLER: Shape = Object(&[PERMISSIONS, TIMEOUT, ("handlerSchema", LIST_INPUT)], &["permissions"]);
const LIST_INPUT: Shape = Object(&[("properties", PROPERTIES), ("required", NAMES), BRANCHES], &["properties"]);

const RESOURCE_LINK: Shape = Object(
    &[
        ("$comment", Text),
        ("templateUri", Matching("^(/|https:)", "a link that starts with `/` or `https:`")),
        ("mappings", Named(&Text)),
    ],
    &["templateUri", "mappings"],
);

const CONFIGURATION: Shape = Object(
    &[
        ("description", Text),
        ("properties", PROPERTIES),
        ("additionalProperties", Shape::False),
        ("required", NAMES),
        ("deprecatedProperties", POINTERS),
        BRANCHES,
    ],
    &["properties", "additionalProperties"],
);

pub(super) const SUBSCHEMA: Shape = Object(
    &[
        ("$ref $comment title description format pattern", Text),
        ("type", Shape::ListOr(&Shape::NonEmpty(&Shape::Distinct(&List(&TYPE))), &TYPE)),
        ("default const", AnyValue),
        ("examples", List(&AnyValue)),
        ("enum", Shape::NonEmpty(&Shape::Distinct(&List(&AnyValue)))),
        ("minLength maxLength minItems maxItems minProperties maxProperties", Count),
        ("minimum maximum exclusiveMinimum exclusiveMaximum", Number),
        ("multipleOf", Shape::Positive),
        ("items", Subschema),
        ("contains", Shape::Map(&AnyValue)),
        ("uniqueItems insertionOrder", Boolean),
        ("arrayType", OneOf(&["Standard", "AttributeList"])),
        ("properties", PROPERTIES),
        ("patternProperties", Shape::Map(&Shape::Unchecked(&Subschema))),
        ("additionalProperties", Shape::False),
        ("required", NAMES),
        ("dependencies", Shape::Map(&Shape::ListOr(&NAMES, &Subschema))),
        ("relationshipRef", RELATIONSHIP),
        BRANCHES,
    ],
    &[],
);

const RELATIONSHIP: Shape = Object(
    &[
        ("typeName", TYPE_NAME),
        ("propertyPath", Matching("^/properties/[A-Za-z0-9]*$", "a pointer to a top-level property")),
        ("publisherId", Matching("[A-Za-z0-9]{12,40}", "12 to 40 letters or digits")),
        ("majorVersion", Integer(1, 10_000)),
    ],
    &["typeName", "propertyPath"],
);

/// What to write in place of a keyword that JSON Schema has and CloudFormation lacks.
pub(super) fn replacement_for(keyword: &str) -> Option<&'static str> {
    Some(match keyword {
        "$defs" => "Rename it to `definitions`, and rewrite each `$ref`.",
        "readOnly" => "List the property in `readOnlyProperties`.",
        "writeOnly" => "List the property in `writeOnlyProperties`.",
        "deprecated" => "List the property in `deprecatedProperties`.",
        "not" | "if" | "then" | "else" => "Use `oneOf`, or check the condition in the handler.",
        "propertyNames" => "Put the pattern in `patternProperties`.",
        "prefixItems" => "Use an object, or one `items` schema for the whole list.",
        _ => return None,
    })
}
