//! Settings as text, from wherever they are written.
//!
//! `toml_file`, `properties` and `jaas` each read one syntax. All put their values in a `table`, each value with its
//! origin, and `scope` lists the names that a table may hold. `parse` has the types that a value can be read as.

mod draft;
pub(crate) mod jaas;
pub(super) mod parse;
pub(super) mod properties;
pub(super) mod scope;
mod settings_file;
mod table;
pub(super) mod text;
pub(super) mod toml_file;

pub(crate) use draft::Draft;
pub(super) use draft::UserDraft;
pub(super) use settings_file::KEYSTORE;
pub(crate) use settings_file::SettingsFile;
pub(super) use table::Table;
