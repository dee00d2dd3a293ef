//! The `ndtile` command.

fn main() -> std::process::ExitCode {
    ndtile::cli::main()
}
