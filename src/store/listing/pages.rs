//! Fills one page.
//!
//! A size takes a render, so a page measures a few cells ahead of the one that it waits for, and ends early rather
//! than keep a client waiting. What it has started goes on, and is usually done when the next page is asked for.
//! Under `listing.sizes = "zero"` a page measures nothing.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::lookahead::Lookahead;
use super::page::{ListRequest, Page};
use super::walk::{Cell, Walk};
use crate::config::ListingSizes;
use crate::format::FileFormat;
use crate::store::access::{Ask, AuthorizedTopic};
use crate::store::edges::Edges;
use crate::store::error::Error;
use crate::store::indexing::retrying;
use crate::store::keys::{BadPath, Folder, Key, Part};
use crate::store::objects::{Object, Objects, Reads, Trust};
use crate::store::state::{Fit, Freshness, Measurement};
use crate::store::view::{AuthorizedObject, View};

/// How long a page that has a key waits for more.
const PATIENCE: Duration = Duration::from_secs(1);

/// What a page knows of an object that it shows.
type Shown = (AuthorizedObject, Freshness);

enum Measured {
    Rows(Arc<Measurement>),
    Empty { next_occupied: i64 },
    Oversized,
    NotShown,
}

pub(in crate::store) async fn list(
    reads: &Reads,
    edges: &Edges,
    topic: AuthorizedTopic,
    request: &ListRequest<'_>,
) -> Result<Page, Error> {
    let (after, token) = request.start()?;
    let folder = match Folder::split(request.prefix) {
        Ok((folder, _)) if request.max_keys > 0 => folder,
        // An empty listing would pass for a span of time without records.
        Err(BadPath::Window(cause)) => {
            return Err(Error::InvalidArgument(format!(
                "The prefix {:?} names no window: {cause}.",
                request.prefix
            )));
        }
        // Clients probe for folders that do not exist, and must get no error.
        Ok(_) | Err(BadPath::Other) => return Ok(Page::default()),
    };
    if let Ok(key) = request.prefix.parse::<Key>() {
        let mut page = Page::default();
        if *request.prefix > *after {
            match reads
                .head(&View::new(topic, key.format, key.raw)?, &key, Ask::Afresh)
                .await
            {
                Err(Error::NoSuchKey(_)) => {}
                answer => page.objects.push((request.prefix.to_owned(), answer?)),
            }
        }
        return Ok(page);
    }

    let view = View::new(topic, folder.format.unwrap_or(FileFormat::Avro), folder.raw)?;
    let walk = || {
        Walk::new(
            edges,
            &view,
            request.prefix,
            folder,
            after.clone(),
            token.clone(),
        )
    };
    if view.settings.listing_sizes == ListingSizes::Zero {
        return unmeasured_page(view.format, walk()?, request).await;
    }
    let (objects, passes) = (&reads.objects, reads.objects.passes());
    let pass = match token {
        Some(_) => passes.resume(&view),
        None => passes.begin(&view),
    };
    let measure = || {
        retrying(|| async { measured_page(objects, &view, folder.part, walk()?, request).await })
    };
    let (mut page, shown) = measure().await?;
    // A later cell may have shown that an earlier one holds deleted keys.
    let is_cut_off =
        |(object, freshness): &Shown| objects.freshness().is_cut_off(object, freshness);
    if shown.iter().any(is_cut_off) {
        (page, _) = measure().await?;
    }
    if page.next.is_some() {
        passes.pause(&view, pass);
    }
    Ok(page)
}

