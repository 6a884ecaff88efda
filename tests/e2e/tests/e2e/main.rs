//! Real binaries and real clients, over real connections on loopback.

mod assignments;
mod cli;
mod common;
mod crash;
mod generate;
mod inputs;
mod permissions;
mod races;
mod store;
mod stories;
mod template;
mod wire;
