//! A SOCKS5 proxy on loopback that asks for a login, and knows one name.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;

/// The only host that it connects to, which is loopback. No other resolver knows it.
pub const HOST: &str = "workload.invalid";

/// Starts a proxy that lasts as long as the process.
pub fn start(user: &'static str, password: &'static str) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port");
    let address = listener.local_addr().expect("an address");
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || serve(client, [user, password]));
        }
    });
    address
}

fn serve(mut client: TcpStream, login: [&str; 2]) -> io::Result<()> {
    const WITH_PASSWORD: u8 = 2;
    take(&mut client, 1)?;
    if !counted(&mut client)?.contains(&WITH_PASSWORD) {
        return client.write_all(&[5, 0xff]);
    }
    client.write_all(&[5, WITH_PASSWORD])?;
    take(&mut client, 1)?;
    if [counted(&mut client)?, counted(&mut client)?] != login.map(str::as_bytes) {
        return client.write_all(&[1, 1]);
    }
    client.write_all(&[1, 0])?;
    // To connect, by name.
    if take(&mut client, 4)? != [5, 1, 0, 3] || counted(&mut client)? != HOST.as_bytes() {
        return Ok(());
    }
    let port = take(&mut client, 2)?;
    let mut server =
        TcpStream::connect((Ipv4Addr::LOCALHOST, u16::from_be_bytes([port[0], port[1]])))?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut server, &mut client).map(drop)
}

fn take(stream: &mut TcpStream, count: u8) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count.into()];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

/// Bytes that follow their count.
fn counted(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let count = take(stream, 1)?[0];
    take(stream, count)
}
