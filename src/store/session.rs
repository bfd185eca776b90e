//! The store as one user sees it. Each call gets Kafka's verdict on that user, and hands it to one part.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, TryFutureExt};

use super::access::{Access, Ask, AuthorizedTopic, alias};
use super::counters::Counters;
use super::edges::Edges;
use super::error::Error;
use super::keys::{Key, Target};
use super::listing::{ListRequest, Page, list};
use super::objects::{Content, Object, Objects, Reads};
use super::overview::Overview;
use super::tables::{LoadedTable, Planned, Scan, TableName, TableReader, Tables};
use crate::format::TableKind;

pub(crate) struct Session {
    pub(super) access: Access,
    pub(super) reads: Reads,
    pub(super) edges: Edges,
    tables: Arc<Tables>,
    counters: Counters,
}

impl Session {
    pub(super) fn new(
        access: Access,
        objects: Objects,
        edges: Edges,
        tables: Arc<Tables>,
        counters: Counters,
    ) -> Self {
        Self {
            access,
            reads: Reads::new(objects),
            edges,
            tables,
            counters,
        }
    }

    /// The real name and the number of partitions of each topic that this user may read, sorted.
    pub async fn topics(&self) -> Result<Vec<(String, i32)>, Error> {
        let topics = self.access.topics().await?.into_iter();
        Ok(topics
            .map(|topic| (topic.name().to_owned(), topic.partitions()))
            .collect())
    }

    /// As one of [`Self::topics`].
    pub async fn name_and_partitions(&self, bucket: &str) -> Result<(String, i32), Error> {
        let topic = self.access.topic(bucket, Ask::Afresh).await?;
        Ok((topic.name().to_owned(), topic.partitions()))
    }

    pub async fn buckets(&self) -> Result<Vec<String>, Error> {
        let topics = self.topics().await?;
        Ok(topics.into_iter().map(|(name, _)| name).collect())
    }

