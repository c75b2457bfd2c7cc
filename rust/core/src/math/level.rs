//! Which vector instructions this process uses.

use std::sync::LazyLock;

/// A set of vector instructions, holding the proof that this processor has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Plain,
}

static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
    let levels = Level::available();
    let wanted = std::env::var("CBHF_SIMD").unwrap_or_default();
    let named = |level: &&Level| level.name().eq_ignore_ascii_case(wanted.trim());
    *levels.iter().find(named).unwrap_or(&levels[0])
});

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

impl Level {
    /// This processor's levels, best first.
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

/// `avx512`, `avx2`, `neon` or `plain`: the best that the processor has, unless the environment
/// variable `CBHF_SIMD` names another that it has.
pub fn simd_level() -> &'static str {
    Level::current().name()
}

/// Runs `check` once at each level of this processor.
#[cfg(test)]
pub(crate) fn at_each_level(mut check: impl FnMut()) {
    for level in Level::available() {
        FORCED.set(Some(level));
        check();
    }
    FORCED.set(None);
}

/// Makes a closure `FnOnce` and no more. One that is also `Fn` is called through a shim, which
/// may not be inlined and then keeps the closure's body out of the level's code.
#[inline(always)]
pub(crate) fn once<T, F: FnOnce() -> T>(work: F) -> F {
    work
}

/// Compiles `$body` once for each level, with `$simd` bound to it, and runs the chosen one.
/// Whatever the body calls must be `#[inline(always)]` to be compiled with it.
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        match $crate::math::level::Level::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::math::level::Level::Avx512($simd) => {
                $simd.vectorize($crate::math::level::once(
                    #[inline(always)]
                    || $body,
                ))
            }
            #[cfg(target_arch = "x86_64")]
            $crate::math::level::Level::Avx2($simd) => $simd.vectorize($crate::math::level::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "aarch64")]
            $crate::math::level::Level::Neon($simd) => $simd.vectorize($crate::math::level::once(
                #[inline(always)]
                || $body,
            )),
            $crate::math::level::Level::Plain => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// Runs plain loops compiled for the chosen level.
///
/// Write `vectorized(#[inline(always)] || ...)`: a closure that is not inlined stays plain.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(_simd => work())
}
