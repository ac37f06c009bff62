//! Tells a triage: terminal, JUnit and HTML, all from the same labelled lines.

use std::cmp::Reverse;

use askama::Template;
use gate_judge::{
    Status,
    triage::{Bottleneck, Class, Outcome, Share, Triage},
};

use crate::{
    junit::{self, Case, Suite},
    screen::{Screen, Tone},
    text::{count, figure},
    words,
};

const NO_VERDICT: &str = "Triage loads nothing and accepts no node; `gate-runner run` does.";

/// One answer, for a GPU or for a fault elsewhere.
struct Card {
    status: Status,
    class: &'static str,
    subject: String,
    summary: String,
    fields: Vec<(&'static str, Vec<String>)>,
}

fn cards(triage: &Triage) -> Vec<Card> {
    let elsewhere = triage.other_faults.iter().map(|cause| Card {
        status: Status::Fail,
        class: Class::HealthFault.word(),
        subject: cause.location.clone(),
        summary: format!("{}.", cause.summary),
        fields: vec![("Because", cause.evidence.clone()), ("Next steps", vec![cause.next_step.clone()])],
    });
    elsewhere.chain(triage.gpus.iter().map(card)).collect()
}

/// Faults first, and one idle GPU for all, since the table above them lists each.
fn cards_to_read(triage: &Triage) -> Vec<Card> {
    let mut cards = cards(triage);
    let is_idle = |card: &Card| card.class == Class::Idle.word();
    cards.sort_by_key(|card| (Reverse(card.status), is_idle(card)));
    let told = |card: &Card| card.fields.iter().filter(|(label, _)| *label != "Readings").cloned().collect::<Vec<_>>();
    cards.dedup_by(|next, first| is_idle(next) && is_idle(first) && told(next) == told(first));
    cards
}

fn card(gpu: &Bottleneck) -> Card {
    let answer = &gpu.answer;
    let readings = gpu.readings.iter().map(|it| format!("{} {}", it.label, amount(it.value, it.unit)));
    let readings = Some(readings.collect::<Vec<_>>().join(", ")).filter(|line| !line.is_empty());
    let steps = (1..).zip(&answer.next_steps);
    let steps =
        steps.map(|(n, it)| format!("{n}. {} (Gain {}, effort {}.)", it.step, it.gain.word(), it.effort.word()));
    let mut fields = vec![
        ("Layer", gpu.layer.into_iter().map(String::from).collect::<Vec<_>>()),
        ("Because", answer.because.clone()),
        ("Confidence", vec![format!("{}: {}", answer.confidence.word(), answer.confidence.meaning())]),
        ("Readings", readings.into_iter().collect()),
        ("Processes", gpu.processes.iter().map(process).collect()),
        ("Next steps", steps.collect()),
        ("Notes", gpu.notes.clone()),
    ];
    fields.retain(|(_, lines)| !lines.is_empty());
    let model = gpu.gpu.name.as_ref().map(|name| format!(", {name}"));
    Card {
        // Nothing passes: a reader of JUnit must not take a triage for an acceptance.
        status: match answer.class {
            Class::HealthFault => Status::Fail,
            Class::Unreadable => Status::Unmeasured,
            _ => Status::Skipped,
        },
        class: answer.class.word(),
        subject: words::name(&gpu.gpu) + &model.unwrap_or_default(),
        summary: answer.class.meaning().into(),
        fields,
    }
}

fn amount(value: f64, unit: &str) -> String {
    format!("{}{}{unit}", figure((value * 10.0).round() / 10.0), if unit == "%" { "" } else { " " })
}

fn process(share: &Share) -> String {
    let parts = [
        Some(share.label()),
        share.gpu_percent.map(|percent| format!("{} of the GPU", amount(percent, "%"))),
        share.memory_mib.map(|mib| format!("{mib} MiB")),
        share.graphics_only.then(|| "graphics".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn host(triage: &Triage) -> &str {
    triage.host.as_deref().unwrap_or("unnamed node")
}

fn occasion(triage: &Triage) -> String {
    let (gpus, seconds) = (count(triage.gpus.len(), "GPU"), amount(triage.duration_ms as f64 / 1e3, "s"));
    let started = triage.started.as_ref().map(|time| format!(" from {time}"));
    format!("{}: {gpus}, {seconds}{}", host(triage), started.unwrap_or_default())
}

/// The triage as text of 80 columns.
pub fn terminal(triage: &Triage, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    screen.heading(Tone::Plain, "TRIAGE", &occasion(triage));
    if triage.gpus.len() > 1 {
        let row = |it: &Bottleneck| {
            vec![words::name(&it.gpu), it.answer.class.word().into(), it.answer.confidence.word().into()]
        };
        screen.gap();
        screen.table(
            3,
            &["GPU", "Class", "Confidence"].map(String::from),
            &Vec::from_iter(triage.gpus.iter().map(row)),
        );
    }
    for card in cards_to_read(triage) {
        screen.gap();
        screen.heading(card.status, &card.class.to_uppercase(), &card.subject);
        screen.field("Answer", &card.summary);
        for (label, lines) in &card.fields {
            for (at, line) in lines.iter().enumerate() {
                screen.field(if at == 0 { label } else { "" }, line);
            }
        }
    }
    screen.gap();
    for note in &triage.notes {
        screen.heading(Tone::Plain, "NOTE", note);
    }
    screen.paragraph(NO_VERDICT);
    screen.finish()
}

/// A case for each GPU: a failure for a health fault, an error if it could not be read, and else skipped.
pub fn junit(triage: &Triage) -> Result<Vec<u8>, junit_report::Error> {
    let case = |card: Card| Case {
        name: format!("triage [{}]", card.subject),
        status: card.status,
        kind: card.class.into(),
        message: format!("{}: {}", card.class, card.summary),
        details: card
            .fields
            .iter()
            .flat_map(|(label, lines)| lines.iter().map(move |it| format!("{label}: {it}")))
            .collect(),
    };
    let unread = (triage.outcome == Outcome::Unreadable).then(|| Case {
        name: "triage [node]".into(),
        status: Status::Unmeasured,
        kind: Class::Unreadable.word().into(),
        message: "Not every GPU could be read.".into(),
        details: triage.notes.clone(),
    });
    junit::document(std::iter::once(Suite {
        host: host(triage).into(),
        part: "triage".into(),
        started: triage.started.clone(),
        about: triage.notes.iter().cloned().chain([NO_VERDICT.into()]).collect(),
        cases: cards(triage).into_iter().map(case).chain(unread).collect(),
    }))
}

#[derive(Template)]
#[template(path = "triage.html")]
struct Page<'a> {
    occasion: String,
    cards: Vec<Card>,
    notes: &'a [String],
    footer: &'static str,
}

/// The triage as one page.
pub fn html(triage: &Triage) -> askama::Result<String> {
    Page { occasion: occasion(triage), cards: cards(triage), notes: &triage.notes, footer: NO_VERDICT }.render()
}
