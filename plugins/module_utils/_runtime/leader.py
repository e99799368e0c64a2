"""The leader's part of a start: gather the followers, load, prove, watch the tokens, and decide what comes next."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from .._core import files
from .._core.errors import SparkError
from .._core.safe_text import secrets_in
from .._deploy import activity, readiness, status, trials
from .._deploy.switch import Event, StartReport
from .._schema.deployment import Cause, Failure
from .._schema.gateway import Readiness
from .._schema.status import Heartbeat, Phase, Service
from . import faults, heartbeat, process, supervisor
from .faults import Fault
from .heartbeat import PhaseServer
from .probes.answers import WrongAnswersError
from .probes.api import Api, is_refusal
from .probes.tasks import Probe, probe_of
from .supervisor import TICK_S, Interval, Supervisor
from .watchdog import Stall, StallTimer, Watchdog

_COUNT_RESETS_AFTER_S = 1800
_LOOK_UP_AGAIN_S = 60
_LAST_WORDS_S = 2  # for the followers' errors to arrive
_LAST_LINES = 15
_PAUSE_TICK_S = 2


class Leader(Supervisor):
    _watchdog: Watchdog | None = None
    _phase_server: PhaseServer | None = None
    _is_tuning = False

    def run(self) -> NoReturn:
        self.refresh()
        self._answer_gateway()
        self._pause()
        self.make_room()
        self._gather()
        self._start()
        api = Api(self.setup, lambda: self.settings.secrets.key)
        self._load(api)
        probe = probe_of(api, self.settings.policy)
        self._serve(api, probe, self._prove(api, probe))

    def refresh(self) -> None:
        self._is_tuning = trials.is_tuning(self.deployment)  # before the slots, which a tuner writes before it ends
        super().refresh()
        self.local.is_trial = self.slots.is_on_trial
        if self.local.is_trial and not self._is_tuning:
            raise Fault("The tuner has gone, so its trial ends.", Cause.RESTART)

    def _answer_gateway(self) -> str:
        """Begin to answer the gateway, or return what keeps it from that. After a boot, its address can come late."""
        if not self._phase_server:
            address, port = self.setup.api_host, self.setup.api_port + 1
            try:
                self._phase_server = PhaseServer(address, port, self._readiness)
            except OSError as error:
                return f"for port {port} of {address} ({error.strerror})"
        return ""

    def _readiness(self) -> Readiness:
        phase, drain = Phase.TUNING if self._is_tuning else self.status_file.phase, status.drain(self.deployment)
        is_ready = phase is Phase.SERVING and not (drain and drain.holds_for(os.getpid(), time.time()))
        return Readiness(phase, is_ready, self.setup.names, self.setup.task)

    def _set_phase(self, phase: Phase, detail: str) -> None:
        self.status_file.set_phase(phase, detail, quiet=True)
        if phase is not self.local.phase:
            self.local.phase = phase
            self.tell_peers()

    def _pause(self) -> None:
        """Wait before a restart. By now systemd has cleared up after the last start, so no rank holds memory."""
        restarts, policy = status.restarts(self.deployment), self.settings.policy
        if restarts.is_resting:  # so somebody has restarted the unit by hand
            restarts = replace(restarts, consecutive=0, gave_up=False)
        pause = faults.pause_before(restarts, policy)
        left = min(restarts.time + pause - time.time(), pause)  # the clock may have been set back
        if restarts.gave_up:
            status.save_restarts(self.deployment, restarts := replace(restarts, is_resting=True))
            when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(restarts.next_try))
            detail = f"after {restarts.consecutive - 1} restarts in a row. The next try is at {when}"
            self.status_file.set_phase(Phase.FAILED, f"{detail}, or at once with --tags restart.")
        elif left > 0:
            detail = f"for {left:.0f} s before restart {restarts.consecutive} of {policy.restart_limit}"
            self.status_file.set_phase(Phase.PAUSING, detail)
        until = self.clock.now() + left
        while (left := until - self.clock.now()) > 0:
            self.clock.sleep(min(left, _PAUSE_TICK_S))
            self.refresh()
        if restarts.is_resting:
            status.save_restarts(self.deployment, replace(restarts, gave_up=False, next_try=0, is_resting=False))

    def _gather(self) -> None:
        """Wait until every node is ready. A switch that can go back does so, in place of waiting for ever."""
        began, asking, followers = self.clock.now(), Interval(self.clock, 2), self.setup.hosts[1:]
        with ExitStack() as stack:
            ends = (self.rank.address, self.setup.cluster_port, self.local, self.clock)
            listener = stack.enter_context(closing(heartbeat.Listener(*ends))) if followers else None
            while True:
                self.check_readiness()
                policy, waited = self.settings.policy, self.clock.now() - began
                self.peers = listener.followers(self.settings.secrets.token, policy.peer_seconds) if listener else {}
                beats, absent = self._heartbeats(), [host for host in followers if host not in self.peers]
                port = self._answer_gateway()
                is_ready = not (absent or port) and all(beat.ready for beat in beats)
                if busy := self._ask_for_turns(is_ready):
                    self.status_file.set_phase(Phase.QUEUED, f"for its turn to load on {busy}")
                    began = self.clock.now()
                    self.clock.sleep(TICK_S)
                    continue
                if is_ready:
                    return
                obstacle = " ".join(filter(None, (beat.obstacle for beat in beats))) or self._ray_failure()
                waits = [*filter(None, [port]), *(f"for {host}" for host in absent)]
                waits += [f"with {beat.host} {beat.waits}" for beat in beats if beat.waits]
                self.status_file.set_phase(Phase.FAILED if obstacle else Phase.WAITING, obstacle or ", ".join(waits))
                if self.slots.can_go_back and (obstacle or waited > policy.wait_seconds):
                    raise Fault(obstacle or f"It waited {policy.wait_seconds} s in vain {', '.join(waits)}.")
                if absent and not self.slots.is_switching and asking.is_due() and (led := self.led_setups()):
                    self.follow(min(led))
                if absent and self.setup.dynamic and waited > _LOOK_UP_AGAIN_S:
                    raise Fault(f"No follower has come to {self.rank.address}.", Cause.PEER_LOST)
                self.clock.sleep(TICK_S)

    def _ask_for_turns(self, is_ready: bool) -> str:
        """Ask the nodes to take their turns, and return the host whose turn is still to come.

        A start that waits for anything else holds none.
        """
        holding = {beat.host for beat in self._heartbeats() if beat.has_turn} & set(self.local.turns)
        asked = supervisor.hosts_asked(self.setup.hosts, holding) if is_ready and self.setup.takes_turns else []
        if asked != self.local.turns:
            self.local.turns = asked
            self.tell_peers()
        self.hold_turn(self.setup.host in asked)
        return next((host for host in asked if host not in holding), "")

    def _ray_failure(self) -> str:
        """Return why this node's Ray has failed, if it has, and note whether the followers may join it."""
        ray = status.read(self.deployment, Service.RAY)
        if not ray or ray.setup != self.setup.id:
            self.local.has_ray = False
            return ""
        self.local.has_ray = ray.phase is not Phase.FAILED
        return "" if self.local.has_ray else f"{self.setup.host}: {ray.detail}"

    def _heartbeats(self) -> list[Heartbeat]:
        return [self.local, *(peer.remote for peer in self.peers.values())]

    def _start(self) -> None:
        env = self.rank.vllm_environment
        # vLLM copies the leader's variables to Ray's workers, except those that this file names.
        config = Path(
            env.get("VLLM_CONFIG_ROOT") or Path(env.get("XDG_CONFIG_HOME") or f"{env['HOME']}/.config", "vllm")
        )
        files.write(config / "ray_non_carry_over_env_vars.json", json.dumps(self.setup.own_variables))
        self.local.safer = self.slots.safer.get(self.setup.id, [])
        self.local.go = True
        self._set_phase(Phase.LOADING, "")
        self.begin(runs_vllm=True)

    def _stall_fault(self, what: str) -> Fault:
        return Fault(f"{what} [engine-stall]. {self.setup.stall_advice}", Cause.STALL)

    def _stalled(self, stall: Stall, tokens: object, limit: int) -> int:
        beats = self._heartbeats()
        progress, silent = [tokens, *(beat.compiles for beat in beats)], [beat.silent_compiles for beat in beats]
        return stall.seconds(progress, silent, limit, self.settings.policy.load_stall_seconds)

    def _watch_start(self, done: Callable[[], bool]) -> None:
        """Wait for `done`, or raise once a rank logs a fatal error. The others could wait an hour for that rank."""

        def is_done() -> bool:
            if self.errors.has_seen_fatal or any(beat.error and beat.error.is_fatal for beat in self._heartbeats()):
                raise Fault(f"vLLM failed while {self.local.phase.value}.", Cause.CRASH)
            return done()

        self.watch(is_done)

    def _load(self, api: Api) -> None:
        timer, began = StallTimer(self.clock), self.clock.now()

        def is_up() -> bool:
            assert self.child
            self._set_phase(Phase.LOADING, str(self.child.progress))
            self.local.progress_lines = self.child.progress_lines
            progress = [(beat.progress_lines, beat.memory_steps, beat.compiles) for beat in self._heartbeats()]
            if timer.seconds_unchanged(progress) > (limit := self.settings.policy.load_stall_seconds):
                raise self._stall_fault(f"The start has shown no progress for {limit} s")
            return api.is_listening()

        self._watch_start(is_up)
        activity.note_start(self.deployment, self.setup.model, self.clock.now() - began)

    def _show(self, probe: Probe) -> str:
        if self.local.is_trial:  # most trials lose, so the tuner has only a winner take the whole proof
            probe.ask()
            return "on trial"
        return probe.ping() if self.slots.good == self.setup.id else probe.full()

    def _prove(self, api: Api, probe: Probe) -> str:
        # A long prefill makes no token, and shows only in the metrics.
        stall, watchdog = Stall(self.clock), Watchdog(api, lambda: self.settings.policy.hang_seconds, self.clock)
        outcome: Future[str] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(self._show(probe))
            except WrongAnswersError as error:
                said = f"vLLM started, but its answers are wrong. {error}"
                outcome.set_exception(Fault(said, Cause.WRONG_ANSWERS, error.flaw.value))
            except Exception as error:  # an answer of an unknown shape must end the start too
                cause = Cause.OTHER if isinstance(error, SparkError) and is_refusal(error) else Cause.CRASH
                outcome.set_exception(Fault(f"vLLM started, and then failed a request. {error}", cause))

        def is_done() -> bool:
            self._set_phase(Phase.PROVING, probe.progress)
            policy = self.settings.policy
            # The first token can wait for kernels to be tuned.
            limit = (policy.hang_seconds if probe.streamed else 0) or policy.load_stall_seconds
            if seconds := self._stalled(stall, [probe.streamed, watchdog.signs], limit):
                raise self._stall_fault(f"The stream stalled after {probe.streamed} tokens, for {seconds} s")
            return outcome.done()

        threading.Thread(target=attempt, daemon=True).start()
        with watchdog.running():
            self._watch_start(is_done)
        return outcome.result()

    def _serve(self, api: Api, probe: Probe, shown: str) -> NoReturn:
        speed, last = probe.speed, self.deployment.setups().get(self.slots.good)
        for warning in filter(None, [*probe.warnings, faults.slowdown_warning(self.setup, speed, last, self.slots)]):
            self.status_file.warn(warning)
        self.record(StartReport(Event.SERVED, self.setup.id, self.local.safer, self.local.is_trial, speed=speed))
        self.hold_turn(False)
        self._set_phase(Phase.SERVING, shown)
        on_metrics = partial(activity.add_timings, self.deployment)
        watchdog = self._watchdog = Watchdog(api, lambda: self.settings.policy.hang_seconds, self.clock, on_metrics)
        stall, began = Stall(self.clock), self.clock.now()

        def check_tokens() -> None:
            limit = self.settings.policy.hang_seconds
            if seconds := self._stalled(stall, [limit, watchdog.signs], limit):
                raise self._stall_fault(f"vLLM made no token for {seconds} s")

        def has_lasted() -> bool:
            check_tokens()
            return self.clock.now() - began > _COUNT_RESETS_AFTER_S

        with watchdog.running():
            self.watch(has_lasted)
            status.save_restarts(self.deployment, replace(status.restarts(self.deployment), consecutive=0))
            while True:
                check_tokens()
                self.tick()

    def evidence(self) -> dict[str, str]:
        metrics = self._watchdog.metrics.items() if self._watchdog else ()
        gauges = (f"{name} {value:g}" for name, value in metrics if not name.endswith(("_bucket", "_created")))
        return {"Metrics": "\n".join(gauges), **super().evidence()}

    def leave_gateway(self) -> None:
        if self._phase_server:
            self._phase_server.close()
            self._phase_server = None

    def stop(self, failure: Failure, grace: float = 0) -> str:
        self.leave_gateway()
        return super().stop(failure, grace)

    def conclude(self, failure: Failure) -> int:
        """End all ranks. Then take a safer choice or go back if a switch has failed, or else count a restart."""
        self.leave_gateway()
        if self.began and failure.cause.is_in_vllm:
            self.clock.sleep(_LAST_WORDS_S)
        failure = replace(self._with_evidence(failure), incident=self.stop(failure))
        if failure.cause is Cause.RESTART or not (self.began or failure.cause.is_counted):
            return 1
        if failure.error:
            print(f"spark: the first error, on {failure.host}: {failure.error}", flush=True)
        if not self.local.is_trial:  # the tune's report has those
            is_start = self.local.phase is not Phase.SERVING
            known = [*self.settings.secrets.texts, *secrets_in(self.setup.env)]
            status.add_incident(self.deployment, failure, is_start=is_start, secrets=known)
        is_starting = self.slots.is_switching and self.local.phase is not Phase.SERVING
        if is_starting and failure.cause.is_counted:
            if failure.cause.is_in_vllm and self._retry(failure):
                return 1
            if self.record(StartReport(Event.FAILED, self.setup.id, failure=failure)) and self.slots.can_go_back:
                print("spark: going back to the last set-up that served", flush=True)
                return 1
        restarts = status.restarts(self.deployment)
        if restarts.switch == self.slots.switch.began:  # or else a run has begun another switch meanwhile
            status.save_restarts(self.deployment, faults.after(restarts, failure, self.settings.policy))
        return 1

    def _with_evidence(self, failure: Failure) -> Failure:
        """Return the failure with the first error that any node has logged, or else with what vLLM was doing."""
        reason = " ".join([failure.reason.strip(), *map(str, readiness.full_disks(self.deployment))])
        failure = replace(failure, reason=reason)
        if failure.flaw or not failure.cause.is_counted:
            return failure
        errors = [*list(self.errors.errors), *filter(None, (beat.error for beat in self._heartbeats()))]
        if self.local.phase is Phase.SERVING:  # older ones were those of single requests
            errors = [error for error in errors if time.time() - error.time < self.settings.policy.hang_seconds + 30]
        if error := process.first_cause(errors):
            return replace(failure, host=error.host, error=error.message, lines=error.lines)
        # A compile that stalls, or that takes the last memory, logs nothing.
        if building := next((beat for beat in self._heartbeats() if beat.building), None):
            return replace(failure, host=building.host, lines=f"It was compiling in {building.building}")
        last = list(self.child.lines)[-_LAST_LINES:] if self.child else []
        return replace(failure, host=self.setup.host, lines="\n".join(map(process.plain, last)))

    def _retry(self, failure: Failure) -> bool:
        """Take the next safer choices, and return whether there were any.

        Only a set-up that has never served is changed, and no trial.
        """
        taken, passed = self.local.safer, self.child.passed if self.child else set()
        choices = faults.safer_choices(self.setup, taken, failure, passed)
        if not choices or self.local.is_trial or self.setup.id in (self.slots.good, self.slots.previous):
            return False
        how = ", and ".join(choice.description for choice in choices)
        note = f"The start failed, so it is tried again {how}. {failure}"
        print(f"spark: {note}", flush=True)
        return self.record(StartReport(Event.RETRY, self.setup.id, [*taken, *(one.name for one in choices)], note=note))
