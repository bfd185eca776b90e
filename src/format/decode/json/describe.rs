//! The columns of a JSON Schema. `decode` walks the nodes in the same order.

use super::schema::{Node, Object, Property};
use crate::format::schema::{Budget, Column, Type, VALUE_COLUMN};

pub(super) fn columns(root: &Node) -> Result<Vec<Column>, String> {
    let budget = &mut Budget::default();
    match root {
        Node::Object(object) => properties(object, 1, budget),
        other => Ok(vec![Column::optional(VALUE_COLUMN, ty(other, 1, budget)?)]),
    }
}

fn properties(object: &Object, depth: usize, budget: &mut Budget) -> Result<Vec<Column>, String> {
    let column = |property: &Property| {
        let column = Column::optional(&property.name, ty(&property.node, depth, budget)?);
        Ok(column.encrypted_if(property.is_encrypted))
    };
    object.properties.iter().map(column).collect()
}

fn branches<'a>(
    nodes: impl IntoIterator<Item = (impl AsRef<str>, &'a Node)>,
    depth: usize,
    budget: &mut Budget,
) -> Result<Vec<Column>, String> {
    (nodes.into_iter())
        .map(|(name, node)| Ok(Column::optional(name.as_ref(), ty(node, depth, budget)?).branch()))
        .collect()
}

fn ty(node: &Node, depth: usize, budget: &mut Budget) -> Result<Type, String> {
    if let Node::Untyped(node) = node {
        return ty(node, depth, budget);
    }
    budget.admit(depth)?;
    let inner = depth + 1;
    let members = match node {
        Node::Null | Node::Text(_) | Node::Untyped(_) => return Ok(Type::String),
        Node::Scalar(scalar) => return Ok(scalar.ty()),
        Node::List(item) => return ty(item, inner, budget).map(Type::list),
        Node::Map(value) => return ty(value, inner, budget).map(Type::map),
        Node::Tuple(items) => branches(
            (0..).map(|place: usize| place.to_string()).zip(items),
            inner,
            budget,
        )?,
        Node::Object(object) => properties(object, inner, budget)?,
        Node::Union(all) => branches(all.iter().map(|it| (&it.name, &it.node)), inner, budget)?,
    };
    if members.is_empty() {
        // For the placeholder member.
        budget.admit(inner)?;
    }
    Ok(Type::structure(members))
}
