//! Text from users and guests: reading it, bounding it and showing it.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

/// `text` with every control character but newline and tab written out, so that a terminal shows it
/// and does not obey it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown.into()
}

/// At most `most` bytes of `text`, ending in `…` if it was cut.
pub fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(most.saturating_sub('…'.len_utf8()))])
}

/// Reads all of `source`, or refuses it once it passes `most` bytes.
pub(crate) fn read_at_most(source: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", most >> 20)));
    }
    Ok(bytes)
}

/// Reads UTF-8, or what a byte order mark names.
pub fn read_text(source: impl Read, most: u64) -> io::Result<String> {
    let bytes = read_at_most(source, most)?;
    for (start, what) in [
        (&b"\0asm"[..], "a component, which `stipend call` runs"),
        (b"PK\x03\x04", "a workbook or an archive: save a sheet as CSV"),
    ] {
        if bytes.starts_with(start) {
            return Err(io::Error::other(format!("it is not text, but {what}")));
        }
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
        return Err(io::Error::other(format!("line {line} is not UTF-8: save the file with the UTF-8 encoding")));
    }
    Ok(text.into_owned())
}

pub(crate) fn read_text_file(path: &Path, most: u64) -> io::Result<String> {
    read_text(File::open(path)?, most)
}
