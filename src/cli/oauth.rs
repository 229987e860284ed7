//! OAuth on the command line: its flags, and the prompt that asks the user to log in.

use url::Url;

use super::{output, timer};
use crate::client::{LoginAnswer, LoginPrompt, OAuth};
use crate::{config, platform};

const SECRET_VARIABLE: &str = "MCPTICK_CLIENT_SECRET";

#[derive(clap::Args)]
#[command(next_help_heading = "OAuth")]
pub(super) struct OAuthArgs {
    /// The id of a client that is already registered with the authorization server
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// That client's secret; MCPTICK_CLIENT_SECRET keeps it out of the process list
    #[arg(
        long,
        value_name = "SECRET",
        requires = "client_id",
        allow_hyphen_values = true
    )]
    client_secret: Option<String>,
    /// The https URL of a client ID metadata document
    #[arg(long, value_name = "URL")]
    client_metadata_url: Option<String>,
    /// Ask for this scope as well as those that the server names
    #[arg(long)]
    scope: Vec<String>,
    /// The port in the redirect URI http://127.0.0.1:PORT/callback [default: a free one]
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
    /// Let the login reach names that resolve to a private network
    #[arg(long)]
    allow_private_auth: bool,
}

impl OAuthArgs {
    /// The settings that these flags give. [`on_terminal`] adds the prompt.
    pub(super) fn oauth(&self) -> OAuth {
        let inherited = || {
            std::env::var(SECRET_VARIABLE)
                .ok()
                .filter(|secret| !secret.is_empty())
        };
        let mut oauth = with_stored_tokens()
            .callback_port(self.callback_port.unwrap_or(0))
            .allow_private_addresses(self.allow_private_auth);
        if let Some(id) = &self.client_id {
            oauth = oauth.client_id(id);
        }
        if let Some(secret) = &self.client_secret.clone().or_else(inherited) {
            oauth = oauth.client_secret(secret);
        }
        if let Some(url) = &self.client_metadata_url {
            oauth = oauth.client_metadata_url(url);
        }
        for scope in &self.scope {
            oauth = oauth.scope(scope);
        }
        oauth
    }
}

/// Lets `oauth` ask the user to log in, if there is a terminal to ask on.
pub(super) fn on_terminal(oauth: OAuth) -> OAuth {
    if output::can_ask() {
        oauth.on_login(ask)
    } else {
        oauth
    }
}

/// Settings that keep tokens in the data directory.
pub(super) fn with_stored_tokens() -> OAuth {
    config::data_dir().map_or_else(OAuth::default, |data| {
        OAuth::default().token_dir(data.join("tokens"))
    })
}

/// Shows the login URL, and waits for the user to paste the URL that the browser ends at.
pub(super) async fn ask(LoginPrompt { url, problem, .. }: LoginPrompt) -> LoginAnswer {
    let _pause = timer::TimerPause::new();
    output::note(&match problem {
        Some(problem) => format!("{problem}; paste it again:"),
        None => {
            let opened = Url::parse(&url).is_ok_and(|url| platform::open_browser(&url));
            let lead = if opened {
                "if no browser opens, log in at"
            } else {
                "log in at"
            };
            format!(
                "{lead}\n\n  {url}\n\nA browser on another machine ends at a page that fails to \
                 load. Paste that page's URL here:"
            )
        }
    });
    typed_line()
        .await
        .map_or(LoginAnswer::Wait, LoginAnswer::Redirect)
}

/// The next line that is not blank.
async fn typed_line() -> Option<String> {
    loop {
        let line = platform::terminal::typed_line().await?;
        if !line.trim_ascii().is_empty() {
            return Some(String::from_utf8_lossy(&line).into_owned());
        }
    }
}
