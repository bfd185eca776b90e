//! A schema without the columns that its reader may not see.

use std::sync::Arc;

use super::convert::Converting;
use super::decoder::{DatumSchema, Decoder};
use crate::format::row::{Cell, Row};
use crate::format::schema::{Binding, Column, Origin, Redaction, project};

#[derive(Debug)]
struct Projected {
    whole: Arc<dyn DatumSchema>,
    columns: Vec<Column>,
    origins: Vec<Origin>,
}

pub(in crate::format) fn projected(
    whole: Arc<dyn DatumSchema>,
    redaction: &Redaction,
) -> Arc<dyn DatumSchema> {
    let place = match whole.is_unwrapped() {
        true => redaction.row_image(),
        false => redaction.top(),
    };
    let (columns, origins) = project(whole.columns(), &place);
    Arc::new(Projected {
        whole,
        columns,
        origins,
    })
}

impl DatumSchema for Projected {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decoder(self: Arc<Self>, bindings: &[Binding]) -> Box<dyn Decoder> {
        let (whole, origins) = (Arc::clone(&self.whole), self.origins.clone());
        Box::new(Converting::new(whole, origins, bindings.to_vec()))
    }

    fn key<'a>(&'a self, _: &'a [u8], _: &mut Row<'a>) -> Option<Cell<'a>> {
        None
    }

    fn is_unwrapped(&self) -> bool {
        self.whole.is_unwrapped()
    }
}
