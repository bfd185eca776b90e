//! One topic's page.

use std::ops::Range;

use askama::Template;
use http::StatusCode;
use jiff::Timestamp;

use super::cursor::{Scope, count};
use super::fields::{CHART, Fields, PARTITION, PLACE, Pair, SOUGHT, SPAN, TABLE};
use super::page::{self, Reply, grouped};
use super::paging::{self, Place};
use super::problem::Problem;
use super::query::Query;
use super::records::{Records, Source};
use super::search::{self, Search};
use super::snippets::{Client, Destination};
use super::sql;
use super::table::Table;
use super::timeline::{Step, Timeline};
use crate::auth::Principal;
use crate::store::{Error, Overview, TableKind, alias, retrying};

#[derive(Template)]
#[template(path = "topic.html")]
struct Page<'a> {
    principal: Option<&'a Principal>,
    overview: &'a Overview,
    cluster: &'a str,
    fields: Fields<'a>,
    /// Those of the form for a download.
    download: &'a Fields<'a>,
    timeline: Timeline,
    scope: Scope,
    records: Records,
    table: Table,
    /// Why there are no records.
    unreadable: Option<String>,
    columns: Vec<(String, String)>,
    snippets: Vec<(&'static str, String)>,
}

/// What a request for the page says.
#[derive(Clone, Copy)]
pub(super) struct Visit<'a> {
    pub principal: &'a Principal,
    pub topic: &'a str,
    pub query: Query<'a>,
    pub listener_url: &'a str,
}

/// `download` is what was typed into that form, if it has a mistake.
pub(super) async fn show(
    visit: Visit<'_>,
    download: Option<&Fields<'_>>,
) -> Result<Reply, Problem> {
    let cluster = &visit.principal.user.settings.cluster;
    let kind = visit
        .query
        .text("state")
        .map_or(TableKind::Records, |_| TableKind::Latest);
    let attempt = || async {
        let overview = visit
            .principal
            .user
            .session
            .overview(visit.topic, kind)
            .await?;
        let destination = Destination::new(visit.listener_url, cluster, Some(overview.name()))
            .map_err(Error::InvalidArgument)?;
        let mut fields = Fields::new(visit.query, overview.name());
        let step = Step::chosen(&mut fields);
        let scope = Scope::new(fields.partition(overview.bounds.len()), overview.extent());
        let (timeline, read) = tokio::join!(
            Timeline::of(&overview, step),
            read(&overview, &scope, &mut fields, cluster)
        );
        let ((records, columns), unreadable) = match read {
            Ok(read) => (read, None),
            // The rest of the page is still shown, since it offers ways out: other offsets, and an undecoded download.
            Err(
                error @ (Error::Unavailable(_)
                | Error::TooLarge(_)
                | Error::InvalidArgument(_)
                | Error::Internal(_)),
            ) => (Default::default(), Some(error.to_string())),
            Err(error) => return Err(error),
        };
        let page = Page {
            principal: Some(visit.principal),
            overview: &overview,
            cluster,
            table: Table::new(&records.rows, records.asked_for, &overview, &fields),
            fields,
            download: match download {
                Some(download) => download,
                None => &Fields::new(Query(""), overview.name()),
            },
            timeline: timeline?,
            scope,
            records,
            unreadable,
            columns,
            snippets: Client::ALL
                .map(|client| (client.title(), client.snippet(&destination)))
                .into(),
        };
        let is_sound = !page.fields.has_mistakes() && download.is_none();
        Ok(page::html(
            if is_sound {
                StatusCode::OK
            } else {
                StatusCode::BAD_REQUEST
            },
            &page,
        ))
    };
    Ok(retrying(|| Box::pin(attempt())).await?)
}

/// The records, and their columns.
async fn read(
    overview: &Overview,
    scope: &Scope,
    fields: &mut Fields<'_>,
    cluster: &str,
) -> Result<(Records, Vec<(String, String)>), Error> {
    let source = Source {
        overview,
        criteria: search::criteria(fields),
    };
    let records = if fields.has_mistake_in(&[SOUGHT, SPAN]) {
        Records {
            notes: vec!["Nothing was searched. Mend the marked field.".into()],
            ..Records::default()
        }
    } else if source.criteria.is_empty() {
        let place = Place::read(fields, scope);
        paging::page(&source, scope, &place, fields).await?
    } else {
        Search::read(fields, scope)
            .run(&source, scope, fields, cluster)
            .await?
    };
    let columns = overview.columns(records.usage.clone(), true).await?;
    Ok((records, columns))
}

