//! Accepts connections on one socket and speaks HTTP/1.1 on them, within TLS if the listener has it.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use s3s::Body;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use super::limit::{ConnectionLimit, ConnectionPermit};
use super::router::Router;
use crate::store::FileSender;

const MAX_HEAD_BYTES: usize = 64 << 10;
/// What a connection reads ahead, and what it queues beyond the piece that it is sending.
const CONNECTION_BUFFER_BYTES: usize = 64 << 10;
/// The wait for a whole request head, and so also how long an idle connection is kept.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// A client that takes no data for this long is cut off, as it pins a buffer and perhaps an evicted file.
#[cfg(target_os = "linux")]
const STALL_TIMEOUT: Duration = Duration::from_secs(300);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The whole life of a connection past `max.connections`.
const OVERFLOW_TIMEOUT: Duration = Duration::from_secs(5);
/// Accepting fails when the process is out of file descriptors, which trying again at once would not mend.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves until `draining` fires and the requests in hand have ended.
pub(super) async fn serve(
    socket: TcpListener,
    limit: ConnectionLimit,
    endpoint: Arc<Endpoint>,
    router: Arc<Router>,
    draining: CancellationToken,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = draining.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept() => match accepted {
                Ok((stream, peer)) => {
                    let Some(permit) = limit.take() else { continue };
                    let (endpoint, router) = (Arc::clone(&endpoint), Arc::clone(&router));
                    connections.spawn(Connection { permit, peer, endpoint, router, draining: draining.clone() }.serve(stream));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

struct Connection {
    permit: ConnectionPermit,
    peer: SocketAddr,
    endpoint: Arc<Endpoint>,
    router: Arc<Router>,
    draining: CancellationToken,
}

impl Connection {
    async fn serve(self, stream: TcpStream) {
        let _open = self.router.metrics.count_connection();
        tokio::select! {
            () = self.greet(stream) => {}
            () = tokio::time::sleep(OVERFLOW_TIMEOUT), if self.permit.is_overflow => {}
        }
    }

    async fn greet(&self, stream: TcpStream) {
        // A response's head and body are separate writes, and Nagle's algorithm would delay the second. Setting an
        // option fails only on a dead socket, so errors are ignored.
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(STALL_TIMEOUT));
        let Some(tls) = self.endpoint.tls() else {
            #[cfg(target_os = "linux")]
            let (stream, sender) = super::socket::PlainSocket::new(stream);
            #[cfg(not(target_os = "linux"))]
            let sender = None;
            return self.converse(stream, sender.into()).await;
        };
        // The future is boxed, so that plain connections do not take the memory of a TLS session.
        let secured = async {
            match tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                Ok(Ok(stream)) => self.converse(stream, None).await,
                Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
                Err(_) => tracing::debug!("a TLS handshake took too long"),
            }
        };
        Box::pin(secured).await;
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        sender: Option<FileSender>,
    ) {
        let answer = |mut request: Request<_>| {
            if let Some(sender) = &sender {
                request.extensions_mut().insert(sender.clone());
            }
            self.answer(request)
        };
        // The future is boxed, so that an idle connection does not take the memory of a request.
        let service = service_fn(|request| answer(request).map(Ok::<_, Infallible>).boxed());
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_TIMEOUT)
                .max_header_size(MAX_HEAD_BYTES)
                .max_buf_size(CONNECTION_BUFFER_BYTES)
                .writev(true)
                .keep_alive(!self.permit.is_overflow)
                .serve_connection(TokioIo::new(stream), service)
        );
        let ended = match self.draining.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "a connection ended early");
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        match self.permit.is_overflow {
            true => self.router.turn_away(&self.endpoint),
            false => self.router.answer(&self.endpoint, self.peer, request).await,
        }
    }
}
