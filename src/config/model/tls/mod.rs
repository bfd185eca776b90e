//! Kafka's `ssl.*` settings, under any prefix.
//!
//! Stores are opened and checked with the other settings, so a wrong password or a key that does
//! not fit its certificate stops start-up. [`Trust`] and [`Identity`] are read apart, because
//! they need not come from one table.

mod binary;
mod client;
mod error;
mod pem;
mod server;
mod settings;
mod store;
#[cfg(test)]
mod tests;
mod verifier;

pub(super) use settings::Trust;
pub(crate) use settings::{Identity, Tls};
