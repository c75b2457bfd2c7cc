//! A gate, feedback or expert written in Python.

use cbhf_core::Result;
use cbhf_core::expert::{Expert, Question};
use cbhf_core::feedback::{Evidence, Feedback, Offer, Play, Teaching};
use cbhf_core::gate::{Gate, GateInput, GateProgress};
use cbhf_core::random::Draws;
use cbhf_core::round::Answer;
use numpy::ToPyArray;
use pyo3::prelude::*;

use crate::error::in_python;

pub struct PythonPart(pub Py<PyAny>);

impl Gate for PythonPart {
    fn ask(&mut self, input: &GateInput) -> Result<bool> {
        let &GateInput {
            row,
            belief,
            entropy,
            progress,
            calm,
            draw,
            ..
        } = input;
        let GateProgress {
            round,
            horizon,
            spent,
            now,
            ..
        } = progress;
        in_python(|py| {
            let (indices, values) = (row.indices.to_pyarray(py), row.values.to_pyarray(py));
            let moment = (
                belief.to_pyarray(py),
                entropy,
                indices,
                values,
                round,
                horizon,
                spent,
                calm,
                now,
                draw,
            );
            self.0.bind(py).call_method1("ask", moment)?.is_truthy()
        })
    }

    fn answered(&mut self, round: u64, proposal: u32, advised: &[u32]) -> Result<()> {
        in_python(|py| {
            self.0
                .call_method1(py, "answered", (round, proposal, advised))
                .map(drop)
        })
    }

    fn rewarded(&mut self, round: u64, action: u32, reward: f64) -> Result<()> {
        in_python(|py| {
            self.0
                .call_method1(py, "rewarded", (round, action, reward))
                .map(drop)
        })
    }

    fn save(&self) -> Result<Vec<u8>> {
        in_python(|py| self.0.bind(py).call_method0("save")?.extract())
    }

    fn restore(&mut self, state: &[u8]) -> Result<()> {
        in_python(|py| self.0.call_method1(py, "restore", (state,)).map(drop))
    }
}

impl Feedback for PythonPart {
    fn play(&self, offer: &Offer, draws: &mut Draws) -> Result<Play> {
        let offer = (
            offer.own,
            offer.actions,
            offer.rejected,
            offer.proved_worse,
            draws.uniform(),
        );
        let action: Option<u32> =
            in_python(|py| self.0.bind(py).call_method1("play", offer)?.extract())?;
        Ok(action.map_or(Play::Own, Play::Advised))
    }

    fn teach(&self, evidence: &Evidence) -> Result<Teaching> {
        let &Evidence {
            waiting,
            rewarded,
            closed,
            followed,
            approved,
            credence,
            ..
        } = evidence;
        let evidence = (waiting, rewarded, closed, followed, approved, credence);
        let (penalty, advice) =
            in_python(|py| self.0.bind(py).call_method1("teach", evidence)?.extract())?;
        Ok(Teaching { penalty, advice })
    }
}

impl Expert for PythonPart {
    fn answer(&mut self, question: &Question) -> Result<Option<Answer>> {
        let draw = question.draws().uniform();
        let question = (question.round, question.row, question.proposal, draw);
        let answer: Option<_> =
            in_python(|py| self.0.bind(py).call_method1("answer", question)?.extract())?;
        Ok(answer.map(|(expert, actions)| Answer {
            expert,
            actions,
            rejected: Vec::new(),
        }))
    }
}
