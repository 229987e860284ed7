//! Tools that really get stuck, each in a different way that a sample of the processes can show.
//!
//! Each `on_*` future releases all its threads, sockets and processes when it is dropped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt as _;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::platform::{Child, relay};
use crate::server::demo::child::DemoChild;
use crate::server::demo::outcome::{MethodError, MethodResult};
use crate::server::demo::request::DemoRequest;
use crate::server::demo::stalled_lookup::StalledLookup;
use crate::text;

/// How many calls may be stuck at once, so that a burst cannot start thousands of processes.
const MAX_STUCK_CALLS: usize = 16;
static STUCK_CALLS: Semaphore = Semaphore::const_new(MAX_STUCK_CALLS);

/// Waits for `stuck_work` until the request is cancelled. Work that ends by itself has failed.
pub(super) async fn run(
    request: &DemoRequest,
    stuck_work: impl Future<Output = io::Result<()>>,
) -> MethodResult<String> {
    let Ok(_permit) = STUCK_CALLS.try_acquire() else {
        let message = format!("{MAX_STUCK_CALLS} calls are stuck already; cancel one first");
        return Err(MethodError::ToolFailed(message));
    };
    let message = match request.unless_cancelled(stuck_work).await? {
        Ok(()) => "The child process has ended".to_owned(),
        Err(error) => format!("The tool could not get stuck: {error}"),
    };
    Err(MethodError::ToolFailed(message))
}

pub(super) async fn on_network() -> io::Result<()> {
    let _lookup = StalledLookup::start().await?;
    std::future::pending().await
}

pub(super) async fn on_child() -> io::Result<()> {
    wait_for(relay::spawn_dependent(DemoChild::Wait.command()?)?).await
}

pub(super) async fn on_stopped_child() -> io::Result<()> {
    wait_for(relay::spawn_stopped(DemoChild::Wait.command()?)?).await
}

/// The child and the server both read the server's stdin, so either may get the next message.
pub(super) async fn on_prompt() -> io::Result<()> {
    wait_for(relay::spawn_dependent(DemoChild::Prompt.command()?)?).await
}

pub(super) async fn on_cpu() -> io::Result<()> {
    let dropped = CancellationToken::new();
    let _guard = dropped.clone().drop_guard();
    let busy_loop = spawn_blocking(move || {
        while !dropped.is_cancelled() {
            std::hint::spin_loop();
        }
    });
    Ok(busy_loop.await?)
}

pub(super) async fn on_file_lock() -> io::Result<()> {
    let (file, path) = tempfile::Builder::new()
        .prefix("demo-")
        .suffix(".lock")
        .tempfile()?
        .into_parts();
    let mut holder = relay::spawn_dependent(DemoChild::HoldLock(&path).command()?)?;
    if let Some(output) = holder.stdout() {
        // The holder writes when it has the lock.
        output.read_u8().await?;
    }
    // Both processes have the file open now. Without a name, the file cannot outlive them.
    drop(path);
    // Dropping `holder` kills that process, and the thread then gets the lock and ends.
    spawn_blocking(move || file.lock()).await?
}

/// The call holds a lock and waits for a thread, and the thread waits for the lock.
pub(super) async fn on_deadlock() -> io::Result<()> {
    let lock = Arc::new(Mutex::new(()));
    let _guard = lock.clone().lock_owned().await;
    Ok(spawn_blocking(move || drop(lock.blocking_lock())).await?)
}

/// The tool `stop-reading`. It has a time limit, because the server could not read a cancel.
pub(super) fn stop_reading(request: &DemoRequest, duration: Duration) -> String {
    request.state().pause_input(duration);
    format!(
        "The server reads nothing for {}. Send another request",
        text::duration(duration)
    )
}

async fn wait_for(mut child: Child) -> io::Result<()> {
    // Waiting would close the child's stdin, and that would end the child.
    let _stdin = child.stdin().take();
    child.wait().await.map(drop)
}
