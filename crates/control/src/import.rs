//! Reads clients from CSV, as spreadsheets and billing systems save it.
//!
//! A file may be larger than memory should be. So an [`Upload`] puts it on the disk, [`stage`] checks
//! its rows and sorts them there, and only then does `writes/import.rs` take them to the database.

mod error;
mod file;
mod layout;
mod options;
mod rows;
mod staging;
#[cfg(test)]
mod tests;
mod upload;

pub(crate) use self::file::stage;
pub(crate) use self::options::ImportOptions;
pub(crate) use self::staging::StagedFile;
pub(crate) use self::upload::Upload;
