//! Where each partition's records cross a time.
//!
//! The **edge** of a time is the first committed record that is stamped at or after it and is no [stray](strays), or
//! the partition's end if there is none. Kafka's time index only says where to start looking: it also matches
//! transaction markers, which carry the broker's clock, and one record stamped far ahead answers for every later time.

mod chart;
mod find;
mod search;
mod strays;
mod times;

pub(super) use find::{Edges, Precision};
