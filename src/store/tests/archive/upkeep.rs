//! Merging, expiry and erasure.

use super::faults::Fault;
use super::*;
use crate::format::TableKind::{Archive, Latest, Records};
use crate::format::archive::{ArchivedFile, FileFacts, FileName, Operation};
use crate::store::archiving::{expired, groups_to_merge};

#[tokio::test]
async fn a_month_of_commits_leaves_a_week_of_snapshots_and_few_files() {
    let (site, gateway) = Site::start(1, "").await;
    const COMMITS_A_DAY: i64 = 4;
    for _ in 0..30 * COMMITS_A_DAY {
        gateway.let_pass(DAY_MS / COMMITS_A_DAY);
        site.produce(0, 1);
        gateway.archive_all().await;
        let head = gateway.head().await;
        assert!(
            head.snapshots.len() <= 34
                && head.snapshots.last().unwrap().files < 20
                && head.progress.fences.len() <= 31
        );
        assert!(site.stored("").await.len() < 140);
    }
    gateway.let_pass(2 * HOUR_MS);
    gateway.archive_all().await;
    site.assert_tidy(&gateway).await;
    site.empty_kafka(1);
    assert_eq!(gateway.offsets(Records).await, numbers(0..120));

    // The snapshot that was current a week ago still reads, and a stream cannot start before it in silence.
    let metadata = gateway.load(Archive).await.unwrap();
    let [past, oldest, ..] = snapshots(&metadata) else {
        panic!("no history")
    };
    assert_eq!(
        gateway.rows_at(&metadata, oldest).await.unwrap().len(),
        120 - 7 * COMMITS_A_DAY as usize
    );
    assert_eq!(
        (&oldest["parent-snapshot-id"], &past["summary"]["operation"]),
        (&past["snapshot-id"], &json!("overwrite"))
    );
}

/// The rules that the test above runs in full, at the default interval and with no I/O.
#[test]
fn a_commit_each_minute_for_a_month_keeps_the_metadata_bounded() {
    let mut table = ArchiveMetadata::first([7; 16], 1, &Default::default(), THEN_MS).unwrap();
    let (mut files, mut most_files, mut most_snapshots) = (Vec::<Arc<ArchivedFile>>::new(), 0, 0);
    let file = |offsets: Range<i64>, level| {
        let (rows, follows) = (offsets.end.abs_diff(offsets.start), offsets.start);
        let (name, facts) = (
            FileName {
                partition: 0,
                offsets,
                hash: 0,
                tag: 0,
            },
            FileFacts {
                follows,
                level,
                ..FileFacts::default()
            },
        );
        Arc::new(ArchivedFile {
            name,
            size: 5_000 + 100 * rows,
            rows,
            columns: Vec::new(),
            facts,
        })
    };
    for minute in 1..=30 * 24 * 60 {
        let mut commit = |operation| {
            (table.version, table.updated_ms) = (table.version + 1, THEN_MS + 60_000 * minute);
            table.snapshots.push(table.new_snapshot(operation));
        };
        files.push(file(minute - 1..minute, 0));
        commit(Operation::Append);
        if minute % 10 == 0 {
            for group in groups_to_merge(files.clone().into_iter()) {
                let (first, last) = (&group[0], &group[group.len() - 1]);
                files.retain(|it| !group.contains(it));
                files.push(file(
                    first.name.offsets.start..last.name.offsets.end,
                    first.facts.level + 1,
                ));
            }
            commit(Operation::Replace);
        }
        (most_files, most_snapshots) = (
            most_files.max(files.len()),
            most_snapshots.max(table.snapshots.len()),
        );
        if minute % 60 == 0 {
            table.raise_fence();
            table.expire(expired(&table.snapshots, table.updated_ms));
        }
    }
    assert_eq!(files.iter().map(|it| it.rows).sum::<u64>(), 30 * 24 * 60);
    let bytes = table
        .to_bytes("s3://a-company-lake/kafka/orders/07070707-0707-0707-0707-070707070707")
        .unwrap()
        .len();
    println!(
        "at most {most_files} files and {most_snapshots} snapshots; {bytes} bytes of metadata"
    );
    assert!(most_files < 50 && most_snapshots < 11_200 && bytes < 6 << 20);
}

/// Whether any byte of the store or of the gateway's cache spells `text`.
async fn is_anywhere(site: &Site, gateway: &Gateway, text: &str) -> bool {
    let mut contents = Vec::new();
    for object in site
        .objects
        .list(None)
        .try_collect::<Vec<_>>()
        .await
        .unwrap()
    {
        contents.push(
            site.objects
                .get(&object.location)
                .await
                .unwrap()
                .bytes()
                .await
                .unwrap()
                .to_vec(),
        );
    }
    let cached = std::fs::read_dir(gateway.state.path().join("cache/files")).unwrap();
    contents.extend(cached.map(|it| std::fs::read(it.unwrap().path()).unwrap()));
    contents
        .iter()
        .any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}

