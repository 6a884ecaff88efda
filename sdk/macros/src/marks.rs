//! Implements `Property`: tells the schema builder what each field is marked with.

use heck::ToUpperCamelCase;
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use serde_derive_internals::ast::{Container, Data};
use syn::{Error, Result, parse_quote, spanned::Spanned};

use crate::field::{Field, POINTER_FLAGS};

pub(crate) fn implement(container: &Container, fields: &[Field]) -> Result<TokenStream> {
    refuse_pointers_in_recursion(container, fields)?;
    let name = &container.ident;
    let mut generics = container.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(::cfn_resource::Property)));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let visits = fields.iter().map(visit);
    let may_drop_input = match &container.data {
        Data::Enum(_) => !fields.is_empty(),
        Data::Struct(_, fields) => fields.iter().any(|field| field.attrs.flatten()),
    };
    Ok(quote! {
        #[automatically_derived]
        impl #impl_generics ::cfn_resource::Property for #name #type_generics #where_clause {
            fn mark(marks: &mut ::cfn_resource::__private::Marks) {
                marks.may_drop_input |= #may_drop_input;
                marks.enter::<Self>(|marks| { #(#visits)* });
            }
        }
    })
}

fn visit(field: &Field) -> TokenStream {
    let variants = |names: &'static [&str]| {
        names.iter().filter(|name| field.has(name)).map(|name| format_ident!("{}", name.to_upper_camel_case()))
    };
    let mut marks: Vec<TokenStream> = variants(&POINTER_FLAGS).map(|name| quote!(Mark::Trait(Trait::#name))).collect();
    if field.is_read_only() {
        marks.push(quote!(Mark::Trait(Trait::ReadOnly)));
    } else if field.has("primary_id") {
        marks.push(quote!(Mark::Trait(Trait::CreateOnly)));
    }
    marks.extend(variants(&["unordered", "attribute_list"]).map(|name| quote!(Mark::#name)));
    marks.extend(field.marks.iter().cloned());
    let meanings = variants(&["json_text", "case_insensitive", "empty_is_absent"]);
    marks.extend(meanings.map(|name| quote!(Mark::Meaning(Meaning::#name))));

    let (ty, path) = (&field.original.ty, &field.path);
    let list_check = (field.has("unordered") || field.has("attribute_list"))
        .then(|| quote_spanned!(ty.span()=> ::cfn_resource::__private::must_be_list::<#ty>();));
    let constraint_check = (has_constraint(field.original) && !field.has("opaque"))
        .then(|| quote_spanned!(ty.span()=> ::cfn_resource::__private::must_take_constraints::<#ty>();));
    let inside = if field.has("opaque") {
        quote!(|_| {})
    } else {
        quote_spanned!(ty.span()=> <#ty as ::cfn_resource::Property>::mark)
    };
    quote! {
        #list_check
        #constraint_check
        marks.field(&[#(#path),*], &{
            #[allow(unused_imports)]
            use ::cfn_resource::__private::vocabulary::{Mark, Meaning, Trait, normalize_as};
            [#(#marks),*]
        }, #inside);
    }
}

/// Whether `#[schemars(…)]` has a rule that it applies only to a plain string, number or list.
fn has_constraint(field: &syn::Field) -> bool {
    let lists = field.attrs.iter().filter(|attribute| attribute.path().is_ident("schemars"));
    let mut tokens =
        lists.filter_map(|attribute| attribute.meta.require_list().ok()).flat_map(|list| list.tokens.clone());
    tokens.any(|token| ["length", "range", "pattern", "regex", "inner"].contains(&token.to_string().as_str()))
}

fn refuse_pointers_in_recursion(container: &Container, fields: &[Field]) -> Result<()> {
    fn mentions(tokens: TokenStream, name: &syn::Ident) -> bool {
        let mut qualified = false;
        tokens.into_iter().any(|token| {
            let found = match &token {
                TokenTree::Ident(ident) => !qualified && (ident == name || ident == "Self"),
                TokenTree::Group(group) => mentions(group.stream(), name),
                _ => false,
            };
            qualified = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':');
            found
        })
    }
    if !fields.iter().any(|field| mentions(field.original.ty.to_token_stream(), &container.ident)) {
        return Ok(());
    }
    let marked = |field: &Field| POINTER_FLAGS.iter().chain(&["primary_id"]).find_map(|flag| field.attribute(flag));
    let message = "this type contains itself, and a schema cannot list a path for every depth; \
                   mark the property that holds the recursive part instead";
    fields.iter().find_map(marked).map_or(Ok(()), |span| Err(Error::new(span, message)))
}
