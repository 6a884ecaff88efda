//! The `Model` derive. It reads attributes and refuses misuse; `cfn-resource`, which documents it, does the rest.

mod field;
mod key;
mod marks;
mod pointers;
mod root;

use proc_macro2::TokenStream;
use serde_derive_internals::{Ctxt, Derive, ast::Container};
use syn::{DeriveInput, parse_macro_input};

/// Makes a type a resource's model, or a part of one.
#[proc_macro_derive(Model, attributes(cfn))]
pub fn derive_model(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    // Serde's own reading of its attributes gives the names that properties have on the wire.
    let serde_errors = Ctxt::new();
    let private = syn::Ident::new("__private", proc_macro2::Span::call_site());
    let container = Container::from_ast(&serde_errors, input, Derive::Deserialize, &private);
    serde_errors.check()?;
    let container = container.ok_or_else(|| syn::Error::new_spanned(&input.ident, "a model is a struct or an enum"))?;

    let fields = field::collect(&container)?;
    let mut tokens = marks::implement(&container, &fields)?;
    match root::Root::parse(input)? {
        Some(root) => tokens.extend(root.implement(&container, &fields)?),
        None => key::refuse_identifiers(&fields)?,
    }
    Ok(tokens)
}
