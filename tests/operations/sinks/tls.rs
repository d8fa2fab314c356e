//! Each TLS mode against a real server, as an account with a password and no right to create tables.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::database::Database;
use super::{is_caught_up, sink};
use crate::support::{Shop, run, sale, wait_until};

const PASSWORD: &str = "p@ss/word";
const ACCOUNT: &str = "shop:p%40ss%2Fword";

/// `ca.crt` signs `server.crt`, which is for `localhost` only. `other.crt` signs nothing.
fn certificates() -> TempDir {
    let folder = TempDir::new().unwrap();
    let for_localhost = "-CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost \
        -addext basicConstraints=CA:FALSE";
    for (name, options) in [("ca", ""), ("other", ""), ("server", for_localhost)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {options}"
        );
        run(Command::new("openssl").args(arguments.split_whitespace()).current_dir(&folder));
    }
    folder
}

/// Starts a server for each `HOST?OPTIONS`. Its sink must deliver, or else log the given words.
fn try_each(database: &Database, shop: &Shop, certificates: &Path, cases: &[(&str, Option<&str>)]) {
    let url = database.url();
    let (scheme, port_and_name) =
        (url.split_once("://").unwrap().0, url.rsplit_once(':').unwrap().1);
    for (case, complaint) in cases {
        let (host, options) = case.split_once('?').unwrap();
        let options = options.replace("=./", &format!("={}/", certificates.display()));
        let url = format!("{scheme}://{ACCOUNT}@{host}:{port_and_name}?{options}");
        shop.configure(&(sale(99, "") + &sink(&url)));
        fs::write(shop.path().join("server.log"), "").unwrap();
        let server = shop.serve();
        server.buy(case);
        wait_until(case, || is_caught_up(&server) || server.log().contains("a sink is failing"));
        let log = server.log();
        assert_eq!(is_caught_up(&server), complaint.is_none(), "{case}: {log}");
        assert!(
            log.contains(complaint.unwrap_or_default()) && !log.contains("p%40ss"),
            "{case}: {log}"
        );
    }
}

fn shop_with_tables(database: &Database) -> Shop {
    let shop = Shop::new(&(sale(99, "") + &sink(&database.url())));
    let server = shop.serve();
    wait_until("the tables exist", || is_caught_up(&server));
    shop
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn postgres_checks_as_much_as_sslmode_asks() {
    let (mut database, folder) = (Database::postgres(), certificates());
    let shop = shop_with_tables(&database);
    database.session().run(&format!(
        "CREATE USER shop PASSWORD '{PASSWORD}';
         GRANT SELECT, INSERT, UPDATE ON doorbuster_orders, doorbuster_stock, doorbuster_cursor TO shop"
    ));
    let cases = [("127.0.0.1?", None), ("127.0.0.1?sslmode=require", Some("does not support TLS"))];
    try_each(&database, &shop, folder.path(), &cases);

    let Database::Postgres(server) = &database else { unreachable!() };
    for file in ["server.crt", "server.key"] {
        server.put_file(file, fs::read(folder.path().join(file)).unwrap());
    }
    server.put_file("postgresql.auto.conf", "ssl = on");
    server
        .put_file("pg_hba.conf", "host all postgres all trust\nhostssl all shop all scram-sha-256");
    database.restart();
    let cases = [
        ("127.0.0.1?", None),
        ("127.0.0.1?sslmode=disable", Some("no encryption")),
        ("127.0.0.1?sslmode=require", None),
        ("127.0.0.1?sslmode=verify-ca&sslrootcert=./ca.crt", None),
        ("127.0.0.1?sslmode=verify-ca&sslrootcert=./other.crt", Some("UnknownIssuer")),
        ("127.0.0.1?sslmode=verify-full&sslrootcert=./ca.crt", Some("not valid for name")),
        ("localhost?sslmode=verify-full", Some("UnknownIssuer")),
        ("localhost?sslmode=verify-full&sslrootcert=./ca.crt", None),
    ];
    try_each(&database, &shop, folder.path(), &cases);
    assert_eq!(database.orders(), shop.export());
}

#[test]
#[ignore = "needs MariaDB and openssl"]
fn mariadb_checks_as_much_as_ssl_mode_asks() {
    let (mut database, folder) = (Database::mariadb(), certificates());
    let (shop, mut root) = (shop_with_tables(&database), database.session());
    // MariaDB starts out letting anybody do anything in `test`.
    root.run("DELETE FROM mysql.db; FLUSH PRIVILEGES");
    root.run(&format!("CREATE USER shop IDENTIFIED BY '{PASSWORD}'"));
    root.run("GRANT SELECT, INSERT, UPDATE ON test.* TO shop");
    let cases = [("127.0.0.1?", None), ("127.0.0.1?ssl-mode=REQUIRED", Some("secure connection"))];
    try_each(&database, &shop, folder.path(), &cases);

    root.run("ALTER USER shop REQUIRE SSL");
    let Database::MariaDb(server) = &mut database else { unreachable!() };
    let place = folder.path().display();
    server.options =
        vec![format!("--ssl-cert={place}/server.crt"), format!("--ssl-key={place}/server.key")];
    database.restart();
    let cases = [
        ("127.0.0.1?", None),
        ("127.0.0.1?ssl-mode=DISABLED", Some("Access denied")),
        ("127.0.0.1?ssl-mode=required", None),
        ("localhost?ssl-ca=./other.crt", Some("UnknownIssuer")),
        ("127.0.0.1?ssl-mode=VERIFY_CA&ssl-ca=./ca.crt", Some("not valid for name")),
        ("localhost?ssl-mode=VERIFY_IDENTITY", Some("UnknownIssuer")),
        ("localhost?ssl-mode=VERIFY_IDENTITY&ssl-ca=./ca.crt", None),
    ];
    try_each(&database, &shop, folder.path(), &cases);
    assert_eq!(database.orders(), shop.export());
}
