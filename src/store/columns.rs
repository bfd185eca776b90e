//! A table's columns: those of the schemas that its files use, and those that its unread records are likely to have.

use std::sync::Arc;

use parking_lot::Mutex;

use super::access::alias;
use super::error::Error;
use super::keys::table_folder;
use super::tasks::blocking;
use super::view::View;
use crate::format::{Conformance, SchemaId, SchemaUsage, Schemas, Side, Table};

/// A table's files use few combinations of schemas.
const MOST_VERDICTS: usize = 64;

/// A table, and the schemas that it was made of.
#[derive(Clone)]
pub(super) struct Columns {
    pub table: Arc<Table>,
    pub usage: SchemaUsage,
    schemas: Schemas,
    /// By the schemas that a file uses.
    verdicts: Arc<Mutex<Vec<(SchemaUsage, Conformance)>>>,
}

impl Columns {
    /// Those of `usage` and of the `expected` value schemas.
    pub async fn new(
        view: &View,
        mut usage: SchemaUsage,
        expected: &[SchemaId],
    ) -> Result<Self, Error> {
        let schemas = view.schemas(&mut usage, expected).await?;
        let location = location(view);
        let (uuid, options) = (view.topic.id(), view.options.clone());
        blocking(move || {
            let table = Arc::new(Table::new(uuid, location, &options, &usage, &schemas)?);
            Ok(Self {
                table,
                usage,
                schemas,
                verdicts: Arc::default(),
            })
        })
        .await
    }

    /// Those of `usage`, and of as many of the subject's `versions` as do not clash with them. The `latest` is the likeliest,
    /// and then the newer ones.
    pub async fn with_versions(
        view: &View,
        usage: SchemaUsage,
        latest: Option<SchemaId>,
        versions: &[SchemaId],
    ) -> Result<Self, Error> {
        let mut columns = Self::new(view, usage, &[]).await?;
        let by_likelihood = Vec::from_iter(latest.iter().chain(versions.iter().rev()).copied());
        let mut untried = vec![&by_likelihood[..]];
        while let Some(some) = untried.pop().filter(|some| !some.is_empty()) {
            match Self::new(view, columns.usage.clone(), some).await {
                Ok(more) if more.table.extends(&columns.table) => columns = more,
                Ok(_) | Err(Error::TooLarge(_)) if some.len() == 1 => {}
                Ok(_) | Err(Error::TooLarge(_)) => {
                    let (likelier, others) = some.split_at(some.len() / 2);
                    untried.extend([others, likelier]);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(columns)
    }

    /// Fails if the files [conflict](Conformance::Conflicting) with them.
    pub async fn require_for(&self, view: &View, files: &SchemaUsage) -> Result<(), Error> {
        match self.conformance(view, files).await? {
            Conformance::AsIs | Conformance::Converted => Ok(()),
            Conformance::Conflicting => Err(lacks_a_column(view)),
        }
    }

    /// Whether some of the files that they were made of may have to be converted.
    pub async fn may_convert(&self, view: &View) -> Result<bool, Error> {
        Ok(self.table.has_inferred_columns()
            || self.conformance(view, &self.usage).await? != Conformance::AsIs)
    }

    pub async fn conformance(&self, view: &View, file: &SchemaUsage) -> Result<Conformance, Error> {
        // An archived file's own rendering is never outdated, and so may lack a rename that the table follows.
        let least = match view.archived.is_some() && view.options.is_redacted() {
            true => Conformance::Converted,
            false => Conformance::AsIs,
        };
        let (of_json, mut declared) = (
            self.table.conformance_of_json(file).max(least),
            file.declared_values(),
        );
        let known = (self.verdicts.lock().iter())
            .find_map(|(usage, verdict)| (*usage == declared).then_some(*verdict));
        if let Some(verdict) = known {
            return Ok(verdict.max(of_json));
        }
        let is_at_hand = |id| {
            self.schemas
                .values
                .by_id
                .get(&id)
                .is_some_and(Option::is_some)
        };
        let has_all = declared.schema_ids(Side::Value).all(is_at_hand);
        let schemas = match has_all {
            true => self.schemas.clone(),
            false => view.schemas(&mut declared, &[]).await?,
        };
        let (table, verdicts) = (Arc::clone(&self.table), Arc::clone(&self.verdicts));
        blocking(move || {
            let verdict = table.conformance_of_schemas(&declared, &schemas)?;
            let mut verdicts = verdicts.lock();
            // The registry may yet learn a schema that it lacks.
            if has_all && verdicts.len() < MOST_VERDICTS {
                verdicts.push((declared, verdict));
            }
            Ok(verdict.max(of_json))
        })
        .await
    }
}

pub(super) fn lacks_a_column(view: &View) -> Error {
    Error::InvalidArgument(format!(
        "The scan meets a column or a type that the table {:?} was loaded without. Load the table again, and it will have \
         that.",
        view.topic.name()
    ))
}

/// The URL of a table's folder. It lies under the alias, because some engines refuse or mangle the real name as a bucket.
pub(super) fn location(view: &View) -> String {
    format!(
        "s3://{}/{}",
        alias(view.topic.name()),
        table_folder(view.options.table())
    )
}
