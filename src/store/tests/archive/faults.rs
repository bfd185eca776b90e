//! A store that fails, loses an answer or stalls when it is told to.

use std::fmt;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Refuse,
    /// A write is carried out, and then fails.
    LoseAnswer,
    /// Until [`Faults::resume`].
    Stall,
    /// These two last until they are cleared.
    Away,
    IgnoreConditions,
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    /// With the number of requests that come before it.
    next: Mutex<Option<(Fault, usize)>>,
    pub has_stalled: Notify,
    pub resume: Notify,
}

impl Faults {
    pub fn set(&self, fault: Fault, after_requests: usize) {
        *self.next.lock() = Some((fault, after_requests));
    }

    pub fn clear(&self) {
        *self.next.lock() = None;
    }

    async fn meet(&self) -> Result<Option<Fault>> {
        let fault = {
            let mut next = self.next.lock();
            match &mut *next {
                Some((lasting @ (Fault::Away | Fault::IgnoreConditions), _)) => Some(*lasting),
                Some((_, left @ 1..)) => {
                    *left -= 1;
                    None
                }
                _ => next.take().map(|it| it.0),
            }
        };
        match fault {
            Some(Fault::Refuse | Fault::Away) => return Err(failure()),
            Some(Fault::Stall) => {
                self.has_stalled.notify_one();
                self.resume.notified().await;
            }
            _ => {}
        }
        Ok(fault)
    }
}

fn failure() -> object_store::Error {
    object_store::Error::Generic {
        store: "test",
        source: "the cable is out".into(),
    }
}

#[derive(Debug)]
pub(super) struct Faulty(pub Arc<InMemory>, pub Arc<Faults>);

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Faulty")
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        mut options: PutOptions,
    ) -> Result<PutResult> {
        let fault = self.1.meet().await?;
        if fault == Some(Fault::IgnoreConditions) {
            options.mode = PutMode::Overwrite;
        }
        let outcome = self.0.put_opts(path, payload, options).await;
        if fault == Some(Fault::LoseAnswer) {
            Err(failure())
        } else {
            outcome
        }
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.1.meet().await?;
        self.0.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let faults = Arc::clone(&self.1);
        let admitted = paths.and_then(move |path| {
            let faults = Arc::clone(&faults);
            async move { faults.meet().await.map(|_| path) }
        });
        self.0.delete_stream(admitted.boxed())
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (objects, faults, prefix) = (Arc::clone(&self.0), Arc::clone(&self.1), prefix.cloned());
        let listing = async move { faults.meet().await.map(|_| objects.list(prefix.as_ref())) };
        listing.try_flatten_stream().boxed()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        panic!("parts would outlive a gateway that is killed")
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}
