//! A running gateway: binds the listeners, and ties the store, the users and the front ends together.
//!
//! `gateway` starts a `listener` for each `endpoint`. A listener serves as many connections as `limit` allows, and
//! gives their requests to the `router`, which picks a front end or the `controller`. `reload` applies edits of the
//! settings file.

mod controller;
mod endpoint;
mod gateway;
mod limit;
mod listener;
mod metrics;
mod readiness;
mod reload;
mod router;
mod schedule;
#[cfg(target_os = "linux")]
mod socket;
#[cfg(test)]
mod tests;

pub(crate) use controller::{
    ArchiveAnswer, ArchiveRequest, ClusterAnswer, IndexAnswer, IndexRequest, LogLevelRequest,
};
pub use gateway::{Gateway, GatewayBuilder, StartError};
