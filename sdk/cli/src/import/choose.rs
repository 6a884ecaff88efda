//! Decides which resources to import, and reads each of them once.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{Action, Identifier, Schema};
use cfn_resource_testkit::Misuse;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    limits::Room,
    properties::Properties,
    source::{Answer, Source},
    wanted::{Found, Wanted},
};
use crate::output;

/// Knows which stack a resource is in.
pub trait Holders {
    /// The name of the stack that has the resource.
    async fn holder_of(&mut self, id: &Identifier) -> Result<Option<String>>;
}

pub struct Chosen {
    pub found: Found,
    pub properties: Properties,
}

pub struct Chooser<'a, H> {
    pub schema: &'a Schema,
    pub source: Source<'a>,
    pub holders: H,
    pub stack: &'a str,
    pub stack_tags: BTreeMap<String, String>,
    pub room: Room,
    /// How many to take at most.
    pub limit: usize,
}

impl<H: Holders> Chooser<'_, H> {
    /// The resources that are `wanted`, or else all that no stack has.
    pub async fn choose(mut self, wanted: &[Wanted]) -> Result<Vec<Chosen>> {
        let mut chosen = if wanted.is_empty() { self.all().await? } else { self.named(wanted).await? };
        self.room.check_count(chosen.len())?;
        chosen.sort_by_cached_key(|it| it.found.id.unambiguous());
        Ok(chosen)
    }

    async fn all(&mut self) -> Result<Vec<Chosen>> {
        let type_name = self.schema.type_name();
        ensure!(self.can_list(), Misuse(format!("{type_name} cannot be listed; name its resources with --id")));
        let mut listed = self.list().await?;
        // Pages may overlap, and --limit must take the same ones each time.
        listed.sort_by_cached_key(Identifier::unambiguous);
        listed.dedup();

        let (mut free, mut held) = (Vec::new(), BTreeMap::<String, usize>::new());
        let bar = progress_bar("Checking", listed.len());
        for id in bar.wrap_iter(listed.into_iter()) {
            match self.holders.holder_of(&id).await? {
                Some(stack) => *held.entry(stack).or_default() += 1,
                None => free.push(id),
            }
        }
        drop(bar);
        held.iter().for_each(|(stack, count)| output::status("Skipping", format!("{count} in the stack {stack}")));
        self.room.check_count(free.len().min(self.limit))?;

        let (mut chosen, mut free) = (Vec::new(), free.iter());
        let bar = progress_bar("Reading", free.len().min(self.limit));
        while chosen.len() < self.limit
            && let Some(id) = free.next()
        {
            let skip = |why: &str| bar.suspend(|| output::status("Skipping", format!("{:?}: {why}", id.to_string())));
            let answer = self.source.read(self.schema, id).await;
            match answer.with_context(|| format!("cannot read {:?}", id.to_string()))? {
                Answer::Found(model) => match self.describe(Found::new(self.schema, id, model)?) {
                    Ok(one) => chosen.push(one),
                    Err(error) => skip(&format!("{error:#}")),
                },
                Answer::NotFound => skip("it has gone since it was listed"),
                Answer::Invalid(reason) => skip(&reason),
            }
            bar.inc(1);
        }
        drop(bar);
        if free.len() > 0 {
            output::status("Leaving", format!("{} for a later import", free.len()));
        }
        Ok(chosen)
    }

    async fn named(&mut self, wanted: &[Wanted]) -> Result<Vec<Chosen>> {
        let (mut unread, mut texts) = (Vec::new(), HashSet::new());
        for one in wanted.iter().filter(|one| texts.insert(&one.text)) {
            let is_new = match one.as_primary() {
                Some(id) => self.is_new(&one.text, id).await?,
                None => true,
            };
            unread.extend(is_new.then_some(one));
        }
        // Only Read can tell whether an additional identifier is that of a resource which the stack has.
        let is_surely_new = |one: &&&Wanted| self.room.is_whole() || !one.may_be_additional();
        self.room.check_count(unread.iter().filter(is_surely_new).count())?;

        // To learn that a value is no primary identifier can take a search. One listing settles it for all.
        let undecided = unread.iter().filter(|one| one.as_primary().is_some() && one.may_be_additional());
        let needs_listing = undecided.count() > 1 && self.can_list();
        let listed = if needs_listing { Some(HashSet::from_iter(self.list().await?)) } else { None };
        let (mut chosen, mut ids) = (Vec::new(), HashSet::new());
        let bar = progress_bar("Reading", unread.len());
        // One at a time: what the first search remembers spares the others theirs.
        for one in bar.wrap_iter(unread.into_iter()) {
            let found = one.find(self.schema, &self.source, listed.as_ref()).await?;
            let was_checked = one.as_primary() == Some(&found.id);
            if ids.insert(found.id.clone()) && (was_checked || self.is_new(&one.text, &found.id).await?) {
                chosen.push(self.describe(found).with_context(|| format!("cannot import {:?}", one.text))?);
            }
        }
        Ok(chosen)
    }

    /// Whether the stack lacks a resource that was asked for by name. Fails if another stack has it.
    async fn is_new(&mut self, text: &str, id: &Identifier) -> Result<bool> {
        let Some(stack) = self.holders.holder_of(id).await? else { return Ok(true) };
        ensure!(stack == self.stack, "{text:?} already exists in the stack {stack}; nothing was imported");
        output::status("Skipping", format!("{text:?}, which is in the stack {stack}"));
        Ok(false)
    }

    fn can_list(&self) -> bool {
        let required = self.schema.document()["handlers"]["list"]["handlerSchema"]["required"].as_array();
        self.schema.has_handler(Action::List) && required.is_none_or(Vec::is_empty)
    }

    async fn list(&self) -> Result<Vec<Identifier>> {
        let type_name = self.schema.type_name();
        output::status("Listing", type_name);
        self.source.list(self.schema).await.with_context(|| format!("cannot list {type_name}"))
    }

    fn describe(&self, found: Found) -> Result<Chosen> {
        Ok(Chosen { properties: Properties::of(self.schema, &found.model, &self.stack_tags)?, found })
    }
}

/// Shows only on a terminal.
fn progress_bar(verb: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>12.green.bold} [{bar:30}] {pos}/{len}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(length as u64).with_style(style).with_prefix(verb).with_finish(ProgressFinish::AndClear)
}
