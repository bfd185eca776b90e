//! The web console: pages for a person who wants to see what a topic holds, and how to read it.
//!
//! Pages are rendered here and run no script, so the content security policy can forbid scripts altogether. Templates
//! escape every value. Records come through the same session as over S3, and so under the same rules. All that a page
//! shows follows from its address.

mod cursor;
mod download;
mod fields;
mod layout;
mod login;
mod page;
mod paging;
mod problem;
mod query;
mod record;
mod records;
mod search;
mod sign_on;
mod snippets;
mod sql;
mod table;
mod text;
mod timeline;
mod topic;
mod topics;

use std::sync::Arc;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{Method, Request, StatusCode};
use percent_encoding::percent_decode_str;

use self::login::Form;
pub(crate) use self::page::PATH;
use self::page::Reply;
use self::problem::Problem;
use self::query::Query;
use self::record::Address;
pub(crate) use self::snippets::{Client, Destination};
use self::topic::Visit;
use crate::auth::{IdentityProvider, Principal, Users};

pub(crate) struct Console {
    pub users: Arc<Users>,
    pub provider: Option<Arc<IdentityProvider>>,
}

impl Console {
    /// Whether a request that is not signed is for the console. A signed one is for the topic `_console`.
    pub fn takes<B>(request: &Request<B>) -> bool {
        let wants_a_page = || {
            let accept = request.headers().get(ACCEPT);
            accept
                .and_then(|types| types.to_str().ok())
                .is_some_and(|types| types.contains("text/html"))
        };
        match request.uri().path() {
            "/" => request.method() == Method::GET && wants_a_page(),
            path => path.starts_with(PATH) || path == PATH.trim_end_matches('/'),
        }
    }

    /// `listener_url` is where this client is to point its tools.
    pub async fn answer(&self, request: &Request<Bytes>, listener_url: &str) -> Reply {
        let Some(path) = request.uri().path().strip_prefix(PATH) else {
            return page::redirect(PATH);
        };
        let provider = self.provider.as_deref().filter(|it| it.signs_browsers_in());
        let (start, target) = (
            provider.map(|_| sign_on::start_url(listener_url)),
            request.uri().path_and_query(),
        );
        let form = Form::new(target.map_or(PATH, |it| it.as_str()), start.as_deref());
        let query = Query(request.uri().query().unwrap_or_default());
        match (request.method(), path) {
            (&Method::POST, _) if login::comes_from_elsewhere(request) => Problem::new(
                StatusCode::FORBIDDEN,
                "Another site sent this form",
                "Open the console itself, and try again.",
            )
            .reply(None),
            (&Method::POST, "sign-out") => login::sign_out(),
            (&Method::POST, _) => login::sign_in(&self.users, request, form, listener_url),
            (&Method::GET, sign_on::START) if let Some(provider) = provider => {
                sign_on::start(provider, query, listener_url).await
            }
            (&Method::GET, sign_on::RETURN) if let Some(provider) = provider => {
                sign_on::finish((&self.users, provider), request, listener_url).await
            }
            (&Method::GET | &Method::HEAD, "style.css") => {
                page::asset("text/css", include_str!("assets/style.css"))
            }
            (&Method::GET | &Method::HEAD, "icon.svg") => {
                page::asset("image/svg+xml", include_str!("assets/icon.svg"))
            }
            (&Method::GET | &Method::HEAD, _) => {
                let principal = match login::signed_in(&self.users, request, form) {
                    Ok(principal) => principal,
                    Err(form) => return *form,
                };
                let outcome = route(&principal, path, query, listener_url).await;
                let mut reply = outcome.unwrap_or_else(|problem| problem.reply(Some(&principal)));
                reply
                    .extensions_mut()
                    .get_or_insert_with(|| principal.accepted());
                reply
            }
            _ => Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "The console only reads",
                "Send a GET.",
            )
            .reply(None),
        }
    }
}

async fn route(
    principal: &Principal,
    path: &str,
    query: Query<'_>,
    listener_url: &str,
) -> Result<Reply, Problem> {
    let steps = Vec::from_iter(
        path.split('/')
            .map(|it| percent_decode_str(it).decode_utf8_lossy()),
    );
    let visit = |topic| Visit {
        principal,
        topic,
        query,
        listener_url,
    };
    match Vec::from_iter(steps.iter().map(AsRef::as_ref))[..] {
        [""] => topics::show(principal, query).await,
        ["topics", name] => topic::show(visit(name), None).await,
        ["topics", name, "download"] => download::send(visit(name)).await,
        ["topics", name, "records", partition, offset]
            if let Some(address) = Address::parse(name, partition, offset) =>
        {
            record::show(principal, address).await
        }
        [
            "topics",
            name,
            "records",
            partition,
            offset,
            side @ ("key" | "value"),
        ] if let Some(address) = Address::parse(name, partition, offset) => {
            record::send_bytes(principal, address, side).await
        }
        _ => Err(Problem::new(
            StatusCode::NOT_FOUND,
            "No such page",
            "Start from the list of topics.",
        )),
    }
}
