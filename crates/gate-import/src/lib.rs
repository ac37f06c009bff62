//! Turns kernel logs and `nvidia-smi` output into evidence. Nothing here touches a device.

mod error;
mod input;
mod lines;
mod log;
mod since;

pub use error::Error;
pub use input::Input;
pub use log::{LogOptions, Scanner};
pub use since::{Since, SinceError};
