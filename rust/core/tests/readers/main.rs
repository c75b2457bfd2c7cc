//! The readers on damaged text. What they make of sound text is tested from Python.

mod any_text;

use proptest::prelude::*;
use proptest::sample::Index;

use any_text::check;

const SAMPLES: [&str; 4] = [
    "3 4 2\r\n0,1 0:1.5 3:-2e-3\r\n\r\n 2:1 1:0.25\r\n",
    "# note\n+1,2.0 qid:7 1:1 9:123456789.125 # note\n-1\n",
    "@relation r\n@attribute fives real\n@attribute c {a,'b c'}\n@attribute ab {0,1}\n\
     @attribute txt string\n@attribute skip date\n@data\n1.5,a,1,'it\\'s',2020\n?,'b c',0,x,?,{2}\n",
    "@relation r\n@attribute fives {x,y,z}\n@attribute c integer\n@attribute ab {yes,no}\n\
     @attribute txt real\n@data\n{0 y,1 3,2 no}\n{}\n{3 2, 0 z}\n",
];

#[test]
fn each_sample_is_accepted_by_one_reader() {
    for sample in SAMPLES {
        assert_eq!(check(sample.as_bytes()), 1, "{sample}");
    }
}

#[test]
fn a_text_cut_anywhere_is_refused_or_sound() {
    for sample in SAMPLES {
        for end in 0..sample.len() {
            check(&sample.as_bytes()[..end]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_text_is_refused_or_sound(
        sample in prop::sample::select(&SAMPLES[..]),
        edits in prop::collection::vec(
            (any::<Index>(), 0..3_usize, r#"[-+.,:{}'"\\%#?e \r\n0-9é]?|[0-9]{8,22}"#),
            1..4,
        ),
    ) {
        let mut text = sample.as_bytes().to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(text.len());
            text.splice(start..text.len().min(start + removed), inserted.bytes());
        }
        check(&text);
    }
}
