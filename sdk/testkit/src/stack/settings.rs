//! Keeps a command from looking for a stack's resources in another place than where they were made.
//!
//! There a Delete would answer `NotFound`, and the stack would forget a resource that is still alive.

use anyhow::{Result, ensure};
use cfn_resource_schema::DEFAULT_TABLE;

use super::{Stack, state::TypeSettings};
use crate::{ContextKind, Misuse};

// What these two note is saved with the command's first step, which writes the whole state.
impl Stack {
    /// The URL itself may change, as a local service's port does.
    pub(super) fn keep_endpoint(&mut self) -> Result<()> {
        let (name, is_given) = (&self.name, self.types.options.endpoint_url.is_some());
        let (how, advice) = if is_given { ("without", "leave it out") } else { ("with", "give it again") };
        ensure!(
            self.state.has_endpoint_url.is_none_or(|was_given| was_given == is_given)
                || self.state.held().next().is_none(),
            Misuse(format!(
                "stack {name} was made {how} --endpoint-url, and another service would not find its resources; {advice}"
            ))
        );
        self.state.has_endpoint_url = Some(is_given);
        Ok(())
    }

    /// Covers the types that are built. A configuration may change, except for where the only records are kept.
    pub(super) fn keep_configurations(&mut self) -> Result<()> {
        for handler in self.types.handlers() {
            let (name, type_name) = (&self.name, handler.schema.type_name());
            let configuration = self.types.configuration(&handler.schema);
            let table = configuration.as_ref().and_then(|it| it["ContextTable"].as_str()).unwrap_or(DEFAULT_TABLE);
            let is_configured = self.types.given_configuration(&handler.schema).is_some();
            let now = TypeSettings { is_configured, context_table: table.into() };
            let is_held = self.state.held().any(|it| it.type_name == type_name);
            if let Some(before) = self.state.type_settings.get(type_name).filter(|_| is_held) {
                let takes_one = handler.schema.document().get("typeConfiguration").is_some();
                ensure!(
                    now.is_configured || !before.is_configured || !takes_one,
                    Misuse(format!(
                        "stack {name} was last changed with a --type-configuration for {type_name}; give it again, \
                         or an empty one"
                    ))
                );
                ensure!(
                    now.context_table == before.context_table || handler.context != ContextKind::Truth,
                    Misuse(format!(
                        "stack {name} has its records of {type_name} in the table {}; name that as ContextTable in \
                         --type-configuration",
                        before.context_table
                    ))
                );
            }
            self.state.type_settings.insert(type_name.into(), now);
        }
        Ok(())
    }
}
