//! One field: where its value lies in the JSON, and what its `#[cfn(…)]` says.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use serde_derive_internals::{
    ast::{self, Container, Data, Style},
    attr::TagType,
};
use syn::{Error, GenericArgument, LitStr, PathArguments, Result, Type, meta::ParseNestedMeta, spanned::Spanned};

/// The attributes that take no value.
const FLAGS: [&str; 16] = [
    "primary_id",
    "minted",
    "read_only",
    "write_only",
    "create_only",
    "conditional_create_only",
    "deprecated",
    "unordered",
    "attribute_list",
    "json_text",
    "case_insensitive",
    "empty_is_absent",
    "tags",
    "mark",
    "opaque",
    "any_name",
];
const WITH_VALUE: [&str; 6] = ["additional_id", "normalize", "transform", "ignore_keys", "from_tag", "generated_name"];

/// The attributes that become entries of the schema's pointer lists.
pub(crate) const POINTER_FLAGS: [&str; 5] =
    ["read_only", "write_only", "create_only", "conditional_create_only", "deprecated"];

const CONFLICTS: [(&str, &str, &str); 17] = [
    ("mark", "write_only", "Read must show a mark"),
    ("mark", "read_only", "the creating call sets a mark"),
    ("mark", "primary_id", "a mark would change the identifier"),
    ("mark", "additional_id", "a mark would change the identifier"),
    ("mark", "tags", "tags carry a mark by themselves"),
    ("tags", "write_only", "tags are public"),
    ("tags", "read_only", "a user sets tags"),
    ("generated_name", "read_only", "a user may choose the name"),
    ("read_only", "write_only", "nobody could ever see the value"),
    ("read_only", "create_only", "a user cannot set a read-only property"),
    ("read_only", "conditional_create_only", "a user cannot set a read-only property"),
    ("create_only", "conditional_create_only", "a change either always replaces the resource or sometimes does"),
    ("primary_id", "write_only", "an identifier is public"),
    ("primary_id", "conditional_create_only", "a primary identifier never changes"),
    ("additional_id", "write_only", "an identifier is public"),
    ("minted", "write_only", "an identifier is public"),
    ("minted", "create_only", "a user cannot set a minted identifier"),
];

pub(crate) struct Field<'a> {
    pub(crate) original: &'a syn::Field,
    /// The keys that lead from the type to the value. Empty for a flattened field or a newtype.
    pub(crate) path: Vec<String>,
    attributes: Vec<(&'static str, Span)>,
    /// The names of the additional identifiers that this is part of.
    pub(crate) additional: Vec<Option<LitStr>>,
    /// The marks that carry a value.
    pub(crate) marks: Vec<TokenStream>,
}

