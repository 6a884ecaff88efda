//! The protocol as JSON: the event, the progress event, and the callback context between them.

pub(crate) mod event;
pub(crate) mod request;
pub(crate) mod response;
pub(crate) mod state;
