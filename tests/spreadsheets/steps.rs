//! What these tests share.

use std::fs;
use std::process::{Command, Output};

use crate::support::{Shop, shipped};

impl Shop {
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), bytes).unwrap();
    }

    /// Runs a line of the manual in a shell, as its reader would.
    pub fn follow(&self, line: &str) -> Output {
        let binary = std::path::Path::new(env!("CARGO_BIN_EXE_doorbuster"));
        let path =
            format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env("PATH", path);
        self.in_folder(shell).output().unwrap()
    }
}

/// A page's code blocks in one language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(shipped(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(Into::into)
        .collect()
}

/// A page's commands, in order.
pub fn commands(page: &str) -> Vec<String> {
    blocks(page, "sh").concat().replace("\\\n", "").lines().map(Into::into).collect()
}

pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
