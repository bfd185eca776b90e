//! Single sign-on. `provider` talks to the company's identity provider, `claims` checks what that has signed, and
//! `code_flow` signs a browser in.

mod claims;
mod code_flow;
mod error;
mod provider;
#[cfg(test)]
mod tests;

pub(crate) use claims::{Member, is_jwt};
pub(crate) use code_flow::Attempt;
pub(crate) use error::SignOnError;
pub(crate) use provider::IdentityProvider;
