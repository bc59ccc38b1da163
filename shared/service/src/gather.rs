//! Gathers a connection's writes. HTTP/2 flushes after each data frame, which is two system calls for every gRPC message.
//! Here they go into a pipe, and a task sends all that is waiting in it at once, without waiting for more.

use std::future::{Ready, ready};
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum_server::accept::Accept;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream, Join};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;
use tokio_util::task::TaskTracker;
use tonic::transport::{Channel, Endpoint};

const PIPE_BYTES: usize = 64 << 10;

/// A peer that takes nothing for this long is given up. It could otherwise keep a closed connection's socket open.
const STALL: Duration = Duration::from_secs(120);

type Gathered = Join<OwnedReadHalf, DuplexStream>;

/// Holds the sending tasks. Each ends once its connection is closed and its pipe is empty.
#[derive(Clone, Default)]
pub struct Gathering(pub TaskTracker);

impl Gathering {
    fn gather(&self, stream: TcpStream) -> io::Result<Gathered> {
        stream.set_nodelay(true)?;
        let ((from_peer, to_peer), (inlet, outlet)) = (stream.into_split(), tokio::io::duplex(PIPE_BYTES));
        self.0.spawn(send(BufReader::with_capacity(PIPE_BYTES, outlet), to_peer, STALL));
        Ok(tokio::io::join(from_peer, inlet))
    }
}

impl<Service> Accept<TcpStream, Service> for Gathering {
    type Stream = Gathered;
    type Service = Service;
    type Future = Ready<io::Result<(Gathered, Service)>>;

    fn accept(&self, stream: TcpStream, service: Service) -> Self::Future {
        ready(self.gather(stream).map(|stream| (stream, service)))
    }
}

/// A channel to this address whose writes are gathered. It connects at its first call, and again after it breaks.
pub fn channel(endpoint: &Endpoint, address: SocketAddr) -> Channel {
    let connect =
        move |_| async move { Gathering::default().gather(TcpStream::connect(address).await?).map(TokioIo::new) };
    endpoint.connect_with_connector_lazy(tower::service_fn(connect))
}

async fn send(
    mut pipe: BufReader<DuplexStream>,
    mut to_peer: impl AsyncWrite + Unpin,
    stall: Duration,
) -> io::Result<()> {
    while let waiting @ [_, ..] = pipe.fill_buf().await? {
        let sent = tokio::time::timeout(stall, to_peer.write(waiting)).await??;
        pipe.consume(sent);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_peer_that_stops_reading_is_given_up() {
        let ((mut inlet, outlet), (to_peer, _peer)) = (tokio::io::duplex(100), tokio::io::duplex(10));
        inlet.write_all(&[0; 50]).await.unwrap();
        let ended = send(BufReader::new(outlet), to_peer, Duration::from_millis(10)).await;
        assert_eq!(ended.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
