//! What the registry has said about a topic's keys and values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::decoder::DatumSchema;
use super::sides::Sides;
use super::writer_schema::WriterSchema;
use crate::format::schema::SchemaId;

/// Keys and values have subjects of their own, and an id means something only in its subject's context.
pub(crate) type Schemas = Sides<SubjectSchemas>;

#[derive(Clone, Debug, Default)]
pub(crate) struct SubjectSchemas {
    /// `None` means that the registry does not know the id.
    pub by_id: BTreeMap<SchemaId, Option<Arc<WriterSchema>>>,
    /// The ids that the registry ties to the topic, once it has been asked.
    pub tied: Option<TiedIds>,
    /// It is looked up only for a user from whom fields are hidden.
    pub history: Option<History>,
}

#[derive(Clone, Debug)]
pub(crate) struct History {
    /// Those that were tied to the topic at the time.
    pub ids: TiedIds,
    pub schemas: Vec<Arc<WriterSchema>>,
}

pub(crate) type TiedIds = Arc<BTreeSet<SchemaId>>;

impl SubjectSchemas {
    /// Every type of every schema, those of its history too. Most types are the same in many versions, and come once.
    pub(in crate::format) fn sources(&self) -> Vec<Arc<dyn DatumSchema>> {
        let past = self.history.iter().flat_map(|it| &it.schemas);
        let mut by_first_field = BTreeMap::<_, Vec<Arc<dyn DatumSchema>>>::new();
        for source in past
            .chain(self.by_id.values().flatten())
            .flat_map(|it| it.sources())
        {
            let first = source.columns().first().map(|it| it.lineage.clone());
            let alike = by_first_field.entry(first).or_default();
            if alike
                .iter()
                .rev()
                .all(|it| it.columns() != source.columns())
            {
                alike.push(source);
            }
        }
        by_first_field.into_values().flatten().collect()
    }

    pub fn is_tied(&self, id: SchemaId) -> bool {
        self.tied.as_ref().is_some_and(|tied| tied.contains(&id))
    }
}
