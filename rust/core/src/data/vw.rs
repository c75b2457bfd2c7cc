//! The lines of Vowpal Wabbit's text for bandits: `labels tag|namespace name:value word`.
//!
//! Each of the labels is `action`, `action:cost` or `action:cost:probability`. The first that has a
//! probability above 0 is the action played. The others are further actions that were allowed.
//! Where VW warns of a malformed feature and drops the rest of its line, the line is refused.

use std::io::BufRead;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, is_blank, shown};
use super::lines;
use super::{Csr, MAX_ACTIONS};
use crate::{Result, invalid};

/// The lines of a file, other than blank ones and comments, as columns with an entry for each.
#[derive(Debug, Default)]
pub struct Lines {
    /// A column for each of `names`. A row keeps its line's order, and may repeat a column.
    pub features: Csr,
    /// `name`, or `namespace^name`. Where the value is text, `:text` follows.
    pub names: Vec<String>,
    /// Whether any feature has a value or a namespace, and so is more than a word.
    pub structured: bool,
    /// The line's number in the file.
    pub numbers: Vec<u64>,
    /// The line's block, from 0. Blank lines separate the blocks.
    pub blocks: Vec<u32>,
    /// Whether the line starts with `shared`.
    pub shared: Vec<bool>,
    /// The action played. It is 0 if that is not a number, or if the line has none.
    pub actions: Vec<u32>,
    /// That action's cost, or NaN if the line has none.
    pub costs: Vec<f64>,
    pub probabilities: Vec<f64>,
    /// For the lines with several labels, the position of the line and the action of each label.
    pub listed: Vec<(u32, u32)>,
}

pub fn read(text: impl BufRead) -> Result<Lines> {
    let (mut source, mut reader) = (lines::Lines::new(text), Reader::default());
    while source.next(|line| reader.line(line))?.is_some() {}
    reader.lines.features.width = reader.lines.names.len();
    Ok(reader.lines)
}

const LABEL: &str = "action:cost:probability";

/// An action, with its cost and probability if the label has both.
struct Label {
    action: u32,
    outcome: Option<(f64, f64)>,
}

#[derive(Default)]
struct Reader {
    lines: Lines,
    number: u64,
    /// Whether a blank line has come since the last line with content.
    after_blank: bool,
    columns: FxHashMap<Vec<u8>, u32>,
    /// Reused from one feature to the next.
    name: Vec<u8>,
    /// Reused from one line to the next.
    labels: Vec<Label>,
}

impl Reader {
    fn line(&mut self, mut line: Cursor) -> Result<()> {
        self.number += 1;
        if line.is_done(b'#') {
            self.after_blank |= line.peek() != b'#';
            return Ok(());
        }
        let shared = self.read_labels(&mut line)?;
        while line.eat(b'|') {
            self.read_namespace(&mut line)?;
        }

        // If no probability is above 0, the first is kept, so that the caller refuses it by line.
        let outcomes = || {
            let labels = self.labels.iter();
            labels.filter_map(|label| Some((label.action, label.outcome?)))
        };
        let (action, (cost, probability)) = outcomes()
            .find(|(_, (_, probability))| *probability > 0.0)
            .or_else(|| outcomes().next())
            .unwrap_or((0, (f64::NAN, f64::NAN)));
        let lines = &mut self.lines;
        if self.labels.len() > 1 && !cost.is_nan() {
            let position = lines.numbers.len() as u32;
            let listed = self.labels.iter().map(|label| (position, label.action));
            lines.listed.extend(listed);
        }
        let starts_block = u32::from(std::mem::take(&mut self.after_blank));
        let block = lines.blocks.last().map_or(0, |last| last + starts_block);
        let end = lines.features.indices.len() as i64;
        lines.features.starts.push(end);
        lines.numbers.push(self.number);
        lines.blocks.push(block);
        lines.shared.push(shared);
        lines.actions.push(action);
        lines.costs.push(cost);
        lines.probabilities.push(probability);
        Ok(())
    }

