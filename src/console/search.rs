//! A search of a topic. It reads for a few seconds, says how far it has come, and leaves the rest in a link.

use super::cursor::{Scope, between, count, ends, starts};
use super::fields::{CHART, Fields, PARTITION, SOUGHT, SPAN, TABLE};
use super::page::grouped;
use super::records::{ROWS, Records, Source};
use super::sql;
use crate::format::{Criteria, Kind};
use crate::store::{Direction, Error};

/// Of a column's path. No column is nested as deeply.
const MOST_STEPS: usize = 64;

/// Which offsets one page of a search is about.
pub(super) struct Search {
    /// Where its first page began. What has been written since is no part of it.
    until: Option<Vec<i64>>,
    /// Where the page before this one stopped.
    before: Option<Vec<i64>>,
    /// It is of the offsets that came after its span of time, among which a record may be late.
    is_for_late: bool,
}

/// Spaces count in what is compared with a record.
pub(super) fn criteria(fields: &mut Fields) -> Criteria {
    let query = fields.query;
    let (header, header_value) = (query.verbatim("header"), query.verbatim("header-value"));
    let (column, value) = (query.text("column"), query.verbatim("value"));
    if header.is_none() && header_value.is_some() {
        fields.refuse("header", "Name the header that has this value.");
    }
    match (&column, &value) {
        (None, Some(_)) => fields.refuse("column", "Name the column, or search for text."),
        (Some(_), None) => fields.refuse("value", "Give the value that this column must have."),
        (Some(path), _) if path.split('.').count() > MOST_STEPS => {
            fields.refuse("column", format!("A path has {MOST_STEPS} names at most."));
        }
        _ => {}
    }
    let [since_ms, before_ms] =
        ["from", "to"].map(|name| fields.time(name).map(|it| it.as_millisecond()));
    if since_ms
        .zip(before_ms)
        .is_some_and(|(since, before)| since >= before)
    {
        fields.refuse("to", "This must be later than the start.");
    }
    let only = fields.parsed("only", "tombstones or bad", |text| {
        match text.to_lowercase().as_str() {
            "tombstones" => Some(Kind::Tombstone),
            "bad" => Some(Kind::Bad),
            _ => None,
        }
    });
    Criteria {
        key: query.verbatim("key"),
        header: header.map(|name| (name, header_value)),
        column: column.zip(value),
        text: query.verbatim("text"),
        since_ms,
        before_ms,
        only,
    }
}

impl Search {
    pub fn read(fields: &mut Fields, scope: &Scope) -> Self {
        Self {
            until: scope.read(fields, "until"),
            before: scope.read(fields, "before"),
            is_for_late: fields.query.text("late").is_some(),
        }
    }

    pub async fn run(
        &self,
        source: &Source<'_>,
        scope: &Scope,
        fields: &Fields<'_>,
        cluster: &str,
    ) -> Result<Records, Error> {
        let (overview, criteria, last) = (source.overview, &source.criteria, ends(&scope.extent));
        let first = match criteria.since_ms {
            Some(time) => scope.clip(&overview.proved_older(time).await?),
            None => starts(&scope.extent),
        };
        let end_of_span = match criteria.before_ms {
            Some(time) => scope.clip(&overview.seek(time).await?),
            None => last.clone(),
        };
        let (first, end) = if self.is_for_late {
            (&end_of_span, &last)
        } else {
            (&first, &end_of_span)
        };
        let until = &scope.clip(self.until.as_ref().unwrap_or(end));
        let before = source.nearest(scope, self.before.as_ref().unwrap_or(until))?;
        let offsets = between(first, &before);
        let found = source.walk(offsets, Direction::Older, ROWS).await?;

        let (total, left) = (count(&between(first, until)), count(&found.left));
        let later = if self.is_for_late {
            0
        } else {
            count(&between(&end_of_span, &last))
        };
        let mut notes = vec![self.verdict(found.rows.len(), total.saturating_sub(left), total)];
        if found.is_cut_short && !found.rows.is_empty() {
            notes.push("The rest may hold matches that are newer than these.".into());
        }
        if later > 0 {
            notes.push(format!("{} offsets came after that time, and were not read. A record that came late may lie there.", grouped(later)));
        }
        if let (count @ 1.., Some((column, value))) = (found.lacking_column, &criteria.column) {
            notes.push(format!("{} of the records have no column {column:?} that could hold {value:?}. Check its name and type under Columns.", grouped(count)));
        }
        if overview.has_column_rules() {
            notes.push(
                "Columns, keys and headers that are withheld from you were not searched.".into(),
            );
        }
        if let Some(Err(_)) = overview.archive() {
            notes.push("The archive cannot be read now, and was not searched.".into());
        }

        let link = |more: &[_]| fields.link(&[CHART, TABLE, PARTITION, SOUGHT, SPAN], more);
        let late = ("late", "on".to_owned());
        let mut links = Vec::new();
        if left > 0 {
            let place = [
                ("until", scope.spell(until)),
                ("before", scope.spell(&ends(&found.left))),
            ];
            links.push((
                "Continue",
                link(&Vec::from_iter(
                    place
                        .into_iter()
                        .chain(self.is_for_late.then(|| late.clone())),
                )),
            ));
        }
        links.extend((later > 0).then(|| ("Look for late records", link(&[late]))));
        links.extend(
            (self.before.is_some() || self.is_for_late).then(|| ("Start again", link(&[]))),
        );
        links.push(("End the search", fields.link(&[CHART, TABLE], &[])));
        Ok(Records {
            sql: Some(sql::search(source, (cluster, scope.partition), &found.ways)),
            rows: found.rows,
            usage: found.usage,
            asked_for: None,
            notes,
            links,
            progress: (left > 0).then_some((total.saturating_sub(left), total)),
        })
    }

    /// It says that there is no match only of offsets that have all been covered.
    fn verdict(&self, matches: usize, covered: u64, total: u64) -> String {
        let more = if self.before.is_some() { " more" } else { "" };
        let found = match matches {
            0 if covered < total => format!("Nothing{more} found yet"),
            0 => format!("No{more} match"),
            1 => format!("1{more} match"),
            _ => format!("{matches}{more} matches"),
        };
        match covered < total {
            true => format!(
                "{found}. Searched {} of {} offsets so far.",
                grouped(covered),
                grouped(total)
            ),
            false => format!("{found}. Searched all {} offsets.", grouped(total)),
        }
    }
}
