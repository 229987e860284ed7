//! A rule of `--fault`: `FILTER => ACTION`. It chooses requests, and the proxy does the rest.

use std::ops::RangeInclusive;
use std::time::Duration;

use sha2::{Digest as _, Sha256};

use super::timeline::filter::{PassingRequest, RowFilter};
use crate::recording::FaultAction;
use crate::text;

/// An example of each action, for error messages.
const ACTIONS: &str = "delay 2s, drop, error -32603, cut, status 404 or cancel 200ms";
/// How long after the request a `cut` without a time happens. The server can begin in that time.
const DEFAULT_CUT_MS: u64 = 100;
/// The longest time that an action may have.
const MAX_TIME: Duration = Duration::from_secs(24 * 3600);
const ERROR_STATUSES: RangeInclusive<u16> = 400..=599;

/// A parsed rule. It counts the requests that it has matched, so use it for one proxy only.
pub(crate) struct FaultRule {
    /// The rule as the user wrote it.
    pub(crate) text: String,
    pub(crate) action: FaultAction,
    filter: RowFilter,
    choice: MatchChoice,
    match_count: u64,
}

/// The terms that choose among the requests that match the filter.
#[derive(Default)]
struct MatchChoice {
    nth: Option<Vec<u64>>,
    chance: Option<f64>,
    seed: Option<u64>,
}

impl FaultRule {
    /// The error is a message for the user.
    pub(crate) fn parse(rule: &str) -> Result<Self, String> {
        let Some((filter, action)) = rule.rsplit_once("=>") else {
            return Err(
                "write FILTER => ACTION in quotes, as in 'tool:search => delay 2s'".to_owned(),
            );
        };
        if filter.contains("=>") {
            return Err("a rule has only one =>; give --fault again for another rule".to_owned());
        }
        let mut choice = MatchChoice::default();
        let mut filter_words = Vec::new();
        for word in filter.split_whitespace() {
            if !choice.take_term(&word.to_lowercase())? {
                filter_words.push(word);
            }
        }
        if choice.seed.is_some() && choice.chance.is_none() {
            return Err("seed: needs a chance:, as in chance:0.2 seed:7".to_owned());
        }
        Ok(Self {
            text: rule.trim().to_owned(),
            action: parse_action(&action.to_lowercase())?,
            filter: RowFilter::parse_for_requests(&filter_words.join(" "))?,
            choice,
            match_count: 0,
        })
    }

    pub(crate) fn needs_http(&self) -> bool {
        matches!(self.action, FaultAction::Status { .. })
    }

    /// Counts the request if it matches the filter, and says whether the rule chooses it.
    pub(crate) fn chooses(&mut self, request: &PassingRequest) -> bool {
        if !self.filter.matches_request(request) {
            return false;
        }
        self.match_count += 1;
        let MatchChoice { nth, chance, .. } = &self.choice;
        nth.as_ref()
            .is_none_or(|nth| nth.contains(&self.match_count))
            && chance.is_none_or(|chance| self.random_fraction() < chance)
    }

    /// A number from 0 to just below 1 for the latest match. It is the same in every run and on
    /// every system. The action is a part of it, so that two rules do not choose the same requests.
    fn random_fraction(&self) -> f64 {
        let seed = self.choice.seed.unwrap_or_default();
        let hash = Sha256::digest(format!("{seed} {} {}", self.match_count, self.action));
        let number = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
        f64::from(number) / (f64::from(u32::MAX) + 1.0)
    }
}

impl MatchChoice {
    /// Reads `word` if it is an `nth:`, `chance:` or `seed:` term, and says whether it is.
    fn take_term(&mut self, word: &str) -> Result<bool, String> {
        let Some((key, value)) = word.split_once(':') else {
            return Ok(false);
        };
        let is_repeated = match key {
            "nth" => self.nth.replace(parse_nth(value)?).is_some(),
            "chance" => self.chance.replace(parse_chance(value)?).is_some(),
            "seed" => {
                let seed = value.parse().map_err(|_| "seed: takes a whole number")?;
                self.seed.replace(seed).is_some()
            }
            "-nth" | "-chance" | "-seed" => {
                return Err(format!("{key}: cannot be negated; leave out the -"));
            }
            _ => return Ok(false),
        };
        if is_repeated {
            return Err(format!("{key}: is given twice; leave one out"));
        }
        Ok(true)
    }
}

fn parse_nth(list: &str) -> Result<Vec<u64>, String> {
    let parse_one = |item: &str| match item.parse::<u64>() {
        Ok(number @ 1..) => Ok(number),
        _ => Err("nth: counts from 1, as in nth:3 or nth:1,2".to_owned()),
    };
    list.split(',').map(parse_one).collect()
}