    /// Reads up to the first bar, and says whether the line is a shared one.
    fn read_labels(&mut self, line: &mut Cursor) -> Result<bool> {
        self.labels.clear();
        let mut shared = false;
        while !line.is_done(b'|') {
            let start = *line;
            let word = line.until(ends_word);
            // A tag starts with ' or touches the bar. A first word such as `1:0:0.5|` is still
            // read as the label, since no one means that as a tag.
            let could_be_label = self.labels.is_empty() && word.contains(&b':');
            let is_tag = word[0] == b'\'' || (line.peek() == b'|' && !could_be_label);
            line.skip_blanks();
            if word == b"shared" {
                shared = true;
            } else if !is_tag {
                let label = label(word)?.ok_or_else(|| start.expected(LABEL))?;
                self.labels.push(label);
            }
        }
        match shared && !self.labels.is_empty() {
            true => Err(invalid!("a shared line has no label")),
            false => Ok(shared),
        }
    }

    /// Reads from just after a bar up to the next one.
    fn read_namespace(&mut self, line: &mut Cursor) -> Result<()> {
        let start = *line;
        let (namespace, factor) = split(line.until(ends_word));
        let factor: f32 = factor
            .map_or(Some(1.0), parsed)
            .ok_or_else(|| start.expected("namespace:number"))?;
        line.skip_blanks();
        let mut nameless = 0_u32;
        while !line.is_done(b'|') {
            let word = line.until(ends_word);
            let (name, value) = feature(word, factor)
                .filter(|(_, value)| value.is_finite())
                .ok_or_else(|| invalid!("{} is not name:number", shown(word)))?;
            let column = if name.is_empty() {
                // VW numbers the features of a namespace that have a value and no name.
                nameless += 1;
                self.column(namespace, (nameless - 1).to_string().as_bytes())
            } else {
                self.column(namespace, name)
            };
            self.lines.structured |= !namespace.is_empty() || factor != 1.0 || word.contains(&b':');
            self.lines.features.push(column, value)?;
            line.skip_blanks();
        }
        Ok(())
    }

    /// The column of a feature. A new name gets the next one.
    fn column(&mut self, namespace: &[u8], name: &[u8]) -> u32 {
        self.name.clear();
        if !namespace.is_empty() {
            self.name.extend_from_slice(namespace);
            self.name.push(b'^');
        }
        self.name.extend_from_slice(name);
        if let Some(&column) = self.columns.get(&self.name) {
            return column;
        }
        let (names, column) = (&mut self.lines.names, self.columns.len() as u32);
        names.push(String::from_utf8_lossy(&self.name).into_owned());
        self.columns.insert(self.name.clone(), column);
        column
    }
}

/// The label that a word spells, or `None` if it is malformed.
fn label(word: &[u8]) -> Result<Option<Label>> {
    let (name, rest) = split(word);
    let action = parsed::<u64>(name);
    if action.is_some_and(|action| action > MAX_ACTIONS as u64) {
        let name = shown(name);
        return Err(invalid!("the action is {name}; the limit is {MAX_ACTIONS}"));
    }
    let number = |word| parsed(word).filter(|value: &f64| value.is_finite());
    let outcome = match rest.map(split) {
        None => action.map(|_| None),
        Some((cost, None)) => number(cost).map(|_| None),
        Some((cost, Some(probability))) => number(cost).zip(number(probability)).map(Some),
    };
    let action = action.unwrap_or(0) as u32;
    Ok(outcome.map(|outcome| Label { action, outcome }))
}

/// A feature's name, and its value times the namespace's `factor`. With a text for its value, the
/// whole word is the name, and the value is 1 whatever the factor.
fn feature(word: &[u8], factor: f32) -> Option<(&[u8], f32)> {
    let (name, Some(value)) = split(word) else {
        return Some((word, factor));
    };
    let starts_as_number = |byte: &u8| byte.is_ascii_digit() || b"+-.".contains(byte);
    match parsed::<f32>(value) {
        Some(value) => Some((name, value * factor)),
        None if name.is_empty() || value.first().is_none_or(starts_as_number) => None,
        None => Some((word, 1.0)),
    }
}

fn ends_word(byte: u8) -> bool {
    is_blank(byte) || byte == b'|'
}

fn parsed<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// A word up to its first colon, and what follows that.
fn split(word: &[u8]) -> (&[u8], Option<&[u8]>) {
    match word.iter().position(|&byte| byte == b':') {
        Some(colon) => (&word[..colon], Some(&word[colon + 1..])),
        None => (word, None),
    }
}
