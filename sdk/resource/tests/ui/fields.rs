use cfn_resource::prelude::*;

#[derive(Model)]
struct Misspelt {
    #[cfn(writeonly)]
    password: String,
}

#[derive(Model)]
struct Contradiction {
    #[cfn(read_only, write_only)]
    password: Option<String>,
}

#[derive(Model)]
struct RequiredButReadOnly {
    #[cfn(read_only)]
    arn: String,
}

#[derive(Model)]
struct SnakeCase {
    queue_name: String,
}

#[derive(Model)]
struct NestedIdentifier {
    #[cfn(primary_id)]
    id: String,
}

#[derive(Model)]
struct Recursive {
    #[cfn(write_only)]
    key: String,
    children: Vec<Recursive>,
}

#[derive(Model)]
struct Tuple(String, u32);

#[derive(Model)]
#[cfn(type_name = "Example::Test::Thing")]
struct NoIdentifier {
    name: String,
}

#[derive(Model)]
#[cfn(type_name = "Example::Test::Thing")]
struct ListAsIdentifier {
    #[cfn(primary_id)]
    names: Vec<String>,
}

#[derive(Model)]
#[cfn(type_name = "AWS::Test::Thing")]
struct Reserved {}

#[derive(Model)]
#[cfn(type_name = "Example::Test::Thing", timeout_minutes(create = 1))]
struct TooQuick {}

struct Underived;

#[derive(Model)]
struct HoldsUnderived {
    inner: Underived,
}

#[derive(Model)]
struct UnorderedText {
    #[cfn(unordered)]
    text: String,
}

fn main() {}

#[derive(Model)]
struct Unit;

#[derive(JsonSchema, Model)]
struct Newtype(String);

#[derive(JsonSchema, Model)]
struct ConstraintThatWouldBeLost {
    #[schemars(length(min = 1))]
    name: Newtype,
}

#[derive(Model)]
#[cfn(type_name = "Example::Test::Thing", identifiers = [["/properties/Id"]])]
struct ListedAndMarked {
    #[cfn(primary_id)]
    id: String,
}

#[derive(Model)]
#[cfn(type_name = "Example::Test::Thing", pointers(write_only = ["Password"]))]
struct NoPointer {}
