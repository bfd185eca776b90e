//! The columns of an Avro schema. `decode` walks the schema in the same order.

use super::schema::{Member, Node, RecordType, Schema};
use crate::format::schema::{Budget, Column, Type, VALUE_COLUMN};

/// Of one field. They are copied wherever its record is used.
const MOST_ALIASES: usize = 32;

pub(super) fn columns(schema: &Schema) -> Result<Vec<Column>, String> {
    let mut describer = Describer {
        schema,
        budget: Budget::default(),
    };
    match &schema.root {
        Node::Record(record) => describer.fields(&schema.records[*record], 1),
        other => Ok(vec![Column::optional(
            VALUE_COLUMN,
            describer.column(other, 1)?,
        )]),
    }
}

struct Describer<'a> {
    schema: &'a Schema,
    budget: Budget,
}

impl<'a> Describer<'a> {
    fn fields(&mut self, record: &'a RecordType, depth: usize) -> Result<Vec<Column>, String> {
        let describe = |(place, field): (usize, &'a Member)| {
            let aliases = record.aliases[place].iter().take(MOST_ALIASES);
            let names = [&field.name].into_iter().chain(aliases.clone());
            let column = self
                .member(field, depth)?
                .encrypted_if(record.encrypted[place]);
            Ok(Column {
                aliases: aliases.cloned().collect(),
                ..column.with_lineage(&record.short_name, names)
            })
        };
        record.fields.iter().enumerate().map(describe).collect()
    }

    fn member(&mut self, member: &'a Member, depth: usize) -> Result<Column, String> {
        Ok(Column::optional(
            &member.name,
            self.column(&member.node, depth)?,
        ))
    }

    fn column(&mut self, node: &'a Node, depth: usize) -> Result<Type, String> {
        self.budget.admit(depth)?;
        self.ty(node, depth)
    }

    fn ty(&mut self, node: &'a Node, depth: usize) -> Result<Type, String> {
        Ok(match node {
            Node::Null | Node::Spelled(_) | Node::Enum(_) => Type::String,
            Node::Leaf(leaf) => leaf.ty(),
            Node::Array(items) => Type::list(self.column(items, depth + 1)?),
            Node::Map(values) => Type::map(self.column(values, depth + 1)?),
            Node::Optional(_, value) => self.ty(value, depth)?,
            Node::Union(branches) => {
                let branches = branches.iter().filter(|branch| !branch.is_null());
                let members = branches
                    .map(|branch| self.member(branch, depth + 1).map(Column::branch))
                    .collect::<Result<_, _>>()?;
                self.structure(members, depth)?
            }
            Node::Record(record) => match &self.schema.records[*record] {
                record if record.is_recursive => Type::String,
                record => {
                    let members = self.fields(record, depth + 1)?;
                    self.structure(members, depth)?
                }
            },
        })
    }

    fn structure(&mut self, members: Vec<Column>, depth: usize) -> Result<Type, String> {
        if members.is_empty() {
            // The placeholder member counts too, or the merge could refuse what passed here.
            self.budget.admit(depth + 1)?;
        }
        Ok(Type::structure(members))
    }
}
