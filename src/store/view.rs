//! What tells one object's bytes from another's.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::access::AuthorizedTopic;
use super::error::Error;
use super::keys::Cut;
use crate::config::TopicSettings;
use crate::format::archive::{ArchiveColumns, FileName};
use crate::format::{
    FileFormat, RENDERER_VERSION, RenderOptions, SchemaId, SchemaUsage, Schemas, Table, TableKind,
};
use crate::kafka::Cleanup;
use crate::registry::TopicRegistry;

/// Half a SHA-256: short enough for a file name, and no producer can make two topics share one.
pub(super) type Fingerprint = [u8; 16];

/// The fingerprints of all views of a topic start with so many equal bytes.
pub(super) const TOPIC_BYTES: usize = 4;

/// A topic in one format, decoded or raw, as a user who may read it. Users with the same column rules have the same.
pub(super) struct View {
    pub topic: AuthorizedTopic,
    pub settings: TopicSettings,
    pub format: FileFormat,
    pub options: RenderOptions,
    /// The file of the topic's archive that its records are read from, if not from Kafka.
    pub archived: Option<FileName>,
    fingerprint: Fingerprint,
}

impl View {
    pub fn new(topic: AuthorizedTopic, format: FileFormat, raw: bool) -> Result<Arc<Self>, Error> {
        if raw && topic.redaction().is_some() {
            return Err(Error::Denied(format!(
                "Columns of {:?} are hidden from this user, and so are its undecoded records. Read them without raw/.",
                topic.name()
            )));
        }
        Ok(Self::of_objects(topic, format, raw))
    }

    pub fn decoded(topic: AuthorizedTopic, format: FileFormat) -> Arc<Self> {
        Self::of_objects(topic, format, false)
    }

    /// That of a table's files, as their own records make them.
    pub fn of_table(topic: AuthorizedTopic, table: TableKind) -> Arc<Self> {
        let settings = topic.cluster().topic(topic.name());
        Self::of_table_with(topic, table, settings)
    }

    /// That of the files which go into an archive. Their field ids and keys must be as it began with them.
    pub fn of_archive(topic: AuthorizedTopic, columns: &ArchiveColumns) -> Arc<Self> {
        let settings = TopicSettings {
            field_id_salt: columns.salt.clone(),
            key_format: columns.key_format(),
            ..topic.cluster().topic(topic.name())
        };
        Self::of_table_with(topic, TableKind::Archive, settings)
    }

    /// That of those files which must be rendered to the `table`'s columns.
    pub fn converting_to(&self, table: &Table) -> Arc<Self> {
        self.like(table.converting_options(), self.archived.clone())
    }

    /// The same columns, for ranges of any length. A table would take those for its own pieces.
    pub fn for_excerpts(&self) -> Arc<Self> {
        self.like(self.options.clone().for_excerpts(), None)
    }

    /// The same, but of the records that an archived file has.
    pub fn of_archived(&self, file: &FileName) -> Arc<Self> {
        self.like(self.options.clone(), Some(file.clone()))
    }

    fn of_objects(topic: AuthorizedTopic, format: FileFormat, raw: bool) -> Arc<Self> {
        let settings = topic.cluster().topic(topic.name());
        let options = options(&topic, &settings, format, raw);
        Self::with(topic, settings, format, options, None)
    }

    fn of_table_with(
        topic: AuthorizedTopic,
        table: TableKind,
        settings: TopicSettings,
    ) -> Arc<Self> {
        let format = FileFormat::Parquet;
        let options = options(&topic, &settings, format, false);
        Self::with(topic, settings, format, options.for_table(table), None)
    }

    fn like(&self, options: RenderOptions, archived: Option<FileName>) -> Arc<Self> {
        Self::with(
            self.topic.clone(),
            self.settings.clone(),
            self.format,
            options,
            archived,
        )
    }

