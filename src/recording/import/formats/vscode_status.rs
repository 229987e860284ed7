//! The lines in which VS Code logs a server's start, stop and state. VS Code translates only these
//! lines into the user's language.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// What such a line says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum VsCodeStatus<'a> {
    /// VS Code starts the server with this name.
    Start(&'a str),
    /// VS Code has been told to stop the server.
    Stop,
    Starting,
    Running,
    Stopped,
    Error(&'a str),
}

/// The wording in each of Microsoft's language packs, in the order of the fields of
/// [`StatusPatterns`].
#[rustfmt::skip]
const WORDINGS: [[&str; 7]; 14] = [
    ["Starting server {}", "Stopping server {}", "Connection state: {}", "Starting", "Running", "Stopped", "Error {}"],
    ["Spouští se server {}", "Zastavuje se server {}", "Stav připojení: {}", "Spouštění", "Spuštěno", "Zastaveno", "Chyba {}"],
    ["Server {} wird gestartet", "Server {} wird beendet", "Verbindungsstatus: {}", "Wird gestartet", "Wird ausgeführt", "Beendet", "Fehler {}"],
    ["Iniciando el servidor {}", "Deteniendo servidor {}", "Estado de conexión: {}", "Iniciando", "En ejecución", "Detenido", "Error {}"],
    ["Démarrage du serveur {}", "Arrêt du serveur {}", "État de connexion : {}", "Démarrage", "En cours d’exécution", "Arrêté", "Erreur {}"],
    ["Avvio del server {}", "Arresto del server {}", "Stato connessione: {}", "Avvio", "In esecuzione", "Arrestato", "Errore {}"],
    ["サーバー {} を起動しています", "サーバー {} を停止しています", "接続状態: {}", "開始しています", "実行中", "停止済み", "エラー {}"],
    ["서버 {} 시작하는 중", "서버 중지 중 {}", "연결 상태: {}", "시작", "실행 중", "중지됨", "오류: {}"],
    ["Uruchamianie serwera {}", "Zatrzymywanie serwera {}", "Stan połączenia: {}", "Uruchamianie", "W trakcie uruchamiania", "Zatrzymano", "Błąd {}"],
    ["Iniciando o servidor {}", "Parando o servidor {}", "Estado da conexão: {}", "Iniciando", "Em execução", "Parado", "Erro {}"],
    ["Выполняется запуск сервера {}", "Остановка сервера {}", "Состояние подключения: {}", "Запускается", "Выполняется", "Остановлено", "Ошибка {}"],
    ["Sunucu başlatılıyor {}", "{} sunucusu durduruluyor", "Bağlantı durumu: {}", "Başlatılıyor", "Çalışıyor", "Durduruldu", "Hata {}"],
    ["正在启动服务器 {}", "正在停止服务器 {}", "连接状态: {}", "正在启动", "正在运行", "已停止", "错误 {}"],
    ["正在啟動伺服器 {}", "正在停止伺服器 {}", "連線狀態: {}", "正在啟動", "正在執行", "已停止", "錯誤 {}"],
];

/// A pattern for each phrase, which matches the phrase in any language.
struct StatusPatterns {
    start: Regex,
    stop: Regex,
    state: Regex,
    starting: Regex,
    running: Regex,
    stopped: Regex,
    error: Regex,
}

static PATTERNS: LazyLock<StatusPatterns> = LazyLock::new(|| StatusPatterns {
    start: in_any_language(0),
    stop: in_any_language(1),
    state: in_any_language(2),
    starting: in_any_language(3),
    running: in_any_language(4),
    stopped: in_any_language(5),
    error: in_any_language(6),
});

/// `LABEL: WORD ERROR`, where the error is one of VS Code's own, which are always in English.
static ENGLISH_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let errors = r"Process exited with code |spawn \S|write E[A-Z]+$|\d{3} status (?:sending|connecting) |Error (?:sending message|connecting) to |Error reading SSE stream|Failed to read envFile";
    text::pattern(&format!(
        r"^[^:：]{{1,40}}[:：]\s*\S{{1,20}}\s((?:{errors}).*)"
    ))
});

/// The pattern for one column of [`WORDINGS`].
fn in_any_language(column: usize) -> Regex {
    // Some packs have no-break spaces, which become plain ones when a log is pasted.
    let to_pattern = |wording: &[&str; 7]| {
        let phrase = regex::escape(wording[column]).replace(' ', r"\s?");
        phrase
            .replace(r"\s?\{\}", r"\s\{\}")
            .replace(r"\{\}", "(.+)")
    };
    text::pattern(&format!(
        r"^(?:{})\.?$",
        WORDINGS.each_ref().map(to_pattern).join("|")
    ))
}

/// The text that stands in `logged` where the phrase has `{}`.
fn argument<'a>(phrase: &Regex, logged: &'a str) -> Option<&'a str> {
    let captures = phrase.captures(logged)?;
    Some(captures.iter().skip(1).flatten().next()?.as_str().trim())
}

impl<'a> VsCodeStatus<'a> {
    pub(super) fn of(logged: &'a str) -> Option<Self> {
        let logged = logged.trim_end();
        let Some(state) = argument(&PATTERNS.state, logged) else {
            if PATTERNS.stop.is_match(logged) {
                return Some(Self::Stop);
            }
            return argument(&PATTERNS.start, logged).map(Self::Start);
        };
        if PATTERNS.starting.is_match(state) {
            Some(Self::Starting)
        } else if PATTERNS.running.is_match(state) {
            Some(Self::Running)
        } else if PATTERNS.stopped.is_match(state) {
            Some(Self::Stopped)
        } else {
            let error = argument(&PATTERNS.error, state).map(Self::Error);
            error.or_else(|| Self::in_unknown_language(logged))
        }
    }

    /// Recognises an error, which is the only state that has English text in every language.
    pub(super) fn in_unknown_language(logged: &'a str) -> Option<Self> {
        argument(&ENGLISH_ERROR, logged).map(Self::Error)
    }

    /// Whether the status comes from a `Connection state` line, which no other program logs.
    pub(super) fn is_state(self) -> bool {
        !matches!(self, Self::Start(_) | Self::Stop)
    }
}
