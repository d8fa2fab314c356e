use std::fs;
use std::process::Command;

use crate::support::{run, shipped};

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
