//! One action's matrix A⁻¹, called an *arm*, in whichever of two exact forms is smaller.
//!
//! An arm starts in the [`LowRank`] form, which takes about n²/2 numbers for n observations. It
//! changes once to the [`Dense`] form, which takes d²/2 numbers for d features.

use serde::{Deserialize, Serialize};

use super::dense::Dense;
use super::low_rank::LowRank;
use super::regressors::{Regressors, StoredRows};
use super::triangle::Triangle;
use crate::Result;
use crate::data::RowBuf;
use crate::math::level::dispatch;

/// Scratch vectors, shared by all arms.
#[derive(Debug, Default)]
pub struct Buffers {
    pub first: Vec<f64>,
    pub second: Vec<f64>,
    /// The gain, weight · A⁻¹z, with a value for each feature. It is all zeros between updates.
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
    /// Up to this many observations, an arm does not turn dense to save memory: so few rows say
    /// little about how many features there will be.
    const FEW: usize = 32;
    /// Above this value of zᵀz / ridge, the subtraction in the low-rank form loses too many digits.
    const ILL_SCALED: f64 = 1e7;
    /// Up to this many features, the dense form is cheap enough to use for its precision alone.
    const NARROW: usize = 1024;

    pub fn bytes(&self) -> f64 {
        match &self.form {
            Form::LowRank(form) => form.rows.bytes() + Triangle::bytes(form.rows.len()),
            Form::Dense(form) => Triangle::bytes(form.lower.rows()),
        }
    }

    /// An upper bound on the rank of the observations.
    pub fn rank(&self) -> usize {
        match &self.form {
            Form::LowRank(form) => form.rows.len(),
            Form::Dense(form) => form.lower.rows(),
        }
    }

    /// Whether the dense form would still be cheap after observing `z`.
    pub fn stays_narrow(&self, z: &Regressors) -> bool {
        self.extent.max(z.extent) <= Self::NARROW
    }

    /// Whether the arm should be dense once it has observed `z`, and an upper bound on its bytes.
    fn plan(&self, z: &Regressors, ridge: f64) -> (bool, f64) {
        let extent = self.extent.max(z.extent);
        let dense = Triangle::bytes(extent);
        if let Form::LowRank(form) = &self.form {
            let count = form.rows.len() + 1;
            let low_rank = form.rows.bytes() + StoredRows::cost(z) + Triangle::bytes(count);
            let ill_scaled = z.squared_norm > Self::ILL_SCALED * ridge && self.stays_narrow(z);
            if !ill_scaled && (count <= Self::FEW || low_rank < dense) {
                return (false, low_rank);
            }
        }
        (true, dense)
    }

    /// An upper bound on the bytes that observing `z` adds.
    pub fn growth(&self, z: &Regressors, ridge: f64) -> f64 {
        self.plan(z, ridge).1 - self.bytes()
    }

    /// Allocates the memory for observing `z`, so that `update` cannot fail. If the arm is about to
    /// turn dense, this returns the empty dense form, which must be passed to `update` as `room`.
    pub fn reserve(&mut self, z: &Regressors, ridge: f64) -> Result<Option<Dense>> {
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

    /// zᵀA⁻¹z. The computation may stop early with `None` if the result lies below `needed`.
    pub fn variance(
        &self,
        z: &Regressors,
        ridge: f64,
        needed: f64,
        buffers: &mut Buffers,
    ) -> Option<f64> {
        match &self.form {
            Form::LowRank(form) => {
                dispatch!(simd => form.variance(simd, z, ridge, needed, buffers))
            }
            Form::Dense(form) => Some(
                dispatch!(simd => form.variance(simd, z.known.row(), ridge, buffers))
                    + z.unseen / ridge,
            ),
        }
    }

    /// Adds weight · zzᵀ to A. Calls `apply(feature, gain)` for each non-zero entry of the new gain.
    pub fn update(
        &mut self,
        z: &Regressors,
        (weight, ridge): (f64, f64),
        room: Option<Dense>,
        buffers: &mut Buffers,
        mut apply: impl FnMut(usize, f64),
    ) {
        if let (Some(room), Form::LowRank(form)) = (room, &self.form) {
            self.form = Form::Dense(replay(form, room, self.extent, ridge, buffers));
        }
        self.extent = self.extent.max(z.extent);
        match &mut self.form {
            Form::LowRank(form) => dispatch!(simd => form.update(simd, z, weight, ridge, buffers)),
            Form::Dense(form) => {
                form.widen(self.extent, ridge);
                dispatch!(simd => form.update(simd, z.known.row(), weight, buffers));
            }
        }
        let mut drain = |feature: usize| {
            let gain = std::mem::take(&mut buffers.gain[feature]);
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
fn replay(
    form: &LowRank,
    mut dense: Dense,
    extent: usize,
    ridge: f64,
    buffers: &mut Buffers,
) -> Dense {
    dense.widen(extent, ridge);
    let mut z = RowBuf::default();
    for (row, &weight) in form.weights.iter().enumerate() {
        z.clear();
        form.rows.for_each(row, |index, value| {
            if value != 0.0 {
                z.push(index as u32, value);
            }
        });
        dispatch!(simd => dense.update(simd, z.row(), weight, buffers));
    }
    buffers.gain[..extent].fill(0.0);
    dense
}
