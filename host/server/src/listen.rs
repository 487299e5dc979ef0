//! Accepting connections.

use std::{sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore};

/// More wait in the system's backlog.
const MAX_CONNECTIONS: usize = 16_384;
/// For a request's head, and so for an idle connection too. It is above the minute for which proxies keep one.
const HEAD_TIME: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until `stop`, and returns once the requests that are open have been answered.
pub(crate) async fn serve(listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let (open, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(MAX_HEAD_BYTES);
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    let connection = open
                        .watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone())));
                    tokio::spawn(async move { drop((connection.await, place)) });
                }
                Err(error) => {
                    tracing::warn!(cause = error.to_string(), "a connection was not accepted");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    open.shutdown().await;
}
