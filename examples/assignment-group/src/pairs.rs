//! Sets of assignments, kept as products so that 10,000 take little more room than their accounts' IDs.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

/// One assignment of the group's principal.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pair {
    pub account: String,
    pub permission_set: String,
}

impl Pair {
    pub fn new(account: &str, permission_set: &str) -> Self {
        Self { account: account.into(), permission_set: permission_set.into() }
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in account {}", self.permission_set, self.account)
    }
}

/// Every one of these permission sets in every one of these accounts.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Product {
    pub permission_sets: BTreeSet<String>,
    pub accounts: BTreeSet<String>,
}

impl Product {
    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.accounts.iter().flat_map(|account| self.pairs_in(account))
    }

    pub fn pairs_in(&self, account: &str) -> impl Iterator<Item = Pair> {
        self.permission_sets.iter().map(move |set| Pair::new(account, set))
    }

    /// A pair that is in both.
    pub fn overlap(&self, other: &Self) -> Option<Pair> {
        let account = self.accounts.intersection(&other.accounts).next()?;
        Some(Pair::new(account, self.permission_sets.intersection(&other.permission_sets).next()?))
    }
}

/// Any set of pairs. Accounts that have the same permission sets share a block.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pairs {
    permission_sets: Vec<String>,
    blocks: Vec<Block>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Block {
    /// Positions in `permission_sets`, so that scattered drift does not repeat ARNs.
    sets: BTreeSet<usize>,
    accounts: BTreeSet<String>,
}

impl Pairs {
    pub fn contains(&self, pair: &Pair) -> bool {
        let block = self.blocks.iter().find(|block| block.accounts.contains(&pair.account));
        block.zip(self.position(&pair.permission_set)).is_some_and(|(block, set)| block.sets.contains(&set))
    }

    /// Adds or removes `pair`.
    pub fn set(&mut self, pair: &Pair, is_member: bool) {
        let set = self.position(&pair.permission_set).unwrap_or_else(|| {
            self.permission_sets.push(pair.permission_set.clone());
            self.permission_sets.len() - 1
        });
        let left = self.blocks.iter_mut().find_map(|block| block.accounts.remove(&pair.account).then_some(&block.sets));
        let mut sets = left.cloned().unwrap_or_default();
        _ = if is_member { sets.insert(set) } else { sets.remove(&set) };
        match self.blocks.iter_mut().find(|block| block.sets == sets) {
            Some(block) => _ = block.accounts.insert(pair.account.clone()),
            None => self.blocks.push(Block { sets, accounts: [pair.account.clone()].into() }),
        }
        self.blocks.retain(|block| !block.sets.is_empty() && !block.accounts.is_empty());
    }

    /// The pairs of `product` that are not here, account by account.
    pub fn lacking(&self, product: &Product) -> impl Iterator<Item = Pair> {
        let wanted: Option<BTreeSet<usize>> = product.permission_sets.iter().map(|arn| self.position(arn)).collect();
        let is_whole = |block: &&Block| wanted.as_ref().is_some_and(|wanted| wanted.is_subset(&block.sets));
        let whole: Vec<&Block> = self.blocks.iter().filter(is_whole).collect();
        (product.accounts.iter())
            .filter(move |account| !whole.iter().any(|block| block.accounts.contains(*account)))
            .flat_map(|account| product.pairs_in(account))
            .filter(|pair| !self.contains(pair))
    }

    /// The pairs here that are not in `product`.
    pub fn beyond(&self, product: &Product) -> impl Iterator<Item = Pair> {
        self.blocks.iter().flat_map(move |block| {
            block.sets.iter().filter_map(|set| self.permission_sets.get(*set)).flat_map(move |arn| {
                let is_wanted = product.permission_sets.contains(arn);
                let accounts = block.accounts.iter();
                let extra = accounts.filter(move |account| !is_wanted || !product.accounts.contains(*account));
                extra.map(move |account| Pair::new(account, arn))
            })
        })
    }

    /// Forgets the ARNs that no pair has any more.
    pub fn compact(&mut self) {
        let used: Vec<usize> =
            BTreeSet::from_iter(self.blocks.iter().flat_map(|block| &block.sets).copied()).into_iter().collect();
        self.permission_sets = used.iter().filter_map(|set| self.permission_sets.get(*set).cloned()).collect();
        for block in &mut self.blocks {
            block.sets = block.sets.iter().map(|set| used.partition_point(|other| other < set)).collect();
        }
    }

    fn position(&self, arn: &str) -> Option<usize> {
        self.permission_sets.iter().position(|known| known == arn)
    }
}
