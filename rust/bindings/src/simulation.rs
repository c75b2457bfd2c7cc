//! A whole simulation in one call.

use cbhf_core::simulate::{Entry, Labelled, Simulation};
use cbhf_core::state;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bandit::Bandit;
use crate::error::OrRaise;
use crate::matrix::{Lent, Matrix};
use crate::parts::Part;
use crate::pulse::detached;

/// Features and labels.
pub type Data<'py> = (Bound<'py, Matrix>, Bound<'py, Matrix>);

pub fn lend<'py>((features, labels): &Data<'py>) -> PyResult<[Lent<'py>; 2]> {
    let py = features.py();
    Ok([features.get().lend(py)?, labels.get().lend(py)?])
}

pub fn labelled<'a>([features, labels]: &'a [Lent; 2], actions: usize) -> PyResult<Labelled<'a>> {
    Labelled::new(features.rows()?, labels.rows()?, actions).or_raise()
}

/// Plays a fresh bandit through the plan.
#[pyfunction]
pub fn simulate<'py>(
    mut bandit: PyRefMut<'py, Bandit>,
    expert: Part,
    plan: &str,
    train: Data<'py>,
    test: Option<Data<'py>>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = bandit.py();
    let bandit = &mut bandit.live.bandit;
    let (train, test) = (lend(&train)?, test.as_ref().map(lend).transpose()?);
    let train = labelled(&train, bandit.actions())?;
    let test = test
        .as_ref()
        .map(|test| labelled(test, bandit.actions()))
        .transpose()?;
    let plan = state::settings(plan).or_raise()?;
    let mut simulation = Simulation::new(bandit, expert.into_expert()?, plan).or_raise()?;
    let held_out = detached(py, progress.as_ref(), |pulse| {
        simulation.run(&train, test.as_ref(), pulse)?;
        test.map(|test| simulation.held_out(&test, pulse))
            .transpose()
    })?;
    results(py, simulation, held_out)
}

/// What `cbhf.simulation.Run` is made from.
pub fn results<'py>(
    py: Python<'py>,
    simulation: Simulation,
    held_out: Option<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let Simulation {
        ledger,
        trace,
        curve,
        seconds,
        bandit,
        ..
    } = simulation;
    let summary = PyDict::new(py);
    summary.set_item("rounds", ledger.rounds)?;
    summary.set_item("questions", ledger.questions)?;
    summary.set_item("reward", ledger.earned / ledger.rounds as f64)?;
    summary.set_item("regret", ledger.regret())?;
    summary.set_item("regret_asked", ledger.asked)?;
    summary.set_item("regret_unasked", ledger.unasked)?;
    summary.set_item("held_out", held_out)?;
    summary.set_item("seconds", seconds)?;
    summary.set_item(
        "rounds_per_second",
        ledger.rounds as f64 / seconds.max(1e-9),
    )?;
    summary.set_item("window", bandit.window())?;

    let columns = PyDict::new(py);
    macro_rules! column {
        ($name:literal, $field:expr) => {
            columns.set_item(
                $name,
                PyArray1::from_iter(py, trace.entries.iter().map($field)),
            )?
        };
    }
    column!("row", |entry: &Entry| entry.row);
    column!("action", |entry: &Entry| entry.played);
    column!("own", |entry: &Entry| entry.decision.action);
    column!("probability", |entry: &Entry| match entry.by_expert {
        true => f64::NAN,
        false => entry.decision.probability,
    });
    column!("floor", |entry: &Entry| entry.decision.floor);
    column!("entropy", |entry: &Entry| entry.decision.entropy);
    column!("asked", |entry: &Entry| entry.decision.ask);
    column!("by_expert", |entry: &Entry| entry.by_expert);
    column!("reward", |entry: &Entry| f64::from(entry.reward));
    column!("regret", |entry: &Entry| f64::from(entry.regret));

    let (rounds, ends): (Vec<u64>, Vec<usize>) = trace.answers.into_iter().unzip();
    let advice = (
        rounds.into_pyarray(py),
        ends.into_pyarray(py),
        trace.advised.into_pyarray(py),
    );
    let curve: Vec<_> = curve
        .iter()
        .map(|p| (p.round, p.greedy, p.sampled))
        .collect();
    let results = PyDict::new(py);
    results.set_item("summary", summary)?;
    results.set_item("columns", columns)?;
    results.set_item("advice", advice)?;
    results.set_item("curve", curve)?;
    Ok(results)
}
