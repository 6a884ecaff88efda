//! What an `--id` means.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use cfn_resource_schema::{Identifier, Schema};
use cfn_resource_testkit::{Misuse, parse_identifier};
use serde_json::Value;

use super::source::{Answer, Source};

/// One `--id`, and the identifiers that it could be.
pub struct Wanted {
    pub text: String,
    primary: Option<Identifier>,
    additional: Vec<Identifier>,
}

/// A resource, as Read gave it.
pub struct Found {
    pub id: Identifier,
    pub model: Value,
}

impl Wanted {
    /// Reads a JSON object with the properties of one identifier, or else a bare value.
    pub fn parse(schema: &Schema, text: &str) -> Result<Self> {
        let readings: Vec<Identifier> = match serde_json::from_str(text) {
            Ok(Value::Object(_)) => parse_identifier(schema, text).into_iter().collect(),
            _ => {
                let additional = (1..schema.identifiers().len()).filter_map(|index| {
                    let mut key = schema.model_of(&Identifier { index, parts: vec![text.into()] });
                    schema.coerce(&mut key);
                    schema.identify_by(index, &key)
                });
                schema.parse_physical_id(text).into_iter().chain(additional).collect()
            }
        };
        let fitting = readings.into_iter().filter(|id| schema.validate_output(&schema.model_of(id)).is_ok());
        let (mut primary, additional): (Vec<_>, Vec<_>) = fitting.partition(Identifier::is_primary);
        if primary.is_empty() && additional.is_empty() {
            let forms = (0..schema.identifiers().len()).map(|index| {
                let parts = vec!["...".into(); schema.identifiers()[index].len()];
                schema.model_of(&Identifier { index, parts }).to_string()
            });
            let (type_name, forms) = (schema.type_name(), forms.collect::<Vec<_>>().join(" or "));
            bail!(Misuse(format!("--id {text:?} is no identifier of {type_name}, which takes {forms}")));
        }
        Ok(Self { text: text.into(), primary: primary.pop(), additional })
    }

    /// The primary identifier that it spells, which comes before any other reading.
    pub fn as_primary(&self) -> Option<&Identifier> {
        self.primary.as_ref()
    }

    pub fn may_be_additional(&self) -> bool {
        !self.additional.is_empty()
    }

    /// The resource that it names. A primary identifier that `listed` lacks is tried last, as it may cost a search.
    pub async fn find(
        &self,
        schema: &Schema,
        source: &Source<'_>,
        listed: Option<&HashSet<Identifier>>,
    ) -> Result<Found> {
        let mut turns = [self.primary.as_slice(), &self.additional];
        if listed.zip(self.primary.as_ref()).is_some_and(|(listed, id)| !listed.contains(id)) {
            turns.reverse();
        }
        let (text, mut reasons) = (&self.text, String::new());
        for readings in turns {
            let mut matches = Vec::new();
            for reading in readings {
                match source.read(schema, reading).await.with_context(|| format!("cannot read {text:?}"))? {
                    Answer::Found(model) => matches.push((reading, Found::new(schema, reading, model)?)),
                    Answer::Invalid(reason) => reasons += &format!(" ({reason})"),
                    Answer::NotFound => {}
                }
            }
            matches.dedup_by(|(_, one), (_, other)| one.id == other.id);
            let forms: Vec<String> = matches.iter().map(|(reading, _)| schema.model_of(reading).to_string()).collect();
            let ambiguous = format!("--id {text:?} names several resources; pass {}", forms.join(" or "));
            ensure!(matches.len() <= 1, Misuse(ambiguous));
            if let Some((_, found)) = matches.pop() {
                return Ok(found);
            }
        }
        bail!("found no {} with the identifier {text:?}{reasons}; nothing was imported", schema.type_name())
    }
}

impl Found {
    /// What Read answered when it was `asked`.
    pub fn new(schema: &Schema, asked: &Identifier, mut model: Value) -> Result<Self> {
        let id = schema.identify(&model).or_else(|| asked.is_primary().then(|| asked.clone()));
        let id = id.with_context(|| format!("Read gave no primary identifier for {:?}", asked.to_string()))?;
        schema.set_identifier(&id, &mut model);
        Ok(Self { id, model })
    }
}
