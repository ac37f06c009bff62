//! The file that `judge` and `scan-log` read.

use std::{
    fs::{File, Metadata},
    io::{self, IsTerminal},
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::Path,
};

use anyhow::{Context, ensure};

use crate::{
    console,
    judging::JudgeArgs,
    out_dir::{OutDir, REPORTS},
};

/// A saved input, and the folder for its reports.
pub struct SavedInput {
    /// Its name in messages.
    pub name: String,
    pub file: File,
    pub out: Option<OutDir>,
}

impl SavedInput {
    /// Opens `path`, or standard input for `-`. Old reports are cleared even if that fails, unless the input is one.
    pub fn open(path: &Path, args: &JudgeArgs) -> anyhow::Result<Self> {
        let (name, opened) = match path.to_str() {
            Some("-") => ("standard input".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from)),
            _ => (path.display().to_string(), File::open(path)),
        };
        let opened = opened.and_then(|file| Ok((file.metadata()?, file)));
        if let Ok((input, _)) = &opened {
            spare(input, args)?;
        }
        let out = args.out_dir()?;
        let (metadata, file) = opened.with_context(|| format!("cannot read {name}"))?;
        ensure!(!metadata.is_dir(), "cannot judge {name}: it is a folder; `fleet report` judges a folder of evidence");
        if file.is_terminal() {
            console::say("Reading from the terminal: paste the text, then press Ctrl-D.");
        }
        Ok(Self { name, file, out })
    }
}

/// Refuses an `--out` one of whose reports is this input.
pub fn spare(input: &Metadata, args: &JudgeArgs) -> anyhow::Result<()> {
    for report in args.out.iter().flat_map(|out| REPORTS.map(|report| out.join(report))) {
        let same = |other: Metadata| (other.dev(), other.ino()) == (input.dev(), input.ino());
        let is_input = report.symlink_metadata().is_ok_and(same);
        ensure!(!is_input, "--out would replace {}, which is the input; name another folder", report.display());
    }
    Ok(())
}
