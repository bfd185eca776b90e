//! Compresses pages, with one context and one buffer for a whole file.

use std::io;

use bytes::{Bytes, BytesMut};
use parquet::basic::Compression;

use super::snappy;
use super::stage::room;
use crate::config::ParquetCodec;
use crate::format::buffers;

const ZSTD_LEVEL: i32 = 3;

/// What is known of a page's values.
#[derive(Clone, Copy)]
pub(super) enum Values {
    Any,
    Longs,
    /// They are strings, and the first may be a JSON object.
    Objects,
}

pub(super) struct Compressor {
    context: Context,
    buffer: Vec<u8>,
    /// The room that is left for finished pages.
    pages: BytesMut,
}

enum Context {
    Null,
    Snappy(Box<snap::raw::Encoder>),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub fn new(codec: ParquetCodec) -> io::Result<Self> {
        let context = match codec {
            ParquetCodec::Null => Context::Null,
            ParquetCodec::Snappy => Context::Snappy(Box::new(snap::raw::Encoder::new())),
            ParquetCodec::Zstd => Context::Zstd(zstd::bulk::Compressor::new(ZSTD_LEVEL)?),
        };
        Ok(Self {
            context,
            buffer: Vec::new(),
            pages: BytesMut::new(),
        })
    }

    pub fn compression(&self) -> Compression {
        match self.context {
            Context::Null => Compression::UNCOMPRESSED,
            Context::Snappy(_) => Compression::SNAPPY,
            // A file does not record the level.
            Context::Zstd(_) => Compression::ZSTD(Default::default()),
        }
    }

    /// Compresses the page that `head` and `values` make together.
    pub fn compress(
        &mut self,
        mut head: Vec<u8>,
        values: &[u8],
        kind: Values,
    ) -> io::Result<Bytes> {
        let length = head.len() + values.len();
        let page = match &mut self.context {
            Context::Null => {
                head.extend_from_slice(values);
                &head
            }
            Context::Snappy(encoder) => {
                let out = room(&mut self.buffer, 0, snappy::most_bytes(length));
                let known = match kind {
                    Values::Longs => snappy::longs(&head, values, out),
                    Values::Objects => snappy::objects(&head, values, out),
                    Values::Any => None,
                };
                let length = known.map_or_else(|| snappy::any(encoder, &head, values, out), Ok)?;
                &out[..length]
            }
            Context::Zstd(encoder) => {
                head.extend_from_slice(values);
                let out = room(&mut self.buffer, 0, zstd::compress_bound(length));
                let length = encoder.compress_to_buffer(&head, out)?;
                &out[..length]
            }
        };
        if self.pages.capacity() < page.len() {
            self.pages = buffers::take(page.len());
        }
        self.pages.extend_from_slice(page);
        Ok(self.pages.split().freeze())
    }
}
