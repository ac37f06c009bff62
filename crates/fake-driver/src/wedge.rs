//! A process that SIGKILL does not end, like one stuck in the driver.

use std::io;

/// Traces a descendant, so that however it is killed it stops short of closing its files. It stays there until the
/// calling thread ends.
pub fn hold_at_exit(pid: u32) -> io::Result<()> {
    // SAFETY: the request reads and writes no memory of ours.
    let status = unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid, 0_usize, libc::PTRACE_O_TRACEEXIT as usize) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
