//! Many simulations in step, so that one call to Python serves a window of all of them.
//!
//! Each run keeps its own bandit, and so its own gate, feedback, expert and scaling. Only the
//! calls to the agents are pooled.

use std::num::NonZero;
use std::thread;
use std::time::Instant;

use cbhf_core::batches::Kept;
use cbhf_core::pulse::Pulse;
use cbhf_core::simulate::{Problem, Simulation};
use cbhf_core::{Result, invalid, state};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bandit::Bandit;
use crate::error::{OrRaise, in_python};
use crate::parts::batch::{Joined, LessonBatch, RowBatch};
use crate::parts::{Mailbox, PythonAgent, Table};
use crate::simulation::{Experts, ProblemData, results};

/// A thread for fewer runs than this costs about as much as it saves.
const MIN_RUNS_PER_THREAD: usize = 8;
/// The most held-out scores of one run that are fetched at once.
const MAX_SCORES_FETCHED: usize = 1 << 23;

struct Run<'a> {
    simulation: Simulation<'a>,
    train: Problem<'a>,
    test: Option<Problem<'a>>,
    held_out: Option<f64>,
    /// The scaled rows of the next window.
    upcoming: RowBatch,
    /// The batches that are due, the oldest last.
    due: Vec<LessonBatch>,
}

fn python_agent(bandit: &mut cbhf_core::round::Bandit) -> Result<&mut PythonAgent> {
    let agent = bandit.agent().as_any().and_then(|any| any.downcast_mut());
    agent.ok_or_else(|| invalid!("agent: only one written in Python can be stacked"))
}

impl Run<'_> {
    fn agent(&mut self) -> Result<&mut PythonAgent> {
        python_agent(self.simulation.bandit)
    }

    fn mailbox(&mut self) -> Result<&mut Mailbox> {
        Ok(self.agent()?.mailbox.get_or_insert_default())
    }

    fn gather_upcoming(&mut self) -> Result<()> {
        let (train, rows) = (self.train, self.simulation.upcoming(&self.train).to_vec());
        self.upcoming = self
            .agent()?
            .gather(rows.iter().map(|&row| train.features().row(row)));
        Ok(())
    }

    fn gather_due(&mut self) -> Result<()> {
        while let Some(batch) = self.agent()?.batches.pop() {
            self.due.insert(0, batch.into());
        }
        Ok(())
    }

    fn play(&mut self, beliefs: &[f32]) -> Result<()> {
        self.mailbox()?.beliefs.post(beliefs);
        self.simulation.step(&self.train)?;
        self.gather_due()?;
        self.gather_upcoming()
    }

    fn is_due_for_scoring(&self) -> bool {
        self.test.is_some() && self.simulation.is_due_for_scoring()
    }

    /// Fetches every held-out score in one call, which spares a GPU many small ones.
    fn fetch_scores(&mut self, stacked: &Py<PyAny>, place: usize, test: &Problem) -> Result<()> {
        let (rows, sampled) = (test.features(), self.is_due_for_scoring());
        if rows.len() * self.simulation.bandit.actions().max(256) > MAX_SCORES_FETCHED {
            return Ok(());
        }
        let rows = self.agent()?.gather(rows.iter());
        let mailbox = self.mailbox()?;
        in_python(|py| {
            let arguments = (place, rows.into_arrays(py), sampled);
            let looks = stacked.bind(py).call_method1("look", arguments)?;
            let (scores, beliefs): (Table, Option<Table>) = looks.extract()?;
            mailbox.scores.post(scores.as_slice()?);
            if let Some(beliefs) = beliefs {
                mailbox.beliefs.post(beliefs.as_slice()?);
            }
            Ok(())
        })
    }

    fn score(&mut self, stacked: &Py<PyAny>, place: usize) -> Result<()> {
        let (due, done) = (self.is_due_for_scoring(), self.simulation.is_done());
        let Some(test) = self.test.filter(|_| due || done) else {
            return Ok(());
        };
        self.fetch_scores(stacked, place, &test)?;
        let mut quiet = |_| Ok(());
        let mut pulse = Pulse::new(&mut quiet);
        if due {
            self.simulation.score(&test, &mut pulse)?;
        }
        if done {
            self.held_out = Some(self.simulation.held_out(&test, &mut pulse)?);
        }
        *self.mailbox()? = Mailbox::default();
        Ok(())
    }
}

struct Stack<'a> {
    runs: Vec<Run<'a>>,
    /// A `cbhf.neural.stacked_agent.StackedAgent`.
    stacked: Py<PyAny>,
    threads: usize,
}

