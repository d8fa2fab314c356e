//! `doorbuster demo`, and that `serve` has none of its shortcuts.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::support::{Client, Shop, sale, signal};
use crate::tab::Tab;

struct Demo {
    child: Child,
    tour: String,
}

impl Demo {
    fn start(countdown: &str) -> Self {
        let anywhere = Shop::new("");
        let mut command = anywhere.command(&["demo", "--countdown", countdown]);
        command.args(["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);
        command.env("DOORBUSTER_AUTH_SECRETS", crate::support::SECRET);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let tour = lines.take_while(|line| !line.starts_with("Ctrl-C")).collect::<Vec<_>>();
        Self { child, tour: tour.join("\n") }
    }

    /// The word that the demo printed after this text.
    fn printed(&self, before: &str) -> &str {
        let (_, rest) = self.tour.split_once(before).unwrap_or_else(|| panic!("{}", self.tour));
        rest.split_whitespace().next().unwrap().trim_matches('\'')
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        signal(self.child.id(), "INT");
        let _ = self.child.wait();
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_demo_goes_from_sign_in_to_paid_and_shows_it_on_the_dashboard() {
    let demo = Demo::start("2");
    let mut tab = Tab::at(&format!("{}&lang=zh", demo.printed("pretend money:")));
    let as_a_new_tab = |tab: &mut Tab| {
        tab.eval("sessionStorage.clear()");
        tab.reload();
    };
    tab.click("#leave");
    tab.enter("#sign-in input", "小明 <b>");
    tab.sees("#shopper", "小明 <b>");
    tab.sees("#language", "English");
    tab.click("[value=court-42]");
    assert!(tab.text("#terms").contains("件。下单后"), "Chinese has no space between sentences");
    tab.click("#buy");
    tab.click(".checkout");
    tab.sees("#goods", "Court Classic · EU 42 × 1");
    let checkout = tab.eval("location.href");
    as_a_new_tab(&mut tab);
    tab.click("#checkout button");
    tab.sees("#status h2", "付款成功");

    tab.go(checkout.as_str().unwrap());
    tab.sees("#settled", "This order is paid, so there is nothing to pay.");
    assert!(!tab.is_usable("#checkout button"));
    tab.eval("localStorage.clear()");
    as_a_new_tab(&mut tab);
    tab.enter("#sign-in input", "小明 <b>");
    tab.sees("#goods", "Court Classic · EU 42 × 1");
    tab.click("#back");
    tab.sees("#status h2", "付款成功");
    tab.go(demo.printed("dashboard:"));
    tab.sees("[data-key=court-42] td.paid", "1");
}

#[test]
#[ignore = "needs chromium"]
fn a_phone_buys_one_pair_of_each_shoe_and_enters_the_raffle() {
    let (demo, mut tab) = (Demo::start("0"), Tab::new());
    tab.use_phone(375, 667);
    tab.go(demo.printed("pretend money:"));
    tab.click("#leave");
    tab.enter("#sign-in input", "mia");
    for (shoe, name) in
        [("court", "Court Classic"), ("runner", "Tempo Runner"), ("high", "Arch High")]
    {
        tab.click(&format!("[value={shoe}]"));
        tab.sees("#buy", "Choose an option");
        tab.wait_for("document.querySelector('#gallery img').naturalWidth", 800);
        assert_eq!(tab.eval("document.querySelector('#items').children.length"), 12);
        tab.click(&format!("[value={shoe}-41]"));
        tab.click("#buy");
        tab.sees(".goods", &format!("{name}\nEU 41 × 1"));
        tab.sees(&format!("[data-key={shoe}] .note"), "Ordered");
        assert!(!tab.is_usable("#buy"));
    }
    tab.sees("#terms", "You have reached this sale’s limit of 3 per shopper.");
    assert_eq!(tab.eval("document.documentElement.scrollWidth"), 375);

    tab.go(demo.printed("rarest:"));
    tab.click("[value=gold-41]");
    tab.click("#buy");
    tab.sees_outcome("entered");
    tab.sees(".goods", "Arch High Gold\nEU 41 × 1");
}

#[test]
fn the_demo_lets_members_in_first_and_serves_its_pictures_to_the_preview_too() {
    let demo = Demo::start("15");
    let mut client = Client::connect(demo.printed("listening on http://").parse().unwrap());
    let sale = client.request("GET", "/v1/sales/sneakers", &[], "").expect(200);
    let stock =
        sale["items"].as_array().unwrap().iter().map(|item| item["stock"].as_u64().unwrap());
    assert_eq!(stock.sum::<u64>(), 10_000);
    let body = r#"{"user": "mia", "member": true}"#;
    let member = client.request("POST", "/v1/demo/sign-in", &[], body).expect(200);
    let bearer = format!("Bearer {}", member["token"].as_str().unwrap());
    let (path, body) = ("/v1/sales/sneakers/orders", r#"{"sku": "high-40"}"#);
    client.request("POST", path, &[("Authorization", &bearer)], body).expect(201);

    let admin = demo.printed("dashboard:").split('/').nth(2).unwrap().parse().unwrap();
    for mut client in [client, Client::connect(admin)] {
        let picture = client.request("GET", "/demo/court.svg", &[], "");
        assert_eq!(picture.header("content-type"), Some("image/svg+xml"));
    }
}

#[test]
fn the_demo_prints_a_purchase_that_works_and_leaves_nothing_behind() {
    let demo = Demo::start("0");
    let mut client = Client::connect(demo.printed("listening on http://").parse().unwrap());
    let mut post = |path: &str, token: &str, body: &str| {
        client.request("POST", path, &[("Authorization", &format!("Bearer {token}"))], body)
    };
    let (buy, token, body) =
        ("/v1/sales/sneakers/orders", demo.printed("Bearer"), demo.printed(" -d "));
    let pay = format!("/v1/demo/pay/{}", post(buy, token, body).id());
    let stranger = post("/v1/demo/sign-in", "", r#"{"user": "eve"}"#).expect(200);
    post(&pay, stranger["token"].as_str().unwrap(), "").expect_error(404, "not_found");
    assert_eq!(post(&pay, token, "").expect(200)["state"], "paid");
    // The secret in the environment is a real shop's, so the demo must not have taken it.
    post(buy, &crate::support::token("alice"), body).expect_error(401, "unauthorized");

    let config = std::path::PathBuf::from(demo.printed("--config"));
    assert!(config.exists());
    drop(demo);
    assert!(!config.parent().unwrap().exists());
}

#[test]
fn serve_has_none_of_the_demos_shortcuts() {
    let shop = Shop::new(&sale(1, ""));
    let server = shop.serve();
    let pay = format!("/v1/demo/pay/{}", server.buy("alice").id());
    for (method, path) in [
        ("GET", "/demo/"),
        ("GET", "/demo/court.svg"),
        ("POST", "/v1/demo/sign-in"),
        ("POST", &pay),
    ] {
        let body = if method == "POST" { r#"{"user": "alice"}"# } else { "" };
        server.as_shopper("alice", method, path, body).expect_error(404, "not_found");
        server.as_admin(method, path, body).expect_error(404, "not_found");
    }
    assert_eq!(server.counts(), [0, 1, 0]);
    assert!(Shop::new("is_demo = true").fails(&["check"]).contains("is_demo"));
}
