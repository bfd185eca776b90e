//! Sorts the batches of one Fetch reply into those that a read-committed reader keeps and those it passes over.
//!
//! A reply lists every aborted transaction that overlaps it, so nothing is carried from one reply to the next.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use bytes::Bytes;
use kacrab_protocol::generated::fetch_response::{AbortedTransaction, PartitionData};

use super::batch::Batch;
use super::error::{Error, Fault};

/// What one reply adds to a read.
pub(super) struct Progress {
    /// Each holds adjacent batches to keep. Together they take at most a third more memory than their length.
    pub runs: Vec<Bytes>,
    /// Every committed record below this offset is in `runs` or came earlier. Always past the fetch offset.
    pub position: i64,
    pub saw_gap: bool,
    pub sample: Option<Sample>,
}

/// The extent of a reply's whole batches. No field is zero.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub batches: u64,
    pub offsets: u64,
    pub bytes: u64,
}

/// Scans a read-committed reply to a fetch from `unread.start`.
pub(super) fn scan(reply: PartitionData, unread: &Range<i64>) -> Result<Progress, Fault> {
    let records = reply.records.unwrap_or_default();
    let (batches, sample) = whole_batches(&records, unread.start)?;
    let mut aborted = Aborted::new(reply.aborted_transactions.unwrap_or_default());
    let mut runs: Vec<Range<usize>> = Vec::new();
    let (mut position, mut saw_gap, mut at) = (unread.start, false, 0);
    for batch in &batches {
        let offsets = batch.offsets();
        let bytes = at..at + batch.size();
        at = bytes.end;
        let in_range = position < unread.end;
        let keep = match batch.verify().and_then(|()| aborted.admits(batch)) {
            Ok(keep) => keep,
            Err(error) if in_range => return Err(error.into()),
            // How far a reply reaches past the range is chance, so damage there must not fail the read.
            Err(_) => break,
        };
        if offsets.start > position {
            check_jump(batch, reply.high_watermark)?;
            saw_gap |= in_range;
            position = offsets.start;
        }
        if position < unread.end {
            saw_gap |= batch.is_thinned();
            match runs.last_mut() {
                Some(run) if keep && run.end == bytes.start => run.end = bytes.end,
                _ if keep => runs.push(bytes),
                _ => {}
            }
        }
        if keep && offsets.end > unread.end {
            position = position.max(unread.end);
            break;
        }
        position = offsets.end;
    }
    // A slice keeps the whole reply in memory, so a reader that holds on to small ones must get copies.
    let is_mostly_kept = 4 * runs.iter().map(Range::len).sum::<usize>() >= 3 * records.len();
    let keep = |run| match is_mostly_kept {
        true => records.slice(run),
        false => Bytes::copy_from_slice(&records[run]),
    };
    Ok(Progress {
        runs: runs.into_iter().map(keep).collect(),
        position,
        saw_gap,
        sample: Some(sample),
    })
}

/// Moves to the first batch of a read-uncommitted reply, if that shows a gap at `position`.
pub(super) fn skip_gap(reply: PartitionData, position: i64) -> Result<Progress, Fault> {
    let records = reply.records.unwrap_or_default();
    let next = Batch::first_of(&records)?;
    let Some(next) = next.filter(|batch| batch.offsets().start > position) else {
        return Err(Fault::Transient(format!(
            "the leader sends no records from offset {position}, which it reports as stable; check its log"
        )));
    };
    check_jump(&next, reply.high_watermark)?;
    Ok(Progress {
        runs: Vec::new(),
        position: next.offsets().start,
        saw_gap: true,
        sample: None,
    })
}

/// The batches up to the first that is cut or unreadable, which the next fetch will meet first. Their base
/// offsets lie outside the CRC, so their order is checked.
fn whole_batches(mut records: &[u8], from: i64) -> Result<(Vec<Batch<'_>>, Sample), Error> {
    let first = Batch::first_of(records)?
        .filter(|batch| batch.offsets().end > from)
        .ok_or_else(|| Error::corrupt(format_args!("no whole batch came for offset {from}")))?;
    let (mut batches, mut bytes) = (Vec::new(), 0);
    let mut end = first.offsets().start;
    while let Ok(Some(batch)) = Batch::first_of(records) {
        if batch.offsets().start < end {
            return Err(batch.locate(Error::corrupt("it overlaps the batch before it")));
        }
        end = batch.offsets().end;
        bytes += batch.size() as u64;
        records = &records[batch.size()..];
        batches.push(batch);
    }
    let sample = Sample {
        batches: batches.len() as u64,
        offsets: end.abs_diff(first.offsets().start),
        bytes,
    };
    Ok((batches, sample))
}

/// A damaged base offset would pass for a gap. It is no proof of damage that a batch lies past the high
/// watermark, though: the broker notes that before it reads, and more may be written in between.
fn check_jump(batch: &Batch<'_>, high_watermark: i64) -> Result<(), Fault> {
    let offset = batch.offsets().start;
    if offset < high_watermark {
        return Ok(());
    }
    Err(Fault::Transient(format!(
        "a batch claims offset {offset}, past the log's end; inspect the partition with kafka-dump-log"
    )))
}

/// Follows which producers are inside an aborted transaction, as a reply's batches pass in order.
struct Aborted {
    /// The next to begin is last.
    ahead: Vec<AbortedTransaction>,
    producers: HashSet<i64>,
}

impl Aborted {
    fn new(mut ahead: Vec<AbortedTransaction>) -> Self {
        ahead.sort_by_key(|transaction| Reverse(transaction.first_offset));
        Self {
            ahead,
            producers: HashSet::new(),
        }
    }

    /// Whether the batch holds committed records.
    fn admits(&mut self, batch: &Batch<'_>) -> Result<bool, Error> {
        let end = batch.offsets().end;
        while let Some(begun) = self.ahead.pop_if(|next| next.first_offset < end) {
            self.producers.insert(begun.producer_id);
        }
        let producer = batch.transactional_producer();
        let aborting = producer.filter(|producer| self.producers.contains(producer));
        if let Some(producer) = aborting
            && batch.is_abort_marker()?
        {
            self.producers.remove(&producer);
        }
        Ok(aborting.is_none() && !batch.is_control() && !batch.is_empty())
    }
}
