//! Kafka's framing, and the requests that Sakia sends with the versions that it speaks.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use kacrab_protocol::frame::{RequestFrameSpec, decode_response_envelope, encode_request_frame};
use kacrab_protocol::generated::{self as messages, ApiKey};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::format::buffers;

/// A broker sends a batch whole whatever was asked for, so this also bounds a batch as it is stored.
pub(super) const MAX_FRAME_BYTES: u32 = 128 << 20;
const LEAST_POOLED_BYTES: usize = 256 << 10;

pub(super) const FIRST_FETCH_WITH_IDS: i16 = 13;
const FIRST_METADATA_WITH_OPERATIONS: i16 = 8;

pub(in crate::kafka) trait Request: Sized + Sync {
    const KEY: ApiKey;
    const VERSIONS: RangeInclusive<i16>;
    type Reply: Send;

    fn write_body(&self, out: &mut BytesMut, version: i16) -> kacrab_protocol::Result<()>;
    fn read_reply(body: &mut Bytes, version: i16) -> kacrab_protocol::Result<Self::Reply>;

    /// Whether this request can be put in that version.
    fn fits(&self, _version: i16) -> bool {
        true
    }

    /// The request less what that version cannot ask for, if there is any such thing.
    fn reduced_to(&self, _version: i16) -> Option<Self> {
        None
    }

    /// For how long after this reply a quota makes the broker ignore the connection.
    fn throttle(_reply: &Self::Reply) -> Duration {
        Duration::ZERO
    }
}

macro_rules! request {
    ($key:ident, $versions:expr, $request:ident => $reply:ident $(, $throttle:ident)? $(; $own:item)?) => {
        impl Request for messages::$request {
            const KEY: ApiKey = ApiKey::$key;
            const VERSIONS: RangeInclusive<i16> = $versions;
            type Reply = messages::$reply;

            fn write_body(&self, out: &mut BytesMut, version: i16) -> kacrab_protocol::Result<()> {
                self.write(out, version)
            }

            fn read_reply(body: &mut Bytes, version: i16) -> kacrab_protocol::Result<Self::Reply> {
                messages::$reply::read(body, version)
            }

            $(fn throttle(reply: &Self::Reply) -> Duration {
                Duration::from_millis(reply.$throttle.try_into().unwrap_or(0))
            })?

            $($own)?
        }
    };
}

// Every broker answers version 0, so the request that negotiates needs no negotiation itself.
request!(ApiVersions, 0..=0, ApiVersionsRequestData => ApiVersionsResponseData);
// Before version 4, asking for a topic could create it.
request!(Metadata, 4..=13, MetadataRequestData => MetadataResponseData, throttle_time_ms;
    fn reduced_to(&self, version: i16) -> Option<Self> {
        (version < FIRST_METADATA_WITH_OPERATIONS).then(|| self.clone().with_include_topic_authorized_operations(false))
    }
);
// These two versions brought the last stable offset.
request!(ListOffsets, 2..=9, ListOffsetsRequestData => ListOffsetsResponseData, throttle_time_ms);
request!(Fetch, 4..=17, FetchRequestData => FetchResponseData, throttle_time_ms;
    fn fits(&self, version: i16) -> bool {
        version < FIRST_FETCH_WITH_IDS || self.topics.iter().all(|topic| !topic.topic_id.is_nil())
    }
);
// Version 3 brought the replica id, which lets a client ask with no cluster ACL.
request!(OffsetForLeaderEpoch, 3..=4, OffsetForLeaderEpochRequestData => OffsetForLeaderEpochResponseData, throttle_time_ms);
// From version 13 on a topic is named by its id alone.
request!(Produce, 3..=12, ProduceRequestData => ProduceResponseData, throttle_time_ms);
request!(DescribeConfigs, 1..=4, DescribeConfigsRequestData => DescribeConfigsResponseData, throttle_time_ms);
// A handshake of version 0 would make the login's messages travel outside Kafka's requests.
request!(SaslHandshake, 1..=1, SaslHandshakeRequestData => SaslHandshakeResponseData);
request!(SaslAuthenticate, 0..=2, SaslAuthenticateRequestData => SaslAuthenticateResponseData);

pub(super) fn encode<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &str,
) -> kacrab_protocol::Result<BytesMut> {
    let spec = RequestFrameSpec {
        api_key: R::KEY,
        api_version: version,
        correlation_id,
        client_id,
        capacity_hint: 256,
    };
    let reduced = request.reduced_to(version);
    encode_request_frame(spec, |out| {
        reduced.as_ref().unwrap_or(request).write_body(out, version)
    })
}

/// Reads one frame. One past [`MAX_FRAME_BYTES`] is refused unread, as [`io::ErrorKind::FileTooLarge`].
pub(super) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Bytes> {
    let length = stream.read_u32().await?;
    if length > MAX_FRAME_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut frame = match length as usize {
        large @ LEAST_POOLED_BYTES.. => buffers::take(large),
        small => BytesMut::with_capacity(small),
    };
    let mut rest = stream.take(length.into());
    while rest.limit() > 0 {
        if rest.read_buf(&mut frame).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(frame.freeze())
}

/// The reply's records and strings are slices of `frame`, not copies.
pub(super) fn decode<R: Request>(
    frame: Bytes,
    version: i16,
    correlation_id: i32,
) -> io::Result<R::Reply> {
    let mut envelope = decode_response_envelope(R::KEY, version, frame).map_err(malformed)?;
    if envelope.correlation_id != correlation_id {
        return Err(malformed("it answers another request"));
    }
    R::read_reply(&mut envelope.body, version).map_err(malformed)
}

fn malformed(why: impl std::fmt::Display) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("its reply is malformed ({why})"),
    )
}
