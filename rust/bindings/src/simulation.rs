//! A whole simulation in one call.

use cbhf_core::expert::{Expert, Panel};
use cbhf_core::simulate::{Entry, Problem, RewardTable, Simulation, held_out};
use cbhf_core::{invalid, state};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bandit::Bandit;
use crate::candidates::Offers;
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

/// Each action's mean reward and the reward that it pays, row after row.
type Tables<'py> = (PyReadonlyArrayDyn<'py, f64>, PyReadonlyArrayDyn<'py, f64>);

/// Features, labels, and any real-valued rewards and candidates, borrowed from Python.
pub struct ProblemData<'py> {
    features: Lent<'py>,
    labels: Lent<'py>,
    tables: Option<Tables<'py>>,
    offers: Option<Bound<'py, Offers>>,
}

impl<'py> FromPyObject<'_, 'py> for ProblemData<'py> {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (features, labels, tables, offers) = given.extract()?;
        let [features, labels] = lend(&(features, labels))?;
        Ok(Self {
            features,
            labels,
            tables,
            offers,
        })
    }
}

impl ProblemData<'_> {
    pub fn problem(&self, actions: usize) -> PyResult<Problem<'_>> {
        let table = match &self.tables {
            Some((means, paid)) => Some(RewardTable {
                means: means.as_slice()?,
                paid: paid.as_slice()?,
            }),
            None => None,
        };
        let offers = self.offers.as_ref().map(|offers| &offers.get().0);
        Problem::new(
            self.features.rows()?,
            self.labels.rows()?,
            table,
            offers,
            actions,
        )
        .or_raise()
    }
}

/// One expert, or a list of named ones.
#[derive(FromPyObject)]
pub enum Experts {
    Panel(Vec<(String, Part)>),
    One(Part),
}

impl Experts {
    pub fn build(self) -> PyResult<Box<dyn Expert>> {
        match self {
            Self::One(part) => part.into_expert(),
            Self::Panel(members) => {
                let built = |(name, part): (String, Part)| Ok((name, part.into_expert()?));
                let members = members.into_iter().map(built).collect::<PyResult<_>>()?;
                Ok(Box::new(Panel::new(members).or_raise()?))
            }
        }
    }
}

/// Plays a fresh bandit through the plan.
#[pyfunction]
pub fn simulate<'py>(
    mut bandit: PyRefMut<'py, Bandit>,
    expert: Experts,
    plan: &str,
    train: ProblemData<'py>,
    test: Option<ProblemData<'py>>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = bandit.py();
    let bandit = &mut bandit.live.bandit;
    let train = train.problem(bandit.actions())?;
    let test = test
        .as_ref()
        .map(|test| test.problem(bandit.actions()))
        .transpose()?;
    let plan = state::settings(plan).or_raise()?;
    let mut simulation = Simulation::new(bandit, expert.build()?, plan).or_raise()?;
    let held_out = detached(py, progress.as_ref(), |pulse| {
        simulation.run(&train, test.as_ref(), pulse)?;
        test.map(|test| simulation.held_out(&test, pulse))
            .transpose()
    })?;
    results(py, simulation, held_out)
}

/// The mean reward of a bandit's best action on these rows, whose columns are its action numbers.
#[pyfunction]
pub fn held_out_reward(mut bandit: PyRefMut<Bandit>, test: ProblemData) -> PyResult<f64> {
    let py = bandit.py();
    let bandit = &mut bandit.live.bandit;
    let test = test.problem(test.labels.rows()?.width())?;
    if (bandit.active().max()).is_some_and(|last| last as usize >= test.labels().width()) {
        return Err(invalid!("test: it needs a column for each action")).or_raise();
    }
    detached(py, None, |pulse| held_out::greedy(&test, bandit, pulse))
}

/// What `cbhf.simulation.Run` is made from.
pub fn results<'py>(
    py: Python<'py>,
    simulation: Simulation,
    held_out: Option<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let Simulation {
        totals,
        trace,
        curve,
        seconds,
        bandit,
        ..
    } = simulation;
    let summary = PyDict::new(py);
    summary.set_item("rounds", totals.rounds)?;
    summary.set_item("questions", totals.questions)?;
    summary.set_item("reward", totals.earned / totals.rounds as f64)?;
    for (name, regret) in [
        ("regret", totals.regret),
        ("pseudo_regret", totals.pseudo_regret),
    ] {
        summary.set_item(name, regret.total())?;
        summary.set_item(format!("{name}_asked"), regret.asked)?;
        summary.set_item(format!("{name}_unasked"), regret.unasked)?;
    }
    summary.set_item("held_out", held_out)?;
    summary.set_item("seconds", seconds)?;
    summary.set_item(
        "rounds_per_second",
        totals.rounds as f64 / seconds.max(1e-9),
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
    column!("reward", |entry: &Entry| entry.reward);
    column!("regret", |entry: &Entry| entry.regret);
    column!("pseudo_regret", |entry: &Entry| entry.pseudo_regret);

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
