//! The typed key that Read gets: a struct for a type with one identifier, an enum for one with several.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, Ident, LitStr, Result, ext::IdentExt};

use crate::{
    field::{Field, type_name},
    pointers::segments,
};

pub(crate) struct Identifier {
    variant: Ident,
    pub(crate) parts: Vec<Part>,
}

pub(crate) struct Part {
    name: Option<Ident>,
    ty: TokenStream,
    pub(crate) path: Vec<String>,
}

impl Part {
    fn of(field: &Field) -> Self {
        let ty = field.value_type();
        Self { name: field.original.ident.clone(), ty: quote!(#ty), path: field.path.clone() }
    }
}

/// The identifiers that the model lists by pointer. A part that is not one of its fields is plain JSON.
pub(crate) fn listed(lists: &[Vec<LitStr>], fields: &[Field]) -> Result<Vec<Identifier>> {
    if let Some(span) = first_mark(fields) {
        return Err(Error::new(span, "the model lists its `identifiers`, so no field is marked as one"));
    }
    let part = |pointer: &LitStr| {
        let path = segments(pointer);
        fields.iter().find(|field| field.path == path).map(Part::of).unwrap_or_else(|| {
            let name = path.join("_").to_snake_case();
            let name = syn::parse_str(&name).unwrap_or_else(|_| format_ident!("part_{name}"));
            Part { name: Some(name), ty: quote!(::cfn_resource::serde_json::Value), path }
        })
    };
    let mut all: Vec<Identifier> = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        let parts: Vec<Part> = list.iter().map(part).collect();
        let names = parts.iter().flat_map(|part| &part.name).map(|name| name.unraw().to_string().to_upper_camel_case());
        let name = if index == 0 && parts.len() > 1 { "Primary".into() } else { names.collect::<String>() };
        let variant = syn::parse_str(&name).ok().filter(|name: &Ident| all.iter().all(|known| known.variant != *name));
        all.push(Identifier { variant: variant.unwrap_or_else(|| format_ident!("Identifier{index}")), parts });
    }
    Ok(all)
}

fn first_mark(fields: &[Field]) -> Option<proc_macro2::Span> {
    fields.iter().find_map(|field| field.attribute("primary_id").or(field.attribute("additional_id")))
}

pub(crate) fn refuse_identifiers(fields: &[Field]) -> Result<()> {
    let message = "an identifier is a field of the struct that has `#[cfn(type_name = \"Org::Service::Resource\")]`";
    first_mark(fields).map_or(Ok(()), |span| Err(Error::new(span, message)))
}

/// The primary identifier, then the additional ones.
pub(crate) fn identifiers(model: &Ident, fields: &[Field]) -> Result<Vec<Identifier>> {
    let named_after = |field: &Field| {
        let name = field.original.ident.as_ref().map(|ident| ident.unraw().to_string());
        Ident::new(&name.unwrap_or_default().to_upper_camel_case(), field.span())
    };
    let primary: Vec<&Field> = fields.iter().filter(|field| field.has("primary_id")).collect();
    let variant = match primary[..] {
        [] => {
            return Err(Error::new_spanned(
                model,
                "mark the field that identifies a resource with `#[cfn(primary_id)]`",
            ));
        }
        [only] => named_after(only),
        _ => format_ident!("Primary"),
    };
    if let (Some(span), [_, _, ..]) = (primary.iter().find_map(|field| field.attribute("minted")), &primary[..]) {
        return Err(Error::new(span, "a minted identifier is the whole primary identifier"));
    }
    let mut all = vec![Identifier { variant, parts: primary.into_iter().map(Part::of).collect() }];
    for field in fields {
        for group in &field.additional {
            let variant = group.as_ref().map_or_else(|| Ok(named_after(field)), syn::LitStr::parse)?;
            match all.iter().position(|known| known.variant == variant) {
                Some(0) => return Err(Error::new(variant.span(), "the primary identifier has this name already")),
                Some(index) => all[index].parts.push(Part::of(field)),
                None => all.push(Identifier { variant, parts: vec![Part::of(field)] }),
            }
        }
    }
    fields.iter().filter(|field| field.has("primary_id") || field.has("additional_id")).try_for_each(check_part)?;
    Ok(all)
}

fn check_part(field: &Field) -> Result<()> {
    const UNFIT: [&str; 10] =
        ["Vec", "VecDeque", "BTreeSet", "HashSet", "BTreeMap", "HashMap", "Map", "Value", "f32", "f64"];
    let name = type_name(field.value_type()).map(|(name, _)| name.to_string()).unwrap_or_default();
    if UNFIT.contains(&name.as_str()) {
        return Err(Error::new_spanned(
            field.value_type(),
            "a part of an identifier is a string, an integer or a plain enum",
        ));
    }
    Ok(())
}

/// Defines the key type and its conversions.
pub(crate) fn define(input: &DeriveInput, key: &Ident, identifiers: &[Identifier]) -> TokenStream {
    let visibility = &input.vis;
    let is_enum = identifiers.len() > 1;
    let (mut bodies, mut readers, mut writers) = (Vec::new(), Vec::new(), Vec::new());
    for (index, Identifier { variant, parts }) in identifiers.iter().enumerate() {
        let names: Vec<_> = parts.iter().map(|part| &part.name).collect();
        let types = parts.iter().map(|part| &part.ty);
        let docs: Vec<String> = parts.iter().map(|part| format!("The `{}` property.", part.path.join("/"))).collect();
        let (body, shape) = match (is_enum, &parts[..]) {
            (false, _) => (quote!(#(#[doc = #docs] #visibility #names: #types),*), quote!(Self { #(#names),* })),
            (true, [_]) => (quote!(#(#[doc = #docs] #variant(#types))*), quote!(Self::#variant(#(#names)*))),
            (true, _) => (
                quote!(#[doc = "An identifier of several parts."] #variant { #(#[doc = #docs] #names: #types),* }),
                quote!(Self::#variant { #(#names),* }),
            ),
        };
        bodies.push(body);
        readers.push(quote!((#index, [#(#names),*]) => {
            #(let #names = ::cfn_resource::__private::from_part(#names)?;)*
            ::core::option::Option::Some(#shape)
        }));
        writers.push(quote!(#shape => ::cfn_resource::__private::Identifier {
            index: #index,
            parts: ::std::vec![#(::cfn_resource::__private::to_part(#names)),*],
        }));
    }
    let kind = if is_enum { quote!(enum) } else { quote!(struct) };
    let doc = format!("Identifies one [`{}`].", input.ident);
    quote! {
        #[doc = #doc]
        #[derive(Clone, Debug)]
        #visibility #kind #key { #(#bodies),* }

        #[automatically_derived]
        impl ::cfn_resource::__private::Key for #key {
            fn from_identifier(identifier: &::cfn_resource::__private::Identifier) -> ::core::option::Option<Self> {
                match (identifier.index, identifier.parts.as_slice()) {
                    #(#readers)*
                    _ => ::core::option::Option::None,
                }
            }

            fn to_identifier(&self) -> ::cfn_resource::__private::Identifier {
                match self { #(#writers),* }
            }
        }
    }
}
