//! A client for one piece of work: it connects, does the work, and shuts the server down.
//!
//! It prints nothing. A [`ProgressReporter`] is told what the user should see.

use std::ops::ControlFlow;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::client::{
    CallError, Client, ClientLog, ConnectError, ListKind, Listing, Notification, Options, Progress,
    Reply, Request, Target,
};
use crate::text;

/// The label of the wait for a server's process to end.
pub(crate) const SHUTTING_DOWN: &str = "waiting for the server to exit";
/// How often a call is asked for the status of its task.
const TASK_STATUS_INTERVAL: Duration = Duration::from_millis(100);

/// Shows the user what a [`OneShotClient`] is doing.
pub(crate) trait ProgressReporter {
    /// Tells the user something that is not a result.
    fn note(&self, message: &str);

    /// Awaits `work`, and meanwhile shows `label` with the current `status`.
    async fn wait<T>(
        &self,
        label: &str,
        status: &Mutex<Option<WaitStatus>>,
        work: impl Future<Output = T>,
    ) -> T;
}

/// The latest that the server has said about a call that is still running.
pub(crate) enum WaitStatus {
    Progress(Progress),
    /// A task's status and its message.
    Task(String),
}

/// The server to connect to, and how.
pub(crate) struct OneShotPlan<'a> {
    pub(crate) target: &'a Target,
    pub(crate) options: Options,
    /// Whether to log in again although tokens are stored.
    pub(crate) force_login: bool,
    /// If set, the server's log messages from this level up are reported.
    pub(crate) log_level: Option<String>,
    pub(crate) log: &'a ClientLog,
}

/// A connected client that reports each of its waits.
pub(crate) struct OneShotClient<R> {
    pub(crate) client: Client,
    pub(crate) reporter: R,
}

impl OneShotPlan<'_> {
    /// Connects and does `work`. However that ends, no process of the server is left behind.
    ///
    /// Returns `None` if `interrupted` was cancelled during the work.
    pub(crate) async fn run<R: ProgressReporter, T>(
        self,
        reporter: R,
        interrupted: &CancellationToken,
        work: impl AsyncFnOnce(&OneShotClient<R>) -> T,
    ) -> Result<Option<T>, ConnectError> {
        let server = self
            .target
            .connector(&self.options, self.log, self.force_login);
        let connecting = Client::connect_with(&*server, self.options, self.log, interrupted);
        let client = reporter
            .wait("connecting", &Mutex::new(None), connecting)
            .await?;
        let one_shot = OneShotClient { client, reporter };
        let working = one_shot.with_server_logs(self.log_level.as_deref(), work);
        let result = interrupted.run_until_cancelled(working).await;
        one_shot
            .wait(SHUTTING_DOWN, one_shot.client.cancel_and_close())
            .await;
        Ok(result)
    }
}

impl<R: ProgressReporter> OneShotClient<R> {
    /// Awaits `work`, which the user sees as `label`.
    pub(super) async fn wait<T>(&self, label: &str, work: impl Future<Output = T>) -> T {
        self.reporter.wait(label, &Mutex::new(None), work).await
    }

    /// Does `work`. With a `log_level`, the server's log messages are reported meanwhile.
    async fn with_server_logs<T>(
        &self,
        log_level: Option<&str>,
        work: impl AsyncFnOnce(&Self) -> T,
    ) -> T {
        let Some(level) = log_level else {
            return work(self).await;
        };
        let mut notifications = self.client.notifications();
        if let Err(error) = self.client.set_log_level(level).await {
            self.reporter
                .note(&format!("logging/setLevel failed: {error}"));
        }
        let report_logs = async {
            while let Some(notification) = notifications.next().await {
                if let Some(line) = log_line(&notification) {
                    self.reporter
                        .note(&format!("server log: {}", text::escape(&line)));
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = report_logs => never,
            result = work(self) => result,
        }
    }

    /// Sends a request and waits for its result, while its progress or its task is shown.
    pub(crate) async fn send(&self, label: &str, request: Request) -> Result<Reply, CallError> {
        let mut call = self.client.send(request);
        let status = Mutex::new(None);
        let follow_call = async {
            loop {
                let progress = tokio::time::timeout(TASK_STATUS_INTERVAL, call.progress()).await;
                let new_status = match (progress, call.task()) {
                    (Ok(None), _) => return call.reply().await,
                    (_, Some(task)) => {
                        let message = task.message.unwrap_or_default();
                        WaitStatus::Task(format!("{} {message}", task.status))
                    }
                    (Ok(Some(progress)), None) => WaitStatus::Progress(progress),
                    (Err(_), None) => continue,
                };
                *status.lock() = Some(new_status);
            }
        };
        self.reporter.wait(label, &status, follow_call).await
    }

    /// Fetches every page of a list.
    pub(crate) async fn list(&self, kind: ListKind) -> Result<Listing, CallError> {
        self.wait(kind.method(), self.client.list(kind)).await
    }

    /// Sends a request, and passes each notification to `on_notification` until the response comes.
    ///
    /// `on_notification` can end the wait with a value of its own.
    pub(crate) async fn listen<B>(
        &self,
        request: Request,
        mut on_notification: impl AsyncFnMut(Notification) -> ControlFlow<B>,
    ) -> ControlFlow<B, Result<Reply, CallError>> {
        let mut notifications = self.client.notifications();
        let call = self.client.send(request);
        loop {
            let notification = tokio::select! {
                biased;
                Some(notification) = notifications.next() => notification,
                response = call.reply() => return ControlFlow::Continue(response),
            };
            on_notification(notification).await?;
        }
    }

    /// Sends `tools/list` to start a login, for a server that asks for none during the handshake.
    ///
    /// Only an HTTP error counts, because a server need not have tools.
    pub(crate) async fn provoke_login(&self) -> Result<(), CallError> {
        match self.list(ListKind::Tools).await {
            Err(error @ CallError::Http(_)) => Err(error),
            _ => Ok(()),
        }
    }
}

/// `level: logger: data`, if the notification is a log message.
fn log_line(notification: &Notification) -> Option<String> {
    if notification.method != "notifications/message" {
        return None;
    }
    let params = notification.params.as_ref()?.view();
    let mut parts = Vec::new();
    for part in params
        .pick(["level", "logger", "data"])
        .into_iter()
        .flatten()
    {
        parts.push(match part.string() {
            Some(text) => text.into_owned(),
            None => part.compact(),
        });
    }
    Some(parts.join(": "))
}
