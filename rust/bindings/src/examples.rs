//! The stored examples, as `Bandit.explain` shows them.

use cbhf_core::learning::{Example, Source};
use pyo3::prelude::*;

use crate::bandit::Bandit;
use crate::matrix::Matrix;
use crate::names::to_python;

/// The fields of `cbhf.bandit.explanation.Example`, with the context as JSON.
type Fields = (Option<String>, Vec<Py<PyAny>>, String, f32, Option<u64>);

/// The examples that are most like the one row of `context`, nearest first.
#[pyfunction]
pub fn similar_examples(
    bandit: PyRef<Bandit>,
    context: Bound<Matrix>,
    count: usize,
) -> PyResult<Vec<Fields>> {
    let (py, core) = (context.py(), &bandit.live.bandit);
    let lent = context.get().lend(py)?;
    let similar = lent
        .rows()?
        .iter()
        .flat_map(|row| core.similar_examples(row, count));
    let fields = |(similarity, example): (f32, &Example)| {
        let (source, actions) = match &example.label {
            Some(label) => (name_of(&label.source), label.actions.clone()),
            None => (
                "reward",
                example.outcome.iter().map(|one| one.action).collect(),
            ),
        };
        let active = actions.into_iter().filter(|&action| core.is_active(action));
        let naming = bandit.live.naming(example.candidates.as_ref());
        let names = active
            .map(|action| to_python(py, &naming.name(action)))
            .collect::<PyResult<_>>()?;
        let note = example.note.as_deref().map(String::from);
        Ok((note, names, source.to_owned(), similarity, example.round))
    };
    similar.map(fields).collect()
}

fn name_of(source: &Source) -> &str {
    match source {
        Source::Name => "name",
        Source::Fit => "fit",
        Source::Correction => "correction",
        Source::Expert { name, .. } => name,
    }
}

/// Keeps the text of each fitted row with its example.
#[pyfunction]
pub fn annotate_examples(
    mut bandit: PyRefMut<Bandit>,
    rows: Bound<Matrix>,
    notes: Vec<String>,
) -> PyResult<()> {
    let lent = rows.get().lend(rows.py())?;
    bandit.live.bandit.annotate_examples(lent.rows()?, &notes);
    Ok(())
}
