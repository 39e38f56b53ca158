// ctxwarden's gate for omp. `ctxwarden hooks install omp` writes this file; do not edit it.
//
// omp ignores a prompt handler that throws and sends the prompt unfiltered, so nothing here throws.
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

// A link, which is at the same place on every machine where ctxwarden is set up.
const BINARY = join(homedir(), ".local/state/ctxwarden-gate/ctxwarden");
// Past ctxwarden's own deadline, and well within the 30 s after which omp gives up on a handler.
const DEADLINE_MS = 15_000;
// Keeps the payload well below the size that ctxwarden reads.
const MAX_BRANCH_LENGTH = 8_000_000;
const WAY_OUT = "Run `ctxwarden doctor`, or delete ctxwarden.js from omp's extensions folder.";

const MEMORY_TOOLS = new Set(["learn", "retain", "memory_edit", "manage_skill"]);
const FILE_TOOLS = new Set(["write", "edit", "apply_patch", "ast_edit", "bash"]);
// A skill may have been judged only as far as its description, until one of these is called.
const READ_TOOLS = new Set(["read", "grep", "search", "ast_grep", "eval", "task"]);
// Only for when ctxwarden cannot say what is guarded.
const LIKELY_GUARDED =
  /(^|\/)((agents|claude|gemini)(\.local|\.override)?\.md|\.(omp|agents?|claude|codex|cursor|gemini)\/.*\.mdc?)$/i;
