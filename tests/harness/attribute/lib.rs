//! The `#[test]` of `tests/harness`. It takes the place of Rust's own, which a target without
//! libtest would drop without a word.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Expr, ItemFn, Meta, parse_macro_input};

/// Registers a function with `crate::harness`, which describes the forms that it may take.
#[proc_macro_attribute]
pub fn test(cases: TokenStream, function: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(function as ItemFn);
    let mut ignore = quote!(None);
    for attribute in function
        .attrs
        .extract_if(.., |attribute| attribute.path().is_ident("ignore") || attribute.path().is_ident("should_panic"))
    {
        match attribute.meta {
            Meta::NameValue(syn::MetaNameValue { path, value, .. }) if path.is_ident("ignore") => {
                ignore = quote!(Some(#value))
            }
            other => {
                let message = r#"this harness takes `#[ignore = "reason"]`, but no bare `ignore` or `should_panic`"#;
                return syn::Error::new_spanned(other, message).into_compile_error().into();
            }
        }
    }
    let name = &function.sig.ident;
    let (cases, run) = if !cases.is_empty() {
        let cases = parse_macro_input!(cases as Expr);
        (quote!(#cases), quote!(#name))
    } else if function.sig.inputs.is_empty() {
        (quote!([()]), quote!(|()| #name()))
    } else {
        (quote!([crate::harness::AnyGpu]), quote!(|_| #name(crate::harness::gpu())))
    };
    quote! {
        #function
        inventory::submit!(crate::harness::Test {
            path: concat!(module_path!(), "::", stringify!(#name)),
            ignore: #ignore,
            runs: || crate::harness::runs(#cases, #run),
        });
    }
    .into()
}
