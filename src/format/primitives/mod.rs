//! The encodings of single values, which decoders and encoders share.

pub(super) mod avro_cursor;
pub(super) mod big_endian;
pub(super) mod json_text;
pub(super) mod utf8;
pub(crate) mod varint;
pub(super) mod window;
