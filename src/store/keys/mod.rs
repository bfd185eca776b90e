//! The grammar of keys and windows, and how a partition is cut into ranges. Nothing here does I/O.

mod archived;
mod grammar;
mod number;
mod ranges;
mod table_file;
mod window;

pub(super) use archived::{
    ArchivedContent, ArchivedKey, archived_path, converted_path, measured_path,
};
pub(super) use grammar::{BadPath, Folder, Key, KeySpelling, Part, Target, table_folder};
pub(super) use number::number;
pub(super) use ranges::{
    Cut, even_parts, merge_limit, merges, part_width, parts_of, piece_at, span_at, whole_cells,
};
pub(super) use table_file::{TableContent, UnmeasuredKey, table_data_path};
pub(super) use window::Window;
