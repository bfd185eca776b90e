//! Why the registry gave no answer. Such a failure fails the request, and is never cached.

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    /// No registry answered in time; a later request may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// The registry turned Sakia away, or is no registry; a setting must change.
    #[error("{0}")]
    Refused(String),
    /// The login may not see this one thing. Redpanda and Karapace also say so of what does not exist.
    #[error("{0}")]
    Forbidden(String),
}

impl Error {
    pub(super) fn of_history(self) -> Self {
        Self::Unavailable(format!(
            "hiding a column takes every version of the topic's schemas, since one may rename it, and {self}"
        ))
    }
}
