//! Objects of several segments. Gaps make their ranges long and their records few.

use bytes::Bytes;
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::FileReader;
use parquet::file::serialized_reader::{ReadOptionsBuilder, SerializedFileReader};
use parquet::file::statistics::Statistics;
use parquet::record::Field;

use super::*;
use crate::sim::Fault;
use crate::store::render::Priority;
use crate::store::state::Fit;

const SEGMENT: i64 = 100_000;
const ONE_PERMIT: &str = r#"memory.bytes = "64MiB""#;
const MANY_PERMITS: &str = r#"memory.bytes = "1GiB""#;

impl Rig {
    fn produce_at(&self, offset: i64, messages: &[Message]) {
        self.cluster.jump_to("t", 0, offset);
        self.cluster.produce("t", 0, messages);
    }

    /// Of five segments, the first and the fourth are empty. One batch spans a cut, and one lies past the end.
    fn scatter(&self) -> Vec<i64> {
        let starts = [SEGMENT + 5, 2 * SEGMENT - 2, 4 * SEGMENT + 9];
        for start in starts {
            let message = |n| {
                Message::new(format!("at {}", start + n))
                    .key(format!("k{start}"))
                    .at(start + n)
            };
            self.produce_at(start, &[0, 1, 2, 3].map(message));
        }
        self.produce_at(7 * SEGMENT, &[Message::new("beyond")]);
        starts
            .into_iter()
            .flat_map(|start| start..start + 4)
            .collect()
    }

    async fn measure_parquet(&self, range: Range<i64>) -> Measurement {
        let object = parquet_view(&self.user).await.object(0, range);
        let objects = &self.user.reads.objects;
        let measured = objects
            .measure_at(Priority::Read, &object, Fit::Whole)
            .await;
        Arc::unwrap_or_clone(measured.unwrap().unwrap())
    }
}

#[tokio::test]
async fn one_permit_and_many_give_the_same_bytes_and_every_row() {
    let mut files = Vec::new();
    for memory in [ONE_PERMIT, MANY_PERMITS] {
        let rig = Rig::with(1, memory, "").await;
        let offsets = rig.scatter();
        let avro = rig.column("0-0-500000.avro", "kafka_offset").await;
        assert_eq!(
            avro,
            Vec::from_iter(offsets.iter().copied().map(Value::Long))
        );

        let (_, lines) = rig.get("0-0-500000.jsonl").await.unwrap();
        let rows = serde_json::Deserializer::from_slice(&lines).into_iter::<serde_json::Value>();
        let in_lines: Vec<_> = rows
            .map(|row| row.unwrap()["kafka_offset"].clone())
            .collect();
        assert_eq!(in_lines, offsets);

        for format in ["avro", "parquet", "jsonl"] {
            files.push(rig.get(&format!("0-0-500000.{format}")).await.unwrap());
        }
    }
    assert!(files[..3] == files[3..]);
}

