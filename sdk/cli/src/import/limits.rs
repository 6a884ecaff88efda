//! CloudFormation's quotas on an import, and how to stay within them.

use anyhow::{Result, bail, ensure};
use cfn_resource_testkit::template::{Document, MAX_RESOURCES};

/// The most entries in `ResourcesToImport`.
const MAX_IMPORTED: usize = 200;

/// How many more resources a stack can take.
#[derive(Clone, Copy)]
pub struct Room(usize);

impl Room {
    pub fn in_template(document: &Document) -> Self {
        Self(MAX_RESOURCES.saturating_sub(document.logical_ids().len()))
    }

    /// Whether the stack has no resources yet.
    pub fn is_whole(self) -> bool {
        self.0 == MAX_RESOURCES
    }

    pub fn check_count(self, count: usize) -> Result<()> {
        let Self(room) = self;
        ensure!(
            count == 0 || room > 0,
            "the stack is full, at CloudFormation's {MAX_RESOURCES} resources; import into another --stack"
        );
        let most = room.min(MAX_IMPORTED);
        ensure!(
            count <= most,
            "there are {count} resources to import; CloudFormation takes {MAX_IMPORTED} in one import and \
             {MAX_RESOURCES} in one stack, and this stack has room for {room}\n{}",
            how_to_split(most, if count > room { "another --stack once this one is full" } else { "the same --stack" })
        );
        Ok(())
    }
}

/// Checks `after`, which is a template of `bytes_before` and `parameters_before` with `count` resources added.
pub fn check_template(after: &Document, count: usize, bytes_before: usize, parameters_before: usize) -> Result<()> {
    let excesses = after.exceeded_limits(false);
    let Some(first) = excesses.first() else { return Ok(()) };
    let fitting = excesses.iter().map(|excess| {
        let before = if excess.unit == "bytes" { bytes_before } else { parameters_before };
        count * excess.limit.saturating_sub(before) / excess.actual.saturating_sub(before).max(1)
    });
    match fitting.min().unwrap_or(0) {
        0 => bail!("{first}; import into another --stack, and fewer resources at a time"),
        fitting => bail!("{first}; about {fitting} of these fit\n{}", how_to_split(fitting, "another --stack")),
    }
}

fn how_to_split(most: usize, stack: &str) -> String {
    format!("to split the import, pass --limit {most} or at most {most} --id, and repeat it with {stack}")
}
