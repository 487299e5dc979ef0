//! The `task` attribute. Use it through `stipend-guest`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Error, FnArg, ItemFn, ReturnType, Type, spanned::Spanned};

/// Makes a function the task of its component.
#[proc_macro_attribute]
pub fn task(arguments: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let export = export(arguments.into(), item.clone()).unwrap_or_else(Error::into_compile_error);
    // The item stays even after an error, so that its callers cause no further ones.
    quote!(#item #export).into()
}

fn export(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !arguments.is_empty() {
        return refuse(arguments, "`task` takes no arguments: limits and retries go in the workflow file");
    }
    let Ok(ItemFn { sig, .. }) = syn::parse2(item.clone()) else {
        return refuse(item, "`task` goes on a function: `fn name(input: Input) -> Result<Output>`");
    };
    if let Some(keyword) = sig.asyncness {
        return refuse(keyword, "a task cannot be `async`: its calls block, and `Request::start` overlaps requests");
    }
    if !sig.generics.params.is_empty() {
        return refuse(sig.generics, "a task cannot be generic: name the types of its input and output");
    }
    if let Some(extra) = sig.inputs.iter().nth(1) {
        return refuse(extra, "a task takes one input: gather its parts in a struct that derives `Deserialize`");
    }
    let ReturnType::Type(_, returned) = &sig.output else {
        return refuse(sig.ident, "a task returns a `Result`: add `-> stipend_guest::Result<()>`");
    };

    // Each call carries the span of the type that it constrains, so a missing trait is reported there.
    let input = match sig.inputs.first() {
        None => quote!(),
        Some(FnArg::Receiver(receiver)) => {
            return refuse(receiver, "a task cannot take `self`: make it a free function");
        }
        Some(FnArg::Typed(parameter)) => match &*parameter.ty {
            borrowed @ (Type::Reference(_) | Type::ImplTrait(_)) => {
                return refuse(borrowed, "a task's input is a named, owned type, such as `String` or a struct");
            }
            owned => quote_spanned!(owned.span()=> ::stipend_guest::__private::decode::<#owned>(__input)?),
        },
    };
    let name = &sig.ident;
    let call = quote_spanned!(returned.span()=>
        |__input| <#returned as ::stipend_guest::__private::Outcome>::encode(#name(#input))
    );
    Ok(quote! {
        const A_COMPONENT_HAS_ONLY_ONE_TASK: fn(&str) -> ::stipend_guest::Result<::std::string::String> = #call;
        ::stipend_guest::__export!(A_COMPONENT_HAS_ONLY_ONE_TASK);
    })
}

fn refuse(place: impl ToTokens, message: &str) -> syn::Result<TokenStream> {
    Err(Error::new_spanned(place, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_misuse_has_its_own_message() {
        for (arguments, item, message) in [
            ("retries = 3", "fn f() -> R {}", "takes no arguments"),
            ("", "struct S;", "goes on a function"),
            ("", "async fn f() -> R {}", "cannot be `async`"),
            ("", "fn f<T>(input: T) -> R {}", "cannot be generic"),
            ("", "fn f(a: A, b: B) -> R {}", "takes one input"),
            ("", "fn f(a: A) {}", "returns a `Result`"),
            ("", "fn f(&self) -> R {}", "cannot take `self`"),
            ("", "fn f(text: &str) -> R {}", "owned type"),
        ] {
            let error = export(arguments.parse().unwrap(), item.parse().unwrap()).unwrap_err();
            assert!(error.to_string().contains(message), "{item}: {error}");
        }
    }
}
