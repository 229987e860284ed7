//! The limits on taking stacks, and the choice of the threads that an event keeps.

use std::time::Duration;

use tiny_sort::stable::sort_by_key;

use crate::recording::{FrameOrigin, ProcessStacks, StackFrame, ThreadStack};
use crate::text;

/// How long taking the stacks of all processes may take.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(8);
/// How much of a command's output, or of the server's stderr, is read.
pub(super) const MAX_DUMP_BYTES: u64 = 16 << 20;
pub(super) const MAX_PROCESSES: usize = 6;
const MAX_FRAMES_OF_PROCESS: usize = 500;
const MAX_FRAMES_OF_THREAD: usize = 100;
const MAX_NAME_CHARS: usize = 300;
const MAX_NOTE_CHARS: usize = 600;

/// Puts the threads that run the user's own code first, and cuts what is over the limits.
pub(super) fn sort_and_trim(process: &mut ProcessStacks) {
    let mut threads = std::mem::take(&mut process.threads);
    sort_by_key(&mut threads, rank);
    let mut frames = 0;
    for mut thread in threads {
        frames += thread.frames.len().clamp(1, MAX_FRAMES_OF_THREAD);
        if frames > MAX_FRAMES_OF_PROCESS {
            process.omitted_threads += 1;
        } else {
            trim_thread(&mut thread);
            process.threads.push(thread);
        }
    }
    if let Some(note) = &mut process.note {
        shorten(note, MAX_NOTE_CHARS);
    }
}

/// A thread with a lower rank says more about a stall.
fn rank(thread: &ThreadStack) -> u8 {
    let has = |origin| thread.frames.iter().any(|frame| frame.origin == origin);
    // A main function is on the stack for as long as the server runs.
    let is_main = |frame: &StackFrame| frame.function.rsplit('.').next() == Some("main");
    if thread.top_own_frame().is_some_and(|frame| !is_main(frame)) {
        0
    } else if has(FrameOrigin::Own) {
        1
    } else if has(FrameOrigin::Library) || has(FrameOrigin::Framework) {
        2
    } else {
        3
    }
}

fn trim_thread(thread: &mut ThreadStack) {
    thread.omitted_frames = thread.frames.len().saturating_sub(MAX_FRAMES_OF_THREAD);
    thread.frames.truncate(MAX_FRAMES_OF_THREAD);
    shorten(&mut thread.name, MAX_NAME_CHARS);
    shorten(&mut thread.state, MAX_NAME_CHARS);
    for frame in &mut thread.frames {
        shorten(&mut frame.function, MAX_NAME_CHARS);
        shorten(&mut frame.file, MAX_NAME_CHARS);
    }
}

fn shorten(value: &mut String, limit: usize) {
    *value = text::shorten(value, limit).into_owned();
}
