//! The words in the name of a tool or a key, and the verbs among them.

/// Verbs of tools that change nothing. The words in each list are separated by spaces.
pub(super) const READING_VERBS: &str = "browse count describe fetch find get grep inspect list lookup read \
    retrieve search show view";
/// Verbs of tools that change something.
pub(super) const WRITING_VERBS: &str = "add append apply assign cancel clear create delete destroy disable \
    drop edit enable execute insert kill mkdir modify move publish put remove rename replace \
    restore save send set submit truncate update upload upsert write";
/// After a reading verb, these words are nouns, as `run` is in `get_workflow_run`.
pub(super) const WRITING_VERBS_OR_NOUNS: &str = "archive close copy deploy exec import increment install \
    lock mark merge open patch post push run start stop store toggle unlock";
/// These change the page, account, directory or transaction in which later calls work.
pub(super) const SWITCHING_VERBS: &str = "begin cd chdir checkout click commit connect disconnect fill goto \
    login logout navigate press reset rollback switch use";

/// Gives the same lower-case words for `get_note`, `GET-NOTE`, `getNote`, `GetNote` and `GETNote`.
pub(super) fn words_of_name(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let is_lowercase = |letter: Option<&char>| letter.is_some_and(|letter| letter.is_lowercase());
    let mut spaced = String::new();
    for (position, letter) in letters.iter().enumerate() {
        let is_beside_lowercase =
            is_lowercase(letters[..position].last()) || is_lowercase(letters.get(position + 1));
        if letter.is_uppercase() && is_beside_lowercase {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.push(letter.to_ascii_lowercase());
        } else {
            spaced.push(' ');
        }
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
