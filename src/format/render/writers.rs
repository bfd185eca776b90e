//! The schemas that some records' values use, and the columns that those come to in an object or in a table.

use std::sync::Arc;

use super::options::RenderOptions;
use super::registered::Registered;
use super::usage::SchemaUsage;
use crate::format::decode::{
    Carried, DatumSchema, Framing, Schemas, Shape, Side, TableKind, parse_file, projected,
    unwrapped,
};
use crate::format::error::RenderError;
use crate::format::schema::{
    Column, Conformance, Conversions, Redaction, VALUE_COLUMN, is_within, merge, without_clashes,
};

pub(in crate::format) type Source = Arc<dyn DatumSchema>;

pub(in crate::format) struct Writers {
    pub(super) archived: Vec<Source>,
    pub(super) registered: Registered<Source>,
    pub(super) bare: Option<Source>,
    /// One for each of the usage's carried schemas, or the reason why it cannot be used.
    pub(super) carried: Vec<Result<Source, String>>,
    /// The column of the values that have no schema, if there are any.
    pub(super) plain: Vec<Column>,
    table: TableKind,
    /// That of the options, with the other names that these schemas and their history give to hidden fields.
    pub redaction: Option<Arc<Redaction>>,
}

impl Writers {
    /// `schemas` must have an entry for each id that `usage` lists.
    pub fn new(
        options: &RenderOptions,
        usage: &SchemaUsage,
        schemas: &Schemas,
    ) -> Result<Self, RenderError> {
        let framing = &options.framing;
        let bare = framing
            .file
            .as_ref()
            .filter(|_| usage.has_bare)
            .map(parse_file)
            .transpose();
        let plain = usage
            .has_plain
            .then(|| Column::optional(VALUE_COLUMN, framing.plain_value_type()));
        let bare = bare.map_err(|reason| {
            RenderError::Limit(format!("value.schema.file cannot be used: {reason}"))
        })?;
        let mut whole = Self {
            archived: (usage.archived.iter())
                .map(|it| Arc::clone(it) as Source)
                .collect(),
            registered: Registered::new(&usage.uses.values, &schemas.values)?,
            bare,
            carried: usage.carried.iter().map(Carried::parse).collect(),
            plain: Vec::from_iter(plain),
            table: framing.table,
            redaction: None,
        };
        whole.redaction =
            (options.redaction.as_ref()).map(|it| whole.following_renames(it, framing, schemas));
        let shown = |source| shown_in(whole.table, whole.redaction.as_deref(), source);
        Ok(Self {
            archived: whole.archived.into_iter().map(shown).collect(),
            registered: whole.registered.map(shown),
            bare: whole.bare.map(shown),
            carried: whole.carried.into_iter().map(|it| it.map(shown)).collect(),
            ..whole
        })
    }

    fn following_renames(
        &self,
        redaction: &Arc<Redaction>,
        framing: &Framing,
        schemas: &Schemas,
    ) -> Arc<Redaction> {
        if !redaction.hides_fields() {
            return Arc::clone(redaction);
        }
        let [keys, mut values] = [Side::Key, Side::Value].map(|side| schemas[side].sources());
        values.extend(framing.file.iter().flat_map(parse_file));
        let values = Vec::from_iter(values.iter().map(|it| it.columns()).chain(self.declared()));
        let keys = Vec::from_iter(keys.iter().map(|it| it.columns()));
        Arc::new(redaction.following_renames(&values, &keys))
    }

    fn sources(&self) -> impl DoubleEndedIterator<Item = &Source> {
        (self.archived.iter())
            .chain(self.registered.decoders())
            .chain(&self.bare)
            .chain(self.carried.iter().flatten())
    }

    fn shown(&self, sources: Vec<Source>) -> Vec<Source> {
        sources
            .into_iter()
            .map(|source| shown_in(self.table, self.redaction.as_deref(), source))
            .collect()
    }

    /// Whether a table of that `usage` has rows from within Debezium's envelopes, or expects any.
    pub fn have_envelopes(&self, usage: &SchemaUsage, schemas: &Schemas) -> bool {
        let expected = self.shown(usage.expected_sources(&schemas.values));
        usage.json.unwrapped != Shape::Unknown
            || self.sources().chain(&expected).any(|it| it.is_unwrapped())
    }

    /// Each schema's columns, in the order that decides the order of the merged ones.
    pub(super) fn declared(&self) -> impl DoubleEndedIterator<Item = &[Column]> {
        self.sources().map(|source| source.columns())
    }

    /// Those of a file, without the `kafka_*` ones.
    pub(super) fn columns(
        &self,
        conversions: Option<&Conversions>,
        [whole, unwrapped]: &[Vec<Column>; 2],
    ) -> Result<Vec<Column>, RenderError> {
        let others = [&unwrapped[..], &self.plain, whole];
        let Some(conversions) = conversions else {
            return merge(self.declared().chain(others)).map_err(too_many);
        };
        let converted = self
            .declared()
            .map(|columns| Ok(conversions.apply(columns)?.0));
        let converted: Vec<_> = converted.collect::<Result<_, _>>().map_err(too_many)?;
        merge(converted.iter().map(Vec::as_slice).chain(others)).map_err(too_many)
    }

    /// Those of a table whose files have that `usage`, and how to render a file to them.
    pub fn table_columns(
        &self,
        usage: &SchemaUsage,
        schemas: &Schemas,
    ) -> Result<(Vec<Column>, Conversions), RenderError> {
        let expected = self.shown(usage.expected_sources(&schemas.values));
        let expected = || expected.iter().map(|source| source.columns());
        let conversions =
            Conversions::new(expected().chain(self.declared().rev()), self.declared())
                .map_err(too_many)?;
        let mut columns = self.columns(Some(&conversions), &usage.json.columns())?;
        let unclashing = |own: &[Column], columns: &[Column]| {
            Ok(without_clashes(
                conversions.apply(own).map_err(too_many)?.0,
                columns,
            ))
        };
        for more in expected() {
            columns = merge([&columns[..], &unclashing(more, &columns)?]).map_err(too_many)?;
        }
        // Their order must not change once an expected schema comes to be used.
        let by_id = self.shown(usage.sources_by_id(&schemas.values));
        let by_id: Vec<_> = (self.archived.iter().chain(&by_id))
            .map(|it| unclashing(it.columns(), &columns))
            .collect::<Result<_, RenderError>>()?;
        let ordered = merge(by_id.iter().chain([&columns]).map(Vec::as_slice));
        Ok((ordered.map_err(too_many)?, conversions))
    }

    /// Of the declared columns to a `table`'s.
    pub fn conformance(&self, table: &[Column], conversions: &Conversions) -> Conformance {
        let of_one = |own: &[Column]| match conversions.apply(own) {
            Ok((converted, _)) if !is_within(&converted, table) => Conformance::Conflicting,
            Ok((converted, _)) if converted == own => Conformance::AsIs,
            Ok(_) => Conformance::Converted,
            Err(_) => Conformance::Conflicting,
        };
        let all = self.declared().chain([&self.plain[..]]).map(of_one);
        all.max().unwrap_or(Conformance::AsIs)
    }
}

fn shown_in(table: TableKind, redaction: Option<&Redaction>, source: Source) -> Source {
    let whole = match table {
        TableKind::Records | TableKind::Archive => source,
        TableKind::Latest => unwrapped(source),
    };
    match redaction {
        Some(redaction) => projected(whole, redaction),
        None => whole,
    }
}

fn too_many(excess: String) -> RenderError {
    RenderError::Limit(format!(
        "the schemas in this range merge into {excess}; read a narrower range, or read it under raw/"
    ))
}
