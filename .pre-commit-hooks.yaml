- id: vibe-check
  name: vibe check
  description: Find the mistakes in the Vibefiles that are being committed.
  entry: vibe check
  language: python
  files: \.vibe$
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

# Not before the message is written, since its Vibe-Change line names the contract.
- id: vibe-scope
  name: vibe verify --staged --scope-only
  description: Hold the staged change to its contract's scope and constraints. No acceptance item runs.
  entry: vibe verify --staged --scope-only --message-file
  language: python
  always_run: true
  stages: [commit-msg]
  minimum_pre_commit_version: "3.2.0"
