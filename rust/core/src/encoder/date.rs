//! Dates and times as people write them.

use serde::{Deserialize, Serialize};

/// How `03/04/2024` is read. A date that starts with its year or names its month needs neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    #[default]
    Dmy,
    Mdy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub month: u32,
    /// Days since 1 January 1970.
    pub days: i32,
}

/// A date, a time of day, or both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DateTime {
    pub date: Option<Date>,
    /// Seconds since midnight on the local clock, which is what tells office hours from night.
    pub seconds: u32,
    /// Seconds by which the local clock is ahead of UTC. Without a zone it is 0.
    pub offset: i32,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

impl DateOrder {
    pub fn parse(self, text: &str) -> Option<DateTime> {
        if text.len() > 64 || !text.is_ascii() {
            return None;
        }
        DateTime::as_programs_write(text).or_else(|| self.as_people_write(text))
    }

    fn as_people_write(self, text: &str) -> Option<DateTime> {
        if let Ok(number) = text.parse() {
            return DateTime::of_number(number);
        }
        let Some(colon) = text.find(':') else {
            return self.date(text).map(DateTime::from);
        };
        let date = text[..colon].trim_end_matches(|char: char| char.is_ascii_digit());
        let time = DateTime::time_of_day(&text[date.len()..])?;
        let date = match date.trim_end_matches(['T', ' ', ',']) {
            "" => None,
            date => Some(self.date(date)?),
        };
        Some(DateTime { date, ..time })
    }

    fn date(self, text: &str) -> Option<Date> {
        let (mut numbers, mut count, mut named) = ([(0, 0); 3], 0, None);
        for part in text.split([' ', '-', '/', '.', ',']) {
            let (digits, letters) = split_digits(part);
            if !digits.is_empty() && ["", "st", "nd", "rd", "th"].contains(&letters) {
                *numbers.get_mut(count)? = (digits.parse::<u32>().ok()?, digits.len());
                count += 1;
            } else if let Some(month) = find_name(&MONTHS, part) {
                named = Some(month as u32 + 1);
            } else if !["", "at", "of"].contains(&part) {
                find_name(&WEEKDAYS, part)?;
            }
        }
        let (year, month, day) = match (named, &numbers[..count]) {
            (Some(month), &[year @ (_, 4), (day, _)] | &[(day, _), year]) => (year, month, day),
            (None, &[year @ (_, 4), (month, _), (day, _)]) => (year, month, day),
            (None, &[(day, _), (month, _), year]) if self == Self::Dmy => (year, month, day),
            (None, &[(month, _), (day, _), year]) => (year, month, day),
            _ => return None,
        };
        match year {
            (year, 4) => Date::new(year, month, day),
            // As POSIX reads two digits.
            (year @ 69.., 2) => Date::new(1900 + year, month, day),
            (year, 2) => Date::new(2000 + year, month, day),
            _ => None,
        }
    }
}

impl Date {
    fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        let (month_of_year, day) = (month.try_into().ok()?, day.try_into().ok()?);
        let date = jiff::civil::Date::new(year as i16, month_of_year, day).ok()?;
        let days = date
            .duration_since(jiff::civil::date(1970, 1, 1))
            .as_hours()
            / 24;
        Some(Self {
            month,
            days: days as i32,
        })
    }

    /// 0 is Monday.
    pub fn weekday(self) -> u32 {
        (self.days + 3).rem_euclid(7) as u32
    }
}

impl DateTime {
    /// `2024-01-31`, perhaps with a time: a short cut for the commonest form.
    fn as_programs_write(text: &str) -> Option<Self> {
        let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = text.as_bytes() else {
            return None;
        };
        let number = |digits: &[u8]| {
            (digits.iter()).try_fold(0, |sum, &digit| {
                Some(10 * sum + char::from(digit).to_digit(10)?)
            })
        };
        let date = Date::new(
            number(&[y0, y1, y2, y3])?,
            number(&[m0, m1])?,
            number(&[d0, d1])?,
        );
        match rest {
            [] => date.map(Self::from),
            [b'T' | b' ', ..] => Some(Self {
                date: Some(date?),
                ..Self::time_of_day(&text[11..])?
            }),
            _ => None,
        }
    }

    /// A spreadsheet's serial day, digits such as 20240131, or Unix time in seconds or milliseconds.
    /// For dates from 1982 to 2065, a number's size tells which it is.
    fn of_number(number: f64) -> Option<Self> {
        let seconds = match number {
            30_000.0..70_000.0 => ((number - 25_569.0) * 86_400.0).round(),
            19e6..21e6 => {
                let digits = number as u32;
                return Date::new(digits / 10_000, digits / 100 % 100, digits % 100)
                    .map(Self::from);
            }
            3e8..3e9 => number,
            3e11..3e12 => number / 1e3,
            _ => return None,
        } as i64;
        let time = jiff::Timestamp::from_second(seconds).ok()?;
        let month = jiff::tz::Offset::UTC.to_datetime(time).month() as u32;
        let days = (seconds / 86_400) as i32;
        Some(Self {
            date: Some(Date { month, days }),
            seconds: (seconds % 86_400) as u32,
            offset: 0,
        })
    }

