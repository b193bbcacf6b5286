"""`--preflight`: run the acceptance items before the agent, and tell which already pass or cannot run."""

from vibelang.repo.compare import compare
from vibelang.runner.warden import Warden
from vibelang.store.restore import restore_paths
from vibelang.verifier.acceptance.rehearsal import rehearse
from vibelang.verifier.case import Case
from vibelang.verifier.leavings import remember_litter


def preflight(case: Case, warden: Warden) -> None:
    before = warden.observe(warden.round_start.state)
    lines = rehearse(case, before)
    after = warden.capture()
    remember_litter(case, before, after)
    # What the items did to other files would be blamed on the agent.
    if edited := compare(case.repo, before.judged, after.without(warden.litter.within(after)), alone=True):
        restore_paths(case.repo, warden.round_start, warden.save(after), edited)
    case.progress.say("\n".join(["Preflight, before the agent:", *(f"  {line}" for line in lines)]))
