//! Tells what a key or value is: by the topic's settings, then its headers, then its first byte. The pass that notes a
//! range's schemas and the pass that writes its rows both ask here, so they cannot disagree.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::avro::Container;
use super::carried::{Carried, Carrier};
use super::decoder::Effect;
use super::dialects;
use super::json::{change, envelope};
use super::scalar::Scalar;
use super::sides::{Side, Sides};
use crate::config::{DataFormat, Dialect, SchemaFile, TopicSettings};
use crate::format::limits;
use crate::format::primitives::utf8::is_utf8;
use crate::format::primitives::window;
use crate::format::record::{Header, Record};
use crate::format::schema::{SchemaId, SchemaKind, Type};

/// Registries count up from 1. Taking any id on trust would send one look-up for each binary record that starts with 0.
const PLAUSIBLE_IDS: RangeInclusive<u32> = 1..=1 << 24;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::format) enum Payload<'a> {
    Null,
    Text(&'a [u8]),
    /// Text that may be a JSON object, whose properties a table has columns for.
    Json(&'a [u8]),
    /// The row within an envelope of Debezium's that has no schema.
    Unwrapped(Effect, &'a [u8]),
    Scalar(Scalar),
    Binary,
    Framed(Frame<'a>),
    /// A datum with no schema id, which the topic's schema file describes.
    Bare(&'a [u8]),
    Carried(Carried<&'a [u8]>, &'a [u8]),
    /// The data is not what the settings or the headers say. The reason is worded to follow "the key" or "the value".
    Malformed(String),
}

impl Payload<'_> {
    #[inline(always)]
    pub fn schema_id(&self) -> Option<SchemaId> {
        match self {
            Self::Framed(frame) => Some(frame.id),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn has_schema(&self) -> bool {
        matches!(self, Self::Framed(_) | Self::Carried(..))
    }
}

/// A datum that names its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::format) struct Frame<'a> {
    pub id: SchemaId,
    /// What the headers say of its Protobuf message, if the id came in one.
    pub header_rest: Option<&'a [u8]>,
    pub datum: &'a [u8],
    guess: Guess,
}

impl Frame<'_> {
    #[inline(always)]
    pub fn is_doubtful(&self) -> bool {
        self.guess == Guess::Doubtful
    }

    #[inline(always)]
    pub fn is_guessed(&self) -> bool {
        self.guess != Guess::None
    }
}

/// How much a frame rests on the data's first bytes alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Guess {
    /// A setting or a header says that it is framed.
    None,
    Likely,
    /// Plain binary data often looks like this frame, so it counts only if the registry ties its id to the topic. For
    /// example, every long from 2^24 up to 2^48 starts with a plausible id.
    Doubtful,
}

/// A record's key and value, each if Glue's serializer or an Avro file's codec had compressed it.
pub(in crate::format) struct Inflated(Sides<Option<Vec<u8>>>);

impl Inflated {
    pub fn over<'a>(&'a self, record: &Record<'a>) -> Record<'a> {
        Record {
            key: self.0.keys.as_deref().or(record.key),
            value: self.0.values.as_deref().or(record.value),
            ..*record
        }
    }
}

/// Which of a topic's tables. An S3 object has what that of the records does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) enum TableKind {
    #[default]
    Records,
    /// The newest value of each key.
    Latest,
    /// What the archive holds. Its files have notes on their rows.
    Archive,
}

impl TableKind {
    /// That of such tables in the catalog.
    pub fn namespace(self, cluster: &str) -> String {
        match self {
            Self::Records => cluster.to_owned(),
            Self::Latest => format!("{cluster}_latest"),
            Self::Archive => format!("{cluster}_archive"),
        }
    }
}

/// How a topic's keys and values are read.
#[derive(Clone, Debug, Serialize)]
pub(in crate::format) struct Framing {
    key: DataFormat,
    value: DataFormat,
    /// Absent if the cluster has no registry.
    dialect: Option<Dialect>,
    pub file: Option<FileSchema>,
    pub infers: bool,
    pub table: TableKind,
}

#[derive(Clone, Debug, Serialize)]
pub(in crate::format) struct FileSchema {
    pub kind: SchemaKind,
    pub file: Arc<SchemaFile>,
    pub message: Option<String>,
}

impl Framing {
    pub const RAW: Self = Self {
        key: DataFormat::Bytes,
        value: DataFormat::Bytes,
        dialect: None,
        file: None,
        table: TableKind::Records,
        infers: false,
    };

    pub fn new(dialect: Option<Dialect>, topic: &TopicSettings) -> Self {
        let file = topic.value_schema().map(|(kind, file)| FileSchema {
            kind,
            file: Arc::clone(file),
            message: topic.value_message.clone(),
        });
        Self {
            key: topic.key_format,
            value: topic.value_format,
            dialect,
            file,
            table: TableKind::Records,
            infers: false,
        }
    }

    /// Only a table infers columns, since an object's would differ from its neighbours' at every turn.
    pub fn for_table(self, table: TableKind) -> Self {
        Self {
            table,
            infers: self.value == DataFormat::Auto && self.file.is_none(),
            ..self
        }
    }

    pub fn decodes_values_by_id(&self) -> bool {
        self.dialect.is_some() && matches!(self.value, DataFormat::Auto | DataFormat::Schema(_))
    }

    /// The type of the values that need no schema.
    pub fn plain_value_type(&self) -> Type {
        match self.value {
            DataFormat::Scalar(format) => Scalar::column_type(format),
            _ => Type::String,
        }
    }

    /// `None` if nothing in the record is compressed, or if that does not inflate.
    pub fn inflate(&self, record: &Record) -> Option<Inflated> {
        let inflate = |bytes: Option<&[u8]>, format| {
            let may_be_framed = matches!(format, DataFormat::Auto | DataFormat::Schema(_));
            match (bytes.filter(|_| may_be_framed)?, self.dialect) {
                (bytes, Some(dialect)) if dialects::is_compressed(dialect, bytes) => {
                    dialects::inflated(bytes)
                }
                (bytes, _) => Container::of(bytes)?.inflated(),
            }
        };
        let (keys, values) = (
            inflate(record.key, self.key),
            inflate(record.value, self.value),
        );
        (keys.is_some() || values.is_some()).then_some(Inflated(Sides { keys, values }))
    }

    /// The place of the first record that [inflates](Self::inflate), and what it inflates to.
    #[inline(always)]
    pub fn first_inflated(&self, records: &[Record]) -> Option<(usize, Inflated)> {
        let is_suspect = |bytes: Option<&[u8]>| {
            matches!(
                bytes,
                Some([dialects::GLUE_VERSION | Container::FIRST_BYTE, ..])
            )
        };
        (records.iter().enumerate())
            .filter(|(_, record)| is_suspect(record.key) || is_suspect(record.value))
            .find_map(|(place, record)| Some((place, self.inflate(record)?)))
    }

    #[inline(always)]
    pub fn key<'a>(&self, record: &Record<'a>) -> Payload<'a> {
        self.payload(record.key, self.key, (Side::Key, record.headers), None)
    }

    #[inline(always)]
    pub fn value<'a>(&self, record: &Record<'a>) -> Payload<'a> {
        let file_kind = self.file.as_ref().map(|file| file.kind);
        self.payload(
            record.value,
            self.value,
            (Side::Value, record.headers),
            file_kind,
        )
    }

    /// That of a value which starts as a JSON object does, and has no schema.
    #[inline(always)]
    pub fn object<'a>(&self, text: &'a [u8]) -> Payload<'a> {
        let change = (self.table == TableKind::Latest).then(|| change::split(text));
        (change.flatten()).map_or(Payload::Json(text), |(effect, row)| {
            Payload::Unwrapped(effect, row)
        })
    }

    #[inline(always)]
    fn payload<'a>(
        &self,
        bytes: Option<&'a [u8]>,
        format: DataFormat,
        (side, headers): (Side, &[Header<'a>]),
        file_kind: Option<SchemaKind>,
    ) -> Payload<'a> {
        let Some(bytes) = bytes else {
            return Payload::Null;
        };
        let kind = match format {
            DataFormat::Bytes => return Payload::Binary,
            DataFormat::String => {
                return string(bytes).map_or_else(Payload::Malformed, |_| Payload::Text(bytes));
            }
            DataFormat::Scalar(format) => {
                return Scalar::parse(format, bytes)
                    .map_or_else(Payload::Malformed, Payload::Scalar);
            }
            DataFormat::Schema(kind) => Some(kind),
            DataFormat::Auto => None,
        };
        if let Some(dialect) = self.dialect {
            match dialects::by_headers(dialect, side, headers) {
                Some(Ok((id, rest))) => {
                    return Payload::Framed(Frame {
                        id,
                        header_rest: Some(rest),
                        datum: bytes,
                        guess: Guess::None,
                    });
                }
                Some(Err(reason)) => return Payload::Malformed(reason.into()),
                None => {}
            }
            // A bare Avro datum can start with anything. No Protobuf message or JSON text starts as a prefix does.
            if file_kind != Some(SchemaKind::Avro)
                && let Some((id, datum)) = dialects::by_prefix(dialect, bytes)
                && (kind.is_some() || !matches!(id, SchemaId::Number(0) | SchemaId::Global(0)))
            {
                return Payload::Framed(Frame {
                    id,
                    header_rest: None,
                    datum,
                    guess: kind.map_or_else(|| guess(dialect, id, bytes), |_| Guess::None),
                });
            }
            if (kind.is_some() || side == Side::Value) && dialects::is_compressed(dialect, bytes) {
                let limit = limits::INFLATED_BYTES >> 20;
                return Payload::Malformed(format!(
                    "is marked as compressed, but is damaged or inflates to over {limit} MiB"
                ));
            }
        }
        let carried = |carrier, text, datum| Payload::Carried(Carried { carrier, text }, datum);
        if let Some(container) = Container::of(bytes) {
            let carried = |datum| carried(Carrier::AvroFile, container.schema, datum);
            return container.datum().map_or_else(Payload::Malformed, carried);
        }
        match kind {
            _ if file_kind.is_some() => Payload::Bare(bytes),
            None if is_text(bytes) => match envelope::split(bytes) {
                Some((schema, datum)) => carried(Carrier::ConnectEnvelope, schema, datum),
                None if self.infers && side == Side::Value && starts_as_an_object(bytes) => {
                    self.object(bytes)
                }
                None => Payload::Text(bytes),
            },
            None => Payload::Binary,
            Some(SchemaKind::Json) => {
                json(bytes).map_or_else(Payload::Malformed, |()| Payload::Text(bytes))
            }
            Some(_) if self.dialect.is_some() => {
                Payload::Malformed("has no schema id, before it or in a header".into())
            }
            Some(_) => Payload::Malformed("needs a schema, but the cluster has no registry".into()),
        }
    }
}

