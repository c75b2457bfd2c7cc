//! A position in a line, and the numbers and words found there. The readers' time is spent here.

use crate::{Error, Result, invalid};

/// Follows every line, so that eight bytes can be loaded at any position in it.
pub const PADDING: [u8; 8] = [b'\n'; 8];

const TENS: [u64; 20] = {
    let mut tens = [1; 20];
    let mut power = 1;
    while power < tens.len() {
        tens[power] = tens[power - 1] * 10;
        power += 1;
    }
    tens
};

/// The powers of ten that an `f64` holds exactly.
const SCALES: [f64; 23] = {
    let mut scales = [1.0; 23];
    let mut power = 1;
    while power < scales.len() {
        scales[power] = scales[power - 1] * 10.0;
        power += 1;
    }
    scales
};

#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Whether a number may stop before this byte.
#[inline(always)]
fn ends_number(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t' | b'\n' | b',' | b'}' | b'#' | b'%' | b'\'' | b'"'
    )
}

/// A piece of the user's text for a message: quoted, escaped and short.
pub fn shown(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let start = String::from_utf8_lossy(&text[..text.len().min(60)]);
    let more = if text.len() > 60 { "..." } else { "" };
    format!("{start:?}{more}")
}

/// A position in one line. It never moves past the end of the line.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    line: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// At the first non-blank of `line`, which ends with [`PADDING`].
    pub fn new(line: &'a [u8]) -> Self {
        let mut cursor = Self { line, at: 0 };
        cursor.skip_blanks();
        cursor
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.line[self.at]
    }

    /// Whether nothing is left but a comment that opens with `comment`.
    #[inline(always)]
    pub fn is_done(&self, comment: u8) -> bool {
        self.peek() == b'\n' || self.peek() == comment
    }

    /// Steps over `byte`, if it is next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        debug_assert_ne!(byte, b'\n');
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    /// Steps over the next byte, unless the line has ended.
    pub fn take(&mut self) -> Option<u8> {
        let byte = self.peek();
        self.eat_if(byte != b'\n').then_some(byte)
    }

    #[inline(always)]
    fn eat_if(&mut self, wanted: bool) -> bool {
        self.at += usize::from(wanted);
        wanted
    }

    #[inline(always)]
    pub fn skip_blanks(&mut self) {
        while is_blank(self.peek()) {
            self.at += 1;
        }
    }

    /// The text up to the first byte that `stops`, or to the end of the line.
    #[inline(always)]
    pub fn until(&mut self, stops: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        while self.peek() != b'\n' && !stops(self.peek()) {
            self.at += 1;
        }
        &self.line[start..self.at]
    }

    /// The error for finding here something other than `wanted`.
    #[cold]
    pub fn expected(mut self, wanted: &str) -> Error {
        match (self.peek(), self.until(is_blank)) {
            (b'\n', _) => invalid!("expected {wanted}, but the line ends"),
            (_, []) => invalid!("expected {wanted}, found a space"),
            (_, word) => invalid!("expected {wanted}, found {}", shown(word)),
        }
    }

    /// The value and count of up to eight digits, all converted at once within a 64-bit word.
    #[inline(always)]
    fn eight_digits(&mut self) -> (u64, usize) {
        const EACH: u64 = 0x0101_0101_0101_0101;
        let bytes = self.line[self.at..self.at + 8].try_into();
        let word = u64::from_le_bytes(bytes.expect("eight bytes")) ^ (EACH * 0x30);
        let above_nine = (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80);
        let count = above_nine.trailing_zeros() / 8;
        let ones = word.unbounded_shl(64 - 8 * count);
        let twos = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        self.at += count as usize;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
    }

    /// The value and count of a run of digits. The value wraps beyond 19 of them.
    #[inline(always)]
    fn digits(&mut self) -> (u64, usize) {
        let (mut value, mut count) = self.eight_digits();
        let mut last = count;
        while last == 8 {
            let more;
            (more, last) = self.eight_digits();
            value = value.wrapping_mul(TENS[last]).wrapping_add(more);
            count += last;
        }
        (value, count)
    }

    /// A run of at most 19 digits.
    #[inline(always)]
    pub fn whole(&mut self) -> Option<u64> {
        let (value, count) = self.digits();
        (1..=19).contains(&count).then_some(value)
    }

    /// A finite number, correctly rounded.
    #[inline(always)]
    pub fn number(&mut self) -> Result<f32> {
        let start = *self;
        if let Some(value) = self.plain_decimal() {
            return Ok(value);
        }
        let value;
        (value, *self) = start.any_number()?;
        Ok(value)
    }

    /// The usual spellings: at most 19 digits, for a value that is 0 or a normal `f32`.
    #[inline(always)]
    fn plain_decimal(&mut self) -> Option<f32> {
        let negative = self.eat_if(self.peek() == b'-');
        let first = self.peek().wrapping_sub(b'0');
        // Most values have one digit before the point, and a branch is faster than counting.
        let (whole, count) = if first < 10 && !self.line[self.at + 1].is_ascii_digit() {
            self.at += 1;
            (u64::from(first), 1)
        } else {
            self.digits()
        };
        let (fraction, places) = if self.eat(b'.') {
            self.digits()
        } else {
            (0, 0)
        };
        let significant = places + if whole == 0 { 0 } else { count };
        if count + places == 0 || count > 19 || significant > 19 {
            return None;
        }
        let mut near = (whole * TENS[places] + fraction) as f64 / SCALES[places];
        if !ends_number(self.peek()) {
            near = self.times_exponent(near)?;
        }
        // `near` is within four units of the last place. Rounding it again is right unless it lies
        // about halfway between two f32 values, which shows in the 29 bits that are dropped.
        if (near.to_bits() & 0x1fff_ffff).abs_diff(0x1000_0000) <= 8 {
            return None;
        }
        Some(f32::from_bits(
            (near as f32).to_bits() | u32::from(negative) << 31,
        ))
    }

    #[inline(always)]
    fn times_exponent(&mut self, value: f64) -> Option<f64> {
        if !self.eat(b'e') && !self.eat(b'E') {
            return None;
        }
        let is_small = !self.eat(b'+') && self.eat(b'-');
        let scale = SCALES.get(usize::try_from(self.whole()?).ok()?)?;
        let value = if is_small {
            value / scale
        } else {
            value * scale
        };
        (ends_number(self.peek()) && (1e-37..1e38).contains(&value)).then_some(value)
    }

    #[inline(never)]
    fn any_number(self) -> Result<(f32, Self)> {
        let mut end = self;
        let word = end.until(ends_number);
        match str::from_utf8(word).map(str::parse::<f32>) {
            Ok(Ok(value)) if value.is_finite() => Ok((value, end)),
            Ok(Ok(_)) => Err(invalid!("{} is not a finite 32-bit number", shown(word))),
            _ if word.is_empty() => Err(self.expected("a number")),
            _ => Err(invalid!("{} is not a number", shown(word))),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn number(text: &str) -> Option<u32> {
        let line = [text.as_bytes(), &PADDING].concat();
        Cursor::new(&line).number().ok().map(f32::to_bits)
    }

    fn plain_twin(text: &str) -> Option<u32> {
        let value = text.parse::<f32>().ok();
        value.filter(|value| value.is_finite()).map(f32::to_bits)
    }

    #[test]
    fn numbers_halfway_between_two_floats_round_as_the_standard_library_does() {
        for bits in (0x3000_0000..0x5000_0000_u32).step_by(19_997) {
            let [low, high] = [bits, bits + 1].map(|bits| f64::from(f32::from_bits(bits)));
            let half = low.midpoint(high);
            for places in [8, 15, 16, 17, 18] {
                for text in [format!("{half:.places$}"), format!("{half:.places$e}")] {
                    assert_eq!(number(&text), plain_twin(&text), "{text}");
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_spelling_reads_as_the_standard_library_reads_it(
            text in r"[-+]?[0-9]{0,12}\.?[0-9]{0,22}([eE][-+]?[0-9]{1,2})?|[-+.e0-9:/é]{0,6}"
        ) {
            prop_assert_eq!(number(&text), plain_twin(&text));
        }
    }
}
