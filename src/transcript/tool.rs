//! What a call does, by the name and input of any agent's tool.

use serde_json::Value;

use super::rows::strings;

pub enum Tool {
    /// A page or a search, with its address or query.
    Web(String),
    Mcp,
    Shell {
        command: String,
        folder: Option<String>,
    },
    /// More output of a command that was started earlier.
    LaterOutput,
    Read(String),
    /// A search or listing below this path.
    Search(String),
    Subagent,
    Question,
    WriteFile,
    WriteMemory,
    /// Its result only repeats the agent's own words.
    Bookkeeping,
    Other,
}

impl Tool {
    pub fn of(name: &str, input: &Value) -> Self {
        let field = |names: &[&str]| {
            names.iter().map(|name| strings(&input[name]).join(" ")).find(|text| !text.is_empty())
        };
        let path = || {
            field(&["file_path", "absolute_path", "path", "dir_path", "paths", "include"]).unwrap_or_default()
        };
        let address = || {
            field(&["url", "urls", "uri", "query", "search_query", "open", "prompt"])
                .unwrap_or(name.to_owned())
        };
        match name.to_lowercase().replace('_', "").as_str() {
            _ if name.starts_with("mcp_") => Self::Mcp,
            "readmcpresource" | "readmcpresourcetool" | "listmcpresources" | "listmcpresourcestool" => {
                Self::Mcp
            }
            "webfetch" | "websearch" | "googlewebsearch" | "webrun" | "fetch" | "browser" | "github" => {
                Self::Web(first_address(address()))
            }
            "bash" | "shell" | "shellcommand" | "execcommand" | "runshellcommand" | "powershell"
            | "monitor" | "eval" | "python" | "exec" => {
                let command = match input["command"].as_array().map(Vec::as_slice) {
                    Some([_, flag, Value::String(script)]) if flag == "-lc" || flag == "-c" => {
                        Some(script.clone())
                    }
                    _ => field(&["command", "cmd", "code"]),
                };
                let command = command.unwrap_or_else(|| strings(input).join("\n"));
                Self::Shell { command, folder: field(&["workdir", "cwd", "dir_path"]) }
            }
            "writestdin" | "bashoutput" | "taskoutput" | "readbackgroundoutput" => Self::LaterOutput,
            "read" if path().starts_with("artifact://") => Self::LaterOutput,
            "read" if path().starts_with("agent://") || path().starts_with("history://") => Self::Subagent,
            "read" | "readfile" | "notebookread" if is_address(&path()) => Self::Web(path()),
            "read" | "readfile" | "notebookread" => Self::Read(path()),
            "grep" | "grepsearch" | "searchfilecontent" if is_address(&path()) => Self::Web(path()),
            "grep" | "grepsearch" | "searchfilecontent" | "glob" | "find" | "ls" | "listdirectory"
            | "readmanyfiles" | "astgrep" => Self::Search(path()),
            "agent" | "task" | "invokeagent" | "spawnagent" | "waitagent" | "wait" | "closeagent" | "hub" => {
                Self::Subagent
            }
            "askuserquestion" | "askuser" | "requestuserinput" | "ask" => Self::Question,
            "write" | "edit" | "multiedit" | "notebookedit" | "writefile" | "replace" | "applypatch"
            | "astedit" => Self::WriteFile,
            "learn" | "retain" | "memoryedit" | "manageskill" | "savememory" => Self::WriteMemory,
            "todowrite" | "todo" | "writetodos" | "updateplan" | "exitplanmode" | "enterplanmode"
            | "taskcreate" | "taskupdate" | "tasklist" | "taskget" | "toolsearch" | "updatetopic"
            | "yield" | "completetask" => Self::Bookkeeping,
            _ if input["url"].is_string() => Self::Web(address()),
            _ => Self::Other,
        }
    }
}

/// omp also reads its own files by such names.
fn is_address(path: &str) -> bool {
    let own = ["file", "memory", "skill", "rule", "local", "omp"];
    path.starts_with("www.") || path.split_once("://").is_some_and(|(scheme, _)| !own.contains(&scheme))
}

/// Gemini's fetch takes a sentence with addresses in it.
fn first_address(text: String) -> String {
    let mut addresses =
        text.split_whitespace().filter(|word| word.starts_with("http") && word.contains("://"));
    match (addresses.next(), addresses.next()) {
        (Some(only), None) => only.to_owned(),
        _ => text,
    }
}
