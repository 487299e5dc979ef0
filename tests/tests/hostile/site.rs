//! A web server on loopback with bad manners.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

/// Serves until the tests end.
///
/// | Path | Reply |
/// |---|---|
/// | `/bytes/N` | so many bytes |
/// | `/silent` | none |
/// | `/drip` | a byte now and then, for ever |
/// | `/head` | headers without end |
/// | any other | events without end |
pub(crate) fn start() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| answer(stream)))));
    address
}

fn answer(mut stream: TcpStream) -> io::Result<()> {
    let mut request = BufReader::new(stream.try_clone()?);
    let head: Vec<String> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut (&mut request).take(length.unwrap_or(0)), &mut io::sink())?;

    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let mut begin = |rest: &str| write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n{rest}");
    let (piece, pause) = match (path, path.strip_prefix("/bytes/").and_then(|bytes| bytes.parse().ok())) {
        (_, Some(bytes)) => return begin("\r\n").and_then(|()| stream.write_all(&vec![b'x'; bytes])),
        ("/silent", _) => return request.read_to_end(&mut Vec::new()).map(drop),
        ("/drip", _) => begin("\r\n").map(|()| ("x".to_owned(), 10))?,
        ("/head", _) => begin("x-long: ").map(|()| ("x".repeat(1 << 16), 0))?,
        _ => begin("content-type: text/event-stream\r\n\r\n").map(|()| (format!(": {}\n\n", "x".repeat(60_000)), 0))?,
    };
    loop {
        stream.write_all(piece.as_bytes())?;
        thread::sleep(Duration::from_millis(pause));
    }
}
