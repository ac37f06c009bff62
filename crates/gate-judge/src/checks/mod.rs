//! The checks. Each is one function and one row of its file's `ROWS`.

pub(crate) mod log;
mod run;

use crate::table::Row;

pub(crate) static GROUPS: &[&[Row]] = &[run::ROWS, log::ROWS];
