//! Implements `Model` for the struct that names a resource type.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Container, Data, Style};
use syn::{DeriveInput, Error, LitInt, LitStr, Result, Type, meta::ParseNestedMeta, parse_quote};

use crate::{
    field::Field,
    key,
    pointers::{Pointers, strings},
};

const HANDLERS: [&str; 5] = ["create", "read", "update", "delete", "list"];
/// As in the schema crate, which a macro could use only if every build compiled it twice.
const RESERVED: [&str; 6] = ["alexa", "amzn", "amazon", "aws", "custom", "dev"];

#[derive(Default)]
pub(crate) struct Root {
    type_name: Option<LitStr>,
    configuration: Option<Type>,
    permissions: [Vec<LitStr>; 5],
    tag_permissions: Vec<LitStr>,
    timeouts: [Option<u32>; 5],
    pointers: Pointers,
}

impl Root {
    /// `None` for a type that is only a part of a model.
    pub(crate) fn parse(input: &DeriveInput) -> Result<Option<Self>> {
        let mut root = Self::default();
        let attributes: Vec<_> = input.attrs.iter().filter(|attribute| attribute.path().is_ident("cfn")).collect();
        for attribute in &attributes {
            attribute.parse_nested_meta(|meta| root.parse_attribute(&meta))?;
        }
        match (&root.type_name, attributes.first()) {
            (Some(_), _) => Ok(Some(root)),
            (None, Some(first)) => Err(Error::new_spanned(first, "add `type_name = \"Org::Service::Resource\"`")),
            (None, None) => Ok(None),
        }
    }

    fn parse_attribute(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        if meta.path.is_ident("type_name") {
            self.type_name = Some(checked_type_name(meta.value()?.parse()?)?);
        } else if meta.path.is_ident("configuration") {
            self.configuration = Some(meta.value()?.parse()?);
        } else if meta.path.is_ident("permissions") {
            meta.parse_nested_meta(|meta| {
                let permissions = if meta.path.is_ident("tags") {
                    &mut self.tag_permissions
                } else {
                    &mut self.permissions[handler(&meta)?]
                };
                permissions.extend(permission_list(&meta)?);
                Ok(())
            })?;
        } else if meta.path.is_ident("timeout_minutes") {
            meta.parse_nested_meta(|meta| {
                let timeout = &mut self.timeouts[handler(&meta)?];
                let literal: LitInt = meta.value()?.parse()?;
                let minutes = Some(literal.base10_parse()?).filter(|minutes| (2..=2160).contains(minutes));
                *timeout = Some(minutes.ok_or_else(|| Error::new(literal.span(), "a timeout is 2 to 2160 minutes"))?);
                Ok(())
            })?;
        } else if meta.path.is_ident("identifiers") {
            self.pointers.parse_identifiers(meta)?;
        } else if meta.path.is_ident("pointers") {
            meta.parse_nested_meta(|meta| self.pointers.parse_list(&meta))?;
        } else {
            return Err(meta.error(
                "unknown attribute; a model takes type_name, configuration, permissions, timeout_minutes, \
                 identifiers, pointers",
            ));
        }
        Ok(())
    }

    pub(crate) fn implement(&self, container: &Container, fields: &[Field]) -> Result<TokenStream> {
        let name = &container.ident;
        if !matches!(container.data, Data::Struct(Style::Struct, _)) || !container.generics.params.is_empty() {
            return Err(Error::new_spanned(name, "a resource's model is a struct with named fields and no generics"));
        }
        let identifiers = match &self.pointers.identifiers[..] {
            [] => key::identifiers(name, fields)?,
            lists => key::listed(lists, fields)?,
        };
        let key = format_ident!("{name}Key");
        let key_definition = key::define(container.original, &key, &identifiers);

        let is_read_only = |path: &[String]| {
            self.pointers.is_read_only(path)
                || fields.iter().any(|field| field.is_read_only() && path.starts_with(&field.path))
        };
        let kind = match () {
            () if fields.iter().any(|field| field.has("minted")) => quote!(Minted),
            () if identifiers[0].parts.iter().any(|part| is_read_only(&part.path)) => quote!(Assigned),
            () => quote!(Chosen),
        };
        let identifiers = identifiers.iter().map(|identifier| {
            let names = identifier.parts.iter().map(|part| &part.path);
            quote!(&[#(&[#(#names),*]),*])
        });
        let handlers = self.permissions.iter().zip(self.timeouts).map(|(permissions, timeout)| {
            let timeout = timeout.map_or(quote!(None), |minutes| quote!(Some(#minutes)));
            quote!(::cfn_resource::__private::Handler {
                permissions: &[#(#permissions),*],
                timeout_minutes: ::core::option::Option::#timeout,
            })
        });
        let (type_name, tag_permissions) = (&self.type_name, &self.tag_permissions);
        let pointers = self.pointers.entries();
        let configuration = self.configuration.clone().unwrap_or_else(|| parse_quote!(()));
        Ok(quote! {
            #key_definition

            #[automatically_derived]
            impl ::cfn_resource::Model for #name {
                type Key = #key;
                type Configuration = #configuration;
                const DECLARATION: ::cfn_resource::__private::Declaration = ::cfn_resource::__private::Declaration {
                    type_name: #type_name,
                    identifier: ::cfn_resource::__private::IdentifierKind::#kind,
                    identifiers: &[#(#identifiers),*],
                    pointers: &[#(#pointers),*],
                    handlers: [#(#handlers),*],
                    tag_permissions: &[#(#tag_permissions),*],
                };
            }
        })
    }
}

fn handler(meta: &ParseNestedMeta) -> Result<usize> {
    let index = HANDLERS.iter().position(|name| meta.path.is_ident(name));
    index.ok_or_else(|| meta.error("expected create, read, update, delete or list"))
}

fn permission_list(meta: &ParseNestedMeta) -> Result<Vec<LitStr>> {
    let check = |permission: LitStr| match permission.value().split_once(':') {
        Some((service, action)) if !service.is_empty() && !action.is_empty() && !permission.value().contains(' ') => {
            Ok(permission)
        }
        _ => Err(Error::new(permission.span(), "a permission is an IAM action, such as \"s3:GetObject\"")),
    };
    strings(meta.value()?)?.into_iter().map(check).collect()
}

fn checked_type_name(literal: LitStr) -> Result<LitStr> {
    let name = literal.value();
    let parts: Vec<&str> = name.split("::").collect();
    let is_part = |part: &&str| (2..=64).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if parts.len() != 3 || !parts.iter().all(is_part) {
        return Err(Error::new(
            literal.span(),
            "a type name is `Org::Service::Resource`, each part 2 to 64 letters or digits",
        ));
    }
    if RESERVED.contains(&parts[0].to_lowercase().as_str()) {
        return Err(Error::new(
            literal.span(),
            format!("CloudFormation reserves `{}::`; use your organisation's name", parts[0]),
        ));
    }
    Ok(literal)
}
