//! A TCP proxy in front of PostgreSQL. It reads the server's messages, so that it can lose chosen ones.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;

const COMMAND_COMPLETE: u8 = b'C';
const DATA_ROW: u8 = b'D';
const NOTIFICATION: u8 = b'A';

pub struct Proxy {
    pub port: u16,
    controls: Arc<Controls>,
}

struct Controls {
    /// Reaches the connections that are open when it is sent.
    endings: broadcast::Sender<Ending>,
    commit_replies: Loss,
    notifications: Loss,
}

#[derive(Clone, Copy)]
enum Ending {
    Cut,
    Silence,
}

/// A kind of message that can be lost.
#[derive(Default)]
pub struct Loss {
    on: AtomicBool,
    lost: AtomicUsize,
}

impl Proxy {
    pub async fn start(server_port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (endings, commit_replies, notifications) = (broadcast::channel(1).0, Loss::default(), Loss::default());
        let controls = Arc::new(Controls { endings, commit_replies, notifications });
        let proxy = Self { port: listener.local_addr()?.port(), controls: controls.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server_port, controls.clone()));
            }
        });
        Ok(proxy)
    }

    /// Closes every connection, and returns how many there were.
    pub fn cut(&self) -> usize {
        self.controls.endings.send(Ending::Cut).unwrap_or(0)
    }

    /// Closes every connection on the server's side only, and returns how many there were.
    pub fn silence(&self) -> usize {
        self.controls.endings.send(Ending::Silence).unwrap_or(0)
    }

    pub fn commit_replies(&self) -> &Loss {
        &self.controls.commit_replies
    }

    pub fn notifications(&self) -> &Loss {
        &self.controls.notifications
    }
}

impl Loss {
    /// Loses these messages for a spell, which on a slow machine is drawn out until one has come. Says whether any did.
    pub async fn lose_during(&self, spell: impl Future<Output = ()>) -> bool {
        self.lost.store(0, SeqCst);
        self.on.store(true, SeqCst);
        spell.await;
        for _ in (0..200).take_while(|_| self.lost.load(SeqCst) == 0) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.on.store(false, SeqCst);
        self.lost.load(SeqCst) > 0
    }

    fn takes_one(&self) -> bool {
        let on = self.on.load(SeqCst);
        self.lost.fetch_add(usize::from(on), SeqCst);
        on
    }
}

async fn relay(mut client: TcpStream, server_port: u16, controls: Arc<Controls>) -> io::Result<()> {
    let mut endings = controls.endings.subscribe();
    let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, to_client), (from_server, mut to_server)) = (client.split(), server.split());
    let ending = tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_server) => Ending::Cut,
        _ = pass_messages(from_server, to_client, &controls) => Ending::Cut,
        ending = endings.recv() => ending.unwrap_or(Ending::Cut),
    };
    drop((server, endings));
    if let Ending::Silence = ending {
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
    }
    Ok(())
}

/// A message is a byte for its type, a length that counts itself, and a body.
async fn pass_messages(server: ReadHalf<'_>, mut client: WriteHalf<'_>, controls: &Controls) -> io::Result<()> {
    let (mut server, mut passed) = (BufReader::new(server), Vec::new());
    loop {
        let (kind, length) = (server.read_u8().await?, server.read_u32().await?);
        let mut body = vec![0; length.saturating_sub(4) as usize];
        server.read_exact(&mut body).await?;
        match kind {
            COMMAND_COMPLETE if body == b"COMMIT\0" && controls.commit_replies.takes_one() => return Ok(()),
            // The reply of the procedure that commits cases. It is flushed only once its transaction has ended.
            DATA_ROW if body.ends_with(b"\x09committed") && controls.commit_replies.takes_one() => return Ok(()),
            NOTIFICATION if controls.notifications.takes_one() => {}
            _ => passed.extend([&[kind][..], &length.to_be_bytes(), &body].concat()),
        }
        if server.buffer().is_empty() {
            client.write_all(&std::mem::take(&mut passed)).await?;
        }
    }
}
