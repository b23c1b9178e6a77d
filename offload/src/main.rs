//! `hetcc`: takes the arguments of `cc`.

use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    match hetcc::run(std::env::args_os().skip(1).collect()) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "hetcc: {error:#}");
            ExitCode::FAILURE
        }
    }
}
