//! Scan planning on the server. A plan's tasks all come in one answer.

use http::StatusCode;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::client::{Client, SHORT_PATIENCE};
use super::error::{Answer, Refusal};
use super::message::respond;
use crate::auth::User;
use crate::store::{Planned, PlannedFile, Scan, ScanRequest, TableName};

/// For the filters of all tasks together.
const MOST_FILTER_BYTES: usize = 64 << 20;

/// The rest of a request only offers ways to give less.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PlanRequest {
    snapshot_id: Option<i64>,
    start_snapshot_id: Option<i64>,
    end_snapshot_id: Option<i64>,
    filter: Option<Box<RawValue>>,
    case_sensitive: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Completed<'a> {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan_id: Option<String>,
    file_scan_tasks: Vec<Task<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    delete_files: Vec<DataFile<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Task<'a> {
    data_file: DataFile<'a>,
    /// Places among the plan's delete files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    delete_file_references: Vec<usize>,
    /// Readers apply this to the rows, and Java fails on a task without one.
    residual_filter: &'a RawValue,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct DataFile<'a> {
    content: &'static str,
    spec_id: i32,
    partition: [i32; 1],
    file_path: &'a str,
    file_format: &'static str,
    file_size_in_bytes: u64,
    record_count: u64,
}

pub(super) async fn submit(
    user: &User,
    table: TableName<'_>,
    body: &[u8],
    client: Client,
) -> Answer {
    let request: PlanRequest = serde_json::from_slice(body).map_err(|error| {
        Refusal::BadRequest(format!("The body is no request to plan a scan: {error}."))
    })?;
    if request
        .start_snapshot_id
        .or(request.end_snapshot_id)
        .is_some()
    {
        return Err(Refusal::BadRequest(
            "An incremental read takes a table under _archive, and no scan planning. Else filter on kafka_offset.".into(),
        ));
    }
    let scan = Scan::New(ScanRequest {
        snapshot_id: request.snapshot_id,
        filter: request.filter.map(|filter| filter.get().to_owned()),
        is_case_sensitive: request.case_sensitive.unwrap_or(true),
        nonce: 0,
    });
    // PyIceberg cannot poll, and waits for as long as it takes.
    let patience = client.can_be_told_to_plan().then_some(SHORT_PATIENCE);
    answer(user.session.plan_scan(table, scan, patience).await?, true)
}

pub(super) async fn poll(user: &User, table: TableName<'_>, plan_id: &str) -> Answer {
    let scan = Scan::Submitted(plan_id.parse().map_err(|_| Refusal::NoSuchPlan)?);
    answer(
        user.session
            .plan_scan(table, scan, Some(SHORT_PATIENCE))
            .await?,
        false,
    )
}

/// Only the first answer to a request names its plan.
fn answer(planned: Planned, is_first: bool) -> Answer {
    let (request, id, files) = match planned {
        Planned::Unknown => return Err(Refusal::NoSuchPlan),
        Planned::Later { id } if is_first => {
            return Ok(respond(
                StatusCode::OK,
                &json!({"status": "submitted", "plan-id": id.to_string()}),
            ));
        }
        Planned::Later { .. } => {
            return Ok(respond(StatusCode::OK, &json!({"status": "submitted"})));
        }
        Planned::Done { request, id, files } => (request, id, files),
    };
    let filter: &RawValue = serde_json::from_str(request.filter.as_deref().unwrap_or("true"))
        .map_err(|error| Refusal::BadRequest(format!("The filter is no JSON: {error}.")))?;
    if request.filter.as_ref().map_or(0, String::len) * files.len() > MOST_FILTER_BYTES {
        return Err(Refusal::BadRequest(format!(
            "The plan would repeat its filter for each of {} files, which comes to more than {} MiB. Shorten the \
             filter, as by a join in place of a long list, or narrow the scan.",
            files.len(),
            MOST_FILTER_BYTES >> 20
        )));
    }
    let (mut deletes, mut tasks) = (IndexMap::new(), Vec::new());
    for file in files.iter() {
        let places = (file.deletes.iter()).map(|it| deletes.insert_full(&it.url, &**it).0);
        tasks.push(Task {
            data_file: described(file, "data"),
            delete_file_references: places.collect(),
            residual_filter: filter,
        });
    }
    let completed = Completed {
        status: "completed",
        plan_id: is_first.then(|| id.to_string()),
        file_scan_tasks: tasks,
        delete_files: deletes
            .into_values()
            .map(|file| described(file, "position-deletes"))
            .collect(),
    };
    Ok(respond(StatusCode::OK, &completed))
}

fn described<'a>(file: &'a PlannedFile, content: &'static str) -> DataFile<'a> {
    DataFile {
        content,
        spec_id: 0,
        partition: [file.partition],
        file_path: &file.url,
        file_format: "parquet",
        file_size_in_bytes: file.size,
        record_count: file.rows,
    }
}
