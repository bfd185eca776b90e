//! One record's page, with all that it holds.

use std::convert::identity;
use std::time::Duration;

use askama::Template;
use http::StatusCode;
use indicatif::DecimalBytes;

use super::cursor::Scope;
use super::fields::Fields;
use super::layout::Layout;
use super::page::{self, Reply, grouped};
use super::paging::missing;
use super::problem::Problem;
use super::query::Query;
use super::table::{history_link, mark, record_link, searchable_key};
use super::text::{dump, headers};
use crate::auth::Principal;
use crate::format::{Criteria, SchemaId, Value};
use crate::store::{Direction, Error, Found, Overview, Sought, TableKind, retrying};

const PATIENCE: Duration = Duration::from_secs(60);
/// Of a key's or a value's raw bytes. A download has them all.
const MOST_DUMPED_BYTES: usize = 4096;
const SIDES: [&str; 2] = ["key", "value"];

#[derive(Template)]
#[template(path = "record.html")]
struct Page<'a> {
    principal: Option<&'a Principal>,
    overview: &'a Overview,
    fields: Fields<'a>,
    partition: i32,
    offset: i64,
    /// If it cannot be decoded now, this is its undecoded row.
    row: &'a Value,
    alert: Option<String>,
    columns: Vec<(String, String)>,
    schema: Option<String>,
    /// Or why there are none.
    raw: Result<Vec<Raw>, &'static str>,
}

struct Raw {
    side: &'static str,
    size: DecimalBytes,
    dump: String,
    is_whole: bool,
}

/// A record, by the parts of its address.
#[derive(Clone, Copy)]
pub(super) struct Address<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
}

impl<'a> Address<'a> {
    pub fn parse(topic: &'a str, partition: &str, offset: &str) -> Option<Self> {
        Some(Self {
            topic,
            partition: partition.parse().ok().filter(|&it| it >= 0)?,
            offset: offset.parse().ok().filter(|&it| it >= 0)?,
        })
    }
}

pub(super) async fn show(principal: &Principal, address: Address<'_>) -> Result<Reply, Problem> {
    retrying(|| Box::pin(attempt(principal, address))).await?
}

async fn attempt(
    principal: &Principal,
    Address {
        topic,
        partition,
        offset,
    }: Address<'_>,
) -> Result<Result<Reply, Problem>, Error> {
    let overview = principal
        .user
        .session
        .overview(topic, TableKind::Records)
        .await?;
    let (fields, extent) = (Fields::new(Query(""), overview.name()), overview.extent());
    let Some(own) = extent.get(partition as usize).cloned() else {
        let advice = format!("The topic has {} partitions, counted from 0.", extent.len());
        return Ok(Err(Problem::new(
            StatusCode::NOT_FOUND,
            "No such partition",
            advice,
        )));
    };
    let (found, undecoded) = tokio::join!(
        first_from(&overview, partition, offset),
        overview.undecoded(partition, offset)
    );
    let undecoded = match undecoded {
        Err(Error::Denied(_)) if overview.has_column_rules() => None,
        other => other?,
    };
    let raw_of = |row: &Value| Vec::from_iter(SIDES.iter().filter_map(|side| Raw::of(row, side)));
    let in_kafka = undecoded.as_ref().map(raw_of);
    let (row, usage, alert) = match (found, undecoded) {
        (Ok(mut found), _) if found.rows.first().is_some_and(|it| it.offset == offset) => {
            (found.rows.remove(0).content, Some(found.usage), None)
        }
        (Ok(found), _) if found.is_cut_short => {
            return Err(Error::Unavailable(
                "Reading the record took too long. Try again.".into(),
            ));
        }
        (Ok(found), _) => {
            let next = found.rows.first().map(|it| it.offset);
            let problem = Problem::new(
                StatusCode::NOT_FOUND,
                "No such record",
                missing(offset, &own, next),
            );
            return Ok(Err(problem.leading_to(next.map(|it| {
                ("The next record", record_link(&fields, partition, it))
            }))));
        }
        (Err(error @ (Error::Unavailable(_) | Error::TooLarge(_))), Some(row)) => (
            row,
            None,
            Some(format!("This record cannot be decoded now. {error}")),
        ),
        (Err(error), _) => return Err(error),
    };
    let raw = match in_kafka {
        Some(sides) => Ok(sides),
        None if overview.has_column_rules() => {
            Err("They are withheld, since they would show your hidden columns.")
        }
        None => Some(raw_of(&row))
            .filter(|it| !it.is_empty())
            .ok_or("The archive keeps no raw bytes of a record that it could decode."),
    };
    let id = row
        .get("kafka_schema_id")
        .text()
        .and_then(|it| it.parse().ok());
    let page = Page {
        principal: Some(principal),
        overview: &overview,
        fields,
        partition,
        offset,
        alert: alert.or_else(|| row.get("kafka_error").text().map(str::to_owned)),
        columns: match usage {
            Some(usage) => overview.columns(usage, false).await.unwrap_or_default(),
            None => Vec::new(),
        },
        schema: match id {
            Some(id) => overview
                .schema_text(SchemaId::Number(id))
                .await
                .as_deref()
                .map(laid_out),
            None => None,
        },
        row: &row,
        raw,
    };
    Ok(Ok(page::html(StatusCode::OK, &page)))
}

