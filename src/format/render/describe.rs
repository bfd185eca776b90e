//! The columns that a table of some records would have, spelled for people.

use super::options::RenderOptions;
use super::usage::SchemaUsage;
use super::writers::Writers;
use crate::format::decode::Schemas;
use crate::format::encode::envelope;
use crate::format::error::RenderError;
use crate::format::schema::{Column, Type, leads_to_a_column};

/// The name and the type of each top-level column.
pub(crate) fn describe(
    options: &RenderOptions,
    usage: &SchemaUsage,
    schemas: &Schemas,
) -> Result<Vec<(String, String)>, RenderError> {
    let (mut columns, _) = Writers::new(options, usage, schemas)?.table_columns(usage, schemas)?;
    columns.extend(envelope::columns());
    Ok(columns
        .iter()
        .map(|column| (column.name.clone(), spell(column)))
        .collect())
}

/// Tells of a column rule's path whether it names anything in these records, or in any version of their schemas.
pub(crate) fn has_column(
    options: &RenderOptions,
    usage: &SchemaUsage,
    schemas: &Schemas,
) -> Result<impl Fn(&[String]) -> bool + use<>, RenderError> {
    let (writers, versions) = (
        Writers::new(options, usage, schemas)?,
        schemas.values.sources(),
    );
    let [inferred, _] = usage.json.columns();
    Ok(move |path: &[String]| {
        // Any longer path would lead into the text of JSON, so only its properties tell.
        let plain = (path.len() == 1).then_some(&writers.plain[..]);
        let declared = writers
            .declared()
            .chain(versions.iter().map(|it| it.columns()));
        leads_to_a_column(
            path,
            &Vec::from_iter(declared.chain(plain).chain([&inferred[..]])),
        )
    })
}

fn spell(column: &Column) -> String {
    let spelled = match &column.ty {
        Type::Int => "int".into(),
        Type::Float => "float".into(),
        Type::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        Type::List(element) => format!("list<{}>", spell(element)),
        Type::Map(value) => format!("map<string, {}>", spell(value)),
        Type::Struct(members) => {
            let members: Vec<_> = members
                .iter()
                .map(|member| format!("{}: {}", member.name, spell(member)))
                .collect();
            format!("struct<{}>", members.join(", "))
        }
        widest => widest.family(),
    };
    spelled
        + if column.is_encrypted {
            " (encrypted)"
        } else {
            ""
        }
}
