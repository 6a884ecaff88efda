//! The typed key that Read gets: a struct for a type with one identifier, an enum for one with several.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, Ident, Result, ext::IdentExt};

use crate::field::{Field, type_name};

pub(crate) struct Identifier<'f> {
    variant: Ident,
    pub(crate) fields: Vec<&'f Field<'f>>,
}

pub(crate) fn refuse_identifiers(fields: &[Field]) -> Result<()> {
    let marked = fields.iter().find_map(|field| field.attribute("primary_id").or(field.attribute("additional_id")));
    let message = "an identifier is a field of the struct that has `#[cfn(type_name = \"Org::Service::Resource\")]`";
    marked.map_or(Ok(()), |span| Err(Error::new(span, message)))
}

/// The primary identifier, then the additional ones.
pub(crate) fn identifiers<'f>(model: &Ident, fields: &'f [Field<'f>]) -> Result<Vec<Identifier<'f>>> {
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
    let mut all = vec![Identifier { variant, fields: primary }];
    for field in fields {
        for group in &field.additional {
            let variant = group.as_ref().map_or_else(|| Ok(named_after(field)), syn::LitStr::parse)?;
            match all.iter().position(|known| known.variant == variant) {
                Some(0) => return Err(Error::new(variant.span(), "the primary identifier has this name already")),
                Some(index) => all[index].fields.push(field),
                None => all.push(Identifier { variant, fields: vec![field] }),
            }
        }
    }
    all.iter().flat_map(|identifier| &identifier.fields).try_for_each(|field| check_part(field))?;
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
    for (index, Identifier { variant, fields }) in identifiers.iter().enumerate() {
        let names: Vec<_> = fields.iter().map(|field| &field.original.ident).collect();
        let types = fields.iter().map(|field| field.value_type());
        let docs: Vec<String> =
            fields.iter().map(|field| format!("The `{}` property.", field.path.join("/"))).collect();
        let (body, shape) = match (is_enum, &fields[..]) {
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
