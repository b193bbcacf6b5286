#!/bin/sh
# From vibe.md to three commits, with an interruption on the way. It works on a copy: in the folder that you name, which
# must not exist yet, or in a scratch folder. `vibe` must be on PATH.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
copy=${1:-$scratch/tally}
mkdir "$copy"
cp -R "$(dirname "$0")/." "$copy"
cd "$copy"

# The example needs no identity of yours, and none of your git settings.
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=main
git config user.name example
git config user.email example@example.com
git add --all
git commit --quiet --message "Count the words of a file"

say() { printf '\n$ %s\n' "$*"; }
agent='python3 stand_in_agent.py'

say "vibe draft --from vibe.md --allow 'tally/**' --allow 'tests/**'"
vibe draft --from vibe.md --allow 'tally/**' --allow 'tests/**'

say "vibe run .vibe/changes --commit --executor '$agent'    # interrupted in the second change"
STALL="$scratch/stalled" vibe run .vibe/changes --commit --executor "$agent" &
until [ -e "$scratch/stalled" ]; do
  kill -0 $!
  sleep 0.1
done
kill $!
wait $! || [ $? = 130 ]

say "vibe status"
vibe status

say "vibe run .vibe/changes --commit --executor '$agent' --continue"
vibe run .vibe/changes --commit --executor "$agent" --continue

say "vibe status"
vibe status
