//! A row's values, as a person reads them.

use crate::format::decode::parquet::{Token, Tokens};
use crate::format::primitives::json_text;
use crate::format::row::Cell;
use crate::format::schema::{Column, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Null,
    Text(String),
    Bytes(Vec<u8>),
    /// A number, a boolean or a time, as JSON Lines spell it but without quotes.
    Other(String),
    List(Vec<Value>),
    /// Those of a row, a struct or a map.
    Fields(Vec<(String, Value)>),
}

impl Value {
    pub(super) fn of_row(tokens: &mut Tokens, columns: &[Column]) -> Option<Self> {
        let field = |column: &Column| Some((column.name.clone(), Self::read(tokens, &column.ty)?));
        columns
            .iter()
            .map(field)
            .collect::<Option<_>>()
            .map(Self::Fields)
    }

    fn read(tokens: &mut Tokens, ty: &Type) -> Option<Self> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Some(match (tokens.take()?, ty) {
            (Token::Scalar(Cell::Null), _) => Self::Null,
            (Token::Scalar(Cell::Borrowed(bytes)), Type::String) => Self::Text(text(bytes)),
            (Token::Scalar(Cell::Borrowed(bytes)), _) => Self::Bytes(bytes.into()),
            (Token::Scalar(cell), _) => Self::Other(spelled(ty, cell)),
            (Token::Struct, Type::Struct(members)) => Self::of_row(tokens, members)?,
            (Token::List(count), Type::List(item)) => Self::List(
                (0..count)
                    .map(|_| Self::read(tokens, &item.ty))
                    .collect::<Option<_>>()?,
            ),
            (Token::Map(count), Type::Map(value)) => {
                let entry = |_| Some((text(tokens.bytes()?), Self::read(tokens, &value.ty)?));
                Self::Fields((0..count).map(entry).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub fn fields(&self) -> &[(String, Self)] {
        match self {
            Self::Fields(fields) => fields,
            _ => &[],
        }
    }

    /// Null if it has no such field.
    pub fn get(&self, name: &str) -> &Self {
        let field = self.fields().iter().find(|(own, _)| own == name);
        field.map_or(&Self::Null, |(_, value)| value)
    }

    /// That of a scalar which is not bytes.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Other(text) => Some(text),
            _ => None,
        }
    }
}

pub(super) fn spelled(ty: &Type, cell: Cell) -> String {
    let mut json = Vec::new();
    json_text::scalar(&mut json, ty, cell);
    String::from_utf8_lossy(&json).trim_matches('"').to_owned()
}
