//! Walks a model's Rust types to learn which paths carry which `#[cfn(…)]` marks.

use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
};

use cfn_resource_schema::{Meaning, Pointer, Trait};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A type that a model can contain. `#[derive(Model)]` implements it.
///
/// Every type in a model needs it, so that a `write_only` deep inside can never be overlooked.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a CloudFormation model",
    label = "this type does not derive `Model`",
    note = "derive `Model` on a type of your own, or mark a field of a foreign type `#[cfn(opaque)]`",
    note = "CloudFormation has no tuples and no integers past 64 bits, and an `f32` would change its numbers"
)]
pub trait Property {
    #[doc(hidden)]
    fn mark(_: &mut Marks) {}
}

#[doc(hidden)]
#[derive(Clone)]
pub enum Mark {
    Trait(Trait),
    Unordered,
    AttributeList,
    Meaning(Meaning),
    Transform(&'static str),
    Tags,
    /// The text carries the resource's own mark.
    Carrier,
    IgnoredKeys(&'static str),
    FromTag(&'static str),
    GeneratedName(usize),
}

#[doc(hidden)]
#[derive(Default)]
pub struct Marks {
    path: Vec<&'static str>,
    /// The types being walked, and whether each has met itself.
    open: Vec<(&'static str, bool)>,
    unmarked: BTreeSet<&'static str>,
    pub(crate) found: Vec<(Pointer, Mark)>,
    /// A path that needs a pointer but repeats at every depth.
    pub(crate) endless: Option<Pointer>,
    pub may_drop_input: bool,
}

impl Marks {
    pub(crate) fn of<T: Property>() -> Self {
        let mut marks = Self::default();
        T::mark(&mut marks);
        marks
    }

    pub fn enter<T: ?Sized>(&mut self, fields: fn(&mut Self)) {
        let name = type_name::<T>();
        if let Some((_, is_recursive)) = self.open.iter_mut().find(|(open, _)| *open == name) {
            *is_recursive = true;
            return;
        }
        if self.unmarked.contains(name) {
            return;
        }
        let before = self.found.len();
        self.open.push((name, false));
        fields(self);
        if self.open.pop().is_some_and(|(_, is_recursive)| is_recursive) {
            let needs_pointer = self.found[before..].iter().find(|(_, mark)| matches!(mark, Mark::Trait(_)));
            self.endless = self.endless.take().or(needs_pointer.map(|(pointer, _)| pointer.clone()));
        }
        if self.found.len() == before {
            self.unmarked.insert(name);
        }
    }

    pub fn field(&mut self, path: &[&'static str], marks: &[Mark], inside: fn(&mut Self)) {
        self.path.extend(path);
        self.found.extend(marks.iter().map(|mark| (Pointer::new(self.path.iter().copied()), mark.clone())));
        inside(self);
        self.path.truncate(self.path.len() - path.len());
    }
}

#[doc(hidden)]
pub fn normalize_as<T: Serialize + DeserializeOwned>(value: &Value, normalize: fn(T) -> T) -> Value {
    let normalized = T::deserialize(value).ok().and_then(|typed| super::to_json(&normalize(typed)).ok());
    normalized.unwrap_or_else(|| value.clone())
}

#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "`unordered` and `attribute_list` need a list, which `{Self}` is not")]
pub trait List {}

#[doc(hidden)]
pub fn must_be_list<T: List>() {}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`schemars` would drop a constraint on `{Self}` without a word",
    note = "put the constraint inside that type, on its own field"
)]
pub trait TakesConstraints {}

#[doc(hidden)]
pub fn must_take_constraints<T: TakesConstraints>() {}

impl<T: TakesConstraints> TakesConstraints for Option<T> {}
impl<T: TakesConstraints> TakesConstraints for Box<T> {}
impl<T> TakesConstraints for Vec<T> {}
impl<T> TakesConstraints for VecDeque<T> {}
impl<T> TakesConstraints for BTreeSet<T> {}
impl<T, S> TakesConstraints for HashSet<T, S> {}

macro_rules! leaves {
    ($($leaf:ty),*) => { $(impl Property for $leaf {} impl TakesConstraints for $leaf {})* };
}

leaves!((), bool, char, String, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
leaves!(Value, serde_json::Number, serde_json::Map<String, Value>);
leaves!(std::net::IpAddr, std::net::Ipv4Addr, std::net::Ipv6Addr, std::path::PathBuf);

macro_rules! holders {
    ($($holder:ty, [$($generics:tt)*] => $own:expr, $step:expr;)*) => {$(
        impl<T: Property, $($generics)*> Property for $holder {
            fn mark(marks: &mut Marks) {
                marks.field(&[], $own, |marks| marks.field($step, &[], T::mark));
            }
        }
    )*};
}

holders! {
    Option<T>, [] => &[], &[];
    Box<T>, [] => &[], &[];
    Vec<T>, [] => &[], &["*"];
    VecDeque<T>, [] => &[], &["*"];
    [T; N], [const N: usize] => &[], &["*"];
    BTreeSet<T>, [] => &[Mark::Unordered], &["*"];
    HashSet<T, S>, [S] => &[Mark::Unordered], &["*"];
    BTreeMap<K, T>, [K] => &[], &["*"];
    HashMap<K, T, S>, [K, S] => &[], &["*"];
}

impl<T: List> List for Option<T> {}
impl<T> List for Vec<T> {}
impl<T> List for VecDeque<T> {}
impl<T> List for BTreeSet<T> {}
impl<T, S> List for HashSet<T, S> {}