/// The record at that offset, or else the next.
async fn first_from(
    overview: &Overview,
    partition: i32,
    offset: i64,
) -> Result<Found<Value>, Error> {
    overview.require(partition as usize, offset)?;
    let mut offsets = Scope::new(Some(partition as usize), overview.extent()).extent;
    if let Some(own) = offsets.get_mut(partition as usize) {
        own.start = offset.clamp(own.start, own.end);
    }
    let sought = Sought {
        criteria: Criteria::default(),
        offsets,
        direction: Direction::Newer,
        rows: 1,
        patience: PATIENCE,
    };
    overview.find(&sought, identity).await
}

/// The `side` is `key` or `value`.
pub(super) async fn send_bytes(
    principal: &Principal,
    address: Address<'_>,
    side: &str,
) -> Result<Reply, Problem> {
    let Address {
        topic,
        partition,
        offset,
    } = address;
    let overview = principal
        .user
        .session
        .overview(topic, TableKind::Records)
        .await?;
    let row = match overview.undecoded(partition, offset).await? {
        Some(row) => row,
        None => {
            let mut archived = first_from(&overview, partition, offset).await?.rows;
            (archived.pop().filter(|it| it.offset == offset)).map_or(Value::Null, |it| it.content)
        }
    };
    let Value::Bytes(bytes) = row.get(&format!("kafka_raw_{side}")) else {
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            "No such bytes",
            "There is no such record, that part of it is null, or the archive has it only decoded.",
        ));
    };
    let reply = page::reply(
        StatusCode::OK,
        "application/octet-stream",
        bytes.clone().into(),
    );
    Ok(page::attachment(
        reply,
        &format!("{}-{partition}-{offset}.{side}", overview.name()),
    ))
}

impl Raw {
    fn of(row: &Value, side: &'static str) -> Option<Self> {
        let Value::Bytes(bytes) = row.get(&format!("kafka_raw_{side}")) else {
            return None;
        };
        Some(Self {
            side,
            size: DecimalBytes(bytes.len() as u64),
            dump: dump(&bytes[..bytes.len().min(MOST_DUMPED_BYTES)]),
            is_whole: bytes.len() <= MOST_DUMPED_BYTES,
        })
    }
}

impl Page<'_> {
    fn text(&self, column: &str) -> Option<&str> {
        self.row.get(column).text()
    }

    fn mark(&self) -> Option<&'static str> {
        mark(self.row).filter(|&it| it != "binary" || self.alert.is_none())
    }

    fn key(&self) -> Layout {
        Layout::of(match self.row.get("kafka_key") {
            Value::Null => self.row.get("kafka_raw_key"),
            text => text,
        })
    }

    fn history(&self) -> Option<String> {
        searchable_key(self.row).map(|key| history_link(&self.fields, key))
    }

    fn headers(&self) -> Option<Layout> {
        let all = headers(self.row);
        (!all.is_empty()).then(|| Layout::of_fields(&all))
    }

    /// `None` if nothing of it was decoded.
    fn value(&self) -> Option<Layout> {
        let all = self.row.fields();
        let own = &all[..all
            .iter()
            .position(|(name, _)| name == "kafka_partition")
            .unwrap_or(0)];
        let extra = all
            .iter()
            .filter(|(name, value)| name == "kafka_extra" && *value != Value::Null);
        (own.iter().any(|(_, value)| *value != Value::Null))
            .then(|| Layout::of_fields(own.iter().chain(extra)))
    }

    fn value_columns(&self) -> impl Iterator<Item = &(String, String)> {
        self.columns
            .iter()
            .take_while(|(name, _)| name != "kafka_partition")
    }

    fn among_neighbours(&self) -> String {
        self.fields.link(
            &[],
            &[
                ("partition", self.partition.to_string()),
                ("offset", self.offset.to_string()),
            ],
        )
    }

    fn own_link(&self) -> String {
        record_link(&self.fields, self.partition, self.offset)
    }
}

/// A registry keeps JSON on one line.
fn laid_out(schema: &str) -> String {
    serde_json::from_str::<serde_json::Value>(schema)
        .map_or_else(|_| schema.to_owned(), |it| format!("{it:#}"))
}
