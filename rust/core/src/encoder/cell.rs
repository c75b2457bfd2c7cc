//! One cell of a table or a live context, and the spellings of "missing", "true" and "false".

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::date::DateTime;
use super::words::is_unspaced;

/// One value of a row. Dates arrive as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Flag(bool),
    /// Kept apart from other numbers because a 64-bit code is a category, and f64 would round it.
    Integer(i64),
    Number(f64),
    Text(&'a str),
    List(&'a [Cell<'a>]),
}

impl<'a> Cell<'a> {
    /// The cell as a file would spell it, without outer spaces. A missing cell gives the empty
    /// string, and a list that has items gives `None`.
    #[inline]
    pub fn spelled(self) -> Option<Cow<'a, str>> {
        Some(match self {
            Self::Missing | Self::List([]) => "".into(),
            Self::Number(number) if number.is_nan() => "".into(),
            Self::Flag(flag) => FLAGS[0][usize::from(flag)].into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => trimmed(text).into(),
            Self::List(_) => return None,
        })
    }

    #[inline]
    pub(super) fn number(self) -> Option<f64> {
        match self {
            Self::Flag(flag) => Some(f64::from(flag)),
            Self::Integer(number) => Some(number as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Whether a cell with no declared kind is free text: it has several words and is no date.
    pub fn is_prose(self) -> bool {
        matches!(self, Self::Text(text) if DateTime::iso(text).is_none()
            && text.trim().contains(|char: char| char.is_whitespace() || is_unspaced(char)))
    }

    /// The cell for a message: quoted, escaped and cut short.
    pub fn shown(self) -> String {
        match self.spelled() {
            Some(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            None => "a list".into(),
        }
    }
}

/// The same as [`str::trim`], but faster for text that starts and ends in visible ASCII.
#[inline(always)]
pub fn trimmed(text: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    match is_visible(text.as_bytes().first()) & is_visible(text.as_bytes().last()) {
        true => text,
        false => text.trim(),
    }
}

/// Text in Unicode's compatibility form (NFKC) and in lower case, as all text is compared.
pub fn normalised(text: &str) -> impl Iterator<Item = char> {
    text.nfkc().flat_map(char::to_lowercase)
}

/// The spellings of false and true, in pairs. Case does not matter.
pub const FLAGS: [[&str; 2]; 7] = [
    ["false", "true"],
    ["no", "yes"],
    ["n", "y"],
    ["f", "t"],
    ["0", "1"],
    ["0.0", "1.0"],
    ["-1", "1"],
];

/// The truth value that `text` spells in one of these `pairs`, which are taken from [`FLAGS`].
pub fn flag(text: &str, pairs: &[[&str; 2]]) -> Option<bool> {
    let mut words = pairs.as_flattened().iter();
    Some(words.position(|word| word.eq_ignore_ascii_case(text))? % 2 == 1)
}

/// Whether `text` says that there is no value, even where names are expected.
pub fn is_missing_name(text: &str) -> bool {
    const MARKS: [&str; 13] = [
        "", "n/a", "<na>", "nan", "null", "\\n", "?", "#n/a", "#div/0!", "#value!", "#ref!",
        "#name?", "#num!",
    ];
    MARKS.iter().any(|mark| text.eq_ignore_ascii_case(mark))
}

/// Whether `text` says that there is no value, among numbers, dates or flags. This takes more
/// spellings than [`is_missing_name`], since "NA" and "none" can be real names.
pub fn is_missing(text: &str) -> bool {
    const MARKS: [&str; 8] = ["na", "n.a.", "nat", "none", "nil", "-", "–", "—"];
    is_missing_name(text)
        || MARKS.iter().any(|mark| text.eq_ignore_ascii_case(mark))
        // MySQL writes a missing date as zeros.
        || text.starts_with("0000-00-00")
}