    fn with(
        topic: AuthorizedTopic,
        settings: TopicSettings,
        format: FileFormat,
        options: RenderOptions,
        archived: Option<FileName>,
    ) -> Arc<Self> {
        let cluster = topic.cluster();
        let registry: Vec<&str> = (cluster.registry.iter().flat_map(|it| &it.urls))
            .map(url::Url::as_str)
            .collect();
        let topic_fingerprint = fingerprint(&(topic.cluster_id(), topic.id(), topic.name()));
        let mut fingerprint = fingerprint(&(
            topic_fingerprint,
            RENDERER_VERSION,
            &options,
            registry,
            &archived,
        ));
        fingerprint[..TOPIC_BYTES].copy_from_slice(&topic_fingerprint[..TOPIC_BYTES]);
        Arc::new(Self {
            fingerprint,
            archived,
            topic,
            settings,
            format,
            options,
        })
    }

    /// Covers all that shapes the bytes, except the records.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub fn object(self: &Arc<Self>, partition: i32, range: Range<i64>) -> AuthorizedObject {
        let id = ObjectId {
            view: self.fingerprint,
            partition,
            range,
        };
        let view = Arc::clone(self);
        AuthorizedObject { view, id }
    }

    pub fn table_cut(&self) -> Cut {
        match self.settings.table_window {
            Some(_) => Cut::WindowedTable,
            None => Cut::Table,
        }
    }

    /// By the `cleanup.policy` setting, and else by what Kafka has told this user within `index.refresh.ms`.
    pub async fn cleanup(&self) -> Result<Cleanup, Error> {
        let asked = self.topic.cleanup(self.settings.index_refresh);
        Ok(match self.settings.compacted {
            None => asked.await?,
            Some(false) => Cleanup::Delete,
            Some(true) => match asked.await? {
                compact @ Cleanup::Compact { .. } => compact,
                Cleanup::Delete | Cleanup::Unknown => Cleanup::Compact {
                    tombstone_lifetime: Duration::ZERO,
                },
            },
        })
    }

    pub fn registry(&self) -> Option<TopicRegistry> {
        self.topic.registry(&self.settings)
    }

    /// The latest version of the subject of the topic's values, as far as the registry says so in good time.
    pub async fn latest_schema(&self) -> Option<SchemaId> {
        let registry = self
            .registry()
            .filter(|_| self.options.decodes_values_by_id());
        registry?.latest_without_waiting().await
    }

    /// The versions of the subjects of the topic's values, likewise.
    pub async fn schema_versions(&self) -> Vec<SchemaId> {
        match self
            .registry()
            .filter(|_| self.options.decodes_values_by_id())
        {
            Some(registry) => registry.versions_without_waiting().await,
            None => Vec::new(),
        }
    }

    /// Adds the `expected` value schemas to `usage`, and looks up all that it then names.
    pub async fn schemas(
        &self,
        usage: &mut SchemaUsage,
        expected: &[SchemaId],
    ) -> Result<Schemas, Error> {
        match self.registry() {
            Some(registry) => Ok(registry.schemas_expecting(usage, expected).await?),
            None => Ok(Schemas::default()),
        }
    }
}

fn options(
    topic: &AuthorizedTopic,
    settings: &TopicSettings,
    format: FileFormat,
    raw: bool,
) -> RenderOptions {
    RenderOptions::new(format, raw, topic.cluster().dialect(), settings).redacted(topic.redaction())
}

/// An object of a view. The index and the cache show nothing to a mere [`ObjectId`].
#[derive(Clone)]
pub(super) struct AuthorizedObject {
    view: Arc<View>,
    id: ObjectId,
}

impl AuthorizedObject {
    pub fn view(&self) -> &Arc<View> {
        &self.view
    }

    pub fn id(&self) -> &ObjectId {
        &self.id
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(super) struct ObjectId {
    pub view: Fingerprint,
    pub partition: i32,
    pub range: Range<i64>,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}-{}-{}-{}",
            hex::encode(self.view),
            self.partition,
            self.range.start,
            self.range.end
        )
    }
}

fn fingerprint(value: &impl serde::Serialize) -> Fingerprint {
    let encoded = postcard::to_stdvec(value).expect("plain data always serializes");
    let digest = Sha256::digest(encoded);
    std::array::from_fn(|i| digest[i])
}
