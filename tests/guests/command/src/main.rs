//! A plain `wasi:cli` program that copies stdin to stdout.
//!
//! If stdin is a JSON object, these keys change that, in this order:
//!
//! | Key | Effect |
//! |---|---|
//! | `stderr = "text"` | prints it there |
//! | `spin = true` | never ends |
//! | `stdout = "text"` | prints it in place of the input |
//! | `exit = 3` | exits with it. WASI 0.2 carries only success or failure, so the host sees 0 or 1 |

use std::io::{self, Write};

use serde_json::Value;

fn main() -> io::Result<()> {
    let input = io::read_to_string(io::stdin())?;
    let orders: Value = serde_json::from_str(&input).unwrap_or_default();
    eprint!("{}", orders["stderr"].as_str().unwrap_or_default());
    if orders["spin"] == true {
        loop {
            std::hint::spin_loop();
        }
    }
    print!("{}", orders["stdout"].as_str().unwrap_or(&input));
    io::stdout().flush()?;
    match orders["exit"].as_i64() {
        Some(code) => std::process::exit(code as i32),
        None => Ok(()),
    }
}
