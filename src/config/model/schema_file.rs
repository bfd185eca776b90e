//! The content of `value.schema.file` when it was last read, with that of the files which it imports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::config::source::parse::Parsed;
use crate::config::source::text;

const MOST_IMPORTS: usize = 1_000;

/// A schema language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum SchemaKind {
    Avro,
    Protobuf,
    Json,
}

impl SchemaKind {
    /// Whether Sakia knows the types of an import of this name itself.
    pub fn is_bundled(self, import: &str) -> bool {
        let folders = ["google/protobuf/", "google/type/", "confluent/"];
        self == Self::Protobuf && folders.iter().any(|folder| import.starts_with(folder))
    }
}

/// It serializes as its digest, to be cheap to fingerprint.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct SchemaFile {
    #[serde(skip)]
    pub(crate) path: PathBuf,
    #[serde(skip)]
    pub(crate) text: String,
    /// Direct and indirect ones, each by the name that it is imported under.
    #[serde(skip)]
    pub(crate) imports: Vec<(String, String)>,
    digest: [u8; 32],
}

impl SchemaFile {
    pub(crate) fn new(path: PathBuf, text: String, imports: Vec<(String, String)>) -> Arc<Self> {
        let add = |digest: Sha256, (_, text): &(String, String)| {
            digest.chain_update(Sha256::digest(text))
        };
        let digest = imports
            .iter()
            .fold(Sha256::new_with_prefix(&text), add)
            .finalize()
            .into();
        Arc::new(Self {
            path,
            text,
            imports,
            digest,
        })
    }

    /// An import that is not found is left out, since it may be bundled or supply only options.
    pub(super) fn read(path: &Path) -> Parsed<Arc<Self>> {
        let read = |path: &Path| {
            text::read(path).map_err(|error| format!("needs the file {}: {error}", path.display()))
        };
        let (text, mut imports, mut seen) = (read(path)?, Vec::new(), BTreeSet::new());
        let mut unfollowed = vec![(path.to_owned(), text.clone())];
        while let Some((importer, text)) = unfollowed.pop() {
            for name in imported_names(&text).filter(|&name| seen.insert(name.to_owned())) {
                let Some(path) = find(name, &importer)
                    .filter(|it| std::path::absolute(path).ok().as_ref() != Some(it))
                else {
                    continue;
                };
                if imports.len() == MOST_IMPORTS {
                    return Err(format!(
                        "names a file with more than {MOST_IMPORTS} imports"
                    ));
                }
                let text = read(&path)?;
                imports.push((name.to_owned(), text.clone()));
                unfollowed.push((path, text));
            }
        }
        Ok(Self::new(path.to_owned(), text, imports))
    }

    pub(super) fn kind_by_name(&self) -> Option<SchemaKind> {
        match self.path.extension()?.to_ascii_lowercase().to_str()? {
            "avsc" => Some(SchemaKind::Avro),
            "proto" => Some(SchemaKind::Protobuf),
            "json" => Some(SchemaKind::Json),
            _ => None,
        }
    }
}

/// The files that Protobuf's `import` and JSON Schema's `$ref` name.
fn imported_names(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['"', '\''])
        .filter_map(|(place, quote)| {
            let before = text[..place].trim_end();
            let before = before.strip_suffix(':').unwrap_or(before).trim_end();
            let marks = ["import", "import public", "import weak", "\"$ref\""];
            marks.iter().find(|mark| before.ends_with(*mark))?;
            let (name, _) = text[place + 1..].split_once(quote)?;
            name.split('#').next().filter(|name| !name.is_empty())
        })
}

/// Protobuf's names start at the root of a tree, which may be any folder above the importer. Its files are also often copied
/// into one folder.
fn find(name: &str, importer: &Path) -> Option<PathBuf> {
    let importer = std::path::absolute(importer).ok()?;
    let in_the_tree = importer.ancestors().skip(1).map(|folder| folder.join(name));
    let beside = Path::new(name)
        .file_name()
        .map(|name| importer.with_file_name(name));
    let beside = beside.filter(|_| !SchemaKind::Protobuf.is_bundled(name));
    in_the_tree.chain(beside).find(|path| path.is_file())
}
