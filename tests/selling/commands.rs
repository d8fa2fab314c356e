//! The commands that need no running server.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::steps::{assert_mentions, open};
use crate::support::{Shop, sale};

#[test]
fn init_writes_a_private_config_that_sells_and_never_overwrites() {
    let shop = Shop::new("");
    assert_mentions(&shop.fails(&["init"]), &["already exists"]);
    fs::remove_file(shop.config_path()).unwrap();
    assert_mentions(&shop.fails(&["check"]), &["doorbuster init"]);
    shop.succeeds(&["init"]);
    shop.succeeds(&["init", "--config", "second.toml"]);
    assert_eq!(shop.config_path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let load = |name| doorbuster::Config::load(&shop.path().join(name)).unwrap().auth.secrets;
    assert_ne!(load("doorbuster.toml")[0].expose(), load("second.toml")[0].expose());
    // Java's jjwt signs with HS384 or HS512 from 48 bytes on. 43 of base64 hold 256 bits.
    assert!((43..48).contains(&load("doorbuster.toml")[0].expose().len()));

    let text = fs::read_to_string(shop.config_path()).unwrap();
    let text =
        text.replace(":8080", ":0").replace(":8081", ":0").replace("\"sneakers\"", "\"drop\"");
    fs::write(shop.config_path(), text).unwrap();
    shop.serve().buy_bearing(shop.succeeds(&["token", "--user", "ann"]).trim()).expect(201);
}

#[test]
fn bad_usage_exits_with_2() {
    let shop = Shop::new("");
    for arguments in
        [&["sell"][..], &["token"], &["token", "--user", ""], &["export", "--format", "xls"]]
    {
        let output = shop.run(arguments);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{arguments:?}");
    }
}

#[test]
fn export_and_audit_say_when_there_is_nothing_to_read() {
    let shop = Shop::new(&sale(1, ""));
    assert_mentions(&shop.fails(&["export"]), &["no journal"]);
    assert_mentions(&shop.fails(&["audit"]), &["no journal"]);
    drop(shop.serve());
    assert_mentions(&shop.fails(&["export", "--sale", "other"]), &["no sale"]);
    assert_mentions(&shop.fails(&["export-draw", "--sale", "drop"]), &["no draw"]);
}

#[test]
fn audit_sums_up_each_sale() {
    let (shop, server) = open(&sale(5, ""));
    server.pay(&server.buy("ann").id(), "p").expect(200);
    server.cancel("bo", &server.buy("bo").id()).expect(200);
    server.buy("cy").expect(201);
    let summary =
        ["stock 5 = 3 available + 1 held + 1 paid", "3 in all, 1 cancelled, 1 held, 1 paid"];
    assert_mentions(&shop.succeeds(&["audit"]), &summary);
}

#[test]
fn csv_keeps_text_as_text_and_jsonl_keeps_it_exact() {
    let plain = ["ann", "42", "安娜", "a,\"b\"\nc", "7f3a-11", "ann@shop.example"];
    let names = ["p1", "1a", "e5", "may", "mary1", "eu-42", "pay_123", "mar_1", "jan123456", "#a"];
    let plain = [&plain[..], &names].concat();
    let marked = [
        "=1+1",
        "+86",
        "-2",
        "@SUM(A1)",
        " =1",
        "\t=1",
        "\r=1",
        "＝1",
        "'quoted",
        "007",
        "1e5",
        "12345678901234567890",
        "10-12",
        "3/4",
        "12:30",
        "50%",
        ".5",
        "$5",
        "1,000",
        "TRUE",
        " false ",
        "1-2",
        "SEPT2",
        "march1",
        "1-Mar",
        "2DEC2020",
        "Oct 4, 2027 10:00 PM",
        "2027-01-15T10:00:00",
        "1月2日",
        "9am",
        "1:30 p",
        "1E5%",
        "$1,000e3",
        "１２３",
        "#N/A",
        "#DIV/0!",
    ];
    let (shop, server) = open(&sale(99, ""));
    for text in plain.iter().chain(&marked) {
        server.pay(&server.buy(text).id(), text).expect(200);
    }
    let csv = shop.succeeds(&["export", "--format", "csv"]);
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let header = reader.headers().unwrap().clone();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let cells = plain.iter().map(|&text| text.to_owned());
    let cells: Vec<_> = cells.chain(marked.map(|text| format!("'{text}"))).collect();
    for name in ["user", "payment_id"] {
        let column = header.iter().position(|found| found == name).unwrap();
        assert_eq!(rows.iter().map(|row| &row[column]).collect::<Vec<_>>(), cells);
        let exact: Vec<_> = shop.export().iter().map(|order| order[name].clone()).collect();
        assert_eq!(exact, [&plain[..], &marked].concat());
    }
}

#[test]
fn csv_keeps_a_sales_id_and_a_sku_as_text() {
    let (shop, server) = open(&sale(1, "").replace("'drop'", "'DEC1'").replace("'a'", "'SEPT2'"));
    server.as_shopper("ann", "POST", "/v1/sales/DEC1/orders", "").expect(201);
    assert_mentions(&shop.succeeds(&["export"]), &[",'DEC1,'SEPT2,ann,"]);
}
