//! What is wrong with the settings, and where.
//!
//! No message quotes a value: any of them may be a secret, or hold one by mistake.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Settings that cannot be used. The message names the place, the setting and the fix, and never
/// holds a setting's value.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    message: String,
}

impl ConfigError {
    pub(crate) fn new(place: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self {
            message: format!("{place}: {problem}"),
        }
    }
}

/// A part of the settings file that has a fault. Start-up stops at the first, and a reload goes on without it.
#[derive(Debug)]
pub(crate) struct Rejection {
    pub(super) subject: Subject,
    pub(super) error: ConfigError,
}

#[derive(Debug)]
pub(super) enum Subject {
    User(String),
    Topics,
    Certificate,
    Other,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::User(name) => write!(f, "the user {name:?} is refused"),
            Subject::Topics => f.write_str("the topics' settings stay as they were"),
            Subject::Certificate => f.write_str("the certificate stays as it was"),
            Subject::Other => {
                f.write_str("a part of the settings is ignored, and would stop the next start")
            }
        }?;
        write!(f, ": {}", self.error)
    }
}

/// Where a value or a table was written.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    Line {
        file: Arc<Path>,
        line: usize,
    },
    /// Outside any settings file, as with a flag or an environment variable, which this names.
    Named(String),
}

impl Origin {
    /// The folder at which a relative path starts.
    pub(super) fn folder(&self) -> &Path {
        match self {
            Self::Line { file, .. } => file.parent(),
            Self::Named(_) => None,
        }
        .unwrap_or(Path::new(""))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, "{}, line {line}", file.display()),
            Self::Named(name) => f.write_str(name),
        }
    }
}
