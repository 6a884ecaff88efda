//! Tells which protocol an event belongs to.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::request::Request;
use crate::Error;

pub(crate) enum Event {
    Registry(Box<Request>),
    #[cfg(feature = "custom-resource")]
    Custom(crate::custom::Event),
    Unreadable(Error),
}

impl Event {
    pub(crate) fn parse(text: &str) -> Self {
        match Request::parse(text) {
            Ok(request) => Self::Registry(request.into()),
            #[cfg(feature = "custom-resource")]
            Err(_) if let Some(event) = crate::custom::Event::parse(text) => Self::Custom(event),
            Err(error) => Self::Unreadable(error),
        }
    }
}

/// Never fails, so that a malformed event gets a progress event and not a function error.
impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::parse(<&RawValue>::deserialize(deserializer).map_or("", RawValue::get)))
    }
}
