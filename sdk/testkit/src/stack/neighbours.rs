//! What the stacks of one state folder hold between them.

use std::{collections::BTreeMap, fs};

use anyhow::{Context, Result};

use super::{Stack, journal};

impl Stack {
    /// For each resource of a type that a stack in this one's folder and region has: that stack's name, by physical ID.
    pub fn holders(&self, type_name: &str) -> Result<BTreeMap<String, String>> {
        let (dir, mut holders) = (self.journal.dir(), BTreeMap::new());
        for file in fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
            let file_name = file?.file_name();
            let Some(name) = file_name.to_str().and_then(|name| name.strip_suffix(".jsonl")) else { continue };
            let Some(state) = journal::read(dir, name)?.filter(|it| it.region == self.state.region) else { continue };
            let held = state.held().filter(|it| it.type_name == type_name);
            holders.extend(held.map(|it| (it.physical_id.clone(), name.to_owned())));
        }
        Ok(holders)
    }
}
