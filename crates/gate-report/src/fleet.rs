//! Tells the report of a fleet.

pub mod html;
pub mod junit;
pub mod terminal;
mod words;
pub mod work_list;
