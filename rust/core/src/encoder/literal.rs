//! Lists and objects that were written into a cell of text.
//!
//! A CSV file holds them as whatever its writer prints: JSON, Python's `['a', None]`, NumPy's
//! `[0.1 0.2]` and `array([0.1, 0.2])`, or PostgreSQL's `{a,b}`. All become JSON values here.

use serde_json::Value;

use super::Cell;
use super::cell::{FLAGS, flag, is_missing_name};
use super::number::has_leading_zero;

/// How deep lists and objects may nest.
pub const MAX_DEPTH: usize = 32;

/// The list or object that the whole of `text` spells, if any.
pub fn literal(text: &str) -> Option<Value> {
    let mut parser = Parser { rest: text.trim() };
    let value = parser.collection(0)?;
    (parser.rest.is_empty() && (value.is_array() || value.is_object())).then_some(value)
}

/// The same as [`literal`], but it also takes a vector written with no brackets, `0.1 0.2`, or as
/// a batch of one, `[[0.1, 0.2]]`.
pub fn literal_or_vector(text: &str) -> Option<Value> {
    let unwrapped = |value: Value| match value.as_array().map(Vec::as_slice) {
        Some([inner @ Value::Array(_)]) => inner.clone(),
        _ => value,
    };
    literal(text).map(unwrapped).or_else(|| {
        let words = text
            .split([' ', ',', ';', '|'])
            .filter(|word| !word.is_empty());
        let numbers: Vec<_> = words.map(number).collect::<Option<_>>()?;
        (numbers.len() > 1 && text.contains('.')).then_some(Value::Array(numbers))
    })
}

/// The items of a list as cells, unless some are lists or objects themselves.
pub(super) fn items(list: &Value) -> Option<Vec<Cell<'_>>> {
    let cells = list.as_array()?.iter().map(|item| match item {
        Value::Null => Some(Cell::Missing),
        Value::Bool(flag) => Some(Cell::Flag(*flag)),
        Value::Number(number) => number.as_f64().map(Cell::Number),
        Value::String(text) => Some(Cell::Text(text)),
        Value::Array(_) | Value::Object(_) => None,
    });
    cells.collect()
}

/// Each method takes something from the front of `rest`, or gives `None` if it is not there.
struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn collection(&mut self, depth: usize) -> Option<Value> {
        let is_call = self.function_name();
        let close = match self.rest.chars().next().filter(|_| depth < MAX_DEPTH)? {
            '[' => ']',
            '{' => '}',
            '(' => ')',
            _ => return None,
        };
        self.rest = &self.rest[1..];
        let (mut items, mut fields) = (Vec::new(), serde_json::Map::new());
        while !self.eat(close) {
            self.item(close, depth, &mut items)?;
            if close == '}' && self.eat(':') {
                let key = items.pop()?;
                let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                self.item(close, depth, &mut items)?;
                fields.insert(key, items.pop()?);
            }
            self.eat(',');
        }
        match (is_call, fields.is_empty(), items.is_empty()) {
            (true, ..) => items.into_iter().next(),
            (_, false, false) => None,
            (_, _, true) if close == '}' => Some(fields.into()),
            _ => Some(items.into()),
        }
    }

    /// Skips a name that NumPy or PyTorch prints around a value, as in `np.float64(0.5)`.
    fn function_name(&mut self) -> bool {
        let is_name = |char: char| char.is_ascii_alphanumeric() || matches!(char, '.' | '_');
        let rest = self.rest.trim_start_matches(is_name);
        let name = &self.rest[..self.rest.len() - rest.len()];
        let is_call = rest.starts_with('(')
            && (name.starts_with("np.") || ["array", "tensor"].contains(&name));
        if is_call {
            self.rest = rest;
        }
        is_call
    }

    fn item(&mut self, close: char, depth: usize, items: &mut Vec<Value>) -> Option<()> {
        self.rest = self.rest.trim_start();
        let is_call = Parser { rest: self.rest }.function_name();
        match self.rest.chars().next()? {
            quote @ ('"' | '\'') => items.push(self.quoted(quote)?.into()),
            first if is_call || "[{(".contains(first) => items.push(self.collection(depth + 1)?),
            _ => {
                let ends = |char| char == ',' || char == close || (char, close) == (':', '}');
                let text;
                (text, self.rest) = self
                    .rest
                    .split_at(self.rest.find(ends).filter(|&at| at > 0)?);
                // NumPy puts only spaces between numbers, and "..." for those that it leaves out.
                let unspaced = |word| scalar(word).or_else(|| (word == "...").then(|| word.into()));
                match text
                    .split_whitespace()
                    .map(unspaced)
                    .collect::<Option<Vec<_>>>()
                {
                    Some(values) => items.extend(values),
                    // Round brackets around words are prose, as in "(other, misc)".
                    None if close == ')' && !text.contains('=') => return None,
                    None => items.push(text.trim_end().into()),
                }
            }
        }
        Some(())
    }

    fn quoted(&mut self, quote: char) -> Option<String> {
        let (mut chars, mut json) = (self.rest[1..].chars(), String::from('"'));
        // Python's escapes are rewritten as JSON's, which a library then decodes.
        loop {
            match chars.next()? {
                char if char == quote => break,
                '"' => json.push_str("\\\""),
                '\\' => match chars.next()? {
                    '\'' => json.push('\''),
                    'x' => json.push_str("\\u00"),
                    escaped => json.extend(['\\', escaped]),
                },
                char => json.push(char),
            }
        }
        let raw = &self.rest[1..self.rest.len() - chars.as_str().len() - 1];
        self.rest = chars.as_str();
        Some(serde_json::from_str(&(json + "\"")).unwrap_or_else(|_| raw.to_owned()))
    }

    fn eat(&mut self, mark: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(mark);
        rest.inspect(|rest| self.rest = rest).is_some()
    }
}

/// A number, a truth value or a null, written without quotes.
fn scalar(word: &str) -> Option<Value> {
    number(word)
        .or_else(|| flag(word, &FLAGS[..1]).map(Value::Bool))
        .or_else(|| (word == "None" || is_missing_name(word)).then_some(Value::Null))
}

fn number(word: &str) -> Option<Value> {
    match word.parse::<i64>() {
        Ok(whole) => (!has_leading_zero(word)).then(|| whole.into()),
        Err(_) => serde_json::Number::from_f64(word.parse().ok()?).map(Value::Number),
    }
}

#[cfg(test)]
mod tests {
    use super::literal;

    proptest::proptest! {
        #[test]
        fn any_text_gives_a_value_or_none(text in r#"([\[\]{}(),:'"\\ 1aé.]|array|np.a){0,16}"#) {
            assert!(literal(&text).is_none_or(|value| value.is_array() || value.is_object()));
        }

        #[test]
        fn json_is_read_as_a_json_parser_reads_it(key: String, text: String, number: i32) {
            let value = serde_json::json!({key: [text, number, 0.5, null, true, [], {}]});
            assert_eq!(literal(&format!("{value:#}")), Some(value));
        }
    }
}
