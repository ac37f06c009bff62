//! Keeps two gates from mixing their files in one folder. The lock is on a file, since NFS shares that with other
//! nodes and a lock on the folder it does not.

use std::{os::fd::OwnedFd, thread, time::Duration};

use anyhow::Context;
use rustix::{
    fs::{self, AtFlags, FlockOperation, Mode, OFlags},
    io::Errno,
};

const NAME: &str = ".gate-runner.lock";

/// Two seconds in all: enough for a `judge` to finish, while a second `run` is told at once.
const TRIES: u32 = 100;
const PAUSE: Duration = Duration::from_millis(20);

/// Held until it is dropped or the process ends.
#[derive(Debug)]
pub struct Lock {
    dir: OwnedFd,
    _file: OwnedFd,
}

impl Lock {
    /// `None` if another process keeps it.
    pub fn take(dir: &OwnedFd) -> anyhow::Result<Option<Self>> {
        for _ in 0..TRIES {
            let file = open(dir).with_context(|| format!("cannot create {NAME}"))?;
            // Any other error is a file system without locks, such as Lustre by default, which must still be usable.
            let kept = fs::flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
            if !kept && still_named(dir, &file) {
                return Ok(Some(Self { dir: dir.try_clone()?, _file: file }));
            }
            thread::sleep(PAUSE);
        }
        Ok(None)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::unlinkat(&self.dir, NAME, AtFlags::empty());
    }
}

/// Nothing is ever written to it.
fn open(dir: &OwnedFd) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let open = |access| fs::openat(dir, NAME, flags | access, Mode::from_raw_mode(0o666));
    // A killed run of another user leaves a file that we may only read.
    open(OFlags::RDWR | OFlags::CREATE).or_else(|error| open(OFlags::RDONLY).or(Err(error)))
}

/// The last holder removes the file, and a lock on a removed file keeps no one out.
fn still_named(dir: &OwnedFd, file: &OwnedFd) -> bool {
    match (fs::statat(dir, NAME, AtFlags::SYMLINK_NOFOLLOW), fs::fstat(file)) {
        (Ok(named), Ok(held)) => (named.st_dev, named.st_ino) == (held.st_dev, held.st_ino),
        _ => false,
    }
}
