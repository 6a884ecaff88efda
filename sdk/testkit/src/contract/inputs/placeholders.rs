//! The `{{name}}`s in input files, and their values.

use std::{collections::BTreeMap, sync::LazyLock};

use fancy_regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

pub(super) const BUILT_IN: [&str; 5] = ["region", "account", "partition", "unique", "uuid"];

/// The values of a run's placeholders, and the seed of its drawn models.
#[derive(Clone)]
pub struct Placeholders {
    given: BTreeMap<String, String>,
    seed: Option<u64>,
    run: u64,
}

impl Placeholders {
    /// The built-in values. `{{unique}}` and `{{uuid}}` are new each time, unless there is a [seed](Self::seed).
    pub fn new(region: impl Into<String>, account: impl Into<String>) -> Self {
        let region = region.into();
        let partition = cfn_resource_schema::partition(&region);
        let given = [("region", region), ("account", account.into()), ("partition", partition.into())];
        Self { given: given.map(|(name, value)| (name.into(), value)).into(), seed: None, run: fastrand::u64(..) }
    }

    /// Gives a name its value, in place of any earlier or built-in one.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.given.insert(name.into(), value.into());
        self
    }

    /// Chooses the drawn models, `{{unique}}` and `{{uuid}}`. Without it, models are drawn with seed 0.
    pub fn seed(&mut self, seed: u64) -> &mut Self {
        self.seed = Some(seed);
        self
    }

    pub(super) fn drawing_seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        let mut rng = fastrand::Rng::with_seed(self.seed.unwrap_or(self.run));
        self.given.get(name).cloned().or_else(|| match name {
            "unique" => Some((0..10).map(|_| rng.lowercase()).collect()),
            "uuid" => Some(uuid(&mut rng)),
            _ => None,
        })
    }
}

pub(super) fn uuid(rng: &mut fastrand::Rng) -> String {
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".chars().map(|c| if c == 'x' { rng.digit(16) } else { c }).collect()
}

/// Replaces each placeholder in JSON text by its value, which can never add to the structure around it.
pub(super) fn fill(text: &str, mut value_of: impl FnMut(&str) -> String) -> String {
    // An escape and a quote are matched only to know what is inside a string.
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\.|"|\{\{\s*([-A-Za-z0-9:]+)\s*\}\}"#).expect("a valid pattern"));
    let mut is_quoted = false;
    let mut filled = String::new();
    let mut copied = 0;
    for token in TOKEN.captures_iter(text).flatten() {
        let (Some(whole), Some(name)) = (token.get(0), token.get(1)) else {
            is_quoted ^= &token[0] == "\"";
            continue;
        };
        let value = value_of(name.as_str());
        let string = Value::from(value.as_str()).to_string();
        filled += &text[copied..whole.start()];
        filled += match is_quoted {
            true => &string[1..string.len() - 1],
            false if serde_json::from_str::<IgnoredAny>(&value).is_ok() => &value,
            false => &string,
        };
        copied = whole.end();
    }
    filled + &text[copied..]
}
