"""One change's turn: the agent works, the verifier judges, and the work is retried, kept or rolled back."""

import os
import time
from contextlib import suppress
from typing import Literal

from msgspec import structs

from vibelang.agents.agent import Agent, Attempt, Work
from vibelang.compiler.prompt import render_prompt
from vibelang.diagnostics import VibeError
from vibelang.model.verdict import Notice, Verdict
from vibelang.process.signals import uninterrupted
from vibelang.repo.refs import head_commit
from vibelang.report.text import render_text
from vibelang.runner.opening import Session
from vibelang.runner.prompts import QUESTION_NAME, RunFolder, feedback
from vibelang.runner.taken_back import taken_back
from vibelang.runner.warden import Warden
from vibelang.store.layout import read_file
from vibelang.store.ledger import Attempted, Ended
from vibelang.store.round_files import save_verdict
from vibelang.store.snapshot import Snapshot
from vibelang.verifier.case import Case
from vibelang.verifier.judge import contract_refs, judge
from vibelang.verifier.observer import Observation
from vibelang.verifier.saved_run import SavedRun

_CANNOT_RUN = (126, 127)
_LONGEST_QUESTION = 8192
_RECORDED_FAILURES = 50
_WORK_STAYS = "The work stays: go on with `vibe run --continue`, or take it back with `vibe undo`."


class Interrupted(KeyboardInterrupt):
    """Its text says how to go on."""


