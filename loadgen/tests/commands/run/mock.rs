//! Small servers that answer as a test tells them to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::common::Shop;

pub const CREATED: &str = "HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}";

/// Answers each request with `answer(its head)`, one at a time over all connections. An empty
/// answer hangs up.
pub fn serve(answer: impl FnMut(&str) -> &'static str + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = Arc::new(Mutex::new(answer));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            stream.set_nodelay(true).unwrap();
            std::thread::spawn(move || {
                let (mut reader, mut head) = (BufReader::new(&stream), String::new());
                while reader.read_line(&mut head).is_ok_and(|length| length > 0) {
                    if head.ends_with("\r\n\r\n") {
                        let reply = answer.lock().unwrap()(&std::mem::take(&mut head));
                        // Small pieces make the client put replies together.
                        let mut pieces = reply.as_bytes().chunks(20);
                        let sent = pieces.try_for_each(|piece| (&stream).write_all(piece));
                        if reply.is_empty() || sent.is_err() {
                            return;
                        }
                    }
                }
            });
        }
    });
    url
}

pub fn run(url: &str, args: &str, exit_code: i32) -> Value {
    super::run(&Shop::new("", "", &[1]), url, &format!("--no-preflight {args}"), exit_code)
}

/// A proxy to `upstream` that carries one request on each connection, as nginx does with
/// `keepalive_timeout 0`.
pub fn closing_proxy(upstream: &str) -> String {
    let upstream = upstream.strip_prefix("http://").unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let carry = |client: TcpStream, upstream: String| {
        let (mut reader, mut head) = (BufReader::new(&client), String::new());
        while reader.read_line(&mut head)? > 2 {}
        let Some((line, headers)) = head.split_once("\r\n") else { return Ok(0) };
        let length = headers.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let mut request = format!("{line}\r\nConnection: close\r\n{headers}");
        reader.take(length.map_or(0, |text| text.parse().unwrap())).read_to_string(&mut request)?;
        let mut server = TcpStream::connect(upstream)?;
        server.write_all(request.as_bytes())?;
        io::copy(&mut server, &mut &client)
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let upstream = upstream.clone();
            std::thread::spawn(move || carry(client, upstream));
        }
    });
    url
}
