//! A server that sends exactly the bytes that a test gives it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

#[derive(Default)]
pub(crate) struct Log {
    /// Each one's head and body.
    pub(crate) requests: Vec<String>,
    pub(crate) connections: usize,
}

pub(crate) struct Site {
    pub(crate) port: u16,
    pub(crate) log: Arc<Mutex<Log>>,
    _listener: JoinSet<()>,
}

/// A reply with `head` after its version, and each of `chunks` framed apart.
pub(crate) fn chunked<'a>(head: &str, chunks: impl IntoIterator<Item = &'a str>) -> String {
    let body: String = chunks.into_iter().map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len())).collect();
    format!("HTTP/1.1 {head}\r\ntransfer-encoding: chunked\r\n\r\n{body}0\r\n\r\n")
}

impl Site {
    pub(crate) async fn start(reply: String) -> Self {
        Self::start_with(reply, None).await
    }

    pub(crate) async fn start_with(reply: String, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, log) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Log>>::default());
        let (reply, shared, mut task) = (Arc::<str>::from(reply), log.clone(), JoinSet::new());
        task.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                shared.lock().connections += 1;
                let (reply, log, tls) = (reply.clone(), shared.clone(), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(socket).await?, &reply, &log).await,
                        None => serve(socket, &reply, &log).await,
                    }
                });
            }
        });
        Self { port, log, _listener: task }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, reply: &str, log: &Mutex<Log>) -> std::io::Result<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if socket.read_line(&mut request).await? == 0 {
                return Ok(());
            }
        }
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        (&mut socket).take(length.unwrap_or(0)).read_to_string(&mut request).await?;
        log.lock().requests.push(request);
        socket.write_all(reply.as_bytes()).await?;
        socket.flush().await?;
    }
}
