//! The read side of Iceberg's REST catalog. A user sees three namespaces, named after their cluster, with tables of
//! the topics that they may read. The tables' files are served by the S3 front end.

mod client;
mod error;
mod login;
mod message;
mod names;
mod planning;
mod routes;
mod sigv4;
mod tables;
mod vending;

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};

use self::error::Refusal;
use crate::auth::{IdentityProvider, Users};

const PATH_PREFIX: &str = "/iceberg/v1/";
/// Where a client starts if its address lacks `/iceberg`. None of them is a key that a bucket `v1` could have.
const STRAY_PATHS: [&str; 2] = ["/v1/config", "/v1/oauth/tokens"];

pub(crate) struct Catalog {
    pub users: Arc<Users>,
    pub provider: Option<Arc<IdentityProvider>>,
}

impl Catalog {
    pub fn takes(path: &str) -> bool {
        path.starts_with(PATH_PREFIX) || STRAY_PATHS.contains(&path)
    }

    /// `listener_url` is where this client is to read the tables' files.
    pub async fn answer(&self, request: &Request<Bytes>, listener_url: &str) -> Response<String> {
        let Some(path) = request.uri().path().strip_prefix(PATH_PREFIX) else {
            let why =
                format!("The catalog's address is {listener_url}/iceberg. Add /iceberg to yours.");
            return match request.method() == Method::POST {
                true => login::refuse(StatusCode::BAD_REQUEST, "invalid_request", &why),
                false => Refusal::BadRequest(why).into(),
            };
        };
        if path == "oauth/tokens" && request.method() == Method::POST {
            return login::issue_token(&self.users, request);
        }
        let principal =
            match login::authenticate(&self.users, self.provider.as_deref(), request).await {
                Ok(principal) => principal,
                Err(refusal) => return refusal.in_form_for(request.headers()),
            };
        let mut response = routes::route(&principal, request, path, listener_url)
            .await
            .unwrap_or_else(|refusal| refusal.in_form_for(request.headers()));
        response
            .extensions_mut()
            .get_or_insert_with(|| principal.accepted());
        response
    }
}
