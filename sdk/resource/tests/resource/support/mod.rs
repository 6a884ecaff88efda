pub mod service;
pub mod stack;
pub mod types;
