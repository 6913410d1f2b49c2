//! The network between the operator and an API server: it can be long, be cut, or go silent.
//!
//! It passes bytes on, so TLS and HTTP/2 run from end to end.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::api_server::{ApiServer, User};
use super::kube::text;
use super::wait::block_on;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    Open,
    /// Nothing passes, and nothing is closed. What was sent arrives once it is open again.
    Silent,
    /// Every connection is closed, and so is each new one.
    Cut,
}

/// It lasts as long as the process.
pub struct Wire {
    pub address: SocketAddr,
    line: watch::Sender<Line>,
    accepted: Arc<AtomicUsize>,
}

impl Wire {
    /// `distance` is the time of a round trip. Connecting takes one too.
    pub fn to(server: &ApiServer, distance: Duration) -> Self {
        Self::to_address(server.address(), distance)
    }

    pub fn to_address(server: SocketAddr, distance: Duration) -> Self {
        block_on(async {
            let socket = TcpSocket::new_v4().expect("a socket");
            socket
                .bind((Ipv4Addr::LOCALHOST, 0).into())
                .expect("a port");
            let listener = socket.listen(4096).expect("a listener");
            let wire = Self {
                address: listener.local_addr().expect("an address"),
                line: watch::Sender::new(Line::Open),
                accepted: Arc::default(),
            };
            let (line, accepted) = (wire.line.clone(), wire.accepted.clone());
            tokio::spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    accepted.fetch_add(1, Relaxed);
                    tokio::spawn(carry(client, server, distance, line.subscribe()));
                }
            });
            wire
        })
    }

    /// A kubeconfig that reaches the server this way.
    pub fn kubeconfig(&self, server: &ApiServer) -> Value {
        kubeconfig_at(self.address, server)
    }

    /// The same, with the wire as an HTTP proxy.
    pub fn proxied_kubeconfig(&self, server: &ApiServer) -> Value {
        let mut kubeconfig = server.kubeconfig(User::Operator);
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["server"] = text(&cluster["server"])
            .replace("127.0.0.1", super::socks::HOST)
            .into();
        cluster["tls-server-name"] = "127.0.0.1".into();
        cluster["proxy-url"] = format!("http://{}", self.address).into();
        kubeconfig
    }

    pub fn set(&self, line: Line) {
        self.line.send_replace(line);
    }

    /// How many connections there have been.
    pub fn accepted(&self) -> usize {
        self.accepted.load(Relaxed)
    }

    /// How many there are.
    pub fn connections(&self) -> usize {
        self.line.receiver_count() / 3
    }
}

/// A kubeconfig for the server, at the address of a wire.
pub fn kubeconfig_at(address: SocketAddr, server: &ApiServer) -> Value {
    let mut kubeconfig = server.kubeconfig(User::Operator);
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{address}").into();
    kubeconfig
}

async fn carry(
    mut client: TcpStream,
    server: SocketAddr,
    distance: Duration,
    mut line: watch::Receiver<Line>,
) -> io::Result<()> {
    let (out, back) = (line.clone(), line.clone());
    let both_ways = async {
        sleep(distance).await;
        answer_connect(&mut client).await?;
        let server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) =
            (client.into_split(), server.into_split());
        tokio::select! {
            end = delay(from_client, to_server, distance / 2, out) => end,
            end = delay(from_server, to_client, distance / 2, back) => end,
        }
    };
    tokio::select! {
        end = both_ways => end,
        _ = line.wait_for(|line| *line == Line::Cut) => Ok(()),
    }
}

/// Agrees to a `CONNECT`, whatever it names. TLS does not begin with that letter.
async fn answer_connect(client: &mut TcpStream) -> io::Result<()> {
    let mut first = [0];
    client.peek(&mut first).await?;
    if first != *b"C" {
        return Ok(());
    }
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await
}

async fn delay(
    from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    time: Duration,
    mut line: watch::Receiver<Line>,
) -> io::Result<()> {
    let (sender, mut under_way) = mpsc::unbounded_channel();
    let read = async move {
        loop {
            // An idle connection holds no buffer.
            from.readable().await?;
            let mut bytes = Vec::with_capacity(64 << 10);
            match from.try_read_buf(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(1..) => drop(sender.send((Instant::now() + time, bytes.as_slice().to_vec()))),
                _ => return Ok(()),
            }
        }
    };
    let write = async {
        while let Some((due, bytes)) = under_way.recv().await {
            sleep_until(due).await;
            drop(line.wait_for(|line| *line == Line::Open).await);
            to.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}