impl Page<'_> {
    fn is_state(&self) -> bool {
        self.overview.kind == TableKind::Latest
    }

    fn is_search(&self) -> bool {
        !self.fields.kept(&[SOUGHT, SPAN]).is_empty()
    }

    /// Whether the search has more than what is always in view.
    fn is_detailed(&self) -> bool {
        let mut detailed = SOUGHT
            .iter()
            .chain(SPAN)
            .filter(|it| !["key", "text"].contains(it));
        detailed.any(|name| self.fields.query.verbatim(name).is_some())
    }

    /// Those that its forms carry along.
    fn kept(&self) -> Vec<Pair> {
        self.fields.kept(&[CHART, TABLE])
    }

    /// All that a failed download needs to come back to this page.
    fn whole_query(&self) -> String {
        self.fields
            .encoded(&[CHART, TABLE, PARTITION, SOUGHT, SPAN, PLACE], &[])
    }

    fn table_link(&self, is_state: bool) -> String {
        let state = is_state.then(|| ("state", "current".into()));
        self.fields
            .link(&[CHART, PARTITION, SOUGHT, SPAN], state.as_slice())
    }

    fn partition_link(&self, partition: Option<usize>) -> String {
        let partition = partition.map(|it| ("partition", it.to_string()));
        self.fields.link(&[CHART, TABLE], partition.as_slice())
    }

    fn step_link(&self, step: &Step) -> String {
        self.fields.link(
            &[TABLE, PARTITION, SOUGHT, SPAN, PLACE],
            &[("step", step.name.into())],
        )
    }

    /// A bar narrows a search to its time, and otherwise leads to its first record.
    fn bar_link(&self, times: &Range<Timestamp>) -> String {
        let step = ("step", self.timeline.step.name.to_owned());
        match self.is_search() {
            true => (self.fields).link(
                &[TABLE, PARTITION, SOUGHT],
                &[
                    step,
                    ("from", times.start.to_string()),
                    ("to", times.end.to_string()),
                ],
            ),
            false => self.fields.link(
                &[TABLE, PARTITION],
                &[step, ("time", times.start.to_string())],
            ),
        }
    }

    /// Whether the records are from that bar.
    fn is_shown(&self, times: &Range<Timestamp>) -> bool {
        let own = times.start.as_millisecond()..times.end.as_millisecond();
        self.records
            .rows
            .iter()
            .filter_map(|it| it.timestamp_ms)
            .any(|it| own.contains(&it))
    }

    /// The partition of the first row, and the offsets of its rows that Kafka has.
    fn suggested_download(&self) -> (usize, Range<i64>) {
        let partition = self
            .table
            .rows
            .first()
            .map_or(self.scope.partition.unwrap_or(0), |it| {
                it.partition as usize
            });
        let bounds = self
            .overview
            .bounds
            .get(partition)
            .cloned()
            .unwrap_or_default();
        let own = self
            .table
            .rows
            .iter()
            .filter(|it| it.partition as usize == partition)
            .map(|it| it.offset);
        let offsets = own.filter(|it| bounds.contains(it));
        let ends = offsets.clone().min().zip(offsets.max());
        (
            partition,
            ends.map_or(bounds.clone(), |(first, last)| first..last + 1),
        )
    }

    fn offsets(&self) -> u64 {
        count(&self.overview.bounds)
    }

    fn alias(&self) -> String {
        alias(self.overview.name())
    }

    fn select_all(&self, kind: TableKind) -> String {
        format!(
            "SELECT * FROM {};",
            sql::table(self.cluster, kind, self.overview.name())
        )
    }
}

fn utc(ms: &i64) -> String {
    Timestamp::from_millisecond(*ms)
        .unwrap_or_default()
        .strftime("%F %T UTC")
        .to_string()
}
