//! The crate's one error type.

/// Why a call was refused or a run stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A bad value; the message names the argument, or the line.
    #[error("{0}")]
    Invalid(String),
    /// A request that is well formed, but does not fit what has happened so far.
    #[error("{1}")]
    Refused(Refusal, String),
    /// A value of the wrong kind.
    #[error("{0}")]
    Type(String),
    /// The job needs more memory than is allowed or available; the message names the size.
    #[error("{0}")]
    Memory(String),
    /// A part supplied by the caller failed, or the caller interrupted a run.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
}

/// The rule that a request broke. Each has its own exception in `cbhf.errors`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    UnknownDecision,
    DuplicateId,
    AlreadyAnswered,
    AlreadyRewarded,
    DecisionExpired,
    UnknownAction,
    DuplicateAction,
    OverBudget,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Builds an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

/// Builds an [`Error::Refused`] from a kind of [`Refusal`] and a format string.
#[macro_export]
macro_rules! refused {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::Refused($crate::error::Refusal::$kind, format!($($message)*))
    };
}
