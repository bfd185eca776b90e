//! The few ways in which the store fails. Each front end maps them to its protocol once.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::format::RenderError;
use crate::{kafka, registry};

/// Every message is meant for the client, and names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    NoSuchBucket(String),
    #[error("{0}")]
    NoSuchKey(String),
    #[error("{0}")]
    Denied(String),
    /// Kafka, or the provider of credentials, does not accept the user's login at all.
    #[error("{0}")]
    LoginRefused(String),
    #[error("{0}")]
    InvalidArgument(String),
    #[error("{0}")]
    TooLarge(String),
    /// Kafka or the registry gave no usable answer; a later try may work.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub(super) fn no_such_bucket(name: &str) -> Self {
        Self::NoSuchBucket(format!(
            "There is no topic {name:?}. List the buckets to see the topics that you may read."
        ))
    }

    pub(super) fn from_kafka(error: kafka::Error, topic: &str) -> Self {
        match error {
            kafka::Error::UnknownTopic => Self::no_such_bucket(topic),
            kafka::Error::Denied => Self::Denied(format!(
                "Kafka does not let this user read the topic {topic:?}. Grant their Kafka login Read on it."
            )),
            kafka::Error::OutOfRange => Self::NoSuchKey(format!(
                "Retention or DeleteRecords took records of {topic:?} while they were being read. List the bucket, or load \
                 the table, again."
            )),
            other => other.into(),
        }
    }

    pub(super) fn state(cause: impl Display) -> Self {
        Self::Internal(format!(
            "The gateway cannot use its state folder: {cause}. Check the disk under state.dir."
        ))
    }
}

impl From<kafka::Error> for Error {
    fn from(error: kafka::Error) -> Self {
        let message = error.to_string();
        match error {
            kafka::Error::UnknownTopic => Self::NoSuchBucket(message),
            kafka::Error::Denied => Self::Denied(message),
            kafka::Error::LoginRefused(_) => Self::LoginRefused(message),
            kafka::Error::OutOfRange => Self::NoSuchKey(message),
            kafka::Error::Unavailable(_) | kafka::Error::Truncated => Self::Unavailable(message),
            kafka::Error::TooLarge(_) => Self::TooLarge(message),
            kafka::Error::Corrupt(_) | kafka::Error::Unsupported(_) => Self::Internal(message),
        }
    }
}

impl From<registry::Error> for Error {
    fn from(error: registry::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<RenderError> for Error {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::Limit(message) => Self::TooLarge(message),
            other => Self::Internal(other.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::state(error)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error(
        "another Sakia process is using the state folder {0:?}; stop it, or give this one its own state.dir"
    )]
    InUse(PathBuf),
    #[error(
        "cannot use the state folder {dir:?}: {cause}; make it writable, or choose another state.dir"
    )]
    Unusable { dir: PathBuf, cause: io::Error },
    #[error("{0}")]
    IndexTopic(String),
    #[error("{0}")]
    Archive(String),
}

impl OpenError {
    pub(super) fn unusable(dir: &Path, cause: io::Error) -> Self {
        Self::Unusable {
            dir: dir.to_owned(),
            cause,
        }
    }
}
