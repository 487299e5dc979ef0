//! Cuts a stream of server-sent events into events, whatever its chunks.

use std::borrow::Cow;

#[derive(Default)]
pub(crate) struct Events {
    buffer: Vec<u8>,
    /// Where the next event starts.
    start: usize,
    /// How far the search for its end has come, so that a long event costs time in proportion.
    searched: usize,
}

impl Events {
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.buffer.drain(..self.start);
        self.searched -= std::mem::take(&mut self.start);
        self.buffer.extend_from_slice(chunk);
    }

    /// The next whole event with the blank line after it. At the end of the stream, also what is left.
    pub(crate) fn next(&mut self, at_end: bool) -> Option<&[u8]> {
        let mut line_ends = memchr::memchr_iter(b'\n', &self.buffer[self.searched..]).map(|at| self.searched + at);
        let blank = line_ends.find(|&at| matches!(self.buffer[self.start..at], [.., b'\n'] | [.., b'\n', b'\r']));
        self.searched = blank.map_or(self.buffer.len(), |at| at + 1);
        (blank.is_some() || at_end && self.start < self.searched)
            .then(|| &self.buffer[std::mem::replace(&mut self.start, self.searched)..self.searched])
    }
}

/// An event's `data` lines, joined.
pub(crate) fn data(event: &[u8]) -> Cow<'_, [u8]> {
    let lines = event.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
    let joined = lines.map(|line| Cow::Borrowed(line.trim_ascii())).reduce(|mut joined, line| {
        joined.to_mut().push(b'\n');
        joined.to_mut().extend_from_slice(&line);
        joined
    });
    joined.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_change_neither_the_events_nor_the_bytes() {
        let stream = b": comment\n\nevent: a\r\ndata: 1\r\n\r\n\ndata:2\ndata: 3\n\ndata: last";
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let (mut events, mut rest, mut seen) = (Events::default(), &stream[..], Vec::new());
            while !rest.is_empty() {
                events.push(rest.split_off(..random.usize(0..=rest.len().min(25))).unwrap());
                while let Some(event) = events.next(rest.is_empty()) {
                    seen.push(event.to_vec());
                }
            }
            assert_eq!(seen.concat(), stream);
            let texts: Vec<_> = seen.iter().map(|event| String::from_utf8(data(event).into()).unwrap()).collect();
            assert_eq!(texts, ["", "1", "2\n3", "last"]);
        }
    }
}