    /// An ISO 8601 date, the one spelling that needs no schema to be told from a code or a version.
    pub fn iso(text: &str) -> Option<Self> {
        matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..])
            .then(|| DateOrder::Dmy.parse(text))?
    }

    /// A time such as `14:30`, `2:30:05.25 pm` or `14:30+02:00`.
    fn time_of_day(time: &str) -> Option<Self> {
        let (hour, rest) = split_digits(time);
        let (minute, rest) = split_digits(rest.strip_prefix(':')?);
        let (second, rest) = rest.strip_prefix(':').map_or(("00", rest), split_digits);
        let rest =
            (rest.strip_prefix(['.', ','])).map_or(rest, |fraction| split_digits(fraction).1);
        if minute.len() != 2 {
            return None;
        }
        let (mut hour, minute, second): (u32, u32, u32) = (
            hour.parse().ok()?,
            minute.parse().ok()?,
            second.parse().ok()?,
        );
        let mut zone = rest.trim_start();
        for (half, start) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
            if (zone.get(..half.len())).is_some_and(|mark| mark.eq_ignore_ascii_case(half)) {
                (hour, zone) = (hour % 12 + start, &zone[half.len()..]);
            }
        }
        let is_zone = zone.len() <= 12
            && (zone.bytes())
                .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b':' | b'+' | b'-' | b' '));
        (is_zone && hour < 24 && minute < 60 && second <= 60).then(|| Self {
            date: None,
            seconds: hour * 3600 + minute * 60 + second.min(59),
            offset: zone_offset(zone).unwrap_or(0),
        })
    }

    /// The instant, as days since 1970 in UTC. A time without a date gives a fraction of a day.
    pub fn days(self) -> f64 {
        let seconds = i64::from(self.seconds) - i64::from(self.offset);
        let (days, seconds) = (seconds.div_euclid(86_400), seconds.rem_euclid(86_400));
        let days = self.date.map_or(0, |date| i64::from(date.days) + days);
        days as f64 + seconds as f64 / 86_400.0
    }
}

impl From<Date> for DateTime {
    fn from(date: Date) -> Self {
        Self {
            date: Some(date),
            seconds: 0,
            offset: 0,
        }
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The name that `part` is, or shortens to three letters or more.
fn find_name(names: &[&str], part: &str) -> Option<usize> {
    let starts =
        |name: &&str| (name.get(..part.len())).is_some_and(|n| n.eq_ignore_ascii_case(part));
    names.iter().position(starts).filter(|_| part.len() >= 3)
}

/// The seconds by which a zone such as `Z`, `+09:00`, `GMT-5` or `EST` is ahead of UTC. Of names,
/// only those of RFC 2822 and a few unambiguous others are known. The rest count as UTC.
fn zone_offset(zone: &str) -> Option<i32> {
    let Some(sign) = zone.find(['+', '-']) else {
        let hours = match zone.trim() {
            "PST" => -8,
            "PDT" | "MST" => -7,
            "MDT" | "CST" => -6,
            "CDT" | "EST" => -5,
            "EDT" => -4,
            "CET" => 1,
            "CEST" | "EET" => 2,
            "EEST" => 3,
            "JST" | "KST" => 9,
            _ => 0,
        };
        return Some(hours * 3600);
    };
    let (digits, rest) = split_digits(&zone[sign + 1..]);
    let (hours, minutes) = match rest.strip_prefix(':') {
        Some(rest) => (digits, split_digits(rest).0),
        None if digits.len() > 2 => digits.split_at(digits.len() - 2),
        None => (digits, "0"),
    };
    let part = |digits: &str| digits.parse::<u8>().ok().map(i32::from);
    let seconds = part(hours)? * 3600 + part(minutes)? * 60;
    Some(if zone[sign..].starts_with('-') {
        -seconds
    } else {
        seconds
    })
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{Dmy, Mdy};

    #[test]
    fn the_leap_day_of_2024_was_a_thursday() {
        for text in [
            "2024-02-29",
            "Thu, 29th of Feb 2024",
            "45351",
            "20240229",
            "1709164800",
        ] {
            let date = Dmy.parse(text).and_then(|time| time.date).expect(text);
            assert_eq!(
                (date.days, date.month, date.weekday()),
                (19_782, 2, 3),
                "{text}"
            );
        }
    }

    #[test]
    fn twelve_am_is_midnight() {
        let seconds = |text| Mdy.parse(text).map(|time| time.seconds);
        assert_eq!(
            (seconds("12:05 am"), seconds("12:05PM")),
            (Some(300), Some(43_500))
        );
    }

    #[test]
    fn what_is_no_date_is_not_read_as_one() {
        for text in [
            "2023-02-29",
            "31/01/2024",
            "1.2.3",
            "May",
            "12",
            "25:00",
            "3:1",
            "9:30 call",
        ] {
            assert_eq!(Mdy.parse(text), None, "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn the_short_cut_changes_no_reading(
            text in "[0-9]{4}-[01][0-9]-[0-3][0-9]([T ][012]?[0-9]:[0-6][0-9](:07[.]5)?( ?pm|Z)?)?"
        ) {
            assert_eq!(Dmy.parse(&text), Dmy.as_people_write(&text));
        }

        #[test]
        fn any_text_gives_a_real_time_or_none(text in "([0-9]{1,11}|[-/.:T Z]|Jan|pm){0,9}") {
            assert!(Dmy.parse(&text).is_none_or(|time| time.seconds < 86_400));
        }
    }
}
