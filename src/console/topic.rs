//! One topic's page.

use std::ops::Range;

use askama::Template;
use http::StatusCode;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::page::{self, Reply, grouped};
use super::preview::{Place, Preview};
use super::problem::Problem;
use super::query::Query;
use super::snippets::{Client, Destination};
use super::timeline::{STEPS, Step, Timeline};
use crate::auth::Principal;
use crate::store::{Error, Overview, Precision, alias};

#[derive(Template)]
#[template(path = "topic.html")]
struct Page<'a> {
    principal: Option<&'a Principal>,
    overview: &'a Overview,
    alias: String,
    total_offsets: i128,
    timeline: Timeline,
    steps: [Step; STEPS.len()],
    partition: usize,
    bounds: Range<i64>,
    preview: Preview,
    /// Why there is no preview.
    unreadable: Option<String>,
    columns: Vec<(String, String)>,
    snippets: Vec<(&'static str, String)>,
}

pub(super) async fn show(
    principal: &Principal,
    name: &str,
    query: Query<'_>,
    listener_url: &str,
) -> Result<Reply, Problem> {
    let user = &principal.user;
    let session = &user.session;
    let overview = session.overview(name).await?;
    let timeline = Timeline::of(&overview, Step::chosen(query)?).await?;

    let occupied = overview.bounds.iter().position(|bounds| !bounds.is_empty());
    let partition = query
        .number("partition")?
        .or(timeline.liveliest_partition)
        .or(occupied)
        .unwrap_or(0);
    let Some(bounds) = overview.bounds.get(partition).cloned() else {
        let advice = format!(
            "The topic has {} partitions, counted from 0.",
            overview.bounds.len()
        );
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            "No such partition",
            advice,
        ));
    };
    let time = query.parsed(
        "time",
        "a time in UTC, such as 2026-12-24T10:30",
        parse_time,
    )?;
    let place = match (query.number("offset")?, time) {
        (Some(offset), _) => Place::From(offset),
        (None, Some(time)) => {
            let (only, time) = (partition..partition + 1, [time.as_millisecond()]);
            let edges = overview.edges(only, &time, Precision::Exact);
            Place::From(edges.await?[0][0])
        }
        (None, None) => Place::Before(query.number("before")?.unwrap_or(bounds.end)),
    };
    let read = async {
        let preview = Preview::of(session, overview.name(), partition, &bounds, place).await?;
        let columns = overview
            .columns(partition as i32, preview.read.clone())
            .await?;
        Ok((preview, columns))
    };
    let ((preview, columns), unreadable) = match read.await {
        Ok(read) => (read, None),
        // The rest of the page is still shown, since it offers ways out: other offsets, and an undecoded download.
        Err(error @ (Error::Unavailable(_) | Error::TooLarge(_) | Error::Internal(_))) => {
            (Default::default(), Some(error.to_string()))
        }
        Err(error) => return Err(error.into()),
    };

    let destination = Destination::new(listener_url, &user.settings.cluster, Some(overview.name()))
        .map_err(|advice| {
            Problem::new(
                StatusCode::BAD_REQUEST,
                "No client could use this address",
                advice,
            )
        })?;
    let page = Page {
        principal: Some(principal),
        overview: &overview,
        alias: alias(overview.name()),
        total_offsets: overview
            .bounds
            .iter()
            .map(|bounds| i128::from(bounds.end - bounds.start))
            .sum(),
        timeline,
        steps: STEPS,
        partition,
        bounds,
        preview,
        unreadable,
        columns,
        snippets: Client::ALL
            .map(|client| (client.title(), client.snippet(&destination)))
            .into(),
    };
    Ok(page::html(StatusCode::OK, &page))
}

/// Parses a time, which is in UTC unless it has an offset.
fn parse_time(text: &str) -> Option<Timestamp> {
    let in_utc = || {
        Offset::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    text.parse().ok().or_else(in_utc)
}