#[tokio::test]
async fn an_erasure_reaches_every_snapshot_and_every_cache_and_keeps_the_history() {
    let (site, gateway) = Site::start(1, "parquet.codec = 'null'").await;
    for commit in 0..12 {
        for offset in [2 * commit, 2 * commit + 1] {
            let value = if offset < 5 { "secret" } else { "harmless" };
            site.send(
                0,
                Message::new(value)
                    .key(offset.to_string())
                    .at(THEN_MS + offset),
            );
        }
        gateway.archive_all().await;
    }
    site.empty_kafka(1);
    let other = site.gateway().await;
    let (loaded, before) = (
        other.load(Latest).await.unwrap(),
        other.load(Archive).await.unwrap(),
    );
    let first_file =
        other.entries(current(&loaded).unwrap()).await.unwrap()[0]["data_file"]["file_path"].take();
    assert!(is_anywhere(&site, &other, "secret").await);

    gateway.erase_before(THEN_MS + 5).await;
    site.assert_tidy(&gateway).await;
    assert!(matches!(
        download(&other.user, key_of(&first_file)).await,
        Err(Error::NoSuchKey(_))
    ));
    let stand_ins = other.entries(current(&loaded).unwrap()).await.unwrap();
    assert!(key_of(&stand_ins[0]["data_file"]["file_path"]).contains("erased"));
    other.archive_all().await;
    assert!(!is_anywhere(&site, &other, "secret").await);

    let after = other.load(Archive).await.unwrap();
    assert_eq!(before["snapshot-log"], after["snapshot-log"]);
    for (old, new) in snapshots(&before).iter().zip(snapshots(&after)).skip(1) {
        let end = old["summary"]["total-records"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let rows = other.rows_at(&after, new).await.unwrap();
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| place_of(row).1)),
            numbers(5..end)
        );
        assert_eq!(new["summary"]["total-records"], rows.len().to_string());
    }
    assert_eq!(other.offsets(Records).await, numbers(5..24));
}

#[tokio::test]
async fn an_erasure_covers_what_was_not_yet_archived_and_leaves_kafkas_records() {
    let (site, gateway) = Site::start(1, "").await;
    site.produce(0, 3);
    gateway.archive_all().await;
    site.produce(0, 5);
    gateway.erase_before(THEN_MS + 5_000).await;
    assert_eq!(gateway.offsets(Archive).await, numbers(5..8));
    assert_eq!(gateway.offsets(Records).await, numbers(0..8));
    site.cluster.delete_records("t", 0, 6);
    assert_eq!(gateway.offsets(Records).await, numbers(5..8));
}

#[tokio::test]
async fn retention_goes_by_a_records_time_or_else_by_when_it_was_archived() {
    let (site, gateway) = Site::start(1, &format!("archive.retention.ms = {DAY_MS}")).await;
    let now_ms = jiff::Timestamp::now().as_millisecond();
    for timestamp_ms in [
        Some(THEN_MS),
        None,
        Some(now_ms + DAY_MS),
        Some(now_ms - 20 * HOUR_MS),
    ] {
        site.send(
            0,
            Message {
                timestamp_ms,
                ..Message::new("value")
            },
        );
    }
    for (hours, left) in [(0, &[1, 2, 3][..]), (6, &[1, 2]), (20, &[2])] {
        gateway.let_pass(hours * HOUR_MS);
        gateway.archive_all().await;
        assert_eq!(gateway.offsets(Archive).await, left);
        site.assert_tidy(&gateway).await;
    }
}

#[tokio::test]
async fn an_erasure_waits_for_the_records_behind_an_open_transaction() {
    let (site, gateway) = Site::start(1, "").await;
    site.cluster
        .produce_in(7, "t", 0, &[Message::new("open").at(THEN_MS)]);
    site.produce(0, 2);
    gateway
        .worker
        .request_erasure(THEN_MS + 1_000)
        .await
        .unwrap();
    gateway.archive_all().await;
    assert!(gateway.worker.status().erasing_before.is_some());
    site.cluster.commit(7);
    gateway.archive_all().await;
    assert_eq!(gateway.worker.status().erasing_before, None);
    assert_eq!(gateway.offsets(Archive).await, [2]);
}

#[tokio::test]
async fn files_that_are_uploaded_after_an_erasure_do_not_outlast_it() {
    for is_killed in [false, true] {
        let (site, gateway) = Site::start(1, "parquet.codec = 'null'").await;
        let slow = site.gateway().await;
        slow.archive_all().await;
        site.send(0, Message::new("secret").at(THEN_MS));
        // Its first request lists the versions, and its second is the upload.
        slow.faults.set(Fault::Stall, 1);
        let erasure = async {
            slow.faults.has_stalled.notified().await;
            gateway.erase_before(THEN_MS + 1).await;
            slow.faults
                .set(Fault::Refuse, if is_killed { 0 } else { usize::MAX });
            slow.faults.resume.notify_one();
        };
        let (outcome, ()) = tokio::join!(slow.worker.append_round(), erasure);
        assert_eq!(outcome.is_err(), is_killed);
        assert!(is_anywhere(&site, &gateway, "secret").await);
        gateway.let_pass(if is_killed { HOUR_MS } else { 0 });
        gateway.archive_all().await;
        assert!(!is_anywhere(&site, &gateway, "secret").await);
    }
}

#[tokio::test]
async fn snapshots_expire_although_records_are_erased_more_often_than_hourly() {
    let (site, gateway) = Site::start(1, "archive.retention.ms = 1000").await;
    for _ in 0..3 {
        site.produce(0, 1);
        gateway.archive_all().await;
        gateway.let_pass(8 * DAY_MS);
    }
    assert_eq!(gateway.head().await.snapshots.len(), 2);
}

#[tokio::test]
async fn a_file_that_cannot_be_merged_holds_up_no_other() {
    let (site, gateway) = Site::start(2, "").await;
    for commit in 0..10 {
        if commit == 9 {
            let lost = gateway
                .archive()
                .path(site.stored("data/").await.first().unwrap());
            site.objects.delete(&lost.into()).await.unwrap();
        }
        (0..2).for_each(|partition| site.produce(partition, 1));
        gateway.worker.append_round().await.unwrap();
    }
    assert!(gateway.worker.upkeep_round().await.is_err());
    assert_eq!(gateway.worker.status().files, 11);
}
