//! What must hold of the readers for any bytes at all. The fuzzer runs this too.

use std::io::BufReader;

use cbhf_core::data::arff::{self, Role};
use cbhf_core::data::{Labelled, libsvm, xc};

const ROLES: [Role; 5] = [
    Role::Feature,
    Role::Class,
    Role::Label,
    Role::Cells,
    Role::Ignored,
];

/// Each reader refuses `text` or gives sound matrices. Says how many of them accepted it.
pub fn check(text: &[u8]) -> usize {
    let xc = xc::read(text).ok();
    assert_eq!(xc, xc::read(BufReader::with_capacity(3, text)).ok());
    let libsvm = libsvm::read(text).ok().map(|file| file.data);
    // An attribute's name picks its role, so that the text alone reaches every role.
    let arff = arff::read_header(text).ok().and_then(|header| {
        let names = header.attributes.iter().map(|attribute| &attribute.name);
        let roles: Vec<_> = names.map(|name| ROLES[name.len() % ROLES.len()]).collect();
        let arff = arff::read(text, &roles).ok()?;
        let height = arff.data.features.starts.len() - 1;
        assert!(arff.cells.iter().all(|column| column.len() == height));
        Some(arff.data)
    });
    let accepted = [xc, libsvm, arff].into_iter().flatten();
    accepted.map(survives_a_round_trip).count()
}

fn survives_a_round_trip(data: Labelled) {
    let features = data.features.rows().expect("sound features");
    let labels = data.labels.rows().expect("sound labels");
    assert_eq!(features.len(), labels.len());
    let header = format!("{} {} {}\n", labels.len(), features.width(), labels.width());
    let mut text = header.into_bytes();
    for (row, labels) in std::iter::zip(features.iter(), labels.iter()) {
        let labels = labels.indices.iter().map(|&label| label.into());
        libsvm::write_row(&mut text, labels, row, 0);
    }
    let again = xc::read(&text[..]).expect("our own text");
    assert_eq!((again.features, again.labels), (data.features, data.labels));
}
