//! CloudFormation's quotas on one template.

use std::fmt;

/// The most resources in a template.
pub const MAX_RESOURCES: usize = 500;
/// The most parameters in a template.
const MAX_PARAMETERS: usize = 200;
/// The most outputs in a template.
const MAX_OUTPUTS: usize = 200;
/// The largest template that CloudFormation reads from S3.
pub(super) const MAX_BYTES: usize = 1_000_000;
/// The largest template that fits in a request's `TemplateBody`.
pub const MAX_INLINE_BYTES: usize = 51_200;

/// The sections whose entries are counted, with what they hold and their quota.
pub(super) const COUNTED: [(&str, &str, usize); 3] = [
    ("Resources", "resources", MAX_RESOURCES),
    ("Parameters", "parameters", MAX_PARAMETERS),
    ("Outputs", "outputs", MAX_OUTPUTS),
];

/// A quota that a template exceeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excess {
    /// `resources`, `parameters`, `outputs` or `bytes`.
    pub unit: &'static str,
    /// How many the template has.
    pub actual: usize,
    /// How many CloudFormation takes.
    pub limit: usize,
}

impl Excess {
    pub(super) fn of(unit: &'static str, actual: usize, limit: usize) -> Option<Self> {
        (actual > limit).then_some(Self { unit, actual, limit })
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the template has {} {}, and CloudFormation takes at most {}", self.actual, self.unit, self.limit)
    }
}

/// Why `name` cannot name a resource, parameter or output, if it cannot.
pub(super) fn bad_name(name: &str) -> Option<String> {
    let valid = (1..=255).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (!valid).then(|| format!("{name:?} is not a logical ID: use 1 to 255 of A-Z, a-z and 0-9"))
}
