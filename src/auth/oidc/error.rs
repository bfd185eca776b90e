//! Why someone is not signed on. No message quotes a token, a code or a reply.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SignOnError {
    /// It counts as a failed login.
    #[error("{0}")]
    Refused(&'static str),
    /// The provider gave no usable answer, so nothing can be said of the person.
    #[error("The identity provider {0}. Try again, or have an operator run `sakia check`.")]
    Unavailable(String),
}
