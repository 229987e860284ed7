//! The errors with which runtimes, package managers and shells say that a startup is wrong.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::cause::StartupCause;
use crate::protocol::log_pattern;

/// One kind of error. The first kind whose pattern matches is the cause.
struct KnownError {
    pattern: &'static str,
    summary: &'static str,
    advice: &'static str,
}

const KNOWN_ERRORS: &[KnownError] = &[
    KnownError {
        pattern: r"(?i)input device is not a tty|cannot attach stdin to a tty|unable to use a tty",
        summary: "The command asks for a terminal (TTY), but a client gives the server pipes.",
        advice: "Remove -t and keep -i. With docker compose, add -T.",
    },
    KnownError {
        pattern: r"(?i)permission denied.*docker(\.sock| daemon| api)",
        summary: "This user may not use the Docker daemon.",
        advice: "Add the user to the docker group, or use rootless Docker.",
    },
    KnownError {
        pattern: r"(?i)connect to (the docker (daemon|api)|podman)|docker daemon (is not )?running|error during connect",
        summary: "The container daemon is not running, or cannot be reached.",
        advice: "Start Docker or the Podman machine, and check DOCKER_HOST.",
    },
    KnownError {
        pattern: r"(?i)pull access denied|manifest (for .* )?(unknown|not found)|no such image|no matching manifest|invalid reference format|short-name .* did not resolve|image not known",
        summary: "The container image could not be found or pulled.",
        advice: "Check the image's name and tag, and build or pull it first. A private registry \
                 needs a login. Give each flag as its own argument, before the image.",
    },
    KnownError {
        pattern: r"(?i)container name .* already in use",
        summary: "A container with this name exists already.",
        advice: "Remove --name, since a host may start the server several times, and add --rm.",
    },
    KnownError {
        pattern: r#"(?i)no such (container|service)|(container|service) .* is not running|pods? ".*" not found"#,
        summary: "The container or pod that the command names is not running.",
        advice: "Start the container or pod first, and check its name.",
    },
    KnownError {
        pattern: r"(?i)permission denied \((publickey|password|keyboard)|host key verification failed|^ssh: ",
        summary: "ssh could not reach the other machine or log in.",
        advice: "ssh cannot ask questions here. Make `ssh -o BatchMode=yes HOST true` work, and \
                 give the server SSH_AUTH_SOCK or a key file.",
    },
    KnownError {
        pattern: r"(?i)EADDRINUSE|address already in use|port is already allocated|port \d+ (is|was) already in use|only one usage of each socket",
        summary: "The server opens a port that another process already uses.",
        advice: "End the other process, which is often an earlier copy of this server, or choose \
                 another port. A server that speaks only HTTP needs a URL, and not a command.",
    },
    KnownError {
        pattern: r"(?i)NODE_MODULE_VERSION|incompatible architecture|exec format error|invalid ELF header|bad CPU type|cannot execute binary|GLIBC(XX)?_[\d.]+. not found|not a valid win32 application",
        summary: "A binary was built for another runtime version, system or processor.",
        advice: "Install or rebuild the server on this machine, with the runtime that the client \
                 starts.",
    },
    KnownError {
        pattern: r"(?i)error while loading shared libraries|cannot open shared object|library not loaded|DLL load failed|UnsatisfiedLinkError|DllNotFoundException",
        summary: "A shared library is missing.",
        advice: "Install the library, or set its search path (such as LD_LIBRARY_PATH) in the \
                 server's environment.",
    },
    KnownError {
        pattern: r"UnsupportedClassVersionError|more recent version of the Java Runtime",
        summary: "The Java version is too old for this server.",
        advice: "Give the full path of a newer java. Class file version 61 needs Java 17, and 65 \
                 needs Java 21.",
    },
    KnownError {
        pattern: r"(?i)must install (or update )?\.NET|compatible (framework version|\.NET SDK)|NETSDK1045",
        summary: "The .NET runtime version that the server needs is not installed.",
        advice: "Install that version, or set DOTNET_ROOT in the server's environment.",
    },
    KnownError {
        pattern: concat!(
            r"SyntaxError: Unexpected token '?(\?|\.|\{|import|export|with)|No such built-in module",
            r"|Cannot find (module|package) 'node:|You must supply a command|EBADENGINE",
            r"|ReferenceError: (fetch|crypto|File|Blob|Headers|Request|Response|AbortController",
            r"|structuredClone|(Readable|Writable|Transform)Stream) is not defined",
            r"|module '(node:\w+|util|fs)' does not provide an export|Invalid regular expression flags",
            r"|(?i:requires? node(\.js)? (version )?[v>\d])|node: bad option",
        ),
        summary: "The Node.js version is probably too old for this server.",
        advice: "A host may find another node on its PATH than your shell does, often an old one \
                 of nvm. Give the full path of a current node, and put its directory first in \
                 the server's PATH.",
    },
    KnownError {
        pattern: concat!(
            r"(?i)requires[ -](a different )?python|python ?(version )?\S* (is required|or (newer|higher|later))",
            r"|current python version|no interpreter found for python|No module named 'tomllib'",
            r"|unsupported operand type\(s\) for \|: '(type|types\.)|'type' object is not subscriptable",
            r"|cannot import name '\w+' from '(typing|enum|datetime|asyncio)'",
        ),
        summary: "The Python version does not fit this server.",
        advice: "Give the full path of a Python that is new enough, or pass --python to uv. A \
                 host may find another python on its PATH than your shell does.",
    },
    KnownError {
        pattern: r"(?i)go\.mod requires go|invalid go version|requires (rustc|ruby|php) |your (ruby|php) version",
        summary: "The runtime's version does not fit this server.",
        advice: "Install the version that the error names, and give its full path.",
    },
    KnownError {
        pattern: r"ERR_REQUIRE_ESM|Cannot use import statement outside|require is not defined in ES module|ERR_UNKNOWN_FILE_EXTENSION",
        summary: "Node.js loads a file as the wrong kind of module.",
        advice: "Run the built JavaScript file, check \"type\" in package.json, and use a current \
                 Node.js version.",
    },
    KnownError {
        pattern: r"(?i)could not determine executable to run|executable .* is not provided by|does not provide any executables|no main manifest attribute|No module named \S+__main__",
        summary: "The package has no entry point of that name.",
        advice: "Name the program too: `npx -p PACKAGE PROGRAM`, `uvx --from PACKAGE PROGRAM`, or \
                 the main class or module.",
    },
    KnownError {
        pattern: r"(?i)\b(E404|ETARGET)\b|no matching (version|distribution)|no solution found|not found in the package registry|is not in (this|the npm) registry",
        summary: "The package, or a version that fits, was not found in the registry.",
        advice: "Check the package's name and version, and which registry is configured.",
    },
    KnownError {
        pattern: r"(?i)^npm .*\b(ENOTFOUND|ETIMEDOUT|ECONN\w+|EAI_AGAIN|E40[137]|ENOTCACHED|\w*CERT\w*)\b|failed to (fetch|download):? `",
        summary: "The package manager could not download the server.",
        advice: "Give the server the proxy, certificate and login settings that your shell has, \
                 or install the package beforehand.",
    },
    KnownError {
        pattern: r"(?i)cannot import name|does not provide an export named|ERR_PACKAGE_PATH_NOT_EXPORTED|NoSuchMethodError|MissingMethodException|module '\S+' has no attribute",
        summary: "The installed version of a dependency lacks something that the server imports.",
        advice: "Pin the dependency to a version that the server was written for.",
    },
    KnownError {
        pattern: r"No module named '?\w+\.\w",
        summary: "A Python package is installed, but lacks the module that the server imports.",
        advice: "Pin the package to a version that has this module. Also check that no file of \
                 yours has the package's name.",
    },
    KnownError {
        pattern: r"No module named|ModuleNotFoundError|PackageNotFoundError",
        summary: "A module is not installed for the Python that the command starts.",
        advice: "Install the package, and give the full path of the python in that virtual \
                 environment. A host does not activate the environment.",
    },
    KnownError {
        pattern: r#"(?i)(open|find|access|stat|directory|ENOENT).*['"/ ](~[/\\]|\$\{?\w+\}?[/\\]|%\w+%)"#,
        summary: "A path has a ~ or a variable that nothing expanded.",
        advice: "A host starts the command without a shell. Write the absolute path.",
    },
    KnownError {
        pattern: r"(?i)Cannot find module '(/|\w:\\)|can't open file|unable to access jarfile|could not open input file|module not found .file:|go\.mod file not found|no `?pyproject\.toml|could not read package\.json|missing script|find a project to run|could not find `Cargo\.toml",
        summary: "The script or project was not found at that path.",
        advice: "Use an absolute path, since a host starts the server in a directory of its own \
                 choice. If the file is generated, build the server first.",
    },
    KnownError {
        pattern: r"Cannot find (module|package)|MODULE_NOT_FOUND",
        summary: "A Node.js module is not installed.",
        advice: "Run npm install in the server's directory. With npx, delete the server's folder \
                 in ~/.npm/_npx, which may be incomplete.",
    },
    KnownError {
        pattern: r"(?i)ClassNotFoundException|NoClassDefFoundError|could not find or load main class|could not load file or assembly|no required module provides|missing go\.sum entry|cannot load such file",
        summary: "A class, assembly or package that the server needs is missing.",
        advice: "Build or install the server with its dependencies, and use absolute paths in the \
                 class path.",
    },
    KnownError {
        pattern: r"(?i)bad interpreter|env: .*\\r|required file not found",
        summary: "The interpreter on the script's #! line does not exist.",
        advice: "Correct the #! line, and save the script without Windows line endings. Create a \
                 virtual environment again after moving it.",
    },
    KnownError {
        pattern: r"(?i)command not found|sh: (\d+: |line \d+: )?(exec: )?\S+: not found|\benv: \S+: no such file|is not recognized as|spawn \S+ ENOENT|executable (file )?not found|failed to spawn|python was not found",
        summary: "A program that the command needs is not on the server's PATH.",
        advice: "A host gives a server a shorter PATH than your shell has. Install the program, \
                 and give its full path or set PATH in the server's environment.",
    },
    KnownError {
        pattern: concat!(
            r"KeyError: '[A-Z][A-Z0-9_]+'|unbound variable|parameter (null or )?not set|NotPresent",
            r"|validation errors? for \w*(Settings|Config)|(?i:(missing|required|no|set) .*\benv(ironment)? var",
            r"|\benv(ironment)? var.*(missing|required|not |must be))",
            r"|\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b.{0,40}(?i:not (set|defined|provided|configured)|required|missing|must be (set|provided)|is (empty|undefined|unset))",
            r"|(?i:missing|please (set|provide)|must set).{0,30}\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b",
        ),
        summary: "An environment variable that the server needs is not set.",
        advice: "Set the variable in the server's \"env\" in the host's config (mcptick: --env; \
                 docker: -e). A host may not pass on your shell's variables, and may not start \
                 the server beside its .env file.",
    },
    KnownError {
        pattern: r"(?i)arguments are required|unrecognized (argument|option)|(unknown|invalid|unexpected) (option|flag|command|argument|choice)|no such (option|command)|missing (required )?(argument|option|command)|flag provided but not defined|required (option|argument|flag)",
        summary: "The program did not accept its arguments.",
        advice: "Compare the arguments with the program's usage text. Give each one as a separate \
                 word, and see whether stdio needs a subcommand or a flag.",
    },
    KnownError {
        pattern: r"(?i)read-only file system|\bEROFS\b|permission denied|\bEACCES\b|\bEPERM\b|operation not permitted|access is denied",
        summary: "The server may not write, read or run a file.",
        advice: "Use an absolute path that this user may use, since a host may start the server \
                 in / or another read-only directory. A script needs chmod +x.",
    },
    KnownError {
        pattern: r"(?i)no such file or directory|\bENOENT\b|(File|Directory)NotFound|NoSuchFileException|cannot find the (file|path)|(file|directory|path) .*(does not exist|not found)|unable to open database file",
        summary: "A file or directory that the server needs was not found.",
        advice: "Check the path, and make it absolute. A relative path starts at the directory \
                 that the host chooses, which is often not the server's own.",
    },
];

