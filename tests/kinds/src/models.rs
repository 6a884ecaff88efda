//! The models. Their properties are spelt as the service spells them.

use cfn_resource::prelude::*;

/// A model, and where the service has the thing with a given key.
pub(crate) trait Shape: Model {
    fn path(key: &Self::Key) -> String;
}

macro_rules! model {
    ($name:ident { $($identifiers:tt)* } [$($note:tt)*] |$key:ident: $key_type:ident| $path:expr) => {
        /// A thing.
        #[derive(Serialize, Deserialize, JsonSchema, Model)]
        #[serde(rename_all = "PascalCase")]
        #[cfn(type_name = "Example::Test::Thing")]
        pub(crate) struct $name {
            $($identifiers)*
            size: u32,
            #[cfn($($note)*)]
            note: Option<String>,
            #[cfn(create_only)]
            zone: Option<String>,
            #[cfn(write_only)]
            secret: Option<String>,
        }

        impl Shape for $name {
            fn path($key: &$key_type) -> String {
                $path
            }
        }
    };
}

model!(Chosen { #[cfn(primary_id)] name: String, } [empty_is_absent] |key: ChosenKey| format!("/names/{}", key.name));
model!(ChosenMarked { #[cfn(primary_id)] name: String, } [mark] |key: ChosenMarkedKey| format!("/names/{}", key.name));
model!(
    Profiled {
        #[cfn(primary_id)] name: String,
        #[cfn(primary_id)] #[schemars(extend("default" = "default"))] profile: Option<String>,
    }
    [mark]
    |key: ProfiledKey| format!("/names/{}", key.name)
);
model!(
    Named { #[cfn(primary_id, read_only)] id: Option<String>, #[cfn(additional_id)] name: String, }
    [empty_is_absent]
    |key: NamedKey| match key {
        NamedKey::Id(id) => format!("/things/{id}"),
        NamedKey::Name(name) => format!("/names/{name}"),
    }
);
model!(
    NamedMarked { #[cfn(primary_id, read_only)] id: Option<String>, #[cfn(additional_id)] name: String, }
    [mark]
    |key: NamedMarkedKey| match key {
        NamedMarkedKey::Id(id) => format!("/things/{id}"),
        NamedMarkedKey::Name(name) => format!("/names/{name}"),
    }
);
model!(
    Nameless { #[cfn(primary_id, read_only)] id: Option<String>, }
    [empty_is_absent]
    |key: NamelessKey| format!("/things/{}", key.id)
);
model!(
    NamelessMarked { #[cfn(primary_id, read_only)] id: Option<String>, }
    [mark]
    |key: NamelessMarkedKey| format!("/things/{}", key.id)
);
// The service has it under the minted identifier, as its name.
model!(
    Minted { #[cfn(primary_id, minted)] name: Option<String>, }
    [empty_is_absent]
    |key: MintedKey| format!("/names/{}", key.name)
);
