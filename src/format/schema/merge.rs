//! Merges writer schemas into one set of columns, and finds each writer's fields among them.

use std::collections::{BTreeMap, BTreeSet};

use super::column::{Budget, Column, Type};
use super::names::{self, Level};
use crate::format::row::Slot;

/// What makes two sibling columns the same: the source name and the family.
fn identity(column: &Column) -> (&str, String) {
    (&column.source_name, column.ty.family())
}

/// The top-level columns that hold every field of `schemas`, in order of first appearance.
pub(in crate::format) fn merge<'a>(
    schemas: impl IntoIterator<Item = &'a [Column]>,
) -> Result<Vec<Column>, String> {
    merge_members(schemas.into_iter().flatten(), 1, &mut Budget::default())
}

/// Like [`merge`], but the `earlier` columns, which a merge has named, keep their names.
pub(in crate::format) fn evolve(
    earlier: &[Column],
    more: &[Column],
) -> Result<Vec<Column>, String> {
    let mut merged = merge([earlier, more])?;
    keep_names(&mut merged, earlier);
    Ok(merged)
}

fn keep_names(merged: &mut [Column], earlier: &[Column]) {
    let (kept, added) = merged.split_at_mut(earlier.len());
    for (column, earlier) in kept.iter_mut().zip(earlier) {
        column.name.clone_from(&earlier.name);
        match &mut column.ty {
            Type::List(inner) | Type::Map(inner) => {
                keep_names(std::slice::from_mut(inner), earlier.ty.children())
            }
            Type::Struct(members) => keep_names(members, earlier.ty.children()),
            _ => {}
        }
    }
    let mut taken = BTreeSet::from_iter(earlier.iter().map(|it| it.name.to_lowercase()));
    for column in added {
        while !taken.insert(column.name.to_lowercase()) {
            column.name = format!("{}__{}", column.name, column.ty.family());
        }
    }
}

fn merge_members<'a>(
    members: impl Iterator<Item = &'a Column>,
    depth: usize,
    budget: &mut Budget,
) -> Result<Vec<Column>, String> {
    let mut places = BTreeMap::new();
    let mut groups: Vec<Vec<&Column>> = Vec::new();
    for member in members {
        let place = *places.entry(identity(member)).or_insert(groups.len());
        if place == groups.len() {
            budget.admit(depth)?;
            groups.push(Vec::new());
        }
        groups[place].push(member);
    }
    let mut merged = groups
        .iter()
        .map(|group| merge_group(group, depth, budget))
        .collect::<Result<Vec<_>, _>>()?;
    names::assign(
        &mut merged,
        if depth == 1 {
            Level::Top
        } else {
            Level::Nested
        },
    );
    Ok(merged)
}

/// Merges columns of one identity, of which there is at least one.
fn merge_group(group: &[&Column], depth: usize, budget: &mut Budget) -> Result<Column, String> {
    let children = group.iter().flat_map(|column| column.ty.children());
    let mut only_child = || {
        budget.admit(depth + 1)?;
        merge_group(&children.clone().collect::<Vec<_>>(), depth + 1, budget).map(Box::new)
    };
    let ty = match &group[0].ty {
        Type::List(_) => Type::List(only_child()?),
        Type::Map(_) => Type::Map(only_child()?),
        Type::Struct(_) => Type::Struct(merge_members(children, depth + 1, budget)?),
        first => group
            .iter()
            .fold(first, |widest, column| wider(widest, &column.ty))
            .clone(),
    };
    let is_encrypted = group.iter().any(|column| column.is_encrypted);
    Ok(Column {
        is_inferred: group.iter().all(|column| column.is_inferred),
        ..Column::optional(&group[0].source_name, ty).encrypted_if(is_encrypted)
    })
}

fn wider<'a>(a: &'a Type, b: &'a Type) -> &'a Type {
    match (a, b) {
        (Type::Int, _) | (Type::Float, _) => b,
        (
            Type::Decimal {
                precision: of_a, ..
            },
            Type::Decimal {
                precision: of_b, ..
            },
        ) if of_a < of_b => b,
        _ => a,
    }
}

/// Whether merging `columns` into the `merged` ones would add no column and widen no type.
pub(in crate::format) fn is_within(columns: &[Column], merged: &[Column]) -> bool {
    let known: BTreeMap<_, _> = merged.iter().map(|it| (identity(it), &it.ty)).collect();
    columns.iter().all(|column| {
        known
            .get(&identity(column))
            .is_some_and(|&ty| match ty.children() {
                [] => wider(ty, &column.ty) == ty,
                children => is_within(column.ty.children(), children),
            })
    })
}

/// Leaves out the `columns` that would split one of the `merged` ones by family.
pub(in crate::format) fn without_clashes(
    mut columns: Vec<Column>,
    merged: &[Column],
) -> Vec<Column> {
    let known: BTreeMap<_, _> = merged.iter().map(|it| (identity(it), &it.ty)).collect();
    let names: BTreeSet<_> = merged.iter().map(|it| &it.source_name).collect();
    columns.retain_mut(|column| {
        let Some(mut known) = known.get(&identity(column)).copied() else {
            return !names.contains(&column.source_name);
        };
        let mut ty = &mut column.ty;
        while let Type::List(inner) | Type::Map(inner) = ty {
            (ty, known) = (&mut inner.ty, &known.children()[0].ty);
        }
        if let Type::Struct(members) = ty {
            *members = without_clashes(std::mem::take(members), known.children());
        }
        true
    });
    columns
}

/// Where one of a writer's columns lies in the merged row.
#[derive(Clone, Debug)]
pub(in crate::format) struct Binding {
    /// The column's slot, counted from the first of its siblings.
    pub slot: Slot,
    /// How many members the merged column has, if it is a struct.
    pub width: usize,
    /// One for each child of the writer's column, in the writer's order.
    pub children: Vec<Binding>,
}

impl Binding {
    /// Binds each column of `own`, which must be one of the schemas that were merged into `merged`.
    pub fn of(own: &[Column], merged: &[Column]) -> Vec<Self> {
        if own.is_empty() {
            return Vec::new();
        }
        let slots: BTreeMap<_, _> = merged.iter().map(identity).zip(0..).collect();
        own.iter()
            .map(|column| {
                let slot: Slot = slots[&identity(column)];
                let members = merged[slot].ty.children();
                Self {
                    slot,
                    width: members.len(),
                    children: Self::of(column.ty.children(), members),
                }
            })
            .collect()
    }
}
