//! HTTP/1.1 on loopback.

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use http::{Method, Request, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::oneshot,
    task::JoinSet,
};

use crate::{
    Call, Reply,
    delivery::{Body, deliver},
    dialect::Payload,
    provider::Provider,
    route::Api,
};

const MOST_BODY_BYTES: usize = 32 << 20;
/// Room for thousands of clients that connect at the same instant.
const BACKLOG: u32 = 4096;

pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(BACKLOG)
}

/// Serves until the sender of `stop` is dropped, and then drops every connection.
pub(crate) async fn serve(listener: TcpListener, provider: Arc<Provider>, mut stop: oneshot::Receiver<()>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stop => return,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, provider.clone()))),
                // Most likely out of file descriptors, until some client leaves.
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            },
        }
    }
}

async fn converse(stream: TcpStream, provider: Arc<Provider>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let service = service_fn(|request| handle(request, &provider));
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

async fn handle(request: Request<Incoming>, provider: &Provider) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let (payload, reply) = match (&head.method, head.uri.path()) {
        (&Method::GET, "/bill") => (Payload::json(&json!(*provider.bill.borrow())), Reply::default()),
        (&Method::POST, "/release") => {
            provider.released.send_replace(true);
            (Payload::json(&json!({})), Reply::default())
        }
        _ => match Limited::new(body, MOST_BODY_BYTES).collect().await {
            Ok(body) => provider.respond(&Call {
                method: head.method,
                uri: head.uri,
                headers: head.headers,
                body: body.to_bytes(),
            }),
            Err(error) if error.is::<LengthLimitError>() => {
                provider.reject(Api::Chat, 413, &format!("the body is larger than {} MiB", MOST_BODY_BYTES >> 20))
            }
            Err(error) => return Err(io::Error::other(error)),
        },
    };
    deliver(payload, reply, provider.released.subscribe()).await
}
