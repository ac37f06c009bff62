//! `compare`: what changed between two evidence files or folders.

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Context;
use gate_fleet::{
    compare::{Comparison, Options},
    names,
};
use gate_report::{compare, json};

use crate::{
    console, exit,
    judging::{self, JudgeArgs},
    out_dir::OutDir,
    saved_input,
};

const EXIT_CODES: &str = "\
Exit codes:
  0  no regression  all that BEFORE measured was measured again, and none of it is worse
  1  regression     a figure is worse beyond the stated size and its noise, a check newly fails, or a GPU is gone
  2  refused        the runs cannot be compared, or the call is wrong
  3  inconclusive   nothing is worse, but a host, a GPU or a figure could not be compared";

#[derive(Debug, clap::Args)]
#[command(
    after_help = EXIT_CODES,
    mut_arg("out", |out| out.help("Write junit.xml, report.json and report.html to this folder"))
)]
pub struct Args {
    /// The evidence from before the change: a file, or a folder of runs of one host or of many
    before: PathBuf,
    /// The evidence from after it
    after: PathBuf,
    /// How much worse a figure may become, in percent [default: compare.max_regression_percent of the limits]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_regression: Option<f64>,
    /// Compare only these nodes, as in 'r12n[01-04]'
    #[arg(long, value_name = "NODESET")]
    nodes: Option<String>,
    #[command(flatten)]
    judge: JudgeArgs,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number.filter(|percent| (0.0..=100.0).contains(percent)).ok_or("give a percentage from 0 to 100, such as 5 or 2.5%")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    for input in [&args.before, &args.after].into_iter().filter_map(|path| path.metadata().ok()) {
        saved_input::spare(&input, &args.judge)?;
    }
    let out = args.judge.out_dir()?;
    let limits = args.judge.limits()?;
    let nodes = args.nodes.as_deref().map(names::expand).transpose().context("cannot use --nodes")?;
    let options = Options { max_regression_percent: args.max_regression, nodes: nodes.unwrap_or_default() };
    let comparison = gate_fleet::compare::compare(&args.before, &args.after, &limits, &options)?;
    let written = out.as_ref().map(|out| write(&comparison, out)).transpose();
    let text = match args.judge.json {
        true => json::render(&comparison)?,
        false => compare::terminal::render(&comparison, console::colour(&io::stdout())),
    };
    judging::deliver(&text, args.judge.json, written)?;
    Ok(exit::of(comparison.verdict.like()))
}

fn write<'a>(comparison: &Comparison, out: &'a OutDir) -> anyhow::Result<&'a OutDir> {
    let (junit, html) = (compare::junit::render(comparison)?, compare::html::render(comparison)?);
    judging::write_reports(out, comparison, &junit, &html, &[])
}
