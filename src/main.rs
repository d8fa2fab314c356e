//! The `doorbuster` command.

fn main() -> std::process::ExitCode {
    doorbuster::run_command_line()
}
