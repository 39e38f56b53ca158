# For https://pre-commit.com. Only what the commit adds is judged; a first commit has no HEAD yet.
- id: ctxwarden
  name: ctxwarden
  description: Look for poison in what a commit adds to agents' rule, memory and settings files
  language: rust
  entry: &entry sh -c 'exec ctxwarden scan --only-guarded $(git rev-parse -q --verify HEAD >/dev/null && echo --since HEAD) "$@"' sh
  args: ["--"]
  # A rule can import a file of any name, so every file is passed, and `--only-guarded` chooses among them.
  files: ""
  types_or: [file, symlink]
  types: []
  require_serial: true

- id: ctxwarden-system
  name: ctxwarden
  description: The same, with the ctxwarden that is on PATH
  language: system
  entry: *entry
  args: ["--"]
  files: ""
  types_or: [file, symlink]
  types: []
  require_serial: true
