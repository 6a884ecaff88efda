//! Loopback servers that stop with their owner.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::Router;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinHandle,
};

/// Listens on loopback. Port 0 picks a free one.
pub(crate) fn listen(port: u16) -> Result<TcpListener> {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(port != 0)?;
    // Accepted connections inherit this, also those of a server that we only hand the listener to.
    socket.set_nodelay(true)?;
    socket.bind(address).and_then(|()| socket.listen(1024)).with_context(|| format!("cannot listen on {address}"))
}

/// A task that accepts connections until this is dropped.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    task: JoinHandle<()>,
}

impl Server {
    pub(crate) fn spawn<F>(port: u16, serve: impl FnOnce(TcpListener) -> F) -> Result<Self>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = listen(port)?;
        Ok(Self { address: listener.local_addr()?, task: tokio::spawn(serve(listener)) })
    }

    pub(crate) fn route(port: u16, router: Router) -> Result<Self> {
        Self::spawn(port, |listener| async {
            // axum retries a failed accept itself, so this never returns.
            let _ = axum::serve(listener, router).await;
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