    /// Some engines load all that is listed, so tables of newest values are listed only once they have been built.
    pub async fn tables(&self, kind: TableKind) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for topic in self.access.topics().await? {
            let name = topic.name().to_owned();
            let is_listed = match kind {
                TableKind::Records => true,
                TableKind::Latest => {
                    self.tables
                        .has_built_latest(self.access.open(topic).await?)
                        .await?
                }
                TableKind::Archive => self
                    .reads
                    .objects
                    .archive(&self.access.open(topic).await?)
                    .is_some(),
            };
            names.extend(is_listed.then_some(name));
        }
        Ok(names)
    }

    pub async fn check_bucket(&self, bucket: &str) -> Result<(), Error> {
        self.topic(bucket, Ask::IfForgotten).await.map(drop)
    }

    pub async fn list(&self, bucket: &str, request: &ListRequest<'_>) -> Result<Page, Error> {
        let topic = self.counted(self.access.topic(bucket, Ask::Afresh).await?);
        list(&self.reads, &self.edges, topic, request).await
    }

    pub async fn head(&self, bucket: &str, key: &str) -> Result<Object, Error> {
        let key = &match Target::parse(key) {
            Ok(Target::Records(key)) => key,
            Ok(Target::Unmeasured(key)) => {
                let topic = self.topic(bucket, Ask::IfForgotten).await?;
                return Ok(self.tables.describe_unmeasured(&topic, &key));
            }
            Ok(Target::Archived(kind, archived)) => {
                let topic = self.access.topic(bucket, Ask::IfForgotten).await?;
                let described = self.tables.describe_archived(
                    &self.reads.objects,
                    (topic.clone(), kind),
                    &archived,
                );
                return match described.boxed().await? {
                    Some(object) => {
                        self.counted(topic);
                        Ok(object)
                    }
                    None => Ok(self.get(bucket, key).await?.0),
                };
            }
            Ok(Target::TableMetadata(..)) | Err(_) => return Ok(self.get(bucket, key).await?.0),
        };
        asking_again(|ask| async move {
            let topic = self.topic(bucket, ask).await?;
            let view = self.tables.view_of(&self.reads.objects, topic, key).await?;
            self.reads.head(&view, key, ask).await
        })
        .await
    }

    /// The description is of exactly these bytes, even if making them again has just overwritten the object.
    pub async fn get(&self, bucket: &str, key: &str) -> Result<(Object, Content), Error> {
        match &Target::parse(key) {
            Ok(Target::Records(key)) => asking_again(|ask| self.records(bucket, key, ask)).await,
            Ok(Target::Unmeasured(key)) => {
                asking_again(|ask| async move {
                    let topic = self.topic(bucket, ask).await?;
                    self.tables
                        .unmeasured(&self.reads, topic, key, ask)
                        .boxed()
                        .await
                })
                .await
            }
            Ok(Target::Archived(kind, key)) => {
                asking_again(|ask| async move {
                    let topic = (self.topic(bucket, ask).await?, *kind);
                    self.tables.archived(&self.reads, topic, key).boxed().await
                })
                .await
            }
            Ok(Target::TableMetadata(kind, path)) => {
                asking_again(|ask| self.table_file((bucket, *kind), path, ask).boxed()).await
            }
            // A missing or forbidden bucket is reported before a malformed key, as S3 does.
            Err(malformed) => self.check_bucket(bucket).await.and(Err(malformed.clone())),
        }
    }

    /// The bucket that holds a table's files. Fails as a load of the table would, without measuring it.
    pub async fn table_bucket(&self, table: impl Into<TableName<'_>>) -> Result<String, Error> {
        let table = table.into();
        let topic = self.access.topic_in_any_case(table.topic).await?;
        match table.kind == TableKind::Archive && self.reads.objects.archive(&topic).is_none() {
            true => Err(Error::no_such_bucket(table.topic)),
            false => Ok(alias(topic.name())),
        }
    }

    /// The whole topic up to its last stable offsets of this moment.
    pub async fn load_table(
        &self,
        table: impl Into<TableName<'_>>,
        reader: TableReader,
    ) -> Result<LoadedTable, Error> {
        let table = table.into();
        let topic = self.access.topic_in_any_case(table.topic);
        let topic = (topic.map_ok(|it| self.counted(it)), table.kind);
        Box::pin(self.tables.load(&self.reads.objects, topic, reader)).await
    }

    pub async fn plan_scan(
        &self,
        table: impl Into<TableName<'_>>,
        scan: Scan,
        patience: Option<Duration>,
    ) -> Result<Planned, Error> {
        let table = table.into();
        let topic = (
            self.counted(self.access.topic_in_any_case(table.topic).await?),
            table.kind,
        );
        Box::pin(self.tables.plan(&self.reads.objects, topic, scan, patience)).await
    }

    pub async fn overview(&self, bucket: &str, kind: TableKind) -> Result<Overview, Error> {
        let topic = self.counted(self.access.topic(bucket, Ask::Afresh).await?);
        let (objects, edges) = (self.reads.objects.clone(), self.edges.clone());
        Box::pin(Overview::new((topic, kind), objects, edges, &self.tables)).await
    }

    /// For a request that may [ask again](asking_again). It counts the first time.
    async fn topic(&self, bucket: &str, ask: Ask) -> Result<AuthorizedTopic, Error> {
        let topic = self.access.topic(bucket, ask).await?;
        Ok(if ask == Ask::IfForgotten {
            self.counted(topic)
        } else {
            topic
        })
    }

    fn counted(&self, topic: AuthorizedTopic) -> AuthorizedTopic {
        self.counters
            .topic_requests
            .add(&topic.cluster().name, topic.name(), 1);
        topic
    }

    async fn records(&self, bucket: &str, key: &Key, ask: Ask) -> Result<(Object, Content), Error> {
        let topic = self.topic(bucket, ask).await?;
        let view = self.tables.view_of(&self.reads.objects, topic, key).await?;
        self.reads.get(&view, key, ask).await
    }

    async fn table_file(
        &self,
        (bucket, kind): (&str, TableKind),
        path: &str,
        ask: Ask,
    ) -> Result<(Object, Content), Error> {
        let topic = (self.topic(bucket, ask).await?, kind);
        let bytes = self
            .tables
            .file(&self.reads.objects, topic, path, ask)
            .await?;
        Ok((Object::of_table_metadata(&bytes), Content::in_memory(bytes)))
    }
}

/// Tries with what is remembered of Kafka, and then afresh: the topic may have grown, or been created again.
async fn asking_again<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl Fn(Ask) -> F,
) -> Result<T, Error> {
    match attempt(Ask::IfForgotten).await {
        Err(Error::NoSuchKey(_) | Error::NoSuchBucket(_)) => {}
        answer => return answer,
    }
    attempt(Ask::Afresh).await.inspect_err(|error| {
        // The answer to a HEAD has no body, so the log is the only place where its reason shows.
        if let Error::NoSuchKey(reason) = error {
            tracing::info!("{reason}");
        }
    })
}
