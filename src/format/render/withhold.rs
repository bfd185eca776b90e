//! What a user's column rules do to a value without a schema, and to the `kafka_*` columns.

use crate::format::decode::{Payload, may_have_property, sift, starts_as_json};
use crate::format::encode::envelope::Envelope;
use crate::format::row::{Cell, Row};
use crate::format::schema::{Keys, Redaction};

/// A reason may quote a value, or the key of a map.
const ERROR: &[u8] = b"some of this record could not be read; the reason is withheld along with this user's hidden columns";

impl Redaction {
    /// A value with a schema stays as it is, since its decoder leaves columns out.
    pub(super) fn sift<'a>(&self, value: Payload<'a>, room: &'a mut Vec<u8>) -> Payload<'a> {
        match value {
            Payload::Json(text) => match sift(text, &self.text(), room) {
                Some(_) => Payload::Json(room),
                None => Payload::Null,
            },
            Payload::Unwrapped(effect, row) => match sift(row, &self.row_image(), room) {
                Some(_) => Payload::Unwrapped(effect, room),
                None => Payload::Unwrapped(effect, b"{}"),
            },
            Payload::Text(_) if self.text().is_open() => value,
            Payload::Text(text) if starts_as_json(text) => match sift(text, &self.text(), room) {
                Some(_) => Payload::Text(room),
                None => Payload::Null,
            },
            Payload::Text(_) if !self.shows_plain(true) => Payload::Null,
            Payload::Scalar(_) if !self.shows_plain(false) => Payload::Null,
            other => other,
        }
    }

    pub(super) fn withhold<'a>(
        &self,
        envelope: &mut Envelope<'a>,
        has_key_schema: bool,
        row: &Row<'a>,
    ) {
        let (key, has_failed) = (row.bytes(envelope.key), envelope.error != Cell::Null);
        let is_allowed = match self.keys {
            Keys::None => false,
            Keys::Records => {
                has_key_schema
                    && key.starts_with(b"{")
                    && sift(key, &self.key(), &mut Vec::new()) == Some(true)
            }
            Keys::All => true,
        };
        if !is_allowed
            || (self.hides_fields() && may_have_property(key, &|name| self.is_hidden_in_keys(name)))
        {
            envelope.key = Cell::Null;
        }
        // A key that is not decoded may be a record whose fields could not be told apart.
        envelope.has_raw_key &= self.keys == Keys::All && !has_failed && !self.hides_fields();
        envelope.has_headers &= self.shows_headers;
        (envelope.has_raw_value, envelope.extra) = (false, Cell::Null);
        envelope.error = has_failed.then_some(ERROR).into();
    }
}
