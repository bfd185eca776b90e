//! Columns and their values in Iceberg's terms.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::statistics::PARTITION_ID;
use crate::format::encode::Bound;
use crate::format::primitives::big_endian;
use crate::format::schema::{Field, Type};

pub(super) const PARTITION_COLUMN: &str = "kafka_partition";
/// Partition fields have ids of their own, which start here.
pub(super) const PARTITION_FIELD_ID: i32 = 1000;

/// A partition spec, by its id.
#[derive(Clone, Copy)]
pub(super) enum Spec {
    ByPartition = 0,
    Unpartitioned = 1,
}

impl Spec {
    pub fn of(is_partitioned: bool) -> Self {
        match is_partitioned {
            true => Self::ByPartition,
            false => Self::Unpartitioned,
        }
    }
}

pub(super) struct TableSchema {
    /// The id is a hash of the schema, since engines cache schemas by id and there is no history to number them in.
    pub id: i32,
    pub json: Value,
    pub text: String,
    pub last_column_id: i32,
    /// The type of each leaf field, by its id.
    types: BTreeMap<i32, Type>,
    /// The id of each leaf field, by its names from the top, joined with dots.
    ids: BTreeMap<String, i32>,
}

impl TableSchema {
    pub fn new(fields: &[Field]) -> Self {
        let mut json = structure(fields);
        let id = (xxh3_64(json.to_string().as_bytes()) >> 34) as i32;
        json["schema-id"] = id.into();

        let (mut types, mut ids) = (BTreeMap::new(), BTreeMap::new());
        let mut unvisited = Vec::from_iter(
            fields
                .iter()
                .map(|field| (field.column.name.to_string(), field)),
        );
        let mut last_column_id = 0;
        while let Some((path, field)) = unvisited.pop() {
            last_column_id = last_column_id.max(field.id);
            let children = field.children.iter();
            unvisited
                .extend(children.map(|child| (format!("{path}.{}", child.column.name), child)));
            if field.children.is_empty() {
                types.insert(field.id, field.column.ty.clone());
                ids.insert(path, field.id);
            }
        }
        Self {
            id,
            text: json.to_string(),
            json,
            last_column_id,
            types,
            ids,
        }
    }

    /// Reads one that was written here. It knows the types of the fields that can have bounds, and no names.
    pub fn parse(json: Value) -> Option<Self> {
        let (mut types, mut last_column_id, mut unvisited) = (BTreeMap::new(), 0, vec![&json]);
        while let Some(ty) = unvisited.pop() {
            let members = ty["fields"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| (&it["id"], &it["type"]));
            let items = [
                ("element-id", "element"),
                ("key-id", "key"),
                ("value-id", "value"),
            ];
            for (id, inner) in members.chain(items.map(|(id, inner)| (&ty[id], &ty[inner]))) {
                let Some(id) = id.as_i64().and_then(|id| i32::try_from(id).ok()) else {
                    continue;
                };
                last_column_id = last_column_id.max(id);
                match inner.as_str() {
                    Some(name) => drop(types.insert(id, scalar_named(name)?)),
                    None => unvisited.push(inner),
                }
            }
        }
        Some(Self {
            id: json["schema-id"].as_i64()?.try_into().ok()?,
            text: json.to_string(),
            json,
            last_column_id,
            types,
            ids: BTreeMap::new(),
        })
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        const BYTES_PER_TEXT_BYTE: usize = 20;
        self.text.len() * BYTES_PER_TEXT_BYTE
    }

    /// No two names of a table differ only by case.
    pub fn field_id(&self, path: &str, is_case_sensitive: bool) -> Option<i32> {
        let in_any_case = || {
            self.ids
                .iter()
                .find(|(name, _)| !is_case_sensitive && name.to_lowercase() == path.to_lowercase())
        };
        self.ids
            .get_key_value(path)
            .or_else(in_any_case)
            .map(|(_, id)| *id)
    }

    pub fn type_of(&self, field_id: i32) -> Option<&Type> {
        self.types.get(&field_id)
    }

    /// Whether it has each of the `other`'s fields under the same name, though perhaps with a wider type.
    pub fn extends(&self, other: &Self) -> bool {
        (other.ids.iter()).all(|(path, id)| self.ids.get(path) == Some(id))
    }

