//! Vowpal Wabbit's text for bandits: `action:cost:probability tag|space name:value word`.

use std::io::BufRead;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, is_blank, shown};
use super::lines::Lines;
use super::{Csr, MAX_ACTIONS};
use crate::{Result, invalid};

/// A round for each labelled line.
#[derive(Debug, Default)]
pub struct Rounds {
    /// A column for each of `names`. A row keeps its line's order, and may repeat a column.
    pub features: Csr,
    /// `name`, or `space^name`; and `name:text` where the value is no number.
    pub names: Vec<String>,
    /// From 1.
    pub actions: Vec<u32>,
    pub costs: Vec<f64>,
    pub probabilities: Vec<f64>,
    pub lines: Vec<u64>,
    /// For each round that lists the actions it chose from: its number, and one of those.
    pub allowed: Vec<(u32, u32)>,
    /// Lines with features but no label, which ask for a prediction and are no rounds.
    pub unlabelled: usize,
    /// Whether any feature has a value or a namespace, and so is more than a word.
    pub structured: bool,
}

pub fn read(text: impl BufRead) -> Result<Rounds> {
    let (mut lines, mut number) = (Lines::new(text), 0);
    let mut reader = Reader::default();
    let mut round = |line: Cursor| {
        number += 1;
        reader.line(line, number)
    };
    while lines.next(&mut round)?.is_some() {}
    reader.rounds.features.width = reader.rounds.names.len();
    Ok(reader.rounds)
}

#[derive(Default)]
struct Reader {
    rounds: Rounds,
    columns: FxHashMap<Vec<u8>, u32>,
    name: Vec<u8>,
}

const LABEL: &str = "action:cost:probability";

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

fn action(word: &[u8]) -> Result<u32> {
    let action = parsed(word).filter(|&a: &u32| (1..=MAX_ACTIONS).contains(&(a as usize)));
    action.ok_or_else(|| {
        let word = shown(word);
        invalid!("the action is {word}; actions count from 1, up to {MAX_ACTIONS}")
    })
}

impl Reader {
    fn line(&mut self, mut line: Cursor, number: u64) -> Result<()> {
        if line.is_done(b'#') {
            return Ok(());
        }
        if !self.label(&mut line)? {
            self.rounds.unlabelled += 1;
            return Ok(());
        }
        while line.eat(b'|') {
            self.namespace(&mut line)?;
        }
        let features = &mut self.rounds.features;
        features.starts.push(features.indices.len() as i64);
        self.rounds.lines.push(number);
        Ok(())
    }

    /// Reads up to the first bar. False if the line has no label.
    fn label(&mut self, line: &mut Cursor) -> Result<bool> {
        let (rounds, mut labelled) = (&mut self.rounds, false);
        let (round, listed) = (rounds.actions.len() as u32, rounds.allowed.len());
        while !line.is_done(b'|') {
            let start = *line;
            let word = line.until(ends_word);
            let (first, rest) = split(word);
            let is_tag = word[0] == b'\'' || (line.peek() == b'|' && (labelled || rest.is_none()));
            line.skip_blanks();
            match rest.map(split) {
                _ if is_tag => {}
                None if word == b"shared" => {
                    return Err(invalid!(
                        "is in the form with a line for each action; only {LABEL} | features is read"
                    ));
                }
                None if word[0].is_ascii_digit() => rounds.allowed.push((round, action(word)?)),
                Some(_) if labelled => return Err(invalid!("has more than one {LABEL}")),
                Some((cost, Some(probability))) => {
                    let number = |word| parsed(word).filter(|value: &f64| value.is_finite());
                    let (Some(cost), Some(probability)) = (number(cost), number(probability))
                    else {
                        return Err(start.expected(LABEL));
                    };
                    rounds.actions.push(action(first)?);
                    rounds.costs.push(cost);
                    rounds.probabilities.push(probability);
                    labelled = true;
                }
                _ => return Err(start.expected(LABEL)),
            }
        }
        match rounds.actions.last() {
            Some(&played) if labelled && rounds.allowed.len() > listed => {
                rounds.allowed.push((round, played));
            }
            _ => rounds.allowed.truncate(listed),
        }
        Ok(labelled)
    }

    /// Reads from just after a bar up to the next.
    fn namespace(&mut self, line: &mut Cursor) -> Result<()> {
        let start = *line;
        let (space, factor) = split(line.until(ends_word));
        let factor: f32 = factor
            .map_or(Some(1.0), parsed)
            .ok_or_else(|| start.expected("namespace:number"))?;
        line.skip_blanks();
        while !line.is_done(b'|') {
            let word = line.until(ends_word);
            let (name, value) = match split(word) {
                (name, None) => (name, 1.0),
                (name, Some(value)) => match parsed::<f32>(value) {
                    Some(value) => (name, value),
                    None if value
                        .first()
                        .is_some_and(|&b| b.is_ascii_alphabetic() || b > 127) =>
                    {
                        (word, 1.0)
                    }
                    None => return Err(invalid!("{} is not name:number", shown(word))),
                },
            };
            if name.is_empty() || !(value * factor).is_finite() {
                return Err(invalid!("{} is not name:number", shown(word)));
            }
            self.rounds.structured |= !space.is_empty() || factor != 1.0 || word.contains(&b':');
            let column = self.column(space, name);
            self.rounds.features.push(column, value * factor)?;
            line.skip_blanks();
        }
        Ok(())
    }

    fn column(&mut self, space: &[u8], name: &[u8]) -> u32 {
        self.name.clear();
        if !space.is_empty() {
            self.name.extend_from_slice(space);
            self.name.push(b'^');
        }
        self.name.extend_from_slice(name);
        if let Some(&column) = self.columns.get(&self.name) {
            return column;
        }
        let (names, column) = (&mut self.rounds.names, self.columns.len() as u32);
        names.push(String::from_utf8_lossy(&self.name).into_owned());
        self.columns.insert(self.name.clone(), column);
        column
    }
}
