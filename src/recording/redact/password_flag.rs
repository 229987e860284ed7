//! Tells a password after `-p`, as in `mysql -pSECRET`, from flags such as `-pthread` and `-p8080`.

use super::fingerprint::{fingerprint, has_fingerprint};

/// The starts of the names of programs that take `-pSECRET`. For these, `-p WORD` is not a password.
const JOINED_ONLY_PROGRAMS: [&str; 6] = ["mysql", "mariadb", "mycli", "7z", "rar", "unrar"];
/// The starts of the names of programs that also take `-p SECRET`.
const JOINED_OR_APART_PROGRAMS: [&str; 3] = ["sshpass", "mongo", "cypher-shell"];
/// The starts of ordinary flags that have a digit, without their `-p`.
const FLAGS_WITH_DIGITS: [&str; 4] = ["rint0", "kcs", "bkdf2", "ython"];
/// Common flags that start with `-p`.
const COMMON_FLAGS: &str = "-parallel -pass -passin -passout -password -path -pedantic -perm -pipe \
    -pix_fmt -pkcs12 -plain -platform -plugin -port -prefix -preset -print -print0 -printf -profile \
    -progress -project -protocol -proxy -prune -pthread";
/// A shorter value is more likely a group of flags, as in `cp -pvR`.
const MIN_GUESSED_LENGTH: usize = 5;

/// What `-p` means to the program of a command line.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum PasswordFlag {
    /// The program is not known, so only the shape of the value can tell.
    #[default]
    Unknown,
    /// `-pSECRET` is a password.
    JoinedOnly,
    /// `-pSECRET` and `-p SECRET` are both passwords.
    JoinedOrApart,
}

impl PasswordFlag {
    /// The meaning after `word`, which may name a program or end a shell command.
    pub(super) fn after(self, word: &str) -> Self {
        let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
        let is_one_of = |programs: &[&str]| programs.iter().any(|start| name.starts_with(start));
        if word.ends_with([';', '|', '&']) {
            Self::Unknown
        } else if self != Self::Unknown || word.contains("://") {
            self
        } else if is_one_of(&JOINED_ONLY_PROGRAMS) {
            Self::JoinedOnly
        } else if is_one_of(&JOINED_OR_APART_PROGRAMS) {
            Self::JoinedOrApart
        } else {
            Self::Unknown
        }
    }

    /// The end of `word` that is a password, if there is one.
    pub(super) fn password_in<'a>(self, previous: &str, word: &'a str) -> Option<&'a str> {
        let value = if previous == "-p" && self == Self::JoinedOrApart && !word.starts_with('-') {
            word
        } else {
            word.strip_prefix("-p")?
        };
        // `docker run --name mysql -p3306:3306` names such a program, but does not run it.
        let is_port_mapping = value.contains(':') && is_ports(value);
        let is_password = self != Self::Unknown || looks_like_password(value);
        if is_password && !value.is_empty() && !is_port_mapping {
            Some(value)
        } else {
            None
        }
    }
}

/// Masks each `-pVALUE` in an argument or a shell script that is not clearly something else.
///
/// This also hides some ports and flags, so it is only for commands that are never run again.
pub(crate) fn mask_possible_passwords(argument: &str) -> String {
    let mut masked = String::new();
    for piece in argument.split_inclusive(char::is_whitespace) {
        let word = piece.trim_matches(|c: char| c.is_whitespace() || "\"'\\;".contains(c));
        match word.strip_prefix("-p") {
            Some(value) if may_be_password(value) => {
                masked += &piece.replacen(word, &format!("-p{}", fingerprint(value)), 1);
            }
            _ => masked += piece,
        }
    }
    masked
}

fn may_be_password(value: &str) -> bool {
    let name = value.split('=').next().unwrap_or(value);
    let is_ordinary = COMMON_FLAGS
        .split(' ')
        .any(|flag| flag.strip_prefix("-p") == Some(name))
        || (value.contains(':') && is_ports(value))
        || value.starts_with(['/', ':']);
    value.len() > 1 && !is_ordinary && !has_fingerprint(value)
}

/// Whether `value` is like `8080`, `1-1024` or `127.0.0.1:80:80/tcp`.
fn is_ports(value: &str) -> bool {
    let ports = value.trim_end_matches("/tcp").trim_end_matches("/udp");
    ports
        .chars()
        .all(|c| c.is_ascii_digit() || ".:,-[]".contains(c))
}

/// Whether the text after `-p` is neither the rest of a flag's name, nor a port, nor a path.
fn looks_like_password(value: &str) -> bool {
    let name = value.split(['=', ':', ' ']).next().unwrap_or(value);
    let is_flag_name = !name.starts_with(char::is_uppercase)
        && name
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "-_.".contains(c));
    let is_ordinary = is_flag_name
        || FLAGS_WITH_DIGITS.iter().any(|flag| name.starts_with(flag))
        || is_ports(value)
        || value.starts_with(['/', '.', '~']);
    value.len() >= MIN_GUESSED_LENGTH && !is_ordinary
}
