//! Columns as an archive stores them. Every later release must read this form.

use serde::{Deserialize, Serialize};

use super::column::{Budget, Column, Type};

/// Optional columns. They are stored as a flat list, since a JSON parser admits less nesting than columns may have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<Line>", try_from = "Vec<Line>")]
pub(in crate::format) struct StoredColumns(pub Vec<Column>);

/// The columns within it follow it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Line {
    name: String,
    source_name: String,
    #[serde(rename = "type")]
    kind: Kind,
    encrypted: bool,
    inferred: bool,
    lineage: Vec<u64>,
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default)]
    branch: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal(u8, u8),
    String,
    Bytes,
    Date,
    Timestamp,
    TimestampTz,
    List,
    Map,
    /// With the number of its members.
    Struct(usize),
}

impl From<StoredColumns> for Vec<Line> {
    fn from(StoredColumns(columns): StoredColumns) -> Self {
        let (mut lines, mut unwritten) = (Self::new(), Vec::from_iter(columns.iter().rev()));
        while let Some(column) = unwritten.pop() {
            unwritten.extend(column.ty.children().iter().rev());
            lines.push(Line {
                name: column.name.clone(),
                source_name: column.source_name.clone(),
                kind: kind_of(&column.ty),
                encrypted: column.is_encrypted,
                inferred: column.is_inferred,
                lineage: column.lineage.clone(),
                aliases: column.aliases.clone(),
                branch: column.is_branch,
            });
        }
        lines
    }
}

impl TryFrom<Vec<Line>> for StoredColumns {
    type Error = String;

    fn try_from(lines: Vec<Line>) -> Result<Self, String> {
        let (mut lines, mut columns, mut budget) =
            (lines.into_iter(), Vec::new(), Budget::default());
        while lines.len() > 0 {
            columns.push(read(&mut lines, 1, &mut budget)?);
        }
        Ok(Self(columns))
    }
}

fn kind_of(ty: &Type) -> Kind {
    match ty {
        Type::Boolean => Kind::Boolean,
        Type::Int => Kind::Int,
        Type::Long => Kind::Long,
        Type::Float => Kind::Float,
        Type::Double => Kind::Double,
        Type::Decimal { precision, scale } => Kind::Decimal(*precision, *scale),
        Type::String => Kind::String,
        Type::Bytes => Kind::Bytes,
        Type::Date => Kind::Date,
        Type::Timestamp => Kind::Timestamp,
        Type::TimestampTz => Kind::TimestampTz,
        Type::List(_) => Kind::List,
        Type::Map(_) => Kind::Map,
        Type::Struct(members) => Kind::Struct(members.len()),
    }
}

fn read(
    lines: &mut impl Iterator<Item = Line>,
    depth: usize,
    budget: &mut Budget,
) -> Result<Column, String> {
    budget.admit(depth)?;
    let line = lines.next().ok_or("a column lacks its members")?;
    let mut inner = || read(lines, depth + 1, budget);
    let ty = match line.kind {
        Kind::Boolean => Type::Boolean,
        Kind::Int => Type::Int,
        Kind::Long => Type::Long,
        Kind::Float => Type::Float,
        Kind::Double => Type::Double,
        Kind::Decimal(precision @ 1..=Type::MAX_PRECISION, scale) if scale <= precision => {
            Type::Decimal { precision, scale }
        }
        Kind::String => Type::String,
        Kind::Bytes => Type::Bytes,
        Kind::Date => Type::Date,
        Kind::Timestamp => Type::Timestamp,
        Kind::TimestampTz => Type::TimestampTz,
        Kind::List => Type::List(Box::new(inner()?)),
        Kind::Map => Type::Map(Box::new(inner()?)),
        Kind::Struct(count @ 1..) => {
            Type::Struct((0..count).map(|_| inner()).collect::<Result<_, _>>()?)
        }
        Kind::Decimal(..) | Kind::Struct(_) => return Err("a column has an impossible type".into()),
    };
    Ok(Column {
        name: line.name,
        source_name: line.source_name,
        required: false,
        ty,
        is_encrypted: line.encrypted,
        lineage: line.lineage,
        aliases: line.aliases,
        is_branch: line.branch,
        is_inferred: line.inferred,
    })
}
