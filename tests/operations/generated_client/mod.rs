//! A client that openapi-generator makes from docs/openapi.yaml.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ADMIN_TOKEN, Shop, run, sale, shipped, token};

/// Where .ci/run installs requirements.txt.
const TOOLS: &str = "target/openapi-generator/bin";

/// Answers as a later version might: today's replies, with new states, codes and fields.
fn later_version() -> SocketAddr {
    let shop = Shop::new(&sale(1, ""));
    let server = shop.serve();
    let with_state = |mut reply: Value, state: &str| {
        (reply["state"], reply["new_field"]) = (state.into(), true.into());
        reply
    };
    let order = with_state(server.buy("ann").expect(201), "gift_wrapped");
    let sale = with_state(server.get("/v1/sales/drop").expect(200), "encore");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, body) = match &head[0] {
                line if line.starts_with("GET /v1/orders/") => ("200 OK", order.to_string()),
                line if line.starts_with("GET /v1/sales/") => ("200 OK", sale.to_string()),
                _ => ("409 Conflict", json!({ "error": "moon_is_full" }).to_string()),
            };
            let headers = "Content-Type: application/json\r\nConnection: close\r\nContent-Length";
            write!(client, "HTTP/1.1 {status}\r\n{headers}: {}\r\n\r\n{body}", body.len()).unwrap();
        }
    });
    address
}

#[test]
#[ignore = "needs java, and openapi-generator as .ci/run installs it"]
fn a_generated_client_buys_and_survives_states_and_codes_that_it_does_not_know() {
    let shop = Shop::new("");
    let tool = |name| {
        let mut command = Command::new(shipped(TOOLS).join(name));
        command.current_dir(shop.path()).env("PYTHONPATH", shop.path().join("client"));
        command
    };
    let generate = ["generate", "--generator-name", "python", "--output", "client", "--input-spec"];
    run(tool("openapi-generator-cli").args(generate).arg(shipped("docs/openapi.yaml")));

    let server = shop.serve();
    run(tool("python")
        .arg(shipped("tests/operations/generated_client/shop.py"))
        .args([server.public, server.admin, later_version()].map(|at| format!("http://{at}")))
        .args([&token("ann"), ADMIN_TOKEN]));
}
