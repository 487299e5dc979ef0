//! Gives the project's Markdown in the shape of `each_file`. Guests see no files, so it is built in.

use stipend_guest::{Result, Value, json, task};

const PAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[task]
fn pages() -> Result<Value> {
    Ok(PAGES.iter().map(|(path, text)| json!({"path": path, "text": text})).collect())
}
