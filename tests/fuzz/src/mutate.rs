//! Mutates JSON as a tree. Mutated as bytes, nearly every input would end in the JSON parser.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

/// Keys and values to try, from `seeds.py`.
static PIECES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let file = std::env::var("FUZZ_PIECES").expect("FUZZ_PIECES names a file");
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
});

/// libFuzzer's own: takes a buffer, the size in use and the most allowed, and gives the new size.
type MutateBytes = fn(&mut [u8], usize, usize) -> usize;

pub struct Mutator {
    rng: Rng,
    bytes: MutateBytes,
}

impl Mutator {
    pub fn new(seed: u32, bytes: MutateBytes) -> Self {
        Self { rng: Rng::with_seed(seed.into()), bytes }
    }

    pub fn mutate(&mut self, data: &mut [u8], size: usize, max_size: usize) -> usize {
        let tree = serde_json::from_slice::<Value>(&data[..size]).ok().filter(|_| self.rng.u8(..20) > 0);
        let written = tree.and_then(|mut tree| {
            let donor = if self.rng.bool() { self.piece() } else { self.pick(&mut tree).clone() };
            let place = self.pick(&mut tree);
            self.change(place, donor);
            write(tree.to_string().as_bytes(), &mut data[..max_size])
        });
        written.unwrap_or_else(|| (self.bytes)(data, size, max_size))
    }

    /// Puts a part of `other` into `one`: a subtree, or else some lines.
    pub fn cross(&mut self, one: &[u8], other: &[u8], out: &mut [u8]) -> usize {
        let crossed =
            if let (Ok(mut tree), Ok(mut other)) = (serde_json::from_slice(one), serde_json::from_slice(other)) {
                let donor = self.pick(&mut other).take();
                let place = self.pick(&mut tree);
                self.graft(place, donor);
                tree.to_string().into_bytes()
            } else {
                let [mut lines, other] =
                    [one, other].map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
                let (at, from) = (self.rng.usize(..=lines.len()), self.rng.usize(..=other.len()));
                lines.splice(at..at, other.into_iter().skip(from).take(self.rng.usize(1..8)));
                lines.concat()
            };
        write(&crossed, out).unwrap_or(0)
    }

    fn piece(&mut self) -> Value {
        PIECES[self.rng.usize(..PIECES.len())].clone()
    }

    /// Any value of the tree, each as likely as another.
    fn pick<'v>(&mut self, tree: &'v mut Value) -> &'v mut Value {
        let index = self.rng.usize(..count(tree));
        nth(tree, index)
    }

    fn change(&mut self, place: &mut Value, donor: Value) {
        match (self.rng.u8(..10), place) {
            (0..5, Value::String(text)) => *text = self.text(text),
            (0..3, Value::Array(items)) if !items.is_empty() => drop(items.swap_remove(self.rng.usize(..items.len()))),
            (0..3, Value::Object(map)) if !map.is_empty() => {
                let key = self.rng.choice(map.keys()).cloned().unwrap_or_default();
                let value = map.remove(&key).filter(|_| self.rng.u8(..3) == 0);
                map.extend(value.map(|value| (self.text(&key), value)));
            }
            (0..3, place @ (Value::Number(_) | Value::Bool(_))) => *place = place.to_string().into(),
            (0..5, place @ Value::Number(_)) => *place = self.text(&place.to_string()).parse().unwrap_or(donor),
            (5, place) => {
                *place = match self.rng.choice(["", "allOf", "anyOf", "oneOf"]) {
                    Some("") | None => json!([place, place]),
                    Some(combinator) => json!({ combinator: [place, donor] }),
                }
            }
            (_, place) => self.graft(place, donor),
        }
    }

    fn graft(&mut self, place: &mut Value, donor: Value) {
        match (self.rng.u8(..4), place, donor) {
            (1.., Value::Array(items), donor) => items.insert(self.rng.usize(..=items.len()), donor),
            (2.., Value::Object(map), Value::Object(donor)) => map.extend(donor),
            (1.., Value::Object(map), donor) => drop(map.insert(self.piece().as_str().unwrap_or("A").into(), donor)),
            (_, place, donor) => *place = donor,
        }
    }

    fn text(&mut self, text: &str) -> String {
        let (mut buffer, room) = (text.as_bytes().to_vec(), text.len() + 32);
        buffer.resize(room, 0);
        let size = (self.bytes)(&mut buffer, text.len(), room);
        String::from_utf8_lossy(&buffer[..size]).into_owned()
    }
}

fn write(bytes: &[u8], out: &mut [u8]) -> Option<usize> {
    out.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(bytes.len())
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(map) => map.values().map(count).sum(),
        _ => 0,
    }
}

/// The value at `index` of a depth-first walk.
fn nth(value: &mut Value, index: usize) -> &mut Value {
    let Some(mut index) = index.checked_sub(1) else { return value };
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(map) => map.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        match index.checked_sub(count(child)) {
            Some(rest) => index = rest,
            None => return nth(child, index),
        }
    }
    unreachable!("the index is below the count")
}
