//! One action's A⁻¹, in whichever form is smaller.

use serde::{Deserialize, Serialize};

use super::context::{Context, Kept};
use super::dense::Dense;
use super::low_rank::LowRank;
use super::triangle::Triangle;
use crate::Result;
use crate::data::RowBuf;
use crate::math::level::dispatch;

/// Scratch vectors.
#[derive(Debug, Default)]
pub struct Work {
    pub first: Vec<f64>,
    pub second: Vec<f64>,
    /// One value for each feature, and all zeros between updates.
    pub gain: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Form {
    LowRank(LowRank),
    Dense(Dense),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    form: Form,
    /// One more than the highest feature observed.
    extent: usize,
}

impl Default for Arm {
    fn default() -> Self {
        Self {
            form: Form::LowRank(LowRank::default()),
            extent: 0,
        }
    }
}

impl Arm {
    /// The first few rows say little of how wide the data are, so they never turn an arm dense.
    const FEW: usize = 32;
    /// Past this zᵀz / ridge, the low-rank form's subtraction leaves too few digits.
    const ILL_SCALED: f64 = 1e7;
    const NARROW: usize = 1024;

    pub fn bytes(&self) -> f64 {
        match &self.form {
            Form::LowRank(form) => form.rows.bytes() + Triangle::bytes(form.rows.len()),
            Form::Dense(form) => Triangle::bytes(form.lower.rows()),
        }
    }

    /// Whether the arm with `z` has so few features that its dense form is cheap.
    pub fn stays_narrow(&self, z: &Context) -> bool {
        self.extent.max(z.extent) <= Self::NARROW
    }

    /// Whether the arm should be dense when it takes `z`, and the most that it will then weigh.
    fn plan(&self, z: &Context, ridge: f64) -> (bool, f64) {
        let extent = self.extent.max(z.extent);
        let dense = Triangle::bytes(extent);
        if let Form::LowRank(form) = &self.form {
            let count = form.rows.len() + 1;
            let low_rank = form.rows.bytes() + Kept::cost(z) + Triangle::bytes(count);
            let ill_scaled = z.square > Self::ILL_SCALED * ridge && self.stays_narrow(z);
            if !ill_scaled && (count <= Self::FEW || low_rank < dense) {
                return (false, low_rank);
            }
        }
        (true, dense)
    }

    /// The most that taking `z` adds to `bytes`.
    pub fn growth(&self, z: &Context, ridge: f64) -> f64 {
        self.plan(z, ridge).1 - self.bytes()
    }

    /// Finds the memory for taking `z`, and changes nothing else. Where the arm is to turn dense,
    /// the result is its room, for `update`.
    pub fn reserve(&mut self, z: &Context, ridge: f64) -> Result<Option<Dense>> {
        let (extent, (turns_dense, _)) = (self.extent.max(z.extent), self.plan(z, ridge));
        match &mut self.form {
            Form::Dense(form) => form.lower.reserve(extent)?,
            Form::LowRank(_) if turns_dense => {
                let mut room = Dense::default();
                room.lower.reserve(extent)?;
                return Ok(Some(room));
            }
            Form::LowRank(form) => {
                form.rows.reserve(z)?;
                form.factor.reserve(form.rows.len() + 1)?;
            }
        }
        Ok(None)
    }

    /// zᵀA⁻¹z, or `None` where it is found early to lie below `needed`.
    pub fn variance(&self, z: &Context, ridge: f64, needed: f64, work: &mut Work) -> Option<f64> {
        match &self.form {
            Form::LowRank(form) => dispatch!(simd => form.variance(simd, z, ridge, needed, work)),
            Form::Dense(form) => Some(
                dispatch!(simd => form.variance(simd, z.known.row(), ridge, work))
                    + z.unseen / ridge,
            ),
        }
    }

    /// Adds weight · zzᵀ to A, and hands `apply` each entry of the new weight · A⁻¹z that is not 0.
    pub fn update(
        &mut self,
        z: &Context,
        (weight, ridge): (f64, f64),
        room: Option<Dense>,
        work: &mut Work,
        mut apply: impl FnMut(usize, f64),
    ) {
        if let (Some(room), Form::LowRank(form)) = (room, &self.form) {
            self.form = Form::Dense(replay(form, room, self.extent, ridge, work));
        }
        self.extent = self.extent.max(z.extent);
        match &mut self.form {
            Form::LowRank(form) => dispatch!(simd => form.update(simd, z, weight, ridge, work)),
            Form::Dense(form) => {
                form.widen(self.extent, ridge);
                dispatch!(simd => form.update(simd, z.known.row(), weight, work));
            }
        }
        let mut drain = |feature: usize| {
            let gain = std::mem::take(&mut work.gain[feature]);
            if gain != 0.0 {
                apply(feature, gain);
            }
        };
        match &self.form {
            Form::LowRank(form) if form.rows.values() < self.extent => {
                (0..form.rows.len())
                    .for_each(|row| form.rows.for_each(row, |index, _| drain(index)));
            }
            _ => (0..self.extent).for_each(drain),
        }
    }
}

/// Builds the dense form from the low-rank one's observations.
fn replay(form: &LowRank, mut dense: Dense, extent: usize, ridge: f64, work: &mut Work) -> Dense {
    dense.widen(extent, ridge);
    let mut z = RowBuf::default();
    for (row, &weight) in form.weights.iter().enumerate() {
        z.clear();
        form.rows.for_each(row, |index, value| {
            if value != 0.0 {
                z.push(index as u32, value);
            }
        });
        dispatch!(simd => dense.update(simd, z.row(), weight, work));
    }
    work.gain[..extent].fill(0.0);
    dense
}
