//! What can go wrong, sorted by what the caller can do about it.

use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError,
};

/// A failure, with a message that names its cause.
#[derive(Debug, Clone, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    /// The workload has a mistake, on any device.
    #[error("{0}")]
    Invalid(String),
    /// A compiler refused the code. The message holds its log.
    #[error("{0}")]
    Build(String),
    /// The workload needs more memory or larger work groups than there are.
    #[error("{0}")]
    DoesNotFit(String),
    /// There is no such device.
    #[error("{0}")]
    NoDevice(String),
    /// The driver or the system failed. The context should not be used again.
    #[error("{0}")]
    Device(String),
}

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Puts a place such as `fft.toml:12` before the message, unless it is empty.
    pub(crate) fn at(mut self, origin: &str) -> Self {
        let (Self::Invalid(text)
        | Self::Build(text)
        | Self::DoesNotFit(text)
        | Self::NoDevice(text)
        | Self::Device(text)) = &mut self;
        if !origin.is_empty() {
            *text = format!("{origin}: {text}");
        }
        self
    }
}

macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}
pub(crate) use invalid;

/// Says what was being done when a call into the driver or the system failed.
pub(crate) trait Doing<T> {
    fn doing(self, what: &str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, ClError> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|error| match error.0 {
            CL_INVALID_BUFFER_SIZE | CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => {
                Error::DoesNotFit(format!("out of memory while {what} ({error}); choose a smaller size"))
            }
            code => Error::Device(format!("the OpenCL driver failed while {what}: {error} ({code})")),
        })
    }
}

impl<T> Doing<T> for std::io::Result<T> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|error| Error::Device(format!("failed while {what}: {error}")))
    }
}
