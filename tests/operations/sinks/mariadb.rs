//! A real MariaDB on loopback, in a temporary folder.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::support::{free_port, run, server_program, wait_until};

pub struct MariaDb {
    pub port: u16,
    /// Further options for the next start.
    pub options: Vec<String>,
    folder: TempDir,
    server: Option<Child>,
}

impl MariaDb {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut database = Self { port: free_port(), options: Vec::new(), folder, server: None };
        run(database.command("mariadb-install-db").arg("--auth-root-authentication-method=normal"));
        database.restart();
        database
    }

    pub fn connect(&self) -> mysql::Result<mysql::Conn> {
        mysql::Conn::new(&*format!("mysql://root@127.0.0.1:{}/test?prefer_socket=false", self.port))
    }

    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        let log = self.folder.path().join("log");
        let mut command = self.command("mariadbd");
        command.args(["--bind-address=127.0.0.1", "--socket=socket", "--skip-name-resolve"]);
        // A zone and a character set that would each spoil a careless sink's rows.
        command.args(["--default-time-zone=+08:00", "--character-set-server=latin1"]);
        command.arg(format!("--port={}", self.port)).args(&self.options);
        let mut server = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        wait_until("MariaDB takes connections", || {
            assert!(server.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            self.connect().is_ok()
        });
        self.server = Some(server);
    }

    fn command(&self, program: &str) -> Command {
        let (mut command, folder) = (server_program(program), self.folder.path().display());
        command.args(["--no-defaults", "--innodb-log-file-size=8M"]);
        command.args([format!("--datadir={folder}/data"), format!("--tmpdir={folder}")]);
        if self.folder.path().metadata().unwrap().uid() == 0 {
            command.arg("--user=root");
        }
        command
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        self.kill();
    }
}
