//! What every linear agent must do when it is reset or loses an action.

use super::{Agent, build};
use crate::data::RowBuf;
use crate::lesson::{Advice, Lesson, Outcome, Scale};

const AGENTS: [&str; 8] = [
    "softmax",
    "linucb",
    "diagonal-linucb",
    "bootstrap-ts",
    "tamer",
    "epsilon-greedy",
    "lints",
    "squarecb",
];
/// The settings of all these agents together. Each reads its own.
const SETTINGS: &str = r#"{
    "rate": 1, "optimism": 2, "explore": 0.01, "memory": 64, "growth": true, "calibrate": true,
    "alpha": 1, "ridge": 1, "scale": true, "memory_mb": 100, "replicates": 3,
    "epsilon": 0.05, "samples": 4, "gamma": 10
}"#;

fn with_actions(name: &str, count: usize) -> Box<dyn Agent> {
    let mut agent = build(name, SETTINGS, 7).unwrap();
    agent.set_actions(count).unwrap();
    agent
}

/// A context in which `action` is the right one.
fn context(action: u32) -> RowBuf {
    RowBuf {
        indices: vec![action, 100],
        values: vec![1.0, 1.0],
    }
}

/// Teaches, by advice and by reward, that each of `actions` is right in its own context.
fn train(agent: &mut dyn Agent, actions: &[u32]) {
    for (round, &action) in (0..60).zip(actions.iter().cycle()) {
        let row = context(action);
        let lesson = Lesson {
            candidates: None,
            place: 0,
            purpose: crate::lesson::Purpose::New,
            row: row.row(),
            allowed: Some(actions),
            round: Some(round),
            id: None,
            first: true,
            outcome: Some(Outcome {
                action,
                reward: 1.0,
                probability: None,
                approved: Some(true),
            }),
            advice: Some(Advice {
                actions: &[action],
                rejected: &[],
                weight: 1.0,
                credence: 1.0,
                complete: false,
            }),
            scale: Scale::UNIT,
        };
        agent.learn(&lesson).unwrap();
    }
}

fn scores<const ACTIONS: usize>(agent: &mut dyn Agent, right: u32) -> [f32; ACTIONS] {
    let mut scores = [0.0; ACTIONS];
    agent.scores(&[context(right).row()], &mut scores).unwrap();
    scores
}

#[test]
fn after_a_reset_an_agent_learns_as_a_new_one_does() {
    for name in AGENTS {
        let (mut used, mut new) = (with_actions(name, 3), with_actions(name, 3));
        train(&mut *used, &[1, 2]);
        assert!(used.reset());
        train(&mut *used, &[0, 1]);
        train(&mut *new, &[0, 1]);
        assert_eq!(scores::<3>(&mut *used, 1), scores(&mut *new, 1), "{name}");
    }
}

#[test]
fn a_cleared_action_scores_as_a_new_one_and_the_others_are_unchanged() {
    for name in AGENTS {
        let mut agent = with_actions(name, 3);
        train(&mut *agent, &[0, 1, 2]);
        agent.set_actions(4).unwrap();
        let [first, second, third, new] = scores(&mut *agent, 1);
        assert!(second > new, "{name}");
        agent.clear_action(1);
        assert_eq!(scores(&mut *agent, 1), [first, new, third, new], "{name}");
    }
}
