//! Any range as a file, for a browser that has a cookie and cannot sign.

use http::StatusCode;
use http::header::CONTENT_LENGTH;
use s3s::dto::StreamingBlob;

use super::fields::Fields;
use super::page::{self, Reply};
use super::problem::Problem;
use super::query::Query;
use super::topic::{self, Visit};
use crate::config::FileFormat;
use crate::store::Error;

/// A mistake brings the topic's page back, as the field `page` has it.
pub(super) async fn send(visit: Visit<'_>) -> Result<Reply, Problem> {
    let (session, query) = (&visit.principal.user.session, visit.query);
    let (topic, partitions) = session.name_and_partitions(visit.topic).await?;
    let mut fields = Fields::new(query, &topic);
    if let Some(name) = file_name(&mut fields, partitions as usize) {
        let folder = query.text("raw").map_or("", |_| "raw/");
        match session.get(&topic, &format!("{folder}{name}")).await {
            Ok((object, content)) => {
                let body = StreamingBlob::wrap(content.read(0..object.size));
                let mut reply = page::reply(StatusCode::OK, object.content_type, body.into());
                reply
                    .headers_mut()
                    .insert(CONTENT_LENGTH, object.size.into());
                return Ok(page::attachment(reply, &format!("{topic}-{name}")));
            }
            Err(Error::NoSuchKey(why) | Error::TooLarge(why)) => fields.refuse("end", why),
            Err(error) => return Err(error.into()),
        }
    }
    let page = query.verbatim("page").unwrap_or_default();
    topic::show(
        Visit {
            query: Query(&page),
            ..visit
        },
        Some(&fields),
    )
    .await
}

/// `None` if the fields have a mistake.
fn file_name(fields: &mut Fields, partitions: usize) -> Option<String> {
    for name in ["partition", "start", "end", "format"] {
        if fields.query.text(name).is_none() {
            fields.refuse(name, "This is needed.");
        }
    }
    let format = fields.parsed("format", "avro, parquet or jsonl", |text| {
        let mut endings = FileFormat::ALL.map(FileFormat::extension).into_iter();
        endings.find(|ending| ending.eq_ignore_ascii_case(text))
    });
    let (partition, start, end) = (
        fields.partition(partitions),
        fields.number::<i64>("start"),
        fields.number::<i64>("end"),
    );
    if end? <= start? {
        fields.refuse("end", "This must be a greater offset than the first.");
        return None;
    }
    Some(format!("{}-{}-{}.{}", partition?, start?, end?, format?))
}
