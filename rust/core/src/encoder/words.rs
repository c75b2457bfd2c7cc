//! Text as counts of words, pairs of words and character trigrams, and a category as one feature.

use unicode_normalization::char::is_combining_mark;

use super::features::Features;
use super::hash::Hash;
use super::{FLAGS, FeatureKind, Version, flag, normalised};

/// Stands before and after a word in its trigrams. No `char` has this number.
const EDGE: u64 = (1 << 21) - 1;

/// Counts the features of `text`, whatever its case or Unicode form. Returns its number of words.
///
/// `trigrams` of letters let inflections, compounds and typing slips share what was learned.
pub fn count_words(text: &str, column: Hash, trigrams: bool, features: &mut Features) -> usize {
    // With shared trigrams, a text resembles the same words in another column or an action's name.
    let shared = features.version > Version::One;
    let mut words = Words {
        features,
        column,
        word: column,
        trigrams: trigrams.then_some(if shared { Hash::EMPTY } else { column }),
        window: EDGE,
        letters: 0,
        previous: None,
        count: 0,
    };
    if text.is_ascii() {
        text.bytes()
            .for_each(|byte| words.read(byte.to_ascii_lowercase().into()));
    } else {
        normalised(text).for_each(|char| words.read(char));
    }
    words.end_word();
    words.count
}

/// The hash of a whole value, whatever its case, Unicode form or outer spaces.
pub fn category(value: &str, column: Hash) -> Hash {
    let (start, value) = (column.number(u64::MAX), value.trim());
    // A live `True` must match the "yes" or "Y" of the training file. "F" and "1" often mean
    // something else, so the later spellings are left alone.
    if let Some(flag) = flag(value, &FLAGS[..3]) {
        return start.chars(FLAGS[0][usize::from(flag)].chars());
    }
    // Likewise, a live 1234 must match the "01234" or "1234.0" of a column of codes.
    let code = value.strip_suffix(".0").unwrap_or(value);
    if code.bytes().all(|byte| byte.is_ascii_digit()) {
        start.chars(code.trim_start_matches('0').chars())
    } else if value.is_ascii() {
        start.chars(value.bytes().map(|byte| byte.to_ascii_lowercase().into()))
    } else {
        start.chars(normalised(value))
    }
}

/// Scripts written without spaces: each sign is a word, so their pairs are character bigrams.
pub fn is_unspaced(char: char) -> bool {
    matches!(char, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}')
}

/// Marks that say something by themselves: questions, money, shares and emoji.
fn is_sign(char: char) -> bool {
    matches!(char, '?' | '!' | '$' | '%' | '£' | '¥' | '\u{20a0}'..='\u{20cf}'
        | '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}')
}

struct Words<'a> {
    features: &'a mut Features,
    column: Hash,
    word: Hash,
    /// Where the hash of each trigram starts, if trigrams are counted.
    trigrams: Option<Hash>,
    /// The word's last three letters, 21 bits each.
    window: u64,
    letters: usize,
    previous: Option<Hash>,
    count: usize,
}

impl Words<'_> {
    #[inline(always)]
    fn read(&mut self, char: char) {
        match char {
            'a'..='z' | '0'..='9' => self.add_letter(char),
            ' ' => self.end_word(),
            _ => self.read_rare(char),
        }
    }

    fn read_rare(&mut self, char: char) {
        match char {
            // "don't", "don’t" and "dont" are one word; the last is emoji's variation selector.
            '\'' | '’' | '\u{fe0f}' => {}
            _ if is_sign(char) || is_unspaced(char) => {
                self.end_word();
                self.add_letter(char);
                self.end_word();
            }
            _ if char.is_alphanumeric() || is_combining_mark(char) => self.add_letter(char),
            _ => self.end_word(),
        }
    }

    #[inline]
    fn add_letter(&mut self, letter: char) {
        self.slide(letter.into(), self.letters > 0);
        self.word = self.word.number(letter.into());
        self.letters += 1;
    }

    #[inline]
    fn slide(&mut self, next: u64, whole: bool) {
        self.window = (self.window << 21 | next) & (u64::MAX >> 1);
        if whole && let Some(start) = self.trigrams {
            self.features
                .count(FeatureKind::Word, start.number(self.window));
        }
    }

    #[inline]
    fn end_word(&mut self) {
        if self.letters == 0 {
            return;
        }
        self.slide(EDGE, self.letters > 1);
        self.features.count(FeatureKind::Word, self.word);
        if let Some(previous) = self.previous.replace(self.word) {
            self.features
                .count(FeatureKind::Word, previous.then(self.word));
        }
        (self.word, self.window, self.letters) = (self.column, EDGE, 0);
        self.count += 1;
    }
}
