//! Numbers as people and spreadsheets write them: `1,234.5`, `1.234,5 €`, `(12)`, `7%`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The mark before the fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    #[default]
    Point,
    Comma,
}

impl Decimal {
    pub fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    /// The finite number that `text` spells with this mark, if any.
    pub fn parse(self, text: &str) -> Option<f64> {
        if self == Self::Point
            && let Ok(number) = text.parse::<f64>()
        {
            return number.is_finite().then_some(number);
        }
        if text.len() > 64 || !text.contains(char::is_numeric) {
            return None;
        }
        // Full-width digits, and the many kinds of space.
        let plain: Cow<'_, str> = if text.is_ascii() {
            text.into()
        } else {
            text.nfkc().collect()
        };
        let text = plain.trim();
        let (mut text, mut factor) = (text, 1.0);
        if let Some(inner) = text.strip_prefix('(').and_then(|t| t.strip_suffix(')')) {
            (text, factor) = (inner, -1.0);
        }
        text = without_currency(text);
        if let Some(rest) = (text.strip_prefix(['-', '−'])).or_else(|| text.strip_suffix('-')) {
            (text, factor) = (without_currency(rest), -1.0);
        }
        let (text, divisor) = match text.strip_suffix('%') {
            Some(rest) => (rest.trim_end(), 100.0),
            None => (text, 1.0),
        };
        let text = text.strip_prefix('+').unwrap_or(text);
        let mark = if self == Self::Point { '.' } else { ',' };
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let digits = ungrouped(whole)?;
        let number: f64 = match fraction {
            "" => digits.parse().ok()?,
            _ => format!("{digits}.{fraction}").parse().ok()?,
        };
        number.is_finite().then_some(factor * number / divisor)
    }
}

/// Whether a cell among numbers or dates says that there is no value.
pub fn is_missing(text: &str) -> bool {
    const MARKS: [&str; 21] = [
        "", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "\\n", "-", "–", "—",
        "?", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!",
    ];
    !text.starts_with(|char: char| char.is_ascii_digit())
        && MARKS.iter().any(|mark| text.eq_ignore_ascii_case(mark))
}

fn without_currency(text: &str) -> &str {
    const CODES: [&str; 9] = ["USD", "EUR", "GBP", "CHF", "CAD", "AUD", "JPY", "US$", "R$"];
    let bare = CODES
        .iter()
        .find_map(|code| text.strip_prefix(code).or_else(|| text.strip_suffix(code)));
    bare.unwrap_or(text).trim_matches(|char: char| {
        char.is_whitespace() || matches!(char, '$' | '£' | '¥' | '\u{20a0}'..='\u{20cf}')
    })
}

/// The digits of a whole part, if any marks in it group thousands (or lakhs) properly.
fn ungrouped(whole: &str) -> Option<String> {
    let is_mark = |char: char| matches!(char, ',' | '.' | '\'' | '’') || char.is_whitespace();
    let groups: Vec<&str> = whole.split(is_mark).collect();
    let grouped = match groups[..] {
        [_] => true,
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        [] => false,
    };
    let digits = groups.concat();
    (grouped && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}