/// The compiled pattern of each of the [`KNOWN_ERRORS`], in the same order.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = KNOWN_ERRORS.iter().map(|known| log_pattern(known.pattern));
    patterns.collect()
});

/// The mistake in the startup that the text of an error points to.
pub(in crate::analysis::diagnosis) fn cause_of_error(error: &str) -> Option<StartupCause> {
    let position = PATTERNS
        .iter()
        .position(|pattern| pattern.is_match(error.as_bytes()))?;
    let known = &KNOWN_ERRORS[position];
    Some(StartupCause::new(known.summary, known.advice))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is a part of the summary, then ` <= `, then an error.
    const CASES: &str = r#"terminal <= the input device is not a TTY
        may not use <= permission denied while trying to connect to the Docker daemon socket
        daemon is not running <= docker: Cannot connect to the Docker daemon at unix:///run/docker.sock.
        image <= docker: Error response from daemon: pull access denied for notes
        exists already <= Conflict. The container name "/notes" is already in use
        pod <= Error from server (NotFound): pods "notes" not found
        ssh <= ada@example.com: Permission denied (publickey).
        port <= Error: listen EADDRINUSE: address already in use :::3000
        another runtime <= ./notes: /lib/libc.so.6: version `GLIBC_2.38' not found
        shared library <= ImportError: libGL.so.1: cannot open shared object file: No such file or directory
        Java version <= java.lang.UnsupportedClassVersionError: Main
        .NET <= You must install or update .NET to run this application.
        Node.js version <= SyntaxError: Unexpected token '??='
        Node.js version <= ReferenceError: TransformStream is not defined
        Python version <= ImportError: cannot import name 'Self' from 'typing'
        runtime's version <= go: go.mod requires go >= 1.24
        kind of module <= Error [ERR_REQUIRE_ESM]: require() of ES Module
        entry point <= npm error could not determine executable to run
        registry <= npm error code E404 404 Not Found
        download <= npm error code ENOTFOUND
        dependency <= ImportError: cannot import name 'Tool' from 'kit'
        lacks the module <= ModuleNotFoundError: No module named 'kit.tools'
        not installed for the Python <= /usr/bin/python3: No module named notes
        expanded <= python: can't open file '/srv/~/notes.py': [Errno 2] No such file or directory
        script or project <= Error: Cannot find module '/dist/index.js'
        Node.js module <= Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'zod' imported from /a.js
        class <= Error: Could not find or load main class Notes
        #! line <= sh: ./notes: /old/bin/python: bad interpreter: No such file or directory
        PATH <= env: node: No such file or directory
        PATH <= sh: 1: uvx: not found
        variable <= KeyError: 'NOTES_TOKEN'
        variable <= Error: NOTES_TOKEN is not set
        variable <= Missing required environment variables: TOKEN
        arguments <= notes: error: the following arguments are required: --root
        may not write <= OSError: [Errno 30] Read-only file system: 'logs'
        file or directory <= open config.yaml: no such file or directory"#;

    #[test]
    fn each_error_names_its_cause() {
        for case in CASES.lines() {
            let (words, error) = case.trim().split_once(" <= ").unwrap();
            let cause = cause_of_error(error).expect(error);
            assert!(cause.summary.contains(words), "{error}: {}", cause.summary);
        }
    }

    #[test]
    fn a_bug_in_the_server_is_not_a_wrong_startup() {
        for error in [
            "KeyError: 'name'",
            "TypeError: Cannot read properties of undefined (reading 'id')",
            "SyntaxError: Unexpected token '<', \"<html>\" is not valid JSON",
            "panic: assignment to entry in nil map",
        ] {
            assert_eq!(cause_of_error(error), None, "{error}");
        }
    }
}
