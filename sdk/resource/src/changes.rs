//! What an Update has to do.

use std::rc::Rc;

use cfn_resource_schema::{Change, Pointer};

use crate::{Error, Result, model::definition::Definition};

/// How the resource differs from what is wanted, by meaning: `old` is what it has and `new` what it should.
///
/// A property that the template dropped is here with no `new`. One that the service filled in, and no template
/// mentioned, is not here. A write-only value is here if the template changed it. Tags have a
/// [plan](crate::Cx::tags) of their own.
pub struct Changes {
    pub(crate) all: Vec<Change>,
    pub(crate) definition: Rc<Definition>,
}

impl Changes {
    /// Every change.
    pub fn all(&self) -> &[Change] {
        &self.all
    }

    /// The changes at or under `path`, such as `/Rules/*/Action`, and those above it that add or remove a value there.
    ///
    /// A path that the model does not have is an error, so that a misspelling cannot pass for "unchanged".
    pub fn under(&self, path: &str) -> Result<Vec<&Change>> {
        let pointer = Pointer::in_model(path);
        if !self.definition.schema.resolves(&pointer) {
            return Err(Error::internal(format!("the handler asked about {path}, which is no property of the model")));
        }
        if self.definition.tagging.as_ref().is_some_and(|tagging| tagging.governs(&pointer)) {
            return Err(Error::internal(format!("the handler asked about {path}, whose changes are in `cx.tags()`")));
        }
        Ok(self.all.iter().filter(|change| change.touches(&pointer)).collect())
    }

    /// Whether anything [`under`](Self::under) `path` changes.
    pub fn touch(&self, path: &str) -> Result<bool> {
        self.under(path).map(|changes| !changes.is_empty())
    }
}
