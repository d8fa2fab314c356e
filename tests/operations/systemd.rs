use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use crate::support::{PATIENCE, Shop, run, shipped, signal};

#[test]
fn systemd_hears_of_readiness_reloads_and_the_stop() {
    let shop = Shop::new("");
    let path = shop.path().join("notify.sock");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let next = || {
        let mut message = [0; 1024];
        let length = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    let mut command = shop.command(&["serve"]);
    command.env("NOTIFY_SOCKET", path);
    let server = shop.serve_with(command);
    assert!(next().starts_with("READY=1\n"));
    for (config, status) in [
        ("workers = 1", "Reloaded; a restart is needed for workers"),
        (r#""a\nMAINPID=1" = 1"#, "Nothing was reloaded: "),
    ] {
        shop.configure(config);
        signal(server.pid(), "HUP");
        assert!(next().starts_with("RELOADING=1\nMONOTONIC_USEC="));
        let message = next();
        assert!(message.starts_with(&format!("READY=1\nSTATUS={status}")), "{message}");
        assert_eq!(message.lines().count(), 2, "{message}");
    }
    assert!(server.terminate().success());
    assert_eq!(next(), "STOPPING=1\n");
}

#[test]
fn the_unit_reloads_by_signal_and_waits_for_the_clock() {
    let unit = fs::read_to_string(shipped("deploy/doorbuster.service")).unwrap();
    let value = |key| unit.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    assert_eq!([value("Type="), value("ExecReload=")], ["notify", "/bin/kill -HUP $MAINPID"]);
    assert!(
        value("Wants=").contains("time-sync.target")
            && value("After=").contains("time-sync.target")
    );
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_understands_the_unit_and_rates_it_well_confined() {
    let folder = tempfile::tempdir().unwrap();
    let unit = folder.path().join("doorbuster.service");
    let text = fs::read_to_string(shipped("deploy/doorbuster.service")).unwrap();
    fs::write(&unit, text.replace("/usr/local/bin/doorbuster", env!("CARGO_BIN_EXE_doorbuster")))
        .unwrap();
    let analyze =
        |arguments: &[&str]| run(Command::new("systemd-analyze").args(arguments).arg(&unit));
    let complaints = analyze(&["verify"]);
    assert!(!complaints.contains("doorbuster"), "{complaints}");
    // Exposure runs from 0 to 100, and a unit with no confinement scores over 90.
    analyze(&["security", "--offline=true", "--threshold=20"]);
}