    pub fn partition_fields(&self, spec: Spec) -> Value {
        match spec {
            Spec::ByPartition => json!([
                {"name": PARTITION_COLUMN, "transform": "identity", "source-id": PARTITION_ID, "field-id": PARTITION_FIELD_ID}
            ]),
            Spec::Unpartitioned => json!([]),
        }
    }

    pub fn partition_specs(&self) -> Value {
        let described =
            |spec: Spec| json!({"spec-id": spec as i32, "fields": self.partition_fields(spec)});
        [Spec::ByPartition, Spec::Unpartitioned]
            .map(described)
            .into_iter()
            .collect()
    }

    /// The reverse of [`Self::encode`].
    pub fn decode(&self, field_id: i32, bytes: &[u8]) -> Option<Bound> {
        Some(match self.types.get(&field_id)? {
            Type::String | Type::Bytes => Bound::Bytes(bytes.to_vec()),
            Type::Boolean | Type::Decimal { .. } => Bound::Integer(big_endian::signed(bytes)?),
            Type::Int | Type::Date => {
                Bound::Integer(i32::from_le_bytes(bytes.try_into().ok()?).into())
            }
            Type::Float => {
                Bound::Real(f64::from(f32::from_le_bytes(bytes.try_into().ok()?)).to_bits())
            }
            Type::Double => Bound::Real(u64::from_le_bytes(bytes.try_into().ok()?)),
            _ => Bound::Integer(i64::from_le_bytes(bytes.try_into().ok()?).into()),
        })
    }

    /// A bound as manifests hold it. It takes the table's type, which may be wider than that of its file.
    pub fn encode(&self, field_id: i32, bound: &Bound) -> Option<Vec<u8>> {
        Some(match (bound, self.types.get(&field_id)) {
            (Bound::Bytes(bytes), _) => bytes.clone(),
            (_, None) => return None,
            (&Bound::Integer(value), Some(Type::Boolean)) => vec![value as u8],
            (&Bound::Integer(value), Some(Type::Int | Type::Date)) => {
                (value as i32).to_le_bytes().into()
            }
            (&Bound::Integer(value), Some(Type::Decimal { .. })) => {
                BigInt::from(value).to_signed_bytes_be()
            }
            (&Bound::Integer(value), _) => (value as i64).to_le_bytes().into(),
            (&Bound::Real(bits), Some(Type::Float)) => {
                (f64::from_bits(bits) as f32).to_le_bytes().into()
            }
            (&Bound::Real(bits), _) => bits.to_le_bytes().into(),
        })
    }
}

fn scalar_named(name: &str) -> Option<Type> {
    if let Some(digits) = name.strip_prefix("decimal(") {
        let (precision, scale) = digits.strip_suffix(')')?.split_once(", ")?;
        let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
        return Some(Type::Decimal { precision, scale });
    }
    Some(match name {
        "boolean" => Type::Boolean,
        "int" => Type::Int,
        "long" => Type::Long,
        "float" => Type::Float,
        "double" => Type::Double,
        "string" => Type::String,
        "binary" => Type::Bytes,
        "date" => Type::Date,
        "timestamp" => Type::Timestamp,
        "timestamptz" => Type::TimestampTz,
        _ => return None,
    })
}

fn structure(members: &[Field]) -> Value {
    let member = |field: &Field| {
        let column = field.column;
        let mut member = json!({"id": field.id, "name": column.name, "required": column.required, "type": type_of(field)});
        if let Some(doc) = column.doc() {
            member["doc"] = doc.into();
        }
        member
    };
    json!({"type": "struct", "fields": members.iter().map(member).collect::<Value>()})
}

fn type_of(field: &Field) -> Value {
    match (&field.column.ty, field.children.as_slice()) {
        (Type::List(_), [element]) => json!({
            "type": "list",
            "element-id": element.id, "element": type_of(element), "element-required": element.column.required,
        }),
        (Type::Map(_), [key, value]) => json!({
            "type": "map",
            "key-id": key.id, "key": type_of(key),
            "value-id": value.id, "value": type_of(value), "value-required": value.column.required,
        }),
        (Type::Struct(_), members) => structure(members),
        (Type::Decimal { precision, scale }, _) => format!("decimal({precision}, {scale})").into(),
        (Type::Int, _) => "int".into(),
        (Type::Float, _) => "float".into(),
        (Type::Bytes, _) => "binary".into(),
        // The remaining families are named as Iceberg names their one type, or their widest.
        (other, _) => other.family().into(),
    }
}