fn parse_chance(value: &str) -> Result<f64, String> {
    let chance = match value.strip_suffix('%') {
        Some(percent) => percent.parse().map(|percent: f64| percent / 100.0),
        None => value.parse(),
    };
    match chance {
        Ok(chance) if (0.0..=1.0).contains(&chance) => Ok(chance),
        _ => Err("chance: takes 0 to 1, as in chance:0.2 or chance:20%".to_owned()),
    }
}

fn parse_action(action: &str) -> Result<FaultAction, String> {
    let words: Vec<_> = action.split_whitespace().collect();
    Ok(match words[..] {
        ["delay", time] => FaultAction::Delay { ms: millis(time)? },
        ["drop"] => FaultAction::Drop,
        ["error", code] => FaultAction::Error {
            code: code
                .parse()
                .map_err(|_| "error takes a JSON-RPC code, as in error -32603")?,
        },
        ["cut"] => FaultAction::Cut { ms: DEFAULT_CUT_MS },
        ["cut", time] => FaultAction::Cut { ms: millis(time)? },
        ["status", status] => match status.parse() {
            Ok(status) if ERROR_STATUSES.contains(&status) => FaultAction::Status { status },
            _ => return Err("status takes 400 to 599, as in status 404".to_owned()),
        },
        ["cancel", time] => FaultAction::Cancel { ms: millis(time)? },
        _ => return Err(format!("write one action after =>, such as {ACTIONS}")),
    })
}

fn millis(time: &str) -> Result<u64, String> {
    let duration = text::parse_duration(time)?;
    if duration > MAX_TIME {
        return Err(format!("{time} is over the limit of 24h"));
    }
    Ok(duration.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::JsonRpcId;

    /// The ids that a rule chooses among `count` calls. Odd ids call `add`, and even ids `search`.
    fn chosen(rule: &str, count: u64) -> Vec<u64> {
        let mut rule = FaultRule::parse(rule).unwrap();
        let is_chosen = |id: &u64| {
            let tool = if id % 2 == 1 { "add" } else { "Search" };
            rule.chooses(&PassingRequest {
                id: &JsonRpcId::from(*id),
                method: "tools/call",
                subject: Some(tool),
                text: &format!(r#"{{"name":"{tool}","arguments":{{"page":"P{id}"}}}}"#),
            })
        };
        (1..=count).filter(is_chosen).collect()
    }

    #[test]
    fn a_rule_chooses_by_the_terms_of_the_timeline_and_by_count() {
        for (filter, expected) in [
            ("", &[1, 2, 3, 4, 5, 6][..]),
            ("tool:search", &[2, 4, 6]),
            ("-tool:search from:client", &[1, 3, 5]),
            ("method:list,call id:5,6", &[5, 6]),
            ("method:list", &[]),
            ("p3", &[3]),
            ("tool:search nth:2", &[4]),
            ("NTH:1,3 tool:add", &[1, 5]),
            ("chance:0", &[]),
            ("chance:100% id:2", &[2]),
        ] {
            assert_eq!(
                chosen(&format!("{filter} => drop"), 6),
                expected,
                "{filter}"
            );
        }
    }

    #[test]
    fn chance_depends_only_on_the_seed_and_the_action() {
        let first = chosen("chance:0.2 => drop", 1000);
        assert!((150..250).contains(&first.len()), "{}", first.len());
        assert_eq!(first, chosen("chance:20% seed:0 => drop", 1000));
        assert_ne!(first, chosen("chance:0.2 seed:1 => drop", 1000));
        assert_ne!(first, chosen("chance:0.2 => cut", 1000));
    }

    #[test]
    fn a_bad_rule_says_what_to_write() {
        for (rule, phrase) in [
            ("tool:add", "FILTER => ACTION"),
            ("tool:add => drop => cut", "only one =>"),
            ("=>", "one action"),
            ("=> explode", "one action"),
            ("=> drop 2s", "one action"),
            ("=> delay", "delay 2s"),
            ("=> delay soon", "not a duration"),
            ("=> cancel 2days", "limit of 24h"),
            ("=> error oops", "JSON-RPC code"),
            ("=> status 200", "400 to 599"),
            ("nth:0 => drop", "counts from 1"),
            ("nth:1 nth:2 => drop", "twice"),
            ("-nth:1 => drop", "cannot be negated"),
            ("chance:2 => drop", "0 to 1"),
            ("chance:nan => drop", "0 to 1"),
            ("seed:1 => drop", "needs a chance"),
            ("took:>1s => drop", "not known"),
            ("-outcome:ok => drop", "not known"),
            ("from:server => drop", "the client's requests"),
            (
                "method:notifications/cancelled => drop",
                "the client's requests",
            ),
            ("tool: => drop", "needs a value"),
            ("tol:add => drop", "tol: is not a term"),
        ] {
            let error = FaultRule::parse(rule).err().expect(rule);
            assert!(error.contains(phrase), "{rule}: {error}");
        }
        assert!(FaultRule::parse("file:///notes.txt => drop").is_ok());
    }
}
