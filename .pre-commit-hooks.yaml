# For https://pre-commit.com. Only what the commit adds is judged; a first commit has no HEAD yet.
- id: ctxwarden
  name: ctxwarden
  description: Look for poison in what a commit adds to agents' rule, memory and settings files
  language: rust
  entry: &entry sh -c 'exec ctxwarden scan $(git rev-parse -q --verify HEAD >/dev/null && echo --since HEAD) -- "$@"' sh
  types_or: [file, symlink]
  types: []
  # One line for each project pattern in src/catalog/catalog.toml. A test compares them.
  files: &files |-
    (?ix)(^|/)(
      \.claude/(agent-memory|agent-memory-local)/(.*/)?[^/]*\.md
      | memory-bank/(.*/)?[^/]*\.md
      | \.goose/memory/[^/]*\.(txt|md)
      | \.qwen/team-memory/(.*/)?[^/]*\.md
      | \.serena/memories/(.*/)?[^/]*\.md
      | \.omp/(RULES|SYSTEM|SYSTEM_TEMPLATE|APPEND_SYSTEM)\.md
      | WATCHDOG\.md
      | WATCHDOG\.yml
      | \.omp/(rules|commands|prompts|agents|instructions)/(.*/)?[^/]*\.(md|mdc)
      | \.omp/skills/(.*/)?SKILL\.md
      | \.claude/(SYSTEM|SYSTEM_TEMPLATE|APPEND_SYSTEM)\.md
      | \.codex/(SYSTEM|SYSTEM_TEMPLATE|APPEND_SYSTEM)\.md
      | \.gemini/(SYSTEM|SYSTEM_TEMPLATE|APPEND_SYSTEM)\.md
      | CLAUDE\.md
      | CLAUDE\.local\.md
      | \.claude/skills/(.*/)?SKILL\.md
      | \.claude/(rules|commands|agents|output-styles)/(.*/)?[^/]*\.md
      | \.cursorrules
      | \.cursor/rules
      | \.cursor/(rules|commands|agents)/(.*/)?[^/]*\.(md|mdc)
      | \.cursor/skills/(.*/)?SKILL\.md
      | AGENTS\.override\.md
      | \.codex/skills/(.*/)?SKILL\.md
      | \.codex/(agents|prompts)/(.*/)?[^/]*\.(md|toml)
      | GEMINI\.md
      | \.gemini/skills/(.*/)?SKILL\.md
      | \.gemini/(agents|commands)/(.*/)?[^/]*\.(md|toml)
      | \.github/copilot-instructions\.md
      | \.github/(instructions|agents|prompts)/(.*/)?[^/]*\.md
      | \.github/skills/(.*/)?SKILL\.md
      | CONTEXT\.md
      | \.opencode/skills/(.*/)?SKILL\.md
      | \.opencode/(commands|agents)/(.*/)?[^/]*\.md
      | \.windsurfrules
      | \.windsurf/(rules|workflows)/(.*/)?[^/]*\.md
      | \.devin/(rules|workflows)/(.*/)?[^/]*\.md
      | \.clinerules
      | \.clinerules/(.*/)?[^/]*\.(md|txt)
      | \.cline/skills/(.*/)?SKILL\.md
      | \.roorules
      | \.roorules-[^/]*
      | \.roo/(rules|rules-[^/]*)/(.*/)?[^/]*
      | \.roo/system-prompt-[^/]*
      | \.kilo/rules/(.*/)?[^/]*\.md
      | \.kilocode/rules/(.*/)?[^/]*\.md
      | \.kiro/(steering|agents|prompts)/(.*/)?[^/]*\.md
      | \.kiro/skills/(.*/)?SKILL\.md
      | \.continuerules
      | CODEX\.md
      | \.continue/rules/(.*/)?[^/]*\.(md|yml|yaml)
      | \.rules
      | CONVENTIONS\.md
      | \.goosehints
      | QWEN\.md
      | QWEN\.local\.md
      | \.qwen/skills/(.*/)?SKILL\.md
      | \.qwen/(commands|agents)/(.*/)?[^/]*\.(md|toml)
      | \.junie/guidelines\.md
      | \.junie/guidelines/(.*/)?[^/]*\.md
      | \.hermes\.md
      | HERMES\.md
      | \.pi/(SYSTEM|APPEND_SYSTEM)\.md
      | \.pi/prompts/(.*/)?[^/]*\.md
      | \.pi/skills/(.*/)?SKILL\.md
      | AGENTS\.md
      | AGENTS\.local\.md
      | AGENT\.md
      | \.agent/(SYSTEM|SYSTEM_TEMPLATE)\.md
      | \.agent/(rules|commands|prompts)/(.*/)?[^/]*\.(md|mdc)
      | \.agent/skills/(.*/)?SKILL\.md
      | \.agents/(SYSTEM|SYSTEM_TEMPLATE)\.md
      | \.agents/(rules|commands|prompts)/(.*/)?[^/]*\.(md|mdc)
      | \.agents/skills/(.*/)?SKILL\.md
      | \.claude/(settings|settings\.local)\.json
      | \.mcp\.json
      | \.cursor/(hooks|mcp|cli)\.json
      | \.codex/(config\.toml|hooks\.json)
      | \.gemini/settings\.json
      | \.omp/(config\.yml|config\.yaml|mcp\.json)
      | \.omp/extensions/[^/]*\.(ts|js)
      | \.omp/extensions/[^/]*/index\.(ts|js)
      | \.omp/hooks/[^/]*/[^/]*\.(ts|js)
    )$

- id: ctxwarden-system
  name: ctxwarden
  description: The same, with the ctxwarden that is on PATH
  language: system
  entry: *entry
  types_or: [file, symlink]
  types: []
  files: *files
