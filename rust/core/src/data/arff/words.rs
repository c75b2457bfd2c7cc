//! ARFF's names and values: bare, or in quotes with backslash escapes.

use std::borrow::Cow;

use crate::data::cursor::{Cursor, shown};
use crate::{Result, invalid};

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"')
}

/// A quoted word, or else the text up to a byte that `stops`, in which a backslash is plain text.
pub fn word<'a>(line: &mut Cursor<'a>, stops: impl Fn(u8) -> bool) -> Result<Cow<'a, [u8]>> {
    let quote = line.peek();
    if !is_quote(quote) {
        return Ok(line.until(stops).trim_ascii_end().into());
    }
    line.eat(quote);
    let plain = |line: &mut Cursor<'a>| line.until(|byte| byte == quote || byte == b'\\');
    let mut word = Cow::from(plain(line));
    while line.eat(b'\\') {
        word.to_mut().extend(line.take().map(|byte| match byte {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        }));
        word.to_mut().extend(plain(line));
    }
    if !line.eat(quote) {
        return Err(invalid!("the quote before {} is never closed", shown(word)));
    }
    Ok(word)
}

/// Refuses a value that lost letters in decoding, since it could then pass for another.
pub fn intact(word: &[u8]) -> Result<String> {
    let text = String::from_utf8_lossy(word);
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(invalid!(
            "{} is not UTF-8. Save the file as UTF-8, or pass --encoding",
            shown(word)
        ));
    }
    Ok(text.into_owned())
}
