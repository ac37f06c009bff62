//! The judge from outside, in one binary so that mutation testing stays quick.

mod limits;
mod log;