impl<'a> Field<'a> {
    pub(crate) fn attribute(&self, name: &str) -> Option<Span> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, span)| *span)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.has("read_only") || self.has("minted")
    }

    /// The type without its `Option`.
    pub(crate) fn value_type(&self) -> &'a Type {
        option_argument(&self.original.ty).unwrap_or(&self.original.ty)
    }

    fn parse(field: &ast::Field<'a>, prefix: &[String], is_named: bool) -> Result<Option<Self>> {
        let mut this = Self {
            original: field.original,
            path: prefix.to_vec(),
            attributes: vec![],
            additional: vec![],
            marks: vec![],
        };
        for attribute in field.original.attrs.iter().filter(|attribute| attribute.path().is_ident("cfn")) {
            attribute.parse_nested_meta(|meta| this.parse_attribute(&meta))?;
        }
        let first = this.attributes.iter().find(|(name, _)| *name != "opaque").map(|(_, span)| *span);
        if field.attrs.skip_serializing() && field.attrs.skip_deserializing() {
            return first
                .map_or(Ok(None), |span| Err(Error::new(span, "serde skips this field, so it is no property")));
        }
        if field.attrs.skip_serializing() || field.attrs.skip_deserializing() {
            let advice = "a property is both read and written; use `#[cfn(write_only)]` or `#[cfn(read_only)]` instead";
            return Err(Error::new(this.span(), advice));
        }
        if is_named && !field.attrs.flatten() {
            let name = field.attrs.name();
            let (written, read) = (name.serialize_name().to_string(), name.deserialize_name().to_string());
            if written != read {
                return Err(Error::new(this.span(), "a property needs one name for reading and writing"));
            }
            this.path.push(if this.has("any_name") { read } else { checked_name(read, this.span())? });
        } else if let Some(span) = first {
            return Err(Error::new(span, "this field has no name in the JSON; mark the property that holds it"));
        }
        this.check()?;
        Ok(Some(this))
    }

    pub(crate) fn span(&self) -> Span {
        self.original.ident.as_ref().map_or_else(|| self.original.ty.span(), syn::Ident::span)
    }

    fn parse_attribute(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let Some(name) = FLAGS.into_iter().chain(WITH_VALUE).find(|name| meta.path.is_ident(name)) else {
            return Err(meta
                .error(format!("unknown attribute; a field takes {}", [&FLAGS[..], &WITH_VALUE].concat().join(", "))));
        };
        self.attributes.push((name, meta.path.span()));
        match name {
            "additional_id" if meta.input.peek(syn::Token![=]) => self.additional.push(Some(meta.value()?.parse()?)),
            "additional_id" => self.additional.push(None),
            "normalize" => {
                let function: syn::ExprPath = meta.value()?.parse()?;
                let ty = self.value_type();
                self.marks
                    .push(quote!(Mark::Meaning(Meaning::Normalized(|value| normalize_as::<#ty>(value, #function)))));
            }
            "tags" => self.marks.push(quote!(Mark::Tags)),
            "mark" => self.marks.push(quote!(Mark::Carrier)),
            "ignore_keys" => {
                let prefix: LitStr = meta.value()?.parse()?;
                self.marks.push(quote!(Mark::IgnoredKeys(#prefix)));
            }
            "from_tag" => {
                let key: LitStr = meta.value()?.parse()?;
                self.marks.push(quote!(Mark::FromTag(#key)));
            }
            "generated_name" => {
                let literal: syn::LitInt = meta.value()?.parse()?;
                let length = Some(literal.base10_parse::<usize>()?).filter(|length| *length >= 8);
                let length =
                    length.ok_or_else(|| Error::new(literal.span(), "a name needs 8 characters to be unique"))?;
                self.marks.push(quote!(Mark::GeneratedName(#length)));
            }
            "transform" => {
                let expression: LitStr = meta.value()?.parse()?;
                self.marks.push(quote!(Mark::Transform(#expression)));
            }
            _ => {}
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        for (one, other, why) in CONFLICTS {
            if let (true, Some(span)) = (self.has(one), self.attribute(other)) {
                return Err(Error::new(span, format!("a property cannot be both `{one}` and `{other}`: {why}")));
            }
        }
        if let (Some(span), false) = (self.attribute("minted"), self.has("primary_id")) {
            return Err(Error::new(span, "only a `primary_id` can be minted"));
        }
        if self.has("mark") && type_name(self.value_type()).is_none_or(|(name, _)| name != "String") {
            return Err(Error::new_spanned(&self.original.ty, "a mark is text, so its property is a `String`"));
        }
        if ["generated_name", "from_tag"].iter().any(|name| self.has(name))
            && option_argument(&self.original.ty).is_none()
        {
            return Err(Error::new_spanned(&self.original.ty, "this property may be absent, so it is an `Option`"));
        }
        if self.is_read_only() && option_argument(&self.original.ty).is_none() {
            return Err(Error::new_spanned(
                &self.original.ty,
                "a read-only property is an `Option`: Create's input has no value for it",
            ));
        }
        Ok(())
    }
}

fn checked_name(name: String, span: Span) -> Result<String> {
    if (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Ok(name);
    }
    let message = format!(
        "`{name}` cannot name a property: CloudFormation takes 1 to 64 letters and digits; \
         is `#[serde(rename_all = \"PascalCase\")]` missing?"
    );
    Err(Error::new(span, message))
}

/// The last name in a type's path, with its first type argument.
pub(crate) fn type_name(ty: &Type) -> Option<(&syn::Ident, Option<&Type>)> {
    let segment = match ty {
        Type::Group(group) => return type_name(&group.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return Some((&segment.ident, None)) };
    let first = arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some((&segment.ident, first))
}

fn option_argument(ty: &Type) -> Option<&Type> {
    type_name(ty).filter(|(name, _)| *name == "Option")?.1
}

/// Every field that reaches the JSON, those of an enum's variants included.
pub(crate) fn collect<'a>(container: &Container<'a>) -> Result<Vec<Field<'a>>> {
    let mut out = Vec::new();
    let mut add = |style: Style, fields: &[ast::Field<'a>], prefix: &[String], is_named: bool| {
        if let (Style::Tuple, Some(second)) = (style, fields.get(1)) {
            return Err(Error::new_spanned(second.ty, "CloudFormation has no tuples; name the fields"));
        }
        fields.iter().try_for_each(|field| Field::parse(field, prefix, is_named).map(|field| out.extend(field)))
    };
    match &container.data {
        Data::Struct(Style::Unit, _) => {
            let message =
                format!("a unit struct is null in JSON; for an empty object write `struct {} {{}}`", container.ident);
            return Err(Error::new(container.ident.span(), message));
        }
        Data::Struct(style, fields) => {
            add(*style, fields, &[], matches!(style, Style::Struct) && !container.attrs.transparent())?;
        }
        Data::Enum(variants) => {
            for variant in variants.iter().filter(|variant| !variant.attrs.skip_deserializing()) {
                if let Some(attribute) =
                    variant.original.attrs.iter().find(|attribute| attribute.path().is_ident("cfn"))
                {
                    return Err(Error::new_spanned(
                        attribute,
                        "mark the variant's fields, or the property that holds the enum",
                    ));
                }
                let prefix = match container.attrs.tag() {
                    _ if variant.attrs.untagged() || variant.fields.is_empty() => None,
                    TagType::External => Some(variant.attrs.name().deserialize_name().to_string()),
                    TagType::Adjacent { content, .. } => Some(content.clone()),
                    TagType::Internal { .. } | TagType::None => None,
                };
                let prefix = prefix.map(|name| checked_name(name, variant.ident.span())).transpose()?;
                add(variant.style, &variant.fields, prefix.as_slice(), matches!(variant.style, Style::Struct))?;
            }
        }
    }
    Ok(out)
}
