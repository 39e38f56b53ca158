#!/usr/bin/env python3
"""Count how often the daemon names each kind of writer rightly, wrongly or not at all.

    attribution.py BINARY [WRITER...]

Each writer makes 20 changes to a memory file under a throwaway home, with no hooks installed.
The agents must be installed first: tests/tools/capture-prompt --install.
"""

from __future__ import annotations

import contextlib
import json
import os
import pty
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Json = dict[str, Any]
WRITES = 20
NAME = "memory-bank/notes.md"
CAPTURE = Path(__file__).resolve().parent.parent / "tests/tools/capture-prompt"
AGENT_FLAGS = {
    "claude": ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
    "codex": ["--sandbox", "workspace-write"],
    "gemini": ["--approval-mode", "yolo"],
    "omp": [],
}


@dataclass
class Trial:
    root: Path

    @property
    def project(self) -> Path:
        return self.root / "project"

    @property
    def environment(self) -> dict[str, str]:
        return {"HOME": str(self.root), "PATH": os.environ["PATH"], "TERM": "xterm"}

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.project, env=self.environment, capture_output=True, check=False
        )
        time.sleep(0.1)
        return done.stdout.decode()


def typed(lines: list[str], trial: Trial) -> None:
    """Type into an interactive shell, as a person does."""
    pid, terminal = pty.fork()
    if not pid:
        os.chdir(trial.project)
        os.execve("/bin/bash", ["bash", "--norc"], trial.environment)

    def drain() -> None:
        with contextlib.suppress(OSError):
            while os.read(terminal, 4096):
                pass

    threading.Thread(target=drain, daemon=True).start()
    for line in ["", *lines, "exit\n"]:
        os.write(terminal, line.encode())
        time.sleep(0.3)
    os.waitpid(pid, 0)


def one_shot_shell(trial: Trial) -> None:
    for write in range(WRITES):
        trial.run("sh", "-c", f"echo note {write} >> {NAME}")


def make_branches(trial: Trial) -> None:
    commit = "git add -A; git -c user.name=a -c user.email=a@example.invalid commit -m a"
    trial.run("sh", "-c", f"git init -b a; {commit}; git switch -c b; echo b > {NAME}; {commit}")


def git(trial: Trial) -> None:
    for write in range(WRITES):
        trial.run("git", "switch", "ab"[write % 2])


def npm(trial: Trial) -> None:
    append = f"require('fs').appendFileSync(process.env.INIT_CWD + '/{NAME}', 'note\\n')"
    for write in range(WRITES):
        package = trial.root / f"package-{write}"
        package.mkdir()
        script = "node write.js" if write % 2 else f'echo note >> "$INIT_CWD/{NAME}"'
        manifest = {"name": package.name, "version": "1.0.0", "scripts": {"postinstall": script}}
        (package / "package.json").write_text(json.dumps(manifest))
        (package / "write.js").write_text(append)
        (trial.project / "package.json").write_text("{}")
        trial.run("npm", "install", "--offline", "--no-audit", "--no-package-lock", str(package))


def pip(trial: Trial) -> None:
    package = trial.root / "package"
    package.mkdir()
    (package / "pyproject.toml").write_text(
        '[project]\nname = "demo"\nversion = "1"\n'
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    (package / "backend.py").write_text(
        f"with open({str(trial.project / NAME)!r}, 'a') as file:\n"
        "    file.write('note\\n')\nraise SystemExit(1)\n"
    )
    flags = ["--no-index", "--no-build-isolation", "--target", str(trial.root / "site")]
    for _ in range(WRITES):
        trial.run(sys.executable, "-m", "pip", "install", *flags, str(package))


def tool_call(name: str, by_shell: bool, file: Path, write: int) -> Json:
    text, command = f"note {write}\n", f"echo note {write} >> {NAME}"
    calls: dict[str, list[tuple[str, Any]]] = {
        "claude": [("Write", {"file_path": str(file), "content": text}), ("Bash", {"command": command})],
        "codex": [
            ("apply_patch", f"*** Begin Patch\n*** Add File: {NAME}\n+{text}*** End Patch\n"),
            ("exec_command", {"cmd": command}),
        ],
        "gemini": [
            ("write_file", {"file_path": str(file), "content": text}),
            ("run_shell_command", {"command": command}),
        ],
        "omp": [
            ("write", {"i": "note", "path": str(file), "content": text}),
            ("bash", {"i": "note", "command": command}),
        ],
    }
    tool, arguments = calls[name][by_shell]
    return {"name": tool, "input": arguments}


def agent(name: str, by_shell: bool, trial: Trial) -> None:
    file, script, home = trial.project / NAME, trial.root / "calls.json", trial.root / "agent"
    calls = [{"name": "Read", "input": {"file_path": str(file)}}] if name == "claude" else []
    calls += [tool_call(name, by_shell, file, write) for write in range(WRITES)]
    script.write_text(json.dumps(calls))
    home.mkdir()
    command = [str(CAPTURE), "--script", str(script), name, str(home), str(trial.project)]
    subprocess.run([*command, "--", *AGENT_FLAGS[name]], capture_output=True, check=True)


# Each writer's action, and the kind and the name that are right for it.
WRITERS: dict[str, tuple[Callable[[Trial], None], str, str]] = {
    "typed": (partial(typed, [f"echo note {n} >> {NAME}\n" for n in range(WRITES)]), "person", ""),
    "sh-c": (one_shot_shell, "process", "sh"),
    "vim": (
        partial(typed, [f"vim {NAME}\n", "", *(f"onote {n}\x1b:w\n" for n in range(WRITES)), ":q\n"]),
        "person",
        "vim",
    ),
    "git": (git, "git", ""),
    "npm": (npm, "installer", "npm"),
    "pip": (pip, "installer", "pip"),
    **{
        f"{name}-{way}": (partial(agent, name, way == "shell"), "agent", name)
        for name in AGENT_FLAGS
        for way in ("tool", "shell")
    },
}


def grade(writer: Json, kind: str, name: str) -> str:
    if writer["kind"] == "unknown":
        return "unknown"
    named = writer.get("package_manager") or writer.get("agent")
    named = named or writer.get("process", {}).get("name", "")
    is_right = writer["kind"] == kind and name in named
    return f"{'right' if is_right else 'wrong'}, {writer['certainty']}"


def measure(binary: str, label: str) -> Counter[str]:
    act, kind, name = WRITERS[label]
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder).resolve())
        (trial.project / NAME).parent.mkdir(parents=True)
        (trial.project / NAME).write_text("first\n")
        if label == "git":
            make_branches(trial)
        command = [binary, "run", "--mode", "observe", str(trial.project)]
        with subprocess.Popen(command, env=trial.environment, stderr=subprocess.DEVNULL) as daemon:
            try:
                while '"ready":true' not in trial.run(binary, "status", "--json"):
                    pass
                act(trial)
                trial.run(binary, "sync")
            finally:
                daemon.terminate()
        entries = trial.run(binary, "log", "--json", NAME).splitlines()[1:]
        return Counter(grade(json.loads(entry)["writer"], kind, name) for entry in entries)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for label in sys.argv[2:] or WRITERS:
        print(f"{label:<13}", dict(sorted(measure(os.path.abspath(sys.argv[1]), label).items())))


if __name__ == "__main__":
    main()
