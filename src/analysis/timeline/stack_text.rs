//! Recorded stacks as text. The user's own frames come first.

use super::SummaryTone;
use crate::recording::{FrameOrigin, ProcessStacks, StackFrame, Stacks, ThreadStack};
use crate::text;

/// Every process, thread and frame, one in each line. The lines are escaped.
pub(crate) fn stack_lines(stacks: &Stacks) -> Vec<(SummaryTone, String)> {
    let mut lines = Vec::new();
    for process in &stacks.processes {
        add_process(&mut lines, process);
    }
    if let Some(note) = &stacks.note {
        lines.push((SummaryTone::Warning, note.clone()));
    }
    for (_, line) in &mut lines {
        *line = text::escape(line).into_owned();
    }
    lines
}

/// [`stack_lines`] as one text.
pub(crate) fn stack_block(stacks: &Stacks) -> String {
    let lines: Vec<_> = stack_lines(stacks)
        .into_iter()
        .map(|(_, line)| line)
        .collect();
    lines.join("\n")
}

/// The threads that run the server's own code, each with its own frames and its innermost frame.
/// Also returns how many frames that leaves out. The text is escaped.
pub(crate) fn short_stack_block(stacks: &Stacks) -> (String, usize) {
    let mut lines = Vec::new();
    let mut left_out: usize = stacks.threads().map(|thread| thread.frames.len()).sum();
    for process in &stacks.processes {
        lines.push(process_title(process));
        lines.extend(process.note.iter().map(|note| format!("  {note}")));
        let mut has_own_code = false;
        for thread in &process.threads {
            if thread.top_own_frame().is_none() {
                continue;
            }
            has_own_code = true;
            lines.push(thread_title(thread));
            for (depth, frame) in thread.frames.iter().enumerate() {
                if frame.origin == FrameOrigin::Own || depth == 0 {
                    lines.push(frame_line(depth, frame));
                    left_out -= 1;
                }
            }
        }
        if !has_own_code && !process.threads.is_empty() {
            let note = "No thread is in a handler. Async code that waits is on no stack.";
            lines.push(format!("  {note}"));
        }
    }
    lines.extend(stacks.note.clone());
    let lines: Vec<_> = lines.iter().map(|line| text::escape(line)).collect();
    (lines.join("\n"), left_out)
}

fn process_title(process: &ProcessStacks) -> String {
    format!("pid {} ({})", process.pid, process.runtime.name())
}

fn thread_title(thread: &ThreadStack) -> String {
    if thread.state.is_empty() {
        format!("  {}", thread.name)
    } else {
        format!("  {}: {}", thread.name, thread.state)
    }
}

fn frame_line(depth: usize, frame: &StackFrame) -> String {
    let mark = if frame.origin == FrameOrigin::Own {
        '*'
    } else {
        ' '
    };
    format!("  {mark} #{depth} {frame}")
}

fn add_process(lines: &mut Vec<(SummaryTone, String)>, process: &ProcessStacks) {
    lines.push((SummaryTone::Stream, process_title(process)));
    if let Some(note) = &process.note {
        lines.push((SummaryTone::Warning, format!("  {note}")));
    }
    for thread in &process.threads {
        add_thread(lines, thread);
    }
    if process.omitted_threads > 0 {
        let count = text::count(process.omitted_threads, "more thread");
        lines.push((SummaryTone::Dim, format!("  and {count}")));
    }
}

/// Adds the own frames and then the others. Their numbers keep the order of the calls visible.
fn add_thread(lines: &mut Vec<(SummaryTone, String)>, thread: &ThreadStack) {
    lines.push((SummaryTone::Stream, thread_title(thread)));
    let mut others = Vec::new();
    for (depth, frame) in thread.frames.iter().enumerate() {
        if frame.origin == FrameOrigin::Own {
            lines.push((SummaryTone::Text, frame_line(depth, frame)));
        } else {
            others.push((SummaryTone::Dim, frame_line(depth, frame)));
        }
    }
    lines.extend(others);
    if thread.omitted_frames > 0 {
        let count = text::count(thread.omitted_frames, "more frame");
        lines.push((SummaryTone::Dim, format!("    and {count}")));
    }
}
