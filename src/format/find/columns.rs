//! The columns that a Parquet schema of Sakia's stands for.

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Stored};
use parquet::schema::types::Type as Element;

use crate::format::schema::{Column, Type};

/// `None` if Sakia writes no such group.
pub(super) fn columns_of(group: &Element) -> Option<Vec<Column>> {
    let members = group.is_group().then(|| group.get_fields())?;
    members.iter().map(|it| column(it)).collect()
}

fn column(element: &Element) -> Option<Column> {
    let info = element.get_basic_info();
    let inner = || {
        columns_of(element.get_fields().first()?)?
            .pop()
            .map(Box::new)
    };
    let ty = match (element.is_group(), info.converted_type()) {
        (true, ConvertedType::LIST) => Type::List(inner()?),
        (true, ConvertedType::MAP) => Type::Map(inner()?),
        (true, _) => Type::Struct(columns_of(element)?),
        (false, ConvertedType::UTF8) => Type::String,
        (false, ConvertedType::DATE) => Type::Date,
        (false, ConvertedType::DECIMAL) => Type::Decimal {
            precision: element.get_precision().try_into().ok()?,
            scale: element.get_scale().try_into().ok()?,
        },
        (false, _) => match (element.get_physical_type(), info.logical_type_ref()) {
            (Stored::BOOLEAN, _) => Type::Boolean,
            (Stored::INT32, _) => Type::Int,
            (Stored::INT64, None) => Type::Long,
            (Stored::INT64, Some(time))
                if *time == LogicalType::timestamp(true, TimeUnit::MICROS) =>
            {
                Type::TimestampTz
            }
            (Stored::INT64, Some(_)) => Type::Timestamp,
            (Stored::FLOAT, _) => Type::Float,
            (Stored::DOUBLE, _) => Type::Double,
            (Stored::BYTE_ARRAY, _) => Type::Bytes,
            (Stored::INT96 | Stored::FIXED_LEN_BYTE_ARRAY, _) => return None,
        },
    };
    Some(Column {
        required: info.repetition() == Repetition::REQUIRED,
        ..Column::optional(element.name(), ty)
    })
}
