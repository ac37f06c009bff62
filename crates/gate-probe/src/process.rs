//! The gate's own processes: which signals stop them, and how a worker makes itself safe to abandon.

use std::{
    fs::{self, File},
    io, mem,
    os::fd::AsFd,
    ptr,
};

/// The signals that ask the gate to stop. SIGHUP is not one where the caller ignores it, as `nohup` does.
pub fn stop_signals() -> Vec<i32> {
    // SAFETY: zero is valid for the struct, and with no new action given the call only reads.
    let hangup_is_ignored = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGHUP, ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    };
    [libc::SIGINT, libc::SIGTERM].into_iter().chain((!hangup_is_ignored).then_some(libc::SIGHUP)).collect()
}

/// Cuts the worker off from the gate's caller, and gives it a private line to the supervisor. Call it first of all.
///
/// A worker stuck in the driver can outlive the gate. If it held a pipe of the caller's, `ssh` or `srun` would wait
/// for it.
pub fn isolate() -> io::Result<File> {
    let inherited: Vec<i32> = fs::read_dir("/proc/self/fd")
        .map(|entries| entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
        .unwrap_or_default();
    for descriptor in inherited.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: this process has opened nothing of its own yet.
        unsafe { libc::close(descriptor) };
    }
    // `systemctl stop` and `scancel` signal every process. A worker that died of that would look like a GPU's fault,
    // so it waits to be told by the supervisor.
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    // NVIDIA's libraries print some of their complaints on standard output.
    let line = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    // It was started as /proc/self/exe, and would be listed as "exe".
    rustix::thread::set_name(c"gate-runner")?;
    Ok(line.into())
}

/// Ends the process without running the libraries' exit handlers, which can block on a sick GPU.
pub fn exit_now() -> ! {
    // SAFETY: `_exit` runs no code of this process.
    unsafe { libc::_exit(0) }
}
