//! Each TLS mode against a real server, as an account with a password and no right to create tables.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::database::Database;
use super::{is_caught_up, sink};
use crate::support::{Shop, run, sale, wait_until};

const PASSWORD: &str = "p@ss/word";
const ACCOUNT: &str = "shop:p%40ss%2Fword";

/// `ca.crt` signs `server.crt`, which is for `localhost` only, and the client's `shop.crt`.
/// `other.crt` signs nothing, and `forger.crt` has the authority's name but not its key.
pub fn certificates() -> TempDir {
    let folder = TempDir::new().unwrap();
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    issue(folder.path(), "ca", "ca", "");
    issue(folder.path(), "other", "other", "");
    issue(folder.path(), "forger", "ca", "");
    issue(
        folder.path(),
        "server",
        "server",
        &format!("{leaf} -addext subjectAltName=DNS:localhost"),
    );
    issue(folder.path(), "shop", "shop", leaf);
    folder
}

fn openssl(folder: &Path, arguments: &str) {
    run(Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder));
}

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// Unless `options` say otherwise, openssl makes it self-signed and marks it as an authority.
fn issue(folder: &Path, file: &str, name: &str, options: &str) {
    let files = format!("-keyout {file}.key -out {file}.crt");
    openssl(folder, &format!("req -x509 {NEW_KEY} -subj /CN={name} {files} {options}"));
}

/// With no extensions, which makes it X.509 version 1 up to OpenSSL 3.1.
fn issue_v1(folder: &Path, file: &str, options: &str) {
    let request = format!("-subj /CN=localhost -keyout {file}.key -out {file}.csr");
    openssl(folder, &format!("req -new -newkey rsa:2048 -nodes {request}"));
    openssl(folder, &format!("x509 -req -in {file}.csr -out {file}.crt {options}"));
}

/// Restarts the database with the certificate `file`.
pub fn serve_tls(database: &mut Database, folder: &Path, file: &str) {
    let [cert, key, ca] = [format!("{file}.crt"), format!("{file}.key"), "ca.crt".into()]
        .map(|name| folder.join(name));
    match database {
        Database::Postgres(server) => {
            for (name, path) in [("server.crt", cert), ("server.key", key), ("ca.crt", ca)] {
                server.put_file(name, fs::read(path).unwrap());
            }
            // Each version of TLS signs its handshake in a way of its own.
            let newest = if file.ends_with("tls12") { "TLSv1.2" } else { "TLSv1.3" };
            let settings =
                format!("ssl = on\nssl_ca_file = 'ca.crt'\nssl_max_protocol_version = '{newest}'");
            server.put_file("postgresql.auto.conf", settings);
        }
        Database::MariaDb(server) => {
            let option = |(name, path): (&str, PathBuf)| format!("--ssl-{name}={}", path.display());
            server.options = [("cert", cert), ("key", key), ("ca", ca)].map(option).into();
        }
    }
    database.restart();
}

