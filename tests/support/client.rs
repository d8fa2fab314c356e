//! An HTTP/1.1 client that sends exactly the bytes it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use serde_json::Value;
use socket2::{Domain, Socket, Type};

use super::{PATIENCE, Response};

pub struct Client {
    reader: BufReader<Wire>,
}

enum Wire {
    Tcp(TcpStream),
    Unix(UnixStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
}

impl Wire {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Tcp(stream) => stream.write_all(bytes),
            Self::Unix(stream) => stream.write_all(bytes),
            Self::Tls(stream) => stream.write_all(bytes).and_then(|()| stream.flush()),
        }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.read(buffer),
            Self::Unix(stream) => stream.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}

pub fn request_text(method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> String {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = body.len();
    format!(
        "{method} {path} HTTP/1.1\r\nHost: test\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
    )
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address).unwrap()
    }

    pub fn try_connect(address: SocketAddr) -> io::Result<Self> {
        Self::over(TcpStream::connect(address)?)
    }

    /// From the address 127.0.0.`host`.
    pub fn connect_from(host: u8, address: SocketAddr) -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, host], 0)).into()).unwrap();
        socket.connect(&address.into()).unwrap();
        Self::over(socket.into()).unwrap()
    }

    fn over(stream: TcpStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Self { reader: BufReader::new(Wire::Tcp(stream)) })
    }

    pub fn connect_unix(path: &Path) -> Self {
        let stream = UnixStream::connect(path).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { reader: BufReader::new(Wire::Unix(stream)) }
    }

    /// Speaks TLS from here on.
    pub fn secured(self, config: Arc<ClientConfig>) -> Self {
        let Wire::Tcp(stream) = self.reader.into_inner() else { panic!("not plain TCP") };
        let tls = ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
        Self { reader: BufReader::new(Wire::Tls(StreamOwned::new(tls, stream).into())) }
    }

    pub fn tls(&mut self) -> &mut ClientConnection {
        let Wire::Tls(stream) = self.reader.get_mut() else { panic!("not TLS") };
        &mut stream.conn
    }

    /// The socket, under any TLS.
    pub fn stream(&self) -> &TcpStream {
        match self.reader.get_ref() {
            Wire::Tcp(stream) => stream,
            Wire::Tls(stream) => &stream.sock,
            Wire::Unix(_) => panic!("not TCP"),
        }
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.reader.get_mut().send(bytes.as_ref()).unwrap();
    }

    pub fn request(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response {
        self.try_request(method, path, headers, body).unwrap()
    }

    pub fn try_request(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> io::Result<Response> {
        self.reader.get_mut().send(request_text(method, path, headers, body).as_bytes())?;
        if method == "HEAD" { self.try_read_head() } else { self.try_read() }
    }

    pub fn read(&mut self) -> Response {
        self.try_read().unwrap()
    }

    pub fn try_read(&mut self) -> io::Result<Response> {
        Response::read(&mut self.reader)
    }

    pub fn try_read_head(&mut self) -> io::Result<Response> {
        Response::read_head(&mut self.reader)
    }

    /// Waits for the next byte, and says whether a clean close came instead.
    pub fn is_closed(&mut self) -> bool {
        self.reader.fill_buf().unwrap().is_empty()
    }
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    /// The JSON of a reply that must have this status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        self.json()
    }

    #[track_caller]
    pub fn expect_error(&self, status: u16, code: &str) -> Value {
        let json = self.expect(status);
        assert_eq!(json["error"], code, "{json}");
        json
    }

    /// The id of the order in the reply.
    #[track_caller]
    pub fn id(&self) -> String {
        self.json()["id"].as_str().unwrap_or_else(|| panic!("no order: {}", self.text())).to_owned()
    }
}
