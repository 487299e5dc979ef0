//! The llama-server that `cargo xtask llama` starts.

use std::process::Command;

/// Its address.
pub fn url() -> String {
    std::env::var("STIPEND_LLAMA_URL").expect("`cargo xtask llama` sets STIPEND_LLAMA_URL")
}

/// The tokens that it has read, apart from those in its cache, and has written.
pub fn counters() -> [u64; 2] {
    let page = Command::new("curl").args(["-fs", &format!("{}/metrics", url())]).output().unwrap().stdout;
    let value =
        |name| str::from_utf8(&page).unwrap().lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    ["llamacpp:prompt_tokens_total", "llamacpp:tokens_predicted_total"].map(|name| value(name).unwrap())
}