/// Starts a server for each `HOST?OPTIONS`. Its sink must deliver, or else log the given words.
fn try_each(database: &Database, shop: &Shop, certificates: &Path, cases: &[(&str, Option<&str>)]) {
    let url = database.url();
    let (scheme, port_and_name) =
        (url.split_once("://").unwrap().0, url.rsplit_once(':').unwrap().1);
    for (case, complaint) in cases {
        let (host, options) = case.split_once('?').unwrap();
        let options = options.replace("=./", &format!("={}/", certificates.display()));
        let url = match port_and_name.split_once('/').unwrap() {
            (port, name) if host.is_empty() => {
                format!("{scheme}://{ACCOUNT}@/{name}?port={port}&{options}")
            }
            _ => format!("{scheme}://{ACCOUNT}@{host}:{port_and_name}?{options}"),
        };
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
    server
        .put_file("pg_hba.conf", "host all postgres all trust\nhostssl all shop all scram-sha-256");
    serve_tls(&mut database, folder.path(), "server");
    let cases = [
        ("127.0.0.1?", None),
        ("127.0.0.1?sslmode=disable", Some("no encryption")),
        ("127.0.0.1?sslmode=require", None),
        ("127.0.0.1?sslmode=verify-ca&sslrootcert=./ca.crt", None),
        ("127.0.0.1?sslmode=verify-ca&sslrootcert=./other.crt", Some("UnknownIssuer")),
        ("127.0.0.1?sslmode=verify-full&sslrootcert=./ca.crt", Some("not valid for name")),
        ("localhost?sslmode=verify-full", Some("UnknownIssuer")),
        ("localhost?sslmode=verify-full&sslrootcert=./ca.crt", None),
        ("localhost?ssl=true&channel_binding=require", None),
        ("?hostaddr=127.0.0.1&sslmode=require", None),
    ];
    try_each(&database, &shop, folder.path(), &cases);

    let mut admit = |rule: &str, cases: &[(&str, Option<&str>)]| {
        let Database::Postgres(server) = &database else { unreachable!() };
        server.put_file("pg_hba.conf", format!("host all postgres all trust\n{rule}"));
        database.restart();
        try_each(&database, &shop, folder.path(), cases);
    };
    let cases = [
        ("localhost?sslmode=require", Some("client certificate")),
        ("localhost?sslcert=./shop.crt&sslkey=./shop.key", None),
        (
            "localhost?sslcert=./shop.crt&sslkey=./shop.key&sslmode=verify-ca&sslrootcert=./other.crt",
            Some("UnknownIssuer"),
        ),
    ];
    admit("hostssl all shop all cert", &cases);
    let cases = [
        ("localhost?sslmode=allow", None),
        ("localhost?sslmode=prefer", None),
        ("localhost?sslmode=prefer&sslrootcert=./other.crt", None),
        ("localhost?sslmode=require", Some("no pg_hba.conf entry")),
    ];
    admit("hostnossl all shop all scram-sha-256", &cases);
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
    serve_tls(&mut database, folder.path(), "server");
    let cases = [
        ("127.0.0.1?", None),
        ("127.0.0.1?ssl-mode=DISABLED", Some("Access denied")),
        ("127.0.0.1?ssl-mode=required", None),
        ("localhost?ssl-ca=./other.crt", Some("UnknownIssuer")),
        ("127.0.0.1?ssl-mode=VERIFY_CA&ssl-ca=./ca.crt", Some("not valid for name")),
        ("localhost?ssl-mode=VERIFY_IDENTITY", Some("UnknownIssuer")),
        ("localhost?ssl-mode=VERIFY_IDENTITY&ssl-ca=./ca.crt", None),
        ("localhost?ssl_ca=./ca.crt&charset=utf8mb4", None),
        ("localhost?useSSL=true&requireSSL=true", None),
        ("localhost?ssl=true&ssl-ca=./other.crt", Some("UnknownIssuer")),
        ("localhost?sslaccept=strict", Some("as ssl-ca")),
        (r#"localhost?ssl={"rejectUnauthorized":true}"#, Some("UnknownIssuer")),
    ];
    try_each(&database, &shop, folder.path(), &cases);

    database.session().run("ALTER USER shop REQUIRE X509");
    let cases = [
        ("localhost?", Some("Access denied")),
        ("localhost?ssl-cert=./shop.crt&ssl-key=./shop.key", None),
    ];
    try_each(&database, &shop, folder.path(), &cases);

    database.session().run("ALTER USER shop REQUIRE SSL");
    issue_v1(folder.path(), "v1", "-CA ca.crt -CAkey ca.key");
    issue(folder.path(), "own", "localhost", "");
    for (file, root, cause) in [("v1", "ca", "X.509 version 1"), ("own", "own", "CA:FALSE")] {
        serve_tls(&mut database, folder.path(), file);
        let verified = format!("localhost?ssl-ca=./{root}.crt");
        let cases = [(&*verified, Some(cause)), ("localhost?ssl-mode=REQUIRED", None)];
        try_each(&database, &shop, folder.path(), &cases);
    }
    assert_eq!(database.orders(), shop.export());
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn home_made_certificates_are_judged_as_psql_judges_them() {
    let (mut database, folder) = (Database::postgres(), certificates());
    let (folder, by_ca) = (folder.path(), "-CA ca.crt -CAkey ca.key");
    let leaf = format!("{by_ca} -addext basicConstraints=CA:FALSE");
    issue(folder, "own", "localhost", "");
    issue(folder, "marked", "localhost", by_ca);
    issue(folder, "common_name", "localhost", &leaf);
    issue(folder, "renamed", "localhost", &format!("{leaf} -addext subjectAltName=DNS:db.test"));
    issue(folder, "client", "localhost", &format!("{by_ca} -addext extendedKeyUsage=clientAuth"));
    issue(folder, "narrow", "narrow", "-addext nameConstraints=permitted;DNS:db.test");
    issue(folder, "middle", "middle", by_ca);
    issue_v1(folder, "own_v1", "-key own_v1.key");
    issue_v1(folder, "v1", by_ca);
    issue_v1(folder, "v1_tls12", by_ca);
    issue_v1(folder, "expired", &format!("{by_ca} -days -1"));
    issue_v1(folder, "far", "-CA middle.crt -CAkey middle.key");
    let chain = ["far.crt", "middle.crt"].map(|name| fs::read(folder.join(name)).unwrap());
    fs::write(folder.join("far.crt"), chain.concat()).unwrap();
    let by_narrow = "-CA narrow.crt -CAkey narrow.key -addext basicConstraints=CA:FALSE";
    issue(folder, "outside", "db.example", by_narrow);

    let (shop, port) = (Shop::new(""), database.port());
    // `audit` reads the journal with the sinks' connection code, and ends at once.
    let complaint = |url: &str| {
        shop.configure(&format!("journal.url = '{url}'"));
        String::from_utf8(shop.run(&["audit"]).stderr).unwrap()
    };
    shop.configure(&format!("journal.url = '{}'\n{}", database.url(), sale(1, "")));
    assert!(shop.serve().terminate().success());
    let url = |host: &str, mode: &str, root: &str| {
        let root = format!("&sslrootcert={}/{root}.crt", folder.display());
        let root = if root.ends_with("/.crt") { "" } else { &root };
        format!(
            "postgres://postgres@{host}:{port}/postgres?hostaddr=127.0.0.1&sslmode={mode}{root}"
        )
    };
    let psql_accepts = |url: &str| {
        let mut psql = Command::new("psql");
        psql.args([url, "-Xc", "SELECT 1"]).env("HOME", folder).output().unwrap().status.success()
    };

    let mut verdicts = [0, 0];
    for (file, root) in [
        ("own", "own"),
        ("own_v1", "own_v1"),
        ("v1", "ca"),
        ("v1_tls12", "ca"),
        ("marked", "ca"),
        ("common_name", "ca"),
        ("renamed", "ca"),
        ("client", "ca"),
        ("expired", "ca"),
        ("outside", "narrow"),
    ] {
        serve_tls(&mut database, folder, file);
        let host = if file == "outside" { "db.example" } else { "localhost" };
        let mut urls = vec![
            url(host, "require", ""),
            url(host, "require", "other"),
            url(host, "verify-ca", "forger"),
            url(host, "verify-full", root),
            url("wrong.test", "verify-full", root),
        ];
        // A constraint on names counts here only where the name does.
        urls.extend((file != "outside").then(|| url("wrong.test", "verify-ca", root)));
        for url in urls {
            let (complaint, accepted) = (complaint(&url), psql_accepts(&url));
            assert_eq!(!complaint.contains("certificate"), accepted, "{file}, {url}: {complaint}");
            assert_eq!(complaint.is_empty(), accepted, "{file}, {url}: {complaint}");
            verdicts[accepted as usize] += 1;
        }
    }
    assert_eq!(verdicts, [36, 23]);

    serve_tls(&mut database, folder, "far");
    assert!(psql_accepts(&url("localhost", "verify-full", "ca")));
    let error = complaint(&url("localhost", "verify-full", "ca"));
    assert!(error.contains("X.509 version 1") && error.contains("as sslrootcert"), "{error}");
    assert_eq!(complaint(&url("localhost", "verify-full", "middle")), "");
}
