//! Record batches in Kafka's message format v2, as a producer writes them.

use std::io::{self, Write};

use bytes::{BufMut, Bytes, BytesMut};
use kacrab_protocol::primitives::{write_signed_varint, write_signed_varlong};

/// What the wire carries in place of an absent timestamp, length or producer.
const ABSENT: i8 = -1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Message {
    pub timestamp_ms: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Message {
    /// A message with no key, timestamp or headers.
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self {
            value: Some(value.into()),
            ..Self::default()
        }
    }

    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        Self::default().key(key)
    }

    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        Self {
            key: Some(key.into()),
            ..self
        }
    }

    pub fn at(self, timestamp_ms: i64) -> Self {
        Self {
            timestamp_ms: Some(timestamp_ms),
            ..self
        }
    }

    pub fn header(mut self, key: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((key.to_owned(), Some(value.into())));
        self
    }

    fn wire_timestamp(&self) -> i64 {
        self.timestamp_ms.unwrap_or(ABSENT.into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Codec {
    #[default]
    None,
    Gzip,
    /// In the xerial framing, as Java producers write it.
    Snappy,
    /// One bare block, as librdkafka writes it.
    #[cfg(test)]
    RawSnappy,
    Lz4,
    Zstd,
}

impl Codec {
    fn attribute(self) -> i16 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::Snappy => 2,
            #[cfg(test)]
            Self::RawSnappy => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(plain.to_vec()),
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(plain)?;
                encoder.finish()
            }
            Self::Snappy => {
                let mut framed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
                for chunk in plain.chunks(32 << 10) {
                    let block = snap::raw::Encoder::new().compress_vec(chunk)?;
                    framed.put_u32(block.len() as u32);
                    framed.extend(block);
                }
                Ok(framed)
            }
            #[cfg(test)]
            Self::RawSnappy => Ok(snap::raw::Encoder::new().compress_vec(plain)?),
            Self::Lz4 => {
                let mut frame = Vec::new();
                lzzzz::lz4f::compress_to_vec(plain, &mut frame, &Default::default())?;
                Ok(frame)
            }
            Self::Zstd => zstd::encode_all(plain, 1),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BatchOptions {
    pub codec: Codec,
    /// Stamps the batch as a LogAppendTime topic does, which overrides each message's own time.
    pub append_time_ms: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub base_offset: i64,
    /// Stays when compaction removes the record that had it.
    pub last_offset: i64,
    pub leader_epoch: i32,
    pub options: BatchOptions,
    /// The transactional producer, if there is one.
    pub producer: Option<i64>,
    /// Whether this batch ends a transaction rather than holding data.
    pub is_marker: bool,
    pub records: Vec<(i64, Message)>,
}

impl Batch {
    /// The time that a consumer sees on `message`.
    pub fn timestamp_of(&self, message: &Message) -> Option<i64> {
        self.options.append_time_ms.or(message.timestamp_ms)
    }

    pub fn encode(&self) -> Bytes {
        let base_timestamp = self
            .records
            .first()
            .map_or(ABSENT.into(), |(_, first)| first.wire_timestamp());
        let max_timestamp = self
            .records
            .iter()
            .filter_map(|(_, message)| self.timestamp_of(message))
            .max();
        // Kafka's cleaner leaves an emptied batch as a bare header.
        let codec = if self.records.is_empty() {
            Codec::None
        } else {
            self.options.codec
        };
        let attributes = codec.attribute()
            | i16::from(self.options.append_time_ms.is_some()) << 3
            | i16::from(self.producer.is_some()) << 4
            | i16::from(self.is_marker) << 5;

        let mut checked = BytesMut::new();
        checked.put_i16(attributes);
        checked.put_i32((self.last_offset - self.base_offset) as i32);
        checked.put_i64(base_timestamp);
        checked.put_i64(max_timestamp.unwrap_or(ABSENT.into()));
        checked.put_i64(self.producer.unwrap_or(ABSENT.into()));
        checked.put_i16(self.producer.map_or(ABSENT.into(), |_| 0)); // producer epoch
        checked.put_i32(ABSENT.into()); // base sequence
        checked.put_i32(self.records.len() as i32);
        let records = self.encode_records(base_timestamp);
        checked.put_slice(
            &codec
                .compress(&records)
                .expect("compressing into memory cannot fail"),
        );

        let mut batch = BytesMut::new();
        batch.put_i64(self.base_offset);
        batch.put_i32(checked.len() as i32 + 9); // counts the next three fields too
        batch.put_i32(self.leader_epoch);
        batch.put_i8(2); // format version
        batch.put_u32(crc32c::crc32c(&checked));
        batch.put(checked);
        batch.freeze()
    }

    fn encode_records(&self, base_timestamp: i64) -> BytesMut {
        let mut records = BytesMut::new();
        let mut record = BytesMut::new();
        for (offset, message) in &self.records {
            record.clear();
            record.put_i8(0); // attributes
            write_signed_varlong(
                &mut record,
                message.wire_timestamp().wrapping_sub(base_timestamp),
            );
            write_signed_varint(&mut record, (offset - self.base_offset) as i32);
            put_field(&mut record, message.key.as_deref());
            put_field(&mut record, message.value.as_deref());
            write_signed_varint(&mut record, message.headers.len() as i32);
            for (key, value) in &message.headers {
                put_field(&mut record, Some(key.as_bytes()));
                put_field(&mut record, value.as_deref());
            }
            put_field(&mut records, Some(&record));
        }
        records
    }
}

fn put_field(out: &mut BytesMut, field: Option<&[u8]>) {
    write_signed_varint(out, field.map_or(ABSENT.into(), |bytes| bytes.len() as i32));
    out.put_slice(field.unwrap_or_default());
}
