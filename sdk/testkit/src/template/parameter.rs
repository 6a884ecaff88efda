//! A template's parameters and their values.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fancy_regex::Regex;
use serde_json::Value;

use super::expression::check_static;
use super::node::{Checked, Entry, Node, refuse};

const MAX_VALUE_BYTES: usize = 4096;

/// A checked value for each of a template's parameters, from [`Template::bind`](super::Template::bind).
#[derive(Clone, Default)]
pub struct Parameters {
    values: BTreeMap<String, String>,
    lists: BTreeSet<String>,
    no_echo: BTreeSet<String>,
}

impl Parameters {
    /// Every value by name, `NoEcho` ones too: what a stack remembers as `previous`.
    pub(crate) fn values(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    /// Whether this parameter's value must not be shown.
    pub(crate) fn is_no_echo(&self, name: &str) -> bool {
        self.no_echo.contains(name)
    }

    /// The texts that no output may show: each `NoEcho` value, and each item of one that is a list. None is empty.
    pub(crate) fn no_echo_values(&self) -> Vec<&str> {
        let mut texts = BTreeSet::new();
        for (name, value) in self.values.iter().filter(|(name, _)| self.is_no_echo(name)) {
            texts.insert(value.as_str());
            texts.extend(items(value, self.lists.contains(name)));
        }
        texts.into_iter().filter(|text| !text.is_empty()).collect()
    }

    /// What `Ref` gives.
    pub(super) fn get(&self, name: &str) -> Option<Value> {
        let text = self.values.get(name)?;
        Some(if self.lists.contains(name) { items(text, true).into() } else { text.as_str().into() })
    }

    pub(super) fn set(&mut self, parameter: &Parameter, value: Option<String>) -> Checked<()> {
        if let Some(value) = value {
            parameter.check(&value, "value")?;
            self.values.insert(parameter.name.clone(), value);
        }
        self.lists.extend(parameter.is_list.then(|| parameter.name.clone()));
        self.no_echo.extend(parameter.no_echo.then(|| parameter.name.clone()));
        Ok(())
    }
}

/// Shows only names.
impl fmt::Debug for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

/// An entry of `Parameters`.
#[derive(Clone, Default)]
pub(super) struct Parameter {
    pub name: String,
    pub line: usize,
    pub default: Option<String>,
    is_list: bool,
    is_number: bool,
    no_echo: bool,
    constraints: Vec<Constraint>,
    constraint_description: Option<String>,
}

#[derive(Clone)]
enum Constraint {
    AllowedValues(Vec<String>),
    /// The pattern as written. It is compiled when used, so that 200 large ones are not held at once.
    AllowedPattern(String),
    MinLength(f64),
    MaxLength(f64),
    MinValue(f64),
    MaxValue(f64),
}

impl Parameter {
    pub fn new(entry: &Entry) -> Checked<Self> {
        let (name, line) = (entry.name(), entry.key.line);
        let fields = entry.value.expect_map(&format!("parameter {name}"))?;
        let Some(kind) = entry.value.get("Type") else { return refuse(line, format!("parameter {name} has no Type")) };
        let (is_list, is_number) = match kind.expect_text("Type")? {
            "String" => (false, false),
            "Number" => (false, true),
            "CommaDelimitedList" => (true, false),
            "List<Number>" => (true, true),
            other => {
                let supported = "which has String, Number, CommaDelimitedList and List<Number>";
                return refuse(kind.line, format!("Type {other:?} is not supported by a local stack, {supported}"));
            }
        };
        let mut parameter = Self { name: name.into(), line, is_list, is_number, ..Self::default() };
        fields.iter().try_for_each(|field| parameter.take(field))?;
        if let Some(default) = &parameter.default {
            parameter.check(default, "Default")?;
        }
        Ok(parameter)
    }

