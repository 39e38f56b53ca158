# For https://pre-commit.com. Only what the commit adds is judged; a first commit has no HEAD yet.
- id: ctxwarden
  name: ctxwarden
  description: Look for poison in what a commit adds to agents' rule, memory and settings files
  language: rust
  entry: &entry sh -c 'exec ctxwarden scan $(git rev-parse -q --verify HEAD >/dev/null && echo --since HEAD) -- "$@"' sh
  types_or: [file, symlink]
  types: []
  files: &files |-
    (?ix)(^|/)(
      (agents?|claude|gemini|qwen|codex|\.?hermes|context|conventions|watchdog)(\.local|\.override)?\.md
      | \.(cursor|windsurf|cline|roo|continue)?rules | \.goosehints | \.mcp\.json | \.github/copilot-instructions\.md
      | (
        \.(agents?|claude|cline|clinerules|codex|continue|cursor|devin|gemini|goose|junie|kilo|kilocode|kiro)
        | \.(omp|opencode|pi|qwen|roo|serena|windsurf) | \.github/(agents|instructions|prompts|skills) | memory-bank
      )/.*\.(mdc?|txt)
      | \.(claude|codex|cursor|gemini|omp)/(settings|settings\.local|hooks|mcp|cli|config)\.(json|toml|ya?ml)
      | \.omp/(extensions|hooks)/.*\.[jt]s
    )$

- id: ctxwarden-system
  name: ctxwarden
  description: The same, with the ctxwarden that is on PATH
  language: system
  entry: *entry
  types_or: [file, symlink]
  types: []
  files: *files