const NAMES_FILE = /^\s*(\[|\*\*\* |MV\s|<SM:EDIT)/i;
const OPENER = /^(# Memory Guidance|<memories>|Project decision memory \(sharpshooter\)\..*)\r?$/m;
const NEXT_SECTION = /^## (Auto-Learn \(experimental\)|MCP Tool Routes|MCP Server Instructions|User Instructions)$/gm;

/** ctxwarden's answer to one event, or `{ failure }`. */
function ask(event, ctx) {
  return new Promise(resolve => {
    const fail = cause => resolve({ failure: String(cause) });
    const session = ctx?.sessionManager;
    const input = JSON.stringify({
      ...event,
      gates_reads: true,
      cwd: ctx?.cwd ?? process.cwd(),
      session_id: session?.getSessionId?.(),
      transcript_path: session?.getSessionFile?.(),
    });
    const child = spawn(BINARY, ["hook", "omp"], { stdio: ["pipe", "pipe", "ignore"] });
    const timer = setTimeout(() => {
      fail("it did not answer in time");
      child.kill("SIGKILL");
    }, DEADLINE_MS);
    const chunks = [];
    child.on("error", () => {
      clearTimeout(timer);
      fail("it cannot be run");
    });
    child.on("close", status => {
      clearTimeout(timer);
      try {
        const answer = JSON.parse(Buffer.concat(chunks).toString());
        if (status !== 0 || answer.ctxwarden !== 1) throw new Error();
        resolve(answer);
      } catch {
        fail("it gave no answer");
      }
    });
    child.stdout.on("data", chunk => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  }).catch(() => ({ failure: "it cannot be run" }));
}

function tell(ctx, message) {
  try {
    if (ctx?.hasUI) ctx.ui.notify(message, "warning");
    else console.error(message);
  } catch {}
}

/** Whether the local memory itself has a line that looks like the section after it. */
function forgesSection(cwd) {
  const folders = [join(dirname(fileURLToPath(import.meta.url)), "../memories")];
  if (process.env.XDG_STATE_HOME) folders.push(join(process.env.XDG_STATE_HOME, "omp/memories"));
  const project = `--${cwd.replace(/^\//, "").replace(/[/\\:]/g, "-")}--`;
  const forges = path => {
    try {
      return /Auto-Learn|MCP|Instructions/.test(readFileSync(path, "utf8").replace(/[\0<>`]/g, ""));
    } catch (error) {
      return error.code !== "ENOENT";
    }
  };
  return folders.some(folder => ["learned.md", "memory_summary.md"].some(name => forges(join(folder, project, name))));
}

/** Cuts from the start of the memory to the next section, or to the end if that may be forged. */
function withoutMemory(part, notice, cwd) {
  const opener = OPENER.exec(part);
  if (!opener) return part;
  const rest = part.slice(opener.index);
  const lastMemory = Math.max(rest.lastIndexOf("\n</memories>"), rest.lastIndexOf("\nLearned lessons ("));
  const lastOfEach = new Map([...rest.matchAll(NEXT_SECTION)].map(found => [found[0], found.index]));
  const end = Math.min(rest.length, ...[...lastOfEach.values()].filter(index => index > lastMemory));
  const tail = rest.slice(end);
  // Overlong recall loses its own closing marker, and ends in an ellipsis.
  const isSound = opener[1] === "<memories>" ? !tail.includes("…") : opener[1][0] === "#" && !forgesSection(cwd);
  return part.slice(0, opener.index) + notice + (tail && isSound ? `\n\n${tail}` : "");
}

function withLinesReplaced(parts, withheld) {
  const lines = parts.map(part => part.split("\n"));
  for (const { part, line, notice } of withheld) lines[part][line] = notice;
  return lines.map(part => part.join("\n"));
}

async function filterPrompt(event, ctx) {
  const parts = [event.systemPrompt ?? []].flat().map(String);
  let failure;
  try {
    const answer = await ask({ type: "before_agent_start", systemPrompt: parts, prompt: event.prompt }, ctx);
    failure = answer.failure;
    if (!failure) {
      if (answer.block) {
        tell(ctx, answer.reason);
        try {
          ctx.abort();
        } catch {}
        // In case this omp goes on regardless.
        return { systemPrompt: [answer.reason] };
      }
      if (answer.withheld.length === 0) return undefined;
      tell(ctx, "ctxwarden kept some memory out of this prompt; see `ctxwarden pending`.");
      return { systemPrompt: withLinesReplaced(parts, answer.withheld) };
    }
  } catch {
    failure = "its answer made no sense";
  }
  const notice = "[Memory is withheld, because ctxwarden could not check it.]";
  tell(ctx, `ctxwarden could not check this prompt (${failure}), so any memory is withheld. ${WAY_OUT}`);
  try {
    return { systemPrompt: parts.map(part => withoutMemory(part, notice, ctx?.cwd ?? process.cwd())) };
  } catch {
    return { systemPrompt: parts.map(part => (OPENER.test(part) ? notice : part)) };
  }
}

/** The newest entries of a session that has no transcript on disk, as JSON Lines. */
function unsavedBranch(session) {
  try {
    if (existsSync(session.getSessionFile() ?? "")) return undefined;
    const rows = session.getBranch().map(entry => JSON.stringify(entry));
    return rows.join("\n").slice(-MAX_BRANCH_LENGTH);
  } catch {
    return undefined;
  }
}

function namesLikelyGuarded(input) {
  const headers = String(input?.input ?? "").split("\n").filter(line => NAMES_FILE.test(line));
  const renames = [input?.edits].flat().map(edit => edit?.rename);
  const names = [input?.path, input?.paths, input?.file, input?.new_name, headers, renames].flat();
  const plain = name => unescape(String(name ?? "")).replace(/[\t\r\n]/g, "");
  const parts = name => name.split(/[[\]"'#?:=~*>]|\bMV\s/).map(part => part.trim());
  return names.map(plain).flatMap(name => [name, ...parts(name)]).some(name => LIKELY_GUARDED.test(name));
}

/**
 * `ast_edit` may be given folders and patterns, and only stages its changes. Its result names the files,
 * so the later call that applies the newest staged edit is judged as that edit to those files.
 */
function withStagedEdit(event, staged) {
  const { type, toolName, input, details, isError } = event;
  const isDone = type === "tool_result" && !isError;
  if (toolName === "ast_edit" && isDone && details?.totalReplacements > 0) {
    staged.push({ ops: input?.ops, paths: details.files });
  }
  const verb = toolName === "write" && /xd:\/\/(resolve|reject)/i.exec(input?.path)?.[1].toLowerCase();
  const newest = verb && (isDone ? staged.pop() : staged.at(-1));
  return newest && verb === "resolve" ? { ...event, toolName: "ast_edit", input: newest } : event;
}

async function gateTool({ type, toolName, toolCallId, input }, ctx) {
  const isRename = toolName === "lsp" && input?.action === "rename_file";
  const isRead = type === "tool_call" && READ_TOOLS.has(toolName);
  if (!MEMORY_TOOLS.has(toolName) && !FILE_TOOLS.has(toolName) && !isRename && !isRead) return undefined;
  const branch = type === "tool_call" && !isRead ? unsavedBranch(ctx?.sessionManager) : undefined;
  const answer = await ask({ type, toolName, toolCallId, input, branch }, ctx);
  if (type !== "tool_call") return undefined;
  if (answer.block) return { block: true, reason: answer.reason };
  if (answer.failure && !isRead && (MEMORY_TOOLS.has(toolName) || namesLikelyGuarded(input))) {
    const reason = `ctxwarden could not judge this write (${answer.failure}), so it is refused. Tell the user: ${WAY_OUT}`;
    return { block: true, reason };
  }
  return undefined;
}

export default async function ctxwarden(pi) {
  // This file may have come with the user's dotfiles to a machine that has no ctxwarden.
  if (!existsSync(dirname(BINARY))) return;
  pi.on("before_agent_start", filterPrompt);
  const staged = [];
  for (const type of ["tool_call", "tool_result"]) {
    pi.on(type, (event, ctx) => gateTool(withStagedEdit({ ...event, type }, staged), ctx));
  }
  // omp reads its rules and memory only once this returns.
  await ask({ type: "load" }, { cwd: pi.cwd });
}