    fn take(&mut self, field: &Entry) -> Checked<()> {
        let (key, value) = (field.name(), &field.value);
        let bound = || {
            number(value.expect_value(key)?).map_or_else(|| refuse(value.line, format!("{key} must be a number")), Ok)
        };
        match key {
            "Type" | "Description" => drop(value.expect_text(key)?),
            "Default" => self.default = Some(value.expect_value(key)?.into()),
            "ConstraintDescription" => self.constraint_description = Some(value.expect_text(key)?.into()),
            "NoEcho" => match value.expect_value(key)?.to_ascii_lowercase().parse() {
                Ok(no_echo) => self.no_echo = no_echo,
                Err(_) => return refuse(value.line, "NoEcho must be true or false"),
            },
            "AllowedValues" => {
                let allowed = |item: &Node| item.expect_value("an allowed value").map(String::from);
                let allowed = value.expect_list(key)?.iter().map(allowed).collect::<Checked<_>>()?;
                self.constraints.push(Constraint::AllowedValues(allowed));
            }
            "AllowedPattern" if !self.is_number => {
                self.constraints.push(Constraint::AllowedPattern(value.expect_text(key)?.into()));
            }
            "MinLength" if !self.is_number => self.constraints.push(Constraint::MinLength(bound()?)),
            "MaxLength" if !self.is_number => self.constraints.push(Constraint::MaxLength(bound()?)),
            "MinValue" if self.is_number => self.constraints.push(Constraint::MinValue(bound()?)),
            "MaxValue" if self.is_number => self.constraints.push(Constraint::MaxValue(bound()?)),
            "AllowedPattern" | "MinLength" | "MaxLength" | "MinValue" | "MaxValue" => {
                return refuse(field.key.line, format!("{key} does not apply to the Type of parameter {}", self.name));
            }
            _ => return field.unsupported(&format!("in parameter {}", self.name)),
        }
        Ok(())
    }

    fn check(&self, value: &str, what: &str) -> Checked<()> {
        let fail = |why: &str| refuse(self.line, format!("the {what} of parameter {} {why}", self.name));
        if value.len() > MAX_VALUE_BYTES {
            return fail(&format!("is longer than {MAX_VALUE_BYTES} bytes"));
        }
        check_static(value, self.line)?;
        let items = items(value, self.is_list);
        if self.is_number && items.iter().any(|item| number(item).is_none()) {
            return fail(if self.is_list { "must be numbers with commas between them" } else { "must be a number" });
        }
        for constraint in &self.constraints {
            if let Some(rule) = self.broken_rule(constraint, &items)? {
                let description = self.constraint_description.as_ref().map(|text| format!(" ({text})"));
                return fail(&format!("must {rule}{}", description.unwrap_or_default()));
            }
        }
        Ok(())
    }

    /// What `items` must do and do not. A `NoEcho` parameter's allowed values and pattern would give it away.
    fn broken_rule(&self, constraint: &Constraint, items: &[&str]) -> Checked<Option<String>> {
        let shown = |text: &str| if self.no_echo { String::new() } else { format!(": {text}") };
        let mut lengths = items.iter().map(|item| item.chars().count() as f64);
        let mut numbers = items.iter().filter_map(|item| number(item));
        Ok(match constraint {
            Constraint::AllowedValues(values) => {
                let allowed: BTreeSet<_> = values.iter().map(String::as_str).collect();
                let broken = items.iter().any(|item| !allowed.contains(item));
                broken.then(|| format!("be one of its AllowedValues{}", shown(&values.join(", "))))
            }
            Constraint::AllowedPattern(pattern) => {
                (!self.all_match(pattern, items)?).then(|| format!("match its AllowedPattern{}", shown(pattern)))
            }
            Constraint::MinLength(min) => lengths.any(|n| n < *min).then(|| format!("have at least {min} characters")),
            Constraint::MaxLength(max) => lengths.any(|n| n > *max).then(|| format!("have at most {max} characters")),
            Constraint::MinValue(min) => numbers.any(|n| n < *min).then(|| format!("be at least {min}")),
            Constraint::MaxValue(max) => numbers.any(|n| n > *max).then(|| format!("be at most {max}")),
        })
    }

    fn all_match(&self, pattern: &str, items: &[&str]) -> Checked<bool> {
        let outcome = Regex::new(&format!(r"\A(?:{pattern})\z"))
            .and_then(|regex| items.iter().try_fold(true, |all, item| Ok(all && regex.is_match(*item)?)));
        outcome.or_else(|_| {
            let why = "is not a regular expression that a local stack can run";
            refuse(self.line, format!("the AllowedPattern of parameter {} {why}", self.name))
        })
    }
}

fn items(value: &str, is_list: bool) -> Vec<&str> {
    if is_list { value.split(',').map(str::trim).collect() } else { vec![value] }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}
