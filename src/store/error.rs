//! A file that fails becomes a gap, and the guard goes on. A journal that fails stops the work.

use std::io::{self, ErrorKind};

use crate::journal::JournalError;

pub const UNREADABLE: &str = "cannot be checked until it is a readable, regular file";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Journal(#[from] JournalError),
}

/// Its message follows the file's path in a sentence.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct FileError {
    pub kind: ErrorKind,
    /// Held text is still in the file.
    pub is_uncleaned: bool,
    message: String,
}

impl FileError {
    pub fn new(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Other, is_uncleaned: false, message: message.to_string() }
    }

    /// A failure that passes by itself.
    pub fn busy(message: &str) -> Self {
        Self { kind: ErrorKind::ResourceBusy, ..Self::new(message) }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        FileError { kind: error.kind(), ..FileError::new(&error) }.into()
    }
}

pub trait Context<T> {
    /// Says what a file's failure means. The journal's failures pass unchanged.
    fn context(self, meaning: &str) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, meaning: &str) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error::File(error) => FileError { message: format!("{meaning}: {error}"), ..error }.into(),
            journal => journal,
        })
    }
}

/// For a failure to take held text out.
pub(super) fn not_cleaned<T>(result: Result<T>) -> Result<T> {
    result.context("cannot be cleaned, so held text is still in it").map_err(|error| match error {
        Error::File(error) => FileError { is_uncleaned: true, ..error }.into(),
        journal => journal,
    })
}
