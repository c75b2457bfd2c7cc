//! The declarations above `@data`.

use std::io::BufRead;

use rustc_hash::FxHashSet;

use super::words::{intact, word};
use crate::data::cursor::{Cursor, is_blank, shown};
use crate::data::lines::Lines;
use crate::encoder::{FLAGS, flag};
use crate::{Result, invalid};

#[derive(Debug, PartialEq)]
pub enum AttributeKind {
    Numeric,
    /// One of these values, of which there is at least one.
    Nominal(Vec<String>),
    String,
    /// A date in this format of Java's `SimpleDateFormat`. An empty format stands for ISO 8601.
    Date(String),
}

#[derive(Debug, PartialEq)]
pub struct Attribute {
    pub name: String,
    pub kind: AttributeKind,
}

impl Attribute {
    /// Whether it is declared as `{0,1}`.
    pub fn is_bit(&self) -> bool {
        matches!(&self.kind, AttributeKind::Nominal(values) if values == &["0", "1"])
    }

    /// The truth of each of its values, if all come from one pair such as `{no,yes}`.
    pub fn flag(&self) -> Option<Vec<bool>> {
        let AttributeKind::Nominal(values) = &self.kind else {
            return None;
        };
        (FLAGS.chunks(1)).find_map(|pair| values.iter().map(|value| flag(value, pair)).collect())
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Header {
    /// All that follows `@relation`, where MEKA keeps its options.
    pub relation: String,
    pub attributes: Vec<Attribute>,
}

impl Header {
    pub(super) fn read(lines: &mut Lines<impl BufRead>) -> Result<Self> {
        let mut header = Self::default();
        let mut names = FxHashSet::default();
        let mut is_last = |mut line: Cursor| {
            if line.is_done(b'%') {
                return Ok(false);
            }
            let start = line;
            match &keyword(&mut line)[..] {
                b"@relation" => {
                    header.relation = String::from_utf8_lossy(line.until(|_| false)).into_owned();
                }
                b"@attribute" => {
                    let attribute = attribute(line)?;
                    if !names.insert(attribute.name.clone()) {
                        return Err(invalid!("{} is declared twice", shown(attribute.name)));
                    }
                    header.attributes.push(attribute);
                }
                b"@data" if names.is_empty() => {
                    return Err(invalid!("@data before any @attribute"));
                }
                b"@data" if line.is_done(b'%') => return Ok(true),
                b"@data" => return Err(line.expected("a new line after @data")),
                _ => return Err(start.expected("@relation, @attribute or @data")),
            }
            Ok(false)
        };
        while !lines
            .next(&mut is_last)?
            .ok_or_else(|| invalid!("has no @data line"))?
        {}
        Ok(header)
    }
}

/// The next word, in lower case.
fn keyword(line: &mut Cursor) -> Vec<u8> {
    let word = line.until(|byte| is_blank(byte) || matches!(byte, b'%' | b'['));
    line.skip_blanks();
    word.to_ascii_lowercase()
}

fn attribute(mut line: Cursor) -> Result<Attribute> {
    let name = word(&mut line, |byte| is_blank(byte) || byte == b'{')?;
    let name = String::from_utf8_lossy(&name).into_owned();
    line.skip_blanks();
    let kind = if line.eat(b'{') {
        AttributeKind::Nominal(nominal_values(line)?)
    } else {
        match &keyword(&mut line)[..] {
            b"numeric" | b"real" | b"integer" => AttributeKind::Numeric,
            b"string" => AttributeKind::String,
            b"date" if line.is_done(b'%') => AttributeKind::Date(String::new()),
            b"date" => AttributeKind::Date(intact(&word(&mut line, is_blank)?)?),
            other => {
                return Err(invalid!(
                    "attribute {} has the type {}; the types that can be read are numeric, real, \
                     integer, string, date and {{nominal, values}}",
                    shown(name),
                    shown(other)
                ));
            }
        }
    };
    Ok(Attribute { name, kind })
}

fn nominal_values(mut line: Cursor) -> Result<Vec<String>> {
    let (mut values, mut seen) = (Vec::new(), FxHashSet::default());
    // As in Weka, blanks separate the values of a list that has no commas.
    let has_commas = { line }.until(|_| false).contains(&b',');
    let stops = |byte| matches!(byte, b',' | b'}') || (!has_commas && is_blank(byte));
    line.skip_blanks();
    while values.is_empty() || !line.eat(b'}') {
        if matches!(line.peek(), b'\n' | b',' | b'}') {
            return Err(line.expected("a nominal value, or \"}\" after one"));
        }
        let value = word(&mut line, stops)?;
        values.push(intact(&value)?);
        if let Some(value) = seen.replace(value) {
            return Err(invalid!("the value {} is declared twice", shown(value)));
        }
        super::separator(&mut line);
    }
    Ok(values)
}
