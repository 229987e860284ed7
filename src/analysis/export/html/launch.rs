//! The page's picture of a launch: a lane for each server on one time axis.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use super::markup::HtmlText;
use crate::analysis::launch::{Lane, LaneState, Launch};
use crate::analysis::model::TurnPhase;
use crate::text;

/// The least width of a step, in percent of the axis, so that a quick call can be seen.
const MIN_STEP_WIDTH: f64 = 0.4;

pub(super) fn write(launch: &Launch, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r#"<section><h2>Launch <small>{}</small></h2><div class="card"><p><b>{}</b></p><div class="lanes">"#,
        HtmlText(&launch.title()),
        HtmlText(&launch.sentence()),
    )?;
    let axis_end = launch.axis_end();
    for lane in &launch.lanes {
        write_lane(lane, axis_end, out)?;
    }
    writeln!(
        out,
        r#"<span></span><span class="axis dim"><span>0</span><span>{}</span><span>{}</span></span></div>"#,
        text::duration(axis_end / 2),
        text::duration(axis_end),
    )?;

    let steps = launch.lanes.iter().flat_map(|lane| &lane.steps);
    let legend: BTreeMap<_, _> = steps.map(|step| (step.phase, step.phase_name())).collect();
    write!(out, r#"<p class="legend dim">"#)?;
    for (phase, name) in legend {
        write!(
            out,
            r#"<span class="{}">{name}</span> "#,
            phase_class(phase)
        )?;
    }
    writeln!(out, "</p>")?;
    for note in launch.notes() {
        writeln!(out, r#"<p class="note">{}</p>"#, HtmlText(&note))?;
    }
    writeln!(out, "</div></section>")
}

fn write_lane(lane: &Lane, axis_end: Duration, out: &mut dyn Write) -> io::Result<()> {
    let name = HtmlText(&lane.name);
    write!(
        out,
        r#"<span>{name}</span><svg role="img" aria-label="The requests to {name}">"#
    )?;
    let percent = |time: Duration| 100.0 * time.min(axis_end).div_duration_f64(axis_end);
    for step in lane.steps.iter().filter(|step| step.start < axis_end) {
        let start = percent(step.start).min(100.0 - MIN_STEP_WIDTH);
        write!(
            out,
            r#"<rect class="{}" x="{start:.2}%" width="{:.2}%" height="100%"><title>{}: {}, {}</title></rect>"#,
            phase_class(step.phase),
            (percent(step.end) - start).max(MIN_STEP_WIDTH),
            HtmlText(&step.label),
            text::duration(step.took()),
            step.outcome_name(),
        )?;
    }
    let tone = match lane.state {
        _ if lane.problem.is_some() => "warning",
        LaneState::Failed(_) => "error",
        _ => "quiet",
    };
    writeln!(
        out,
        r#"</svg><span class="state {tone}">{}</span>"#,
        lane.summary()
    )
}

/// The CSS class that gives a phase its colour.
fn phase_class(phase: TurnPhase) -> &'static str {
    match phase {
        TurnPhase::ProcessStart => "warning",
        TurnPhase::Probe => "probe",
        TurnPhase::Handshake => "stream",
        TurnPhase::Lists => "client",
        TurnPhase::FirstCall => "fine",
        TurnPhase::Other | TurnPhase::ListenWait | TurnPhase::Idle => "quiet",
    }
}
