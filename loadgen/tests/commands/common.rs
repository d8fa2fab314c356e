//! A shop's folder and config, and the two binaries run against it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const LOADGEN: &str = env!("CARGO_BIN_EXE_doorbuster-loadgen");
pub const SECRET: &str = "a secret for these tests, and only for these";

/// Sale options that turn on every guard.
pub const GUARDS: &str = r#"
min_level = 3
signed = true
challenge = "5m"
challenge_url = "/challenge"
"#;

pub struct Shop {
    pub folder: TempDir,
}

impl Shop {
    /// The sale `drop`, open now, with these options and one item for each stock. `top` goes
    /// before the config's tables.
    pub fn new(top: &str, options: &str, stocks: &[u32]) -> Self {
        let item = |(n, stock)| format!("[[sale.item]]\nsku = \"size-{n}\"\nstock = {stock}\n");
        let items = String::from_iter(stocks.iter().enumerate().map(item));
        let config = format!(
            r#"
listen = "127.0.0.1:0"
workers = 2
pin_workers = false
{top}
[admin]
listen = "127.0.0.1:0"
token = "an admin token for these tests only"
[auth]
secrets = ["{SECRET}"]
audience = "shop"
[[sale]]
id = "drop"
starts_at = "2020-01-01T00:00:00Z"
ends_at = "2100-01-01T00:00:00Z"
{options}
{items}"#
        );
        let shop = Self { folder: TempDir::new().unwrap() };
        std::fs::write(shop.config(), config).unwrap();
        shop
    }

    pub fn config(&self) -> PathBuf {
        self.folder.path().join("doorbuster.toml")
    }

    /// `args` are split at spaces.
    pub fn loadgen(&self, args: &str) -> Command {
        let mut command = Command::new(LOADGEN);
        command.current_dir(self.folder.path()).args(args.split_whitespace());
        command
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: impl ToString) {
        std::fs::write(self.folder.path().join(name), text.to_string()).unwrap();
    }

    /// Runs one of the server's commands, and returns what it printed.
    pub fn doorbuster(&self, args: &str) -> String {
        let mut command = Command::new(server_binary());
        command.current_dir(self.folder.path()).args(args.split_whitespace());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn edit_config(&self, old: &str, new: &str) {
        let config = std::fs::read_to_string(self.config()).unwrap();
        assert!(config.contains(old));
        std::fs::write(self.config(), config.replace(old, new)).unwrap();
    }

    /// Expects exit 1 with nothing on stdout, and returns the message.
    pub fn refusal(&self, args: &str) -> String {
        let output = self.loadgen(args).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

pub fn server_binary() -> PathBuf {
    let path = Path::new(LOADGEN).with_file_name("doorbuster");
    assert!(path.is_file(), "these tests need the server: run `cargo test --workspace`");
    path
}

pub fn json(output: &Output, exit_code: i32) -> Value {
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(output.status.code(), Some(exit_code), "{stdout}\n{stderr}");
    serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("not JSON: {stdout}\n{stderr}"))
}
