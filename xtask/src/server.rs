//! Servers on loopback that a command starts for its own use.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    process::Child,
};

/// Ends with the command, however that ends.
pub(crate) struct Server(pub(crate) Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The body of the reply at `path` of the origin `url`.
pub(crate) fn get(url: &str, path: &str) -> io::Result<String> {
    let (mut connection, mut reply) = (TcpStream::connect(url.trim_start_matches("http://"))?, String::new());
    connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    connection.read_to_string(&mut reply)?;
    Ok(reply.rsplit("\r\n").next().unwrap_or_default().to_owned())
}
