//! What a model says by pointer, because no mark on a field can say it.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, LitStr, Result, Token, meta::ParseNestedMeta, parse::ParseStream, punctuated::Punctuated};

use crate::field::POINTER_FLAGS;

const PREFIX: &str = "/properties/";

#[derive(Default)]
pub(crate) struct Pointers {
    /// The primary one first.
    pub(crate) identifiers: Vec<Vec<LitStr>>,
    flagged: Vec<(&'static str, Vec<String>)>,
}

impl Pointers {
    pub(crate) fn parse_identifiers(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let content;
        let value = meta.value()?;
        syn::bracketed!(content in value);
        self.identifiers.extend(content.parse_terminated(pointer_list, Token![,])?);
        if self.identifiers.is_empty() || self.identifiers.iter().any(Vec::is_empty) {
            return Err(meta.error("an identifier has at least one pointer"));
        }
        Ok(())
    }

    pub(crate) fn parse_list(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let flag = POINTER_FLAGS.into_iter().find(|flag| meta.path.is_ident(flag));
        let flag = flag.ok_or_else(|| meta.error(format!("expected one of {}", POINTER_FLAGS.join(", "))))?;
        self.flagged.extend(pointer_list(meta.value()?)?.iter().map(|pointer| (flag, segments(pointer))));
        Ok(())
    }

    pub(crate) fn is_read_only(&self, path: &[String]) -> bool {
        self.flagged.iter().any(|(flag, own)| *flag == "read_only" && path.starts_with(own))
    }

    /// The entries of `Declaration::pointers`.
    pub(crate) fn entries(&self) -> impl Iterator<Item = TokenStream> {
        self.flagged.iter().map(|(flag, path)| {
            let name = format_ident!("{}", flag.to_upper_camel_case());
            quote!((::cfn_resource::__private::vocabulary::Trait::#name, &[#(#path),*]))
        })
    }
}

pub(crate) fn segments(pointer: &LitStr) -> Vec<String> {
    pointer.value()[PREFIX.len()..].split('/').map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect()
}

/// Reads `["a", "b"]`.
pub(crate) fn strings(input: ParseStream) -> Result<Punctuated<LitStr, Token![,]>> {
    let content;
    syn::bracketed!(content in input);
    Punctuated::parse_terminated(&content)
}

fn pointer_list(input: ParseStream) -> Result<Vec<LitStr>> {
    let check = |pointer: LitStr| match pointer.value().strip_prefix(PREFIX) {
        Some(path) if !path.is_empty() => Ok(pointer),
        _ => Err(Error::new(pointer.span(), "a pointer has the form \"/properties/Name\"")),
    };
    strings(input)?.into_iter().map(check).collect()
}
