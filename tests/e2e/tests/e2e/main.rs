//! Real binaries and real clients, over real connections on loopback.

mod cli;
mod common;
mod store;
mod template;
mod wire;