async fn measured_page(
    objects: &Objects,
    view: &Arc<View>,
    part: Part,
    mut walk: Walk<'_>,
    request: &ListRequest<'_>,
) -> Result<(Page, Vec<Shown>), Error> {
    let (mut page, mut shown, mut deadline) = (Page::default(), Vec::new(), None);
    let mut ahead = Lookahead::new();
    let most_reach = 2 * objects.permits.count();
    let mut reach = most_reach;
    // One cell with rows proves a common prefix, so measuring its neighbours would be waste.
    let (mut rolling_up, mut may_have_more) = (false, false);
    loop {
        let room = request.max_keys - page.len();
        while ahead.len() < if rolling_up { 1 } else { room.max(1) }
            && ahead.has_room(reach)
            && let Some(cell) = match ahead.is_empty() {
                true => walk.next().await?,
                // What waits for a permit must not wait unpolled while Kafka is asked.
                false => walk.next_at_hand(),
            }
        {
            rolling_up = request.common_prefix(&cell.key).is_some();
            may_have_more = cell.is_shown;
            ahead.push(cell.partition, |number| async move {
                (number, measure_cell(objects, view, part, cell).await)
            });
        }
        if ahead.is_empty() {
            return Ok((page.into_last(), shown));
        }
        if room == 0 && may_have_more {
            return Ok((page, shown));
        }
        let Some(outcome) = ahead.take() else {
            let finished = match deadline {
                Some(deadline) => timeout_at(deadline, ahead.finish_one())
                    .await
                    .ok()
                    .flatten(),
                None => ahead.finish_one().await,
            };
            match finished {
                None => return Ok((page, shown)),
                Some(Ok((cell, Measured::Empty { next_occupied }))) => {
                    walk.pass_over(cell.partition, &(cell.range.start..*next_occupied));
                    // In byte order the cells of one gap come in many stretches, and one cell of each is enough to see.
                    if *next_occupied > cell.range.end {
                        reach = 1;
                    }
                }
                Some(Ok((_, Measured::Rows(_)))) => reach = most_reach.min(2 * reach),
                Some(_) => {}
            }
            continue;
        };
        match outcome? {
            (cell, Measured::Oversized) => {
                ahead = Lookahead::new();
                walk.cut(cell);
            }
            (cell, Measured::Rows(measurement)) => {
                let object = view.object(cell.partition, cell.range.clone());
                shown.push((object, measurement.freshness.clone()));
                walk.pass(&cell);
                page.add(
                    request,
                    &mut walk,
                    cell,
                    Object::new(view.format, &measurement),
                );
                deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            }
            (cell, Measured::Empty { .. } | Measured::NotShown) => walk.pass(&cell),
        }
    }
}

/// Measures what retention leaves of the cell, if it leaves anything that `part` may show.
async fn measure_cell(
    objects: &Objects,
    view: &Arc<View>,
    part: Part,
    mut cell: Cell,
) -> Result<(Cell, Measured), Error> {
    let trust = if cell.is_shown {
        Trust::IfFresh
    } else {
        Trust::Always
    };
    while !cell.range.is_empty() {
        // An earlier page may have shown some of its parts, though what is left of it would now fit.
        let unclipped = view.object(cell.partition, cell.unclipped.clone());
        if cell.range != cell.unclipped && objects.is_oversized(&unclipped, Fit::Divisible).await? {
            return Ok((cell, Measured::Oversized));
        }
        let object = view.object(cell.partition, cell.range.clone());
        let measured = match objects.measure_piece(&object, Fit::Divisible, trust).await {
            Err(removed @ Error::NoSuchKey(_)) => {
                let log_start = view.topic.bounds(cell.partition, Ask::Afresh).await?.start;
                if log_start <= cell.range.start {
                    return Err(Error::Unavailable(removed.to_string()));
                }
                if part == Part::Sealed {
                    break;
                }
                cell.range.start = log_start;
                continue;
            }
            measured => measured?,
        };
        // The other folders do not claim to reach the end of the log.
        if let Some(measurement) = measured
            .as_ref()
            .filter(|_| cell.is_shown && part == Part::All)
        {
            let (successors, end) = (
                &objects.freshness().successors,
                (cell.partition, cell.listed_end()),
            );
            (successors.require_before(view, end, measurement.successors_end())).await?;
        }
        let measured = match measured {
            None => Measured::Oversized,
            Some(_) if !cell.is_shown => Measured::NotShown,
            Some(empty) if empty.rows == 0 => Measured::Empty {
                next_occupied: empty.next_occupied,
            },
            Some(measurement) => Measured::Rows(measurement),
        };
        return Ok((cell, measured));
    }
    Ok((cell, Measured::NotShown))
}

async fn unmeasured_page(
    format: FileFormat,
    mut walk: Walk<'_>,
    request: &ListRequest<'_>,
) -> Result<Page, Error> {
    let mut page = Page::default();
    while let Some(cell) = walk.next().await? {
        if !cell.is_shown {
            continue;
        }
        if page.len() == request.max_keys {
            return Ok(page);
        }
        page.add(request, &mut walk, cell, Object::unmeasured(format));
    }
    Ok(page.into_last())
}
