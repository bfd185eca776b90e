//! Finds the matches in one piece, without opening it if the index rules them out.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::format::{
    Conformance, Criteria, Filter, Match, RenderedFile, SchemaUsage, Statistics, Table, Way, ways,
};
use crate::store::columns::Columns;
use crate::store::error::Error;
use crate::store::objects::Objects;
use crate::store::render::Priority;
use crate::store::state::{Fit, Measurement};
use crate::store::tasks::blocking;
use crate::store::view::{AuthorizedObject, View};

pub(in crate::store) struct Reader {
    /// That of the table's files.
    pub table: Arc<View>,
    pub excerpts: Arc<View>,
    pub(super) criteria: Arc<Criteria>,
    pub(super) objects: Objects,
    priority: Priority,
    /// Neighbours mostly have the same, so only the last is kept.
    plan: Mutex<Option<Arc<Plan>>>,
    /// The schemas of all pieces in which it has looked for a column.
    met: Mutex<SchemaUsage>,
}

/// How to search the pieces of one view that use the same schemas.
struct Plan {
    view: Arc<View>,
    usage: SchemaUsage,
    table: Arc<Table>,
    conformance: Conformance,
    filter: Option<Filter>,
}

pub(super) struct Read {
    pub piece: Arc<Measurement>,
    /// Absent if the index has ruled it out.
    pub opened: Option<Opened>,
}

pub(super) struct Opened {
    pub file: Arc<RenderedFile>,
    pub matches: Vec<Match>,
    pub has_column: bool,
}

impl Reader {
    pub fn new(
        objects: &Objects,
        [table, excerpts]: [&Arc<View>; 2],
        criteria: Criteria,
        priority: Priority,
    ) -> Self {
        Self {
            table: Arc::clone(table),
            excerpts: Arc::clone(excerpts),
            criteria: Arc::new(criteria),
            objects: objects.clone(),
            priority,
            plan: Mutex::default(),
            met: Mutex::default(),
        }
    }

    /// `None` if its range does not `fit`. One that must fit whole has been cut for a table, and has that table's columns.
    pub(super) async fn read(
        &self,
        object: &AuthorizedObject,
        fit: Fit,
    ) -> Result<Option<Read>, Error> {
        let Some(piece) = self.objects.measure_at(self.priority, object, fit).await? else {
            return Ok(None);
        };
        let (mut object, mut may_match) = (object.clone(), piece.rows > 0);
        if may_match && !self.criteria.is_empty() {
            let plan = self.plan(object.view(), &piece).await?;
            match (plan.conformance, &plan.filter) {
                // The table shows a renamed or widened field's old rows in its new column, and so must a search.
                (Conformance::Converted, _)
                    if fit != Fit::Whole && self.criteria.column.is_some() =>
                {
                    let (view, id) = (object.view().converting_to(&plan.table), object.id());
                    object = view.object(id.partition, id.range.clone());
                }
                (Conformance::AsIs, Some(filter)) => {
                    may_match = filter.may_match(Statistics::Exact(&piece.columns), piece.rows);
                }
                _ => {}
            }
        }
        Ok(Some(match may_match {
            true => self.open(&object).await?,
            false => Read {
                piece,
                opened: None,
            },
        }))
    }

    async fn open(&self, object: &AuthorizedObject) -> Result<Read, Error> {
        let (piece, file) = self.objects.file(object, self.priority).await?;
        let criteria = Arc::clone(&self.criteria);
        blocking(move || {
            let file = Arc::new(RenderedFile::open(file)?);
            let (matches, has_column) = file.find(&criteria)?;
            let opened = Some(Opened {
                file,
                matches,
                has_column,
            });
            Ok(Read { piece, opened })
        })
        .await
    }

    /// To the criteria's column, in a table of all that it has met.
    pub(super) async fn ways(&self) -> Result<Vec<Way>, Error> {
        if self.criteria.column.is_none() {
            return Ok(Vec::new());
        }
        let met = self.met.lock().clone();
        Ok(ways(
            &self.criteria,
            &with_all_versions(&self.table, met).await?.table,
        ))
    }

    async fn plan(&self, view: &Arc<View>, piece: &Measurement) -> Result<Arc<Plan>, Error> {
        if self.criteria.column.is_some() {
            self.met.lock().include_values_of(&piece.usage);
        }
        // Every file has the same `kafka_*` columns, and a converted one has no types of its own.
        let has_own_column = self.criteria.column.is_some() && piece.converted_to.is_none();
        let usage = if has_own_column {
            piece.usage.clone()
        } else {
            SchemaUsage::default()
        };
        let is_same =
            |it: &Arc<Plan>| it.usage == usage && it.view.fingerprint() == view.fingerprint();
        if let Some(known) = self.plan.lock().clone().filter(is_same) {
            return Ok(known);
        }
        let columns = match has_own_column {
            true => with_all_versions(view, usage.clone()).await?,
            false => Columns::new(view, usage.clone(), &[]).await?,
        };
        let (conformance, table) = (columns.conformance(view, &usage).await?, columns.table);
        let plan = Arc::new(Plan {
            view: Arc::clone(view),
            filter: self.criteria.filter(&table, &ways(&self.criteria, &table)),
            usage,
            table,
            conformance,
        });
        *self.plan.lock() = Some(Arc::clone(&plan));
        Ok(plan)
    }
}

async fn with_all_versions(view: &View, usage: SchemaUsage) -> Result<Columns, Error> {
    let (latest, versions) = tokio::join!(view.latest_schema(), view.schema_versions());
    Columns::with_versions(view, usage, latest, &versions).await
}
