//! Looks up writer schemas in a schema registry.
//!
//! `confluent`, `glue` and `apicurio` each speak one `api` over `http`. `cache` remembers the answers, and `topic` puts the questions that one topic's records
//! raise. An answer decides what rows become, so even a bad one is cached: a schema that is broken or past the limits
//! is kept as unusable, and an unknown id as `None`. Getting no answer is an [`Error`], which is never cached.
//!
//! An id is unique only within a context, which the registry finds from the subject. So each question names a subject,
//! and each answer is remembered under it.

mod access;
mod api;
mod apicurio;
mod cache;
mod confluent;
mod error;
mod glue;
mod history;
mod http;
mod latest;
mod references;
#[cfg(test)]
mod tests;
mod ties;
mod topic;

pub(crate) use cache::Registry;
pub(crate) use error::Error;
pub(crate) use topic::{Collected, TieHashes, TopicRegistry};
