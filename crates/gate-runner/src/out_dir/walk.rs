//! Opens a path one name at a time, so that each symlink on it can be refused.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use anyhow::{bail, ensure};
use rustix::{
    fs::{self, CWD, FileType, Mode, OFlags},
    io::Errno,
    process::geteuid,
};

/// As many as Linux follows.
const MOST_LINKS: u32 = 40;

/// Opens a folder, making what is missing of it.
pub fn make_folder(path: &Path) -> anyhow::Result<OwnedFd> {
    walk(path, &trusted_users())
}

/// Root, this user, and under sudo the user who typed the command.
fn trusted_users() -> Vec<u32> {
    let caller = env::var("SUDO_UID").ok().and_then(|id| id.parse().ok()).filter(|_| geteuid().is_root());
    [0, geteuid().as_raw()].into_iter().chain(caller).collect()
}

fn walk(path: &Path, trusted: &[u32]) -> anyhow::Result<OwnedFd> {
    ensure!(!path.as_os_str().is_empty(), "the path is empty");
    let last_first = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut names, mut links) = (last_first(path), 0);
    let mut dir = None;
    while let Some(name) = names.pop() {
        let entry = match &dir {
            Some(dir) => open_or_make(dir, &name)?,
            None => open_or_make(&CWD, &name)?,
        };
        // The owner and the target are both read from the descriptor, so the link cannot be swapped in between.
        let stat = fs::fstat(&entry)?;
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => dir = Some(entry),
            FileType::Symlink => {
                let (name, owner) = (name.display(), stat.st_uid);
                ensure!(
                    trusted.contains(&owner),
                    "{name} is a symlink that another user ({owner}) made; if you trust it, give the path it leads to"
                );
                links += 1;
                ensure!(links <= MOST_LINKS, "{name} is a symlink that leads in a circle");
                let target = fs::readlinkat(&entry, "", Vec::new())?;
                names.extend(last_first(Path::new(OsStr::from_bytes(target.as_bytes()))));
            }
            _ => bail!("{} is not a folder", name.display()),
        }
    }
    Ok(dir.ok_or(Errno::NOENT)?)
}

/// Opens the entry itself, whatever it is, with no need of the right to read it.
fn open_or_make(dir: &impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    let open = || fs::openat(dir, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    match open() {
        Err(Errno::NOENT) => match fs::mkdirat(dir, name, Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => Ok(open()?),
            Err(error) => Err(error.into()),
        },
        entry => Ok(entry?),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Only root can make a link in another's name, so these trust no one instead.
    #[test]
    fn a_link_of_an_untrusted_user_is_refused_anywhere_on_the_path() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("private")).unwrap();
        symlink("private", root.join("planted")).unwrap();
        for path in ["planted", "planted/", "planted/.", "planted/node17", "new/../planted/node17"] {
            let error = walk(&root.join(path), &[]).unwrap_err().to_string();
            assert!(error.starts_with("planted is a symlink that another user"), "{path}: {error}");
        }
        assert_eq!(root.join("private").read_dir().unwrap().count(), 0);
    }

    #[test]
    fn our_own_links_are_followed_but_not_for_ever() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        symlink(root.join("real"), root.join("absolute")).unwrap();
        symlink("absolute", root.join("relative")).unwrap();
        make_folder(&root.join("relative/a/b")).unwrap();
        assert!(root.join("real/a/b").is_dir());
        symlink("loop", root.join("loop")).unwrap();
        assert!(make_folder(&root.join("loop")).unwrap_err().to_string().contains("circle"));
    }
}
