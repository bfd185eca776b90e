//! Whose request it is: a user's own, or that of a person who acts as the user.

use std::sync::Arc;

use jiff::Timestamp;

use super::user::User;

#[derive(Clone)]
pub(crate) struct Principal {
    pub user: Arc<User>,
    pub person: Option<Person>,
}

/// Someone whom the identity provider has vouched for.
#[derive(Clone)]
pub(crate) struct Person {
    pub subject: String,
    /// Nothing that is given out to them lasts longer.
    pub until: Timestamp,
}

/// What a front end says about a request's login, in the extensions of its response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The request is the named user's, whatever Kafka's ACLs then said.
    Accepted {
        user: String,
        subject: Option<String>,
    },
    /// Sakia or Kafka refused the login. The listener delays the answer, and then closes the connection.
    Failed,
}

impl From<Arc<User>> for Principal {
    fn from(user: Arc<User>) -> Self {
        Self { user, person: None }
    }
}

impl Principal {
    pub fn accepted(&self) -> Verdict {
        Verdict::Accepted {
            user: self.user.settings.name.clone(),
            subject: self.person.as_ref().map(|it| it.subject.clone()),
        }
    }
}