#[inline(always)]
fn guess(dialect: Dialect, id: SchemaId, bytes: &[u8]) -> Guess {
    let is_likely = match id {
        SchemaId::Number(id) | SchemaId::Global(id) => {
            bytes.len() != size_of::<i64>() && PLAUSIBLE_IDS.contains(&id)
        }
        // Glue's prefix has two fixed bytes, and Confluent's has one.
        SchemaId::Guid(_) => dialect == Dialect::Glue,
    };
    if is_likely {
        Guess::Likely
    } else {
        Guess::Doubtful
    }
}

#[inline(always)]
fn starts_as_an_object(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    text.trim_ascii_start().starts_with(b"{")
}

fn string(bytes: &[u8]) -> Result<&str, String> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| "is not valid UTF-8".into())
}

fn json(bytes: &[u8]) -> Result<(), String> {
    let parsed = serde_json::from_str::<IgnoredAny>(string(bytes)?);
    parsed
        .map(drop)
        .map_err(|error| format!("is not JSON: {error}"))
}

/// UTF-8 that is no more likely to be a number or a message. It has no control character below the space but white space,
/// unless it is written for a terminal.
#[inline]
fn is_text(bytes: &[u8]) -> bool {
    // These mark a byte that is past ASCII or below the space. Text with a tab or a line break takes the slower way.
    const SPACES: u64 = u64::from_ne_bytes([b' '; 8]);
    let is_plain_ascii = match window::any_top_bit(bytes, |word| word | word.wrapping_sub(SPACES)) {
        Some(is_marked) => !is_marked,
        // Without an early exit, this compiles to vector instructions. The last window overlaps the others.
        None => {
            let windows = bytes.as_chunks::<32>().0.iter().chain(bytes.last_chunk());
            let least = windows.fold([u8::MAX; 32], |least, window| {
                std::array::from_fn(|at| least[at].min(window[at] ^ 0x80))
            });
            least.into_iter().min() >= Some(b' ' ^ 0x80)
        }
    };
    is_plain_ascii || (is_utf8(bytes) && has_only_text_controls(bytes))
}

fn has_only_text_controls(bytes: &[u8]) -> bool {
    const BELL: u8 = 7;
    const ESCAPE: u8 = 0x1b;
    let is_plain = |byte: &u8| matches!(byte, b' '.. | b'\t'..=b'\r');
    bytes
        .iter()
        .fold(true, |plain, byte| plain & is_plain(byte))
        || (bytes
            .windows(2)
            .any(|pair| matches!(pair, [ESCAPE, b'[' | b']']))
            && bytes
                .iter()
                .all(|byte| is_plain(byte) || matches!(*byte, BELL..b'\t' | ESCAPE)))
}