impl<'a> Stack<'a> {
    /// Does `job` for every run and its place, on several threads and without the GIL.
    fn each(
        &mut self,
        py: Python,
        job: impl Fn(usize, &mut Run<'a>) -> Result<()> + Sync,
    ) -> PyResult<()> {
        let share = self
            .runs
            .len()
            .div_ceil(self.threads)
            .max(MIN_RUNS_PER_THREAD);
        let work = |(runs, first): (&mut [Run<'a>], usize)| {
            (first..).zip(runs).try_for_each(|(at, run)| job(at, run))
        };
        let mut shares = self.runs.chunks_mut(share).zip((0..).step_by(share));
        let everywhere = || {
            thread::scope(|scope| {
                let own = shares.next();
                let others: Vec<_> = shares.map(|share| scope.spawn(|| work(share))).collect();
                own.map_or(Ok(()), work)?;
                let mut ended = others.into_iter().map(|other| other.join());
                ended.try_for_each(|end| end.unwrap_or_else(|p| std::panic::resume_unwind(p)))
            })
        };
        py.detach(everywhere).or_raise()
    }

    /// Trains on every batch that is due. Runs with fewer lessons are padded with blank ones.
    fn learn(&mut self, py: Python) -> PyResult<()> {
        let blank = Kept::default();
        while let Some(longest) = (self.runs.iter())
            .filter_map(|run| run.due.last().map(LessonBatch::len))
            .max()
        {
            let padded = |run: &mut Run| {
                let mut batch = run.due.pop().unwrap_or_default();
                (batch.len()..longest).for_each(|_| batch.push(&blank));
                batch
            };
            let runs = &mut self.runs;
            let all = py.detach(|| LessonBatch::joined(runs.iter_mut().map(padded).collect()));
            self.stacked
                .call_method1(py, "learn", (all.into_dict(py)?,))?;
        }
        Ok(())
    }

    fn play_window(&mut self, py: Python) -> PyResult<()> {
        let (round, mut rows) = (self.round(), Vec::new());
        for run in &mut self.runs {
            run.agent().or_raise()?.batches.reach(round);
            run.gather_due().or_raise()?;
            rows.push(std::mem::take(&mut run.upcoming));
        }
        self.learn(py)?;
        let rows = py.detach(|| RowBatch::joined(rows));
        let arguments = (rows.into_arrays(py), round);
        let beliefs = self.stacked.bind(py).call_method1("decide", arguments)?;
        let beliefs: Table = beliefs.extract()?;
        let beliefs = beliefs.as_slice()?;
        let size = beliefs.len() / self.runs.len();
        self.each(py, |at, run| run.play(&beliefs[at * size..][..size]))?;
        self.learn(py)
    }

    fn round(&self) -> u64 {
        self.runs[0].simulation.bandit.round()
    }

    /// Plays every round, and gives the seconds that this took without held-out scoring.
    fn run(&mut self, py: Python) -> PyResult<f64> {
        let (mut seconds, mut done) = (0.0, false);
        self.each(py, |_, run| run.gather_upcoming())?;
        while !done {
            let started = Instant::now();
            self.play_window(py)?;
            seconds += started.elapsed().as_secs_f64();
            done = self.runs[0].simulation.is_done();
            if done || self.runs.iter().any(Run::is_due_for_scoring) {
                self.stacked.call_method0(py, "lend")?;
                let stacked = self.stacked.clone_ref(py);
                self.each(py, |at, run| run.score(&stacked, at))?;
            }
            self.stacked.call_method1(py, "progress", (self.round(),))?;
        }
        Ok(seconds)
    }
}

/// The `cbhf.adapters.AgentAdapter` of a bandit whose agent is written in Python.
#[pyfunction]
pub fn agent_adapter(mut bandit: PyRefMut<Bandit>) -> PyResult<Py<PyAny>> {
    let py = bandit.py();
    let agent = python_agent(&mut bandit.live.bandit).or_raise()?;
    Ok(agent.adapter.clone_ref(py))
}

/// A bandit, its expert, its plan, and its training and held-out rows.
type Prepared<'py> = (
    PyRefMut<'py, Bandit>,
    Experts,
    String,
    ProblemData<'py>,
    Option<ProblemData<'py>>,
);

/// Plays fresh bandits, which share their window and their rounds, through their plans.
///
/// Each run's `seconds` are those of the whole stack.
#[pyfunction]
pub fn simulate_stack<'py>(
    py: Python<'py>,
    prepared: Vec<Prepared<'py>>,
    pool: Py<PyAny>,
    threads: NonZero<usize>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let (mut lent, mut parts) = (Vec::new(), Vec::new());
    for (bandit, expert, plan, train, test) in prepared {
        lent.push((bandit, train, test));
        parts.push((expert.build()?, state::settings(&plan).or_raise()?));
    }
    let mut runs = Vec::new();
    for ((bandit, train, test), (expert, plan)) in lent.iter_mut().zip(parts) {
        let bandit = &mut bandit.live.bandit;
        let actions = bandit.actions();
        runs.push(Run {
            simulation: Simulation::new(bandit, expert, plan).or_raise()?,
            train: train.problem(actions)?,
            test: test.as_ref().map(|t| t.problem(actions)).transpose()?,
            held_out: None,
            upcoming: RowBatch::default(),
            due: Vec::new(),
        });
    }
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    let threads = threads.get();
    let mut stack = Stack {
        runs,
        stacked: pool,
        threads,
    };
    let seconds = stack.run(py)?;
    let finish = |mut run: Run| {
        run.agent().or_raise()?.mailbox = None;
        run.simulation.seconds = seconds;
        results(py, run.simulation, run.held_out)
    };
    stack.runs.into_iter().map(finish).collect()
}
