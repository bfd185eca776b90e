//! Columns and their types.

use std::f64::consts::LOG2_10;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::format::limits;

/// The one column of a value that is not a record.
pub(in crate::format) const VALUE_COLUMN: &str = "value";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::format) struct Column {
    /// A merge makes this name acceptable to every engine, and unique among its siblings in any letter case.
    pub name: String,
    /// The name as the writer schema spells it.
    pub source_name: String,
    /// Only `kafka_*` columns can be required, so that files with different writers read as one table.
    pub required: bool,
    pub ty: Type,
    /// Its values are ciphertext, in the records of some schema.
    pub is_encrypted: bool,
    /// Columns of two schemas that share one of these are the same field, whatever their names.
    pub lineage: Vec<u64>,
    /// The names that its schema says it had before.
    pub aliases: Vec<String>,
    /// It is a form or a position within its parent's value, and no field of that.
    pub is_branch: bool,
    /// No schema declares it, and `value` has its text too.
    pub is_inferred: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::format) enum Type {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Bytes,
    Date,
    /// Microseconds on a wall clock.
    Timestamp,
    /// Microseconds since the epoch.
    TimestampTz,
    List(Box<Column>),
    /// Keys are strings.
    Map(Box<Column>),
    /// Never empty.
    Struct(Vec<Column>),
}

impl Column {
    pub fn optional(name: &str, ty: Type) -> Self {
        Self {
            name: name.to_owned(),
            source_name: name.to_owned(),
            required: false,
            ty,
            is_encrypted: false,
            lineage: Vec::new(),
            aliases: Vec::new(),
            is_branch: false,
            is_inferred: false,
        }
    }

    /// `labels` are what the type named `owner` knows the field by: its name and aliases, or its number.
    pub fn with_lineage(
        self,
        owner: &str,
        labels: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        let seed = xxh3_64(owner.as_bytes());
        let hashes = labels
            .into_iter()
            .map(|label| xxh3_64_with_seed(label.as_ref(), seed));
        Self {
            lineage: hashes.collect(),
            ..self
        }
    }

    pub fn has_lineage(columns: &[Self]) -> bool {
        (columns.iter()).any(|it| !it.lineage.is_empty() || Self::has_lineage(it.ty.children()))
    }

    pub fn branch(self) -> Self {
        Self {
            is_branch: true,
            ..self
        }
    }

    pub(super) fn with_type(&self, ty: Type) -> Self {
        Self {
            name: self.name.clone(),
            source_name: self.source_name.clone(),
            ty,
            lineage: self.lineage.clone(),
            aliases: self.aliases.clone(),
            ..*self
        }
    }

    /// Its type, or that of the items within its lists and maps.
    pub(super) fn innermost(&self) -> &Type {
        match &self.ty {
            Type::List(inner) | Type::Map(inner) => inner.innermost(),
            other => other,
        }
    }

    /// The fields directly within it, or within its items.
    pub(super) fn members(&self) -> &[Self] {
        self.innermost().children()
    }

    /// Only text and bytes can be encrypted, alone or as the items of a list or a map.
    pub fn encrypted_if(self, is_ruled: bool) -> Self {
        Self {
            is_encrypted: is_ruled && self.innermost().is_text(),
            ..self
        }
    }

    /// What a file's or a table's schema says of it.
    pub fn doc(&self) -> Option<&'static str> {
        self.is_encrypted
            .then_some("Encrypted by a rule of its schema.")
    }

    pub fn required(name: &str, ty: Type) -> Self {
        Self {
            required: true,
            ..Self::optional(name, ty)
        }
    }
}

impl Type {
    /// The most digits that engines hold in a decimal.
    pub const MAX_PRECISION: u8 = 38;

    /// The fewest bytes that hold every decimal of this precision, with its sign.
    #[inline]
    pub fn decimal_size(precision: u8) -> usize {
        const SIZES: [u8; Type::MAX_PRECISION as usize + 1] = {
            let mut sizes = [0; _];
            let mut precision = 0;
            while precision < sizes.len() {
                sizes[precision] = ((precision as f64 * LOG2_10 + 1.0) / 8.0).ceil() as u8;
                precision += 1;
            }
            sizes
        };
        SIZES[usize::from(precision)].into()
    }

    pub fn list(element: Self) -> Self {
        Self::List(Box::new(Column::optional("element", element)))
    }

    pub fn map(value: Self) -> Self {
        Self::Map(Box::new(Column::optional("value", value)))
    }

    /// Parquet has no empty struct, so one gains a member that stays null.
    pub fn structure(mut members: Vec<Column>) -> Self {
        if members.is_empty() {
            members.push(Column::optional("_empty", Self::Boolean));
        }
        Self::Struct(members)
    }

    /// Types of one family merge into one column. A list's family includes its element's, since a list has
    /// no room for two element columns.
    pub fn family(&self) -> String {
        match self {
            Self::Boolean => "boolean".into(),
            Self::Int | Self::Long => "long".into(),
            Self::Float | Self::Double => "double".into(),
            Self::Decimal { scale, .. } => format!("decimal{scale}"),
            Self::String => "string".into(),
            Self::Bytes => "bytes".into(),
            Self::Date => "date".into(),
            Self::Timestamp => "timestamp".into(),
            Self::TimestampTz => "timestamptz".into(),
            Self::List(element) => format!("list_{}", element.ty.family()),
            Self::Map(value) => format!("map_{}", value.ty.family()),
            Self::Struct(_) => "struct".into(),
        }
    }

    /// Bytes count as text too.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Bytes)
    }

    /// The columns directly inside this type.
    pub fn children(&self) -> &[Column] {
        match self {
            Self::List(child) | Self::Map(child) => std::slice::from_ref(child),
            Self::Struct(members) => members,
            _ => &[],
        }
    }
}

/// Counts columns as they are made, so that a schema which expands without bound is stopped early.
#[derive(Debug, Default)]
pub(in crate::format) struct Budget {
    columns: usize,
}

impl Budget {
    /// Admits one more column. Top-level columns are at depth 1.
    pub fn admit(&mut self, depth: usize) -> Result<(), String> {
        self.columns += 1;
        if self.columns > limits::COLUMNS {
            Err(format!("more than {} columns", limits::COLUMNS))
        } else if depth > limits::COLUMN_DEPTH {
            Err(format!(
                "columns nested more than {} deep",
                limits::COLUMN_DEPTH
            ))
        } else {
            Ok(())
        }
    }
}
