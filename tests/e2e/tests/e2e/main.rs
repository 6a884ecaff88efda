//! Real binaries and real clients, over real connections on loopback.

mod api_models;
mod assignments;
mod cli;
mod common;
mod crash;
mod custom;
mod generate;
mod import;
mod inputs;
mod kinds;
mod lag;
mod limits;
mod owner;
mod ownership;
mod permissions;
mod races;
mod secrets;
mod stack;
mod store;
mod stories;
mod template;
mod tls;
mod wire;
