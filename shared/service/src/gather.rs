//! Gathers a connection's writes. HTTP/2 flushes after each data frame, which is two system calls for every gRPC reply.
//! Here they go into a pipe, and a task sends all that is waiting in it at once, without waiting for more.

use std::future::{Ready, ready};
use std::io;

use axum_server::accept::Accept;
use tokio::io::{BufReader, DuplexStream, Join};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;
use tokio_util::task::TaskTracker;

const PIPE_BYTES: usize = 64 << 10;

/// Holds the sending tasks. Each ends once its connection is closed and its pipe is empty.
#[derive(Clone, Default)]
pub struct Gathering(pub TaskTracker);

impl<Service> Accept<TcpStream, Service> for Gathering {
    type Stream = Join<OwnedReadHalf, DuplexStream>;
    type Service = Service;
    type Future = Ready<io::Result<(Self::Stream, Service)>>;

    fn accept(&self, stream: TcpStream, service: Service) -> Self::Future {
        ready(stream.set_nodelay(true).map(|()| {
            let ((from_peer, mut to_peer), (inlet, outlet)) = (stream.into_split(), tokio::io::duplex(PIPE_BYTES));
            self.0.spawn(async move {
                tokio::io::copy_buf(&mut BufReader::with_capacity(PIPE_BYTES, outlet), &mut to_peer).await
            });
            (tokio::io::join(from_peer, inlet), service)
        }))
    }
}
