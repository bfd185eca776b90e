//! The list of topics.

use askama::Template;
use http::StatusCode;

use super::page::{self, Reply, grouped};
use super::problem::Problem;
use super::query::Query;
use crate::auth::Principal;

const MOST_SHOWN: usize = 1000;

#[derive(Template)]
#[template(path = "topics.html")]
struct Page<'a> {
    principal: Option<&'a Principal>,
    search: String,
    readable: usize,
    matching: usize,
    /// Names, and numbers of partitions.
    shown: Vec<(String, i32)>,
}

pub(super) async fn show(principal: &Principal, query: Query<'_>) -> Result<Reply, Problem> {
    let search = query.text("search").unwrap_or_default();
    let mut topics = principal.user.session.topics().await?;
    let (readable, wanted) = (topics.len(), search.to_lowercase());
    topics.retain(|(name, _)| name.to_lowercase().contains(&wanted));
    let matching = topics.len();
    topics.truncate(MOST_SHOWN);
    let page = Page {
        principal: Some(principal),
        search,
        readable,
        matching,
        shown: topics,
    };
    Ok(page::html(StatusCode::OK, &page))
}
