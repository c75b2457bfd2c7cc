//! Numbers as people and spreadsheets write them: `1,234.5`, `1.234,5 €`, `(12)`, `7%`.

use std::borrow::Cow;
use std::ops::RangeInclusive;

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
    #[inline(always)]
    pub fn parse(self, text: &str) -> Option<f64> {
        let short = (self == Self::Point).then(|| short_decimal(text.as_bytes()));
        short.flatten().or_else(|| self.any_number(text))
    }

    fn any_number(self, text: &str) -> Option<f64> {
        if let Ok(number) = text.parse::<f64>() {
            if self == Self::Point || !text.contains('.') {
                return number.is_finite().then_some(number);
            }
            if !is_grouped(text.trim_start_matches(['-', '+'])) {
                return None;
            }
        }
        self.formatted(text)
    }

    fn formatted(self, text: &str) -> Option<f64> {
        if text.len() > 64 {
            return None;
        }
        if !text.contains(char::is_numeric) {
            // `$ -` is how a spreadsheet's accounting format writes 0.
            return (text.trim() != "-" && without_currency(text) == "-").then_some(0.0);
        }
        // Full-width digits, and the many kinds of space.
        let plain: Cow<'_, str> = if text.is_ascii() {
            text.into()
        } else {
            text.nfkc().collect()
        };
        let text = unguarded(plain.trim());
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
        if !is_grouped(whole) {
            return None;
        }
        let mut digits: String = whole.chars().filter(char::is_ascii_digit).collect();
        digits.extend([".", fraction]);
        let number: f64 = digits.parse().ok()?;
        number.is_finite().then_some(factor * number / divisor)
    }
}

/// A number such as `-12.345`, with 4 to 8 characters after its sign, as most in a CSV file have.
///
/// The standard library's parser spends most of its time on mispredicted branches, since signs and
/// lengths vary. This has none, and reads all the digits at once as the bytes of one integer.
#[inline(always)]
fn short_decimal(text: &[u8]) -> Option<f64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    const TENS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    let is_negative = *text.first()? == b'-';
    let text = &text[usize::from(is_negative)..];
    let unused_bits = 8 * 8_usize.checked_sub(text.len())?;
    let head = u64::from(u32::from_le_bytes(*text.first_chunk()?));
    let tail = u64::from(u32::from_le_bytes(*text.last_chunk()?));
    // One digit a byte, with the last in the highest byte and zeros before the first.
    let zeros = EACH * u64::from(b'0');
    let bytes = (head << unused_bits | tail << 32) ^ zeros << unused_bits;
    let others = (bytes.wrapping_add(EACH * 0x76) | bytes) & (EACH * 0x80);
    // The one byte that is no digit must be the point. The digits before it move up into its place.
    let point = others >> 7;
    if others & others.wrapping_sub(1) != 0
        || bytes & (point * 0xff) != point * u64::from(b'.' ^ b'0')
    {
        return None;
    }
    let before = point.saturating_sub(1);
    let ones = (bytes & before) << 8 | bytes & !(before | (point * 0xff));
    let twos = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    let digits = (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32;
    // Both numbers are exact, so their quotient is correctly rounded.
    let value = f64::from(digits) / TENS[(others.leading_zeros() / 8 % 8) as usize];
    Some(f64::from_bits(
        value.to_bits() | u64::from(is_negative) << 63,
    ))
}

#[inline]
pub fn without_unit<'a>(text: &'a str, unit: &str) -> &'a str {
    match unit.is_empty() {
        true => text,
        false => text.strip_suffix(unit).unwrap_or(text),
    }
}

/// Without what keeps a spreadsheet from reformatting a cell: `="5"` or `'5`.
fn unguarded(text: &str) -> &str {
    let formula = text.strip_prefix("=\"").and_then(|t| t.strip_suffix('"'));
    formula.or(text.strip_prefix('\'')).unwrap_or(text)
}

/// Whether this is digits such as `007`.
pub fn has_leading_zero(text: &str) -> bool {
    let digits = unguarded(text).as_bytes();
    matches!(digits, [b'0', _, ..]) && digits.iter().all(u8::is_ascii_digit)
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

/// Whether a whole part is digits, with any marks in it grouping thousands (or lakhs) properly.
fn is_grouped(whole: &str) -> bool {
    let mut groups = whole.split([',', '.', '\'', '’', ' ']);
    let digits = |group: &str, sizes: RangeInclusive<usize>| {
        sizes.contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    match (groups.next(), groups.next_back()) {
        (Some(first), Some(last)) => {
            digits(last, 3..=3)
                && digits(first, 1..=3)
                && !first.starts_with('0')
                && groups.all(|group| digits(group, 2..=3))
        }
        _ => digits(whole, 0..=whole.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};

    #[test]
    fn a_mark_that_groups_no_thousands_is_not_skipped() {
        assert_eq!(Point.parse("12,34,567.5"), Some(1_234_567.5));
        assert_eq!(
            (Point.parse("1,234"), Comma.parse("1,234")),
            (Some(1234.0), Some(1.234))
        );
        for text in [
            "1,5", "0,123", "1234,567", "1.2.3", "1 2", "--1", "1-2", "inf", "NaN", "$", "",
        ] {
            assert_eq!(Point.parse(text), None, "{text}");
        }
        assert_eq!(Comma.parse("1.5"), None);
    }

    #[test]
    fn a_dash_is_zero_only_beside_a_currency() {
        let parsed = ["$-", "$ -", "-   €", "-"].map(|text| Point.parse(text));
        assert_eq!(parsed, [Some(0.0), Some(0.0), Some(0.0), None]);
    }

    proptest::proptest! {
        #[test]
        fn the_short_cut_reads_what_the_standard_library_reads(
            text in "-?[0-9]{0,5}[.]?[0-9]{0,5}|[-0-9./:é]{0,9}"
        ) {
            let is_short = (4..=8).contains(&text.strip_prefix('-').unwrap_or(&text).len());
            let expected = text.parse().ok().filter(|_| is_short).map(f64::to_bits);
            assert_eq!(super::short_decimal(text.as_bytes()).map(f64::to_bits), expected);
        }

        #[test]
        fn any_text_gives_a_finite_number_or_none(text in "[-+0-9.,e%$€() −１]{0,12}") {
            assert!([Point, Comma].iter().filter_map(|mark| mark.parse(&text)).all(f64::is_finite));
        }
    }
}