#[tokio::test]
async fn each_row_group_keeps_its_rows_statistics_and_filters() {
    let rig = Rig::with(1, "", r#"parquet.bloom.columns = ["kafka_offset"]"#).await;
    let offsets = rig.scatter();
    let (_, bytes) = rig.get("0-100000-500000.parquet").await.unwrap();
    let properties = ReaderProperties::builder()
        .set_read_bloom_filter(true)
        .build();
    let options = ReadOptionsBuilder::new()
        .with_reader_properties(properties)
        .build();
    let file = SerializedFileReader::new_with_options(Bytes::from(bytes), options).unwrap();
    let columns = file.metadata().file_metadata().schema_descr().columns();
    let column = columns
        .iter()
        .position(|column| column.name() == "kafka_offset")
        .unwrap();

    assert_eq!(file.num_row_groups(), 3);
    for (index, offsets) in offsets
        .chunk_by(|a, b| a / SEGMENT == b / SEGMENT)
        .enumerate()
    {
        let group = file.get_row_group(index).unwrap();
        let metadata = group.metadata();
        assert_eq!(
            metadata.file_offset(),
            Some(metadata.column(0).byte_range().0 as i64)
        );
        let values = group
            .get_row_iter(None)
            .unwrap()
            .map(|row| row.unwrap().into_columns().remove(0).1);
        assert!(
            values.eq(offsets
                .iter()
                .map(|offset| Field::Str(format!("at {offset}"))))
        );
        let Some(Statistics::Int64(bounds)) = metadata.column(column).statistics() else {
            panic!("row group {index} has no statistics");
        };
        assert_eq!(
            (bounds.min_opt(), bounds.max_opt()),
            (offsets.first(), offsets.last())
        );
        let filter = group.get_column_bloom_filter(column).unwrap();
        assert!(offsets.iter().all(|offset| filter.check(offset)));
        assert!(!filter.check(&0_i64));
    }
}

#[tokio::test]
async fn the_measurement_covers_all_segments() {
    let rig = Rig::start(1).await;
    let known = rig
        .registry
        .register("t-value", "AVRO", &record_schema("a"), &[]);
    rig.produce_at(
        SEGMENT - 1,
        &[
            framed_one(known).at(5),
            framed_one(known + 1).at(9),
            framed_one(known).at(7),
        ],
    );
    rig.produce_at(7 * SEGMENT, &[Message::new("beyond")]);

    let whole = rig.measure_parquet(SEGMENT - 1..SEGMENT + 2).await;
    let cut = rig.measure_parquet(0..3 * SEGMENT).await;
    assert_eq!(
        (cut.rows, cut.errors, cut.max_timestamp_ms),
        (3, 1, Some(9))
    );
    assert_eq!(
        (cut.freshness.lacks_schema, cut.next_occupied),
        (true, 7 * SEGMENT)
    );
    assert_eq!((cut.columns, cut.usage), (whole.columns, whole.usage));
}

#[tokio::test]
async fn schemas_that_first_show_in_late_segments_get_their_columns_without_a_second_fetch() {
    for memory in [ONE_PERMIT, MANY_PERMITS] {
        let rig = Rig::with(1, memory, "").await;
        let avro = |field| {
            framed_one(
                rig.registry
                    .register("t-value", "AVRO", &record_schema(field), &[]),
            )
        };
        let (a, b) = (avro("a"), avro("b"));
        let text = "syntax = 'proto3'; message Unused { int64 u = 1; } message C { int64 c = 1; }";
        let id = rig.registry.register("t-value", "PROTOBUF", text, &[]);
        let c = Message::new([&[0], &id.to_be_bytes()[..], &[2, 2, 8, 1]].concat());
        let fields = [("a", &a), ("a", &a), ("c", &c), ("b", &b), ("a", &a)];
        for (segment, (_, message)) in (1..).zip(fields) {
            rig.produce_at(segment * SEGMENT - 1, std::slice::from_ref(message));
        }
        for name in ["a", "b", "c"] {
            let expected = fields.map(|(field, _)| {
                if field == name {
                    Value::Long(1)
                } else {
                    Value::Null
                }
            });
            assert_eq!(rig.column("0-0-500000.avro", name).await, expected);
        }
        assert_eq!(rig.fetches(), fields.len());
    }
}

#[tokio::test]
async fn a_range_of_empty_segments_is_an_empty_file() {
    let rig = Rig::start(1).await;
    rig.produce_at(3 * SEGMENT, &[Message::new("beyond")]);
    for format in ["avro", "parquet", "jsonl"] {
        let long = rig.get(&format!("0-0-300000.{format}")).await.unwrap();
        assert_eq!(long, rig.get(&format!("0-0-1.{format}")).await.unwrap());
    }
}

#[tokio::test]
async fn a_segment_that_fails_fails_the_object() {
    let rig = Rig::with(1, "request.timeout.ms = 1000", "").await;
    let offsets = rig.scatter();
    rig.cluster.fail_fetches(4, Fault::Pass);
    rig.cluster.fail_fetches(usize::MAX, Fault::Cut);
    let failed = rig.get("0-0-500000.avro").await;
    assert!(matches!(failed, Err(Error::Unavailable(_))));
    rig.cluster.clear_faults();
    assert_eq!(
        rig.column("0-0-500000.avro", "value").await.len(),
        offsets.len()
    );
}

#[tokio::test]
async fn segments_that_fit_alone_are_too_large_together() {
    let rig = Rig::with(1, r#"object.max.bytes = "1MiB""#, "").await;
    for segment in 1..=5 {
        rig.produce_at(segment * SEGMENT - 1, &[Message::new(vec![b'x'; 300_000])]);
    }
    let Err(Error::TooLarge(message)) = rig.get("0-0-500000.jsonl").await else {
        panic!("the object was not refused");
    };
    assert!(message.contains("list the folder 100000/"), "{message}");
    assert_eq!(rig.keys("jsonl/100000/").await.len(), 5);
}

#[tokio::test]
async fn segments_take_spare_permits_but_leave_one_and_closing_ends_them() {
    let rig = Rig::with(
        1,
        "memory.bytes = \"192MiB\"\nrequest.timeout.ms = 600000",
        "",
    )
    .await;
    rig.scatter();
    rig.cluster.fail_fetches(1, Fault::Pass);
    rig.cluster.fail_fetches(2, Fault::Hang);
    let beside = async {
        while rig.fetches() < 3 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(rig.store.counters.renders_running.get(), 2);
        let other = session(&rig.config, &rig.store, "other");
        other.head("t", "0-700000-700001.avro").await.unwrap();
    };
    tokio::select! {
        _ = rig.get("0-100000-500000.avro") => panic!("the stuck segments ended"),
        () = beside => {}
    }
    let rig = rig.restart(|_| {}).await;
    rig.get("0-100000-500000.avro").await.unwrap();
}

#[tokio::test]
async fn a_store_is_not_closed_while_blocking_work_holds_it() {
    let rig = Rig::start(1).await;
    let (release, released) = std::sync::mpsc::channel::<()>();
    let mut work = Box::pin(rig.store.state.on_disk(move |_| released.recv()));
    assert!(futures::poll!(&mut work).is_pending());
    drop(work);
    rig.store.close();
    let early = tokio::time::timeout(Duration::from_millis(200), rig.store.closed()).await;
    assert!(early.is_err());
    drop(release);
    rig.restart(|_| {}).await;
}