class Round:
    """With no agent, the work is only judged again: that is for `--commit` on a change that has passed."""

    def __init__(self, session: Session, run: SavedRun, agent: Agent | None, notices: tuple[Notice, ...] = ()) -> None:
        self._session, self._run, self._agent = session, run, agent
        self._notices = notices
        self._warden = Warden(run)
        self._folder = RunFolder(run.repo, run.rules.contract, run.rules.policy)
        self._saved: list[Snapshot] = []
        self._work: list[Work] = []
        self._seen: Observation | None = None
        self._is_idle = True
        self._acted: dict[object, object] = {}

    def play(self, opening_feedback: str) -> Verdict:
        try:
            self._folder.forget_attempts()
            self.preflight()
            return self._finish(self._attempts(opening_feedback))
        except KeyboardInterrupt:
            self._abandon("interrupted")
            raise Interrupted(_WORK_STAYS) from None
        except (VibeError, OSError) as error:
            self._abandon("error")
            if self._session.request.in_workspace or (self._seen and not self._seen.code):
                raise
            message, hint = (error.message, error.hint) if isinstance(error, VibeError) else (str(error), "")
            raise VibeError(message, f"{hint}\n{_WORK_STAYS}".strip()) from error

    def preflight(self) -> None:
        if self._session.request.preflight:
            from vibelang.runner.preflight import preflight

            preflight(self._case("preflight-"), self._warden)

    def _attempts(self, added: str) -> Verdict:
        session = self._session
        limit = session.request.max_attempts or session.config.max_attempts if self._agent else 1
        number, previous = 0, None
        while True:
            number += 1
            began = time.monotonic()
            verdict, seen = self._attempt(number, limit, added)
            self._note_attempt(number, verdict, time.monotonic() - began)
            is_stuck = previous == (seen.code, verdict.failures)
            if verdict.outcome != "failed" or number == limit or self._warden.tampered or self._acted or is_stuck:
                if is_stuck and number < limit:
                    session.progress.say(f"\nAttempt {number} ended as the one before did, so there will be no more.")
                return verdict
            session.progress.judged(verdict, f"The agent gets this report, and tries again ({number + 1} of {limit}).")
            previous, added = (seen.code, verdict.failures), feedback(verdict, session.request.note)

    def _note_attempt(self, number: int, verdict: Verdict, seconds: float) -> None:
        run = self._run
        self._folder.write(f"verify-attempt{number}.txt", render_text(verdict, lines=100, rows=1000))
        save_verdict(run.repo, run.started.round, verdict)
        for work in self._work[-1:]:
            failures = verdict.failures[:_RECORDED_FAILURES]
            run.ledger.append(Attempted(run.started.round, round(seconds, 3), failures, work.cost, work.tokens))

    def _attempt(self, number: int, limit: int, added: str) -> tuple[Verdict, Observation]:
        """The verdict, and what the agent left."""
        checked, self._seen = self._seen, None
        if self._agent:
            self._let_work(self._agent, number, limit, added)
        self._seen = seen = self._warden.observe(self._warden.capture())
        seen.is_idle = self._is_idle = self._is_idle and seen.code == (checked.code if checked else {})
        self._saved.append(self._warden.save(seen.state))
        self._folder.write_contract()
        if self._work and self._work[-1].exit_code in _CANNOT_RUN and not (seen.code or seen.violations):
            said = "\n".join(self._work[-1].output.splitlines()[-5:])[-1000:]
            message = f"the executor could not be run (exit {self._work[-1].exit_code})\n{said}".rstrip()
            raise VibeError(message, "Check the command, and that its program is installed and on PATH.")
        case = self._case(f"attempt{number}-")
        if (question := self._question()) and not self._warden.tampered:
            return _asked(case, seen, question, number), seen
        verdict, self._seen = judge(case, seen)
        return structs.replace(verdict, attempts=number if self._agent else 0), seen

    def _let_work(self, agent: Agent, number: int, limit: int, added: str) -> None:
        run, folder, progress = self._run, self._folder, self._session.progress
        contract, policy, timeout = run.rules.contract, run.rules.policy, run.rules.config.agent_timeout
        prompt = render_prompt(contract, policy) + added
        prompt_file, question_file = (
            folder.write(f"agent-prompt-attempt{number}.md", prompt),
            folder.path(QUESTION_NAME),
        )
        with suppress(FileNotFoundError):
            os.unlink(question_file)
        attempt = Attempt(
            root=run.repo.root,
            git_dir=run.repo.git_dir,
            folder=folder.path().rstrip("/"),
            number=number,
            contract=contract,
            policy=policy,
            prompt=prompt,
            feedback=added,
            prompt_file=prompt_file,
            question_file=question_file,
            log=folder.path(f"agent-attempt{number}.log"),
            timeout=timeout,
            marker=run.started.marker,
            env={"VIBE_PROMPT_FILE": prompt_file, "VIBE_ATTEMPT": str(number), "VIBE_QUESTION": question_file},
            progress=progress,
        )
        with progress.working(f"{contract.plan.title}: {agent.name} is at work (attempt {number} of {limit})"):
            self._work.append(work := agent.work(attempt))
        if work.timed_out:
            progress.say(f"The agent was stopped after {timeout:g} s (agentTimeout). Its work so far is judged.")

    def _case(self, log_name: str) -> Case:
        request = self._session.request
        case = self._run.case(self._warden, request.options, self._session.progress)
        return structs.replace(
            case,
            rules=structs.replace(case.rules, notices=self._notices),
            log_prefix=self._folder.path(log_name),
            acted=self._acted,
            # With `--jobs`, an irreversible item waits for the verdict on the whole.
            is_gate=request.in_workspace and request.applies,
            conversation=self._work[-1].conversation if self._work else None,
        )

    def _question(self) -> str:
        path = self._folder.path(QUESTION_NAME)
        is_plain = self._agent and os.path.isfile(path) and not os.path.islink(path)
        return (read_file(path, _LONGEST_QUESTION) or b"").decode(errors="replace").strip() if is_plain else ""

    def adopt(self, verdict: Verdict, agent: str) -> Verdict:
        """End the round with work that passed elsewhere, and has been put in the working tree."""
        self._seen = self._warden.observe(self._warden.capture())
        verdict, _ = self._commit_if_asked(verdict, agent)
        self._run.record(verdict, self._seen)
        return verdict

    def _finish(self, verdict: Verdict) -> Verdict:
        session, run = self._session, self._run
        rolls_back = verdict.outcome == "failed" and run.rules.contract.plan.rollback == "revert" and bool(self._agent)
        verdict, advice = self._commit_if_asked(verdict, self._agent.name if self._agent else "an earlier run")
        assert self._seen
        if session.request.in_workspace:
            run.record(verdict, self._seen)
            return verdict
        lost = taken_back(run.repo, run.start, self._saved, self._warden.litter, rolled_back=rolls_back)
        verdict = structs.replace(verdict, notices=(*verdict.notices, *lost))
        run.record(verdict, self._seen)
        if verdict.question is not None:
            advice = 'Answer with `vibe run --continue --note "…"`, or take the work back with `vibe undo`.'
        elif rolls_back:
            from vibelang.runner.undo import roll_back

            roll_back(run, self._seen.state)
            advice = "The files are back as they were at the start; `vibe redo` brings back the last attempt."
        session.progress.judged(verdict, advice)
        return verdict

    def _commit_if_asked(self, verdict: Verdict, agent: str) -> tuple[Verdict, str | None]:
        """The verdict as it then stands, and what to tell the user."""
        request = self._session.request
        if not verdict.passed:
            return verdict, _WORK_STAYS
        if not request.commit or (request.in_workspace and request.applies):
            return verdict, None
        from vibelang.runner.commit import commit_change

        assert self._seen
        case = self._case("commit-")
        verdict, self._seen, advice = commit_change(self._run, case, verdict, self._seen, agent, request.message)
        return verdict, advice

    def _abandon(self, outcome: Literal["error", "interrupted"]) -> None:
        """Whatever stopped the round may stop this too, and is the thing to report."""
        run = self._run
        if run.ledger.rounds[run.started.round].ended:
            return
        with uninterrupted(), suppress(VibeError, OSError):
            self._seen = self._warden.observe(self._warden.capture())
            files = run.files_of(self._seen)
            run.ledger.append(Ended(run.started.round, outcome, head_commit(run.repo), files))


def _asked(case: Case, seen: Observation, question: str, attempts: int) -> Verdict:
    return Verdict(
        passed=False,
        changed_files=tuple(sorted(seen.code)),
        violations=(),
        commands=(),
        manual_checks=(),
        outcome="needs-person",
        base=case.base,
        tree=None,
        contracts=contract_refs(case),
        checks=(),
        notices=tuple(seen.notices),
        base_reason=case.base_reason,
        attempts=attempts,
        question=question,
    )
