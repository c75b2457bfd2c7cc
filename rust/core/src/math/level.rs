//! Chooses the vector instructions that this process uses, and runs code compiled for them.

use std::sync::LazyLock;

/// A set of vector instructions. Each variant holds pulp's token for that set, which can only be
/// created on a processor that supports it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SimdLevel {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Plain,
}

static CHOSEN: LazyLock<SimdLevel> = LazyLock::new(|| {
    let levels = SimdLevel::available();
    let wanted = std::env::var("CBHF_SIMD").unwrap_or_default();
    let named = |level: &&SimdLevel| level.name().eq_ignore_ascii_case(wanted.trim());
    *levels.iter().find(named).unwrap_or(&levels[0])
});

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<SimdLevel>> = const { std::cell::Cell::new(None) };
}

impl SimdLevel {
    /// The levels that this processor supports, fastest first.
    fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Plain),
        ];
        levels.into_iter().flatten().collect()
    }

    #[inline]
    pub(crate) fn current() -> Self {
        #[cfg(test)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *CHOSEN
    }

    fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Plain => "plain",
        }
    }
}

/// The name of the level in use: `avx512`, `avx2`, `neon` or `plain`. It is the fastest that the
/// processor supports, unless the environment variable `CBHF_SIMD` names another supported one.
pub fn simd_level() -> &'static str {
    SimdLevel::current().name()
}

/// Runs `check` once at each level of this processor.
#[cfg(test)]
pub(crate) fn at_each_level(mut check: impl FnMut()) {
    for level in SimdLevel::available() {
        FORCED.set(Some(level));
        check();
    }
    FORCED.set(None);
}

/// Forces a closure to implement only `FnOnce`. A closure that also implements `Fn` is called
/// through a shim. If the shim is not inlined, the body is compiled without vector instructions.
#[inline(always)]
pub(crate) fn once<T, F: FnOnce() -> T>(work: F) -> F {
    work
}

/// Compiles `$body` once for each level, with `$simd` bound to that level's token, and runs the
/// version for the level in use. A function that the body calls gets the same instructions only
/// if it is marked `#[inline(always)]`.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        match $crate::math::level::SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::math::level::SimdLevel::Avx512($simd) => {
                $simd.vectorize($crate::math::level::once(
                    #[inline(always)]
                    || $body,
                ))
            }
            #[cfg(target_arch = "x86_64")]
            $crate::math::level::SimdLevel::Avx2($simd) => {
                $simd.vectorize($crate::math::level::once(
                    #[inline(always)]
                    || $body,
                ))
            }
            #[cfg(target_arch = "aarch64")]
            $crate::math::level::SimdLevel::Neon($simd) => {
                $simd.vectorize($crate::math::level::once(
                    #[inline(always)]
                    || $body,
                ))
            }
            $crate::math::level::SimdLevel::Plain => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// Lets the compiler vectorise ordinary loops with the instructions of the level in use.
///
/// Write `vectorized(#[inline(always)] || ...)`. Without the attribute the closure may be compiled
/// for the baseline instruction set alone.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(_simd => work())
}
