//! Decodes a value as its writer has it, and then moves it into other columns: wider, renamed or fewer.

use std::sync::Arc;

use super::decoder::{DatumSchema, Decoded, Decoder};
use super::odd::OddFields;
use super::unscaled;
use crate::format::row::{Cell, Row, RowFull, Slot, Unscaled};
use crate::format::schema::{Binding, Change, Origin, Type};

pub(in crate::format) struct Converting {
    decoder: Box<dyn Decoder>,
    own_width: usize,
    /// These two are of the converted columns.
    origins: Vec<Origin>,
    bindings: Vec<Binding>,
}

impl Converting {
    pub fn new(source: Arc<dyn DatumSchema>, origins: Vec<Origin>, bindings: Vec<Binding>) -> Self {
        let own = Binding::of(source.columns(), source.columns());
        Self {
            decoder: source.decoder(&own),
            own_width: own.len(),
            origins,
            bindings,
        }
    }
}

impl Decoder for Converting {
    fn decode<'a>(&'a self, datum: &'a [u8], row: &mut Row<'a>) -> Result<Decoded<'a>, String> {
        row.allot(self.own_width.saturating_sub(row.len()));
        let mut decoded = self.decoder.decode(datum, row)?;
        let own = row.allot(self.own_width);
        for slot in 0..self.own_width {
            row.set(own + slot, row.get(slot));
            row.set(slot, Cell::Null);
        }
        let mut odd = decoded.odd.map(|odd| *odd).unwrap_or_default();
        let mut mover = Mover { row, odd: &mut odd };
        (mover.members(&self.origins, &self.bindings, own, 0)).map_err(|full| full.to_string())?;
        decoded.odd = odd.take();
        Ok(decoded)
    }
}

struct Mover<'m, 'a> {
    row: &'m mut Row<'a>,
    odd: &'m mut OddFields,
}

impl Mover<'_, '_> {
    /// `from` and `to` are the slots of the first members.
    fn members(
        &mut self,
        origins: &[Origin],
        bindings: &[Binding],
        from: Slot,
        to: Slot,
    ) -> Result<(), RowFull> {
        for (origin, binding) in origins.iter().zip(bindings) {
            let mark = self.odd.mark();
            self.value(origin, binding, from + origin.place, to + binding.slot)?;
            self.odd.within(mark, || origin.name.clone());
        }
        Ok(())
    }

    fn value(
        &mut self,
        origin: &Origin,
        binding: &Binding,
        from: Slot,
        to: Slot,
    ) -> Result<(), RowFull> {
        let widened = match (self.row.get(from), origin.change) {
            (Cell::Struct(first), _) => {
                let to = self.row.open_struct(to, binding.width)?;
                return self.members(&origin.children, &binding.children, first, to);
            }
            (Cell::Run(run), change) => {
                let slots = self.row.extend_run(to, run.slots().len())?;
                for (place, (from, to)) in run.slots().zip(slots).enumerate() {
                    match change == Change::InMap && place % 2 == 0 {
                        true => self.row.set(to, self.row.get(from)),
                        false => self.value(&origin.children[0], &binding.children[0], from, to)?,
                    }
                }
                return Ok(());
            }
            (Cell::Integer(value), Change::ToDouble) => {
                (value as f64 as i128 == i128::from(value)).then_some(Cell::Real(value as f64))
            }
            (Cell::Integer(value), Change::ToDecimal { more_scale }) => {
                rescaled(value.into(), more_scale)
            }
            (Cell::Decimal(Unscaled(value)), Change::ToDecimal { more_scale }) => {
                rescaled(value, more_scale)
            }
            (same, _) => Some(same),
        };
        match widened {
            Some(cell) => self.row.set(to, cell),
            None => self
                .odd
                .add("the table's wider type cannot hold the number exactly"),
        }
        Ok(())
    }
}

fn rescaled(value: i128, more_scale: u8) -> Option<Cell<'static>> {
    let value = value.checked_mul(10_i128.checked_pow(more_scale.into())?)?;
    unscaled::fits(value, Type::MAX_PRECISION).then_some(Cell::Decimal(Unscaled(value)))
}
