//! Against `doorbuster serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::run;
use crate::common::{GUARDS, Shop, server_binary};

struct Server {
    child: Child,
    url: String,
}

impl Server {
    fn start(shop: &Shop) -> Self {
        let mut command = Command::new(server_binary());
        command
            .arg("serve")
            .current_dir(shop.folder.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url: line.strip_prefix("listening on ").unwrap().to_owned() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn a_crowd_buys_exactly_the_stock_and_gets_every_kind_of_report() {
    let shop = Shop::new("", "waitlist = 5", &[30, 20]);
    let server = Server::start(&shop);
    let args = "--requests 2000 -c 8 --pipeline 4 --timeout 30s --html out.html --hgrm out.hgrm";
    let report = run(&shop, &server.url, args, 0);
    let counts = ["created", "waiting", "sold_out"].map(|name| &report["outcomes"][name]["count"]);
    assert_eq!(counts, [50, 10, 1940]);
    assert!(report["cpu_seconds"].as_f64().unwrap() > 0.0);

    let read = |name| std::fs::read_to_string(shop.folder.path().join(name)).unwrap();
    let html = read("out.html");
    assert_eq!(html.matches("<svg").count(), 2);
    assert!(html.contains("sold_out</td><td>1,940<") && html.contains("Closed loop"));
    let hgrm = read("out.hgrm");
    let last = Vec::from_iter(hgrm.lines().rev().nth(2).unwrap().split_whitespace());
    assert_eq!(last[0].parse().ok(), report["latency_ms"]["max"].as_f64());
    assert_eq!(last[1..], ["1.000000000000", "2000"]);
}

#[test]
fn good_shoppers_pass_every_guard_and_bad_tokens_do_not() {
    let limit = r#"rate_limit = [{ by = "user", requests = 50, per = "10s" }]"#;
    let shop = Shop::new(limit, GUARDS, &[5000]);
    let server = Server::start(&shop);
    for mode in ["--pipeline 3", "--new-connections"] {
        let args =
            format!("--requests 1000 -c 4 --repeats 25% --bad-tokens 20% --timeout 30s {mode}");
        let report = run(&shop, &server.url, &args, 0);
        let outcomes = report["outcomes"].as_object().unwrap();
        assert_eq!(Vec::from_iter(outcomes.keys()), ["created", "repeat", "unauthorized"]);
        for (name, expected) in [("created", 600), ("repeat", 200), ("unauthorized", 200)] {
            assert!(outcomes[name]["count"].as_u64().unwrap().abs_diff(expected) < 90, "{report}");
        }
    }
}

#[test]
fn a_wrong_sale_item_or_secret_is_named_before_any_load() {
    let shop = Shop::new("", "", &[1]);
    let server = Server::start(&shop);
    let refusal = |args| shop.refusal(&format!("run --url {} {args}", server.url));
    assert!(refusal("--sale other").contains("has no sale \"other\""));
    assert!(refusal("--sale drop --sku hat").contains("has no item \"hat\""));
    assert!(refusal("--sale drop --html no/such/folder").contains("cannot write no/such/folder"));
    shop.edit_config("a secret for", "another secret for");
    assert!(refusal("--sale drop").contains("auth secret"));
    shop.edit_config("another secret for", "a secret for");
    assert_eq!(run(&shop, &server.url, "--requests 1", 0)["outcomes"]["created"]["count"], 1);
}
