//! The `mcptick` program.

fn main() -> std::process::ExitCode {
    mcptick::main()
}
