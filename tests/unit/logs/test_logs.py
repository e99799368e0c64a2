import getpass
import itertools
import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import Access, Secrets
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import journal
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.journal import JournalRequest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import selection
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import logs
from lab import goal

HOSTS = LEADER, FOLLOWER = "spark-01", "spark-02"
NOW = 1_800_000_000
WORKER = "(Worker_TP1 pid=7) ERROR 01-01 06:00:00 [multiproc_executor.py:1] "


def traceback(prefix, error, frames=40):
    calls = (row for at in range(frames) for row in (f'  File "/v/{at}.py", line 1, in f', f"    call_{at}()"))
    return [prefix + row for row in ("Traceback (most recent call last):", *calls, error)]


def entries(texts, at=0, unit="spark-vllm.service"):
    """As journalctl has them, oldest first."""
    return [
        {
            "__REALTIME_TIMESTAMP": str(int((NOW + at) * 1e6) + 1000 * number),
            "_SYSTEMD_UNIT": unit,
            "MESSAGE": text if isinstance(text, str) and text.isprintable() else list(_bytes(text)),
        }
        for number, text in enumerate(texts)
    ]


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode()


@pytest.fixture(scope="module")
def setup():
    return goal.ranks(goal.plan(goal.sparks()))[0].setup


@pytest.fixture
def layout(tmp_path, setup):
    layout = Layout(getpass.getuser(), config_dir=str(tmp_path / "etc"), data_dir=str(tmp_path / "data"))
    Deployment(layout).save_setup(replace(setup, env={"WANDB_API_KEY": "in-the-set-up", "MODE": "harmless"}))
    return layout


@pytest.fixture
def relayed(setup):
    return lambda texts: [f"\x1b[36m(RayWorkerProc pid=7, ip={setup.nodes[1].address})\x1b[0m {one}" for one in texts]


@pytest.fixture
def merged(layout):
    """`ahead` is by how much the follower's clock is."""

    def merge(leaders, followers=None, ahead=0, **variables):
        settings, fetched = parse(variables).cluster, {}
        for host, own, offset in ((LEADER, leaders, 0), (FOLLOWER, followers, ahead)):
            if own is not None:
                found = journal.excerpt(
                    layout, JournalRequest(host, 60, with_routine=settings.spark_logs_all), own[::-1]
                )
                found = replace(found, began=NOW + offset + 0.5, ended=NOW + offset + 1)
                fetched[host] = logs.Fetched(logs.pack(found), NOW, NOW + 1)
        return logs.merge(HOSTS, fetched, settings)

    return merge


def texts(found, host=None):
    return [line.text for line in found.lines if host in (None, line.host)]


def read(layout, *rows, **options):
    return texts(journal.excerpt(layout, JournalRequest(LEADER, 60, **options), entries(rows)[::-1]))


def restart(at):
    return [
        *entries([f"spark-ray.service: Killing process {pid} (n/a) with signal SIGKILL." for pid in range(300)], at),
        *entries(
            ["spark: loading", *(f"(APIServer pid=9) INFO 01-01 06:00:00 [a.py:1] {n}" for n in range(300))], at + 1
        ),
        *entries(["Loading safetensors checkpoint shards:  50% Completed | 1/2 [00:03<00:00]"] * 300, at + 2),
        *entries(['INFO:     127.0.0.1:5 - "POST /v1/completions HTTP/1.1" 200 OK'] * 300, at + 3),
        *entries(
            ["10.0.0.1 key=guest POST /v1/completions 503 server=router ms=1"] * 300, at + 4, "spark-gateway.service"
        ),
    ]


@pytest.mark.parametrize("has_its_own", [True, False], ids=["follower's journal", "relayed alone"])
def test_a_followers_crash_outlasts_its_consequences_other_errors_and_a_restart(merged, relayed, has_its_own):
    crash = traceback(WORKER, "torch.OutOfMemoryError: CUDA out of memory")
    server = "(APIServer pid=8) ERROR 01-01 06:00:00 [async_llm.py:1] "
    later = [f"ValueError: bad request {'x' * number}" for number in range(20)]
    leaders = [
        *entries(relayed(crash), 1),
        *entries([row for error in ["vllm.EngineDeadError: gone"] * 20 + later for row in traceback(server, error)], 2),
        *entries(["spark: vLLM on spark-01 exited with status 1."], 9),
        *restart(10),
    ]
    found = merged(leaders, entries(crash) if has_its_own else [])

    assert texts(found, FOLLOWER) == [crash[0], *crash[-15:]]
    assert {"spark: vLLM on spark-01 exited with status 1.", server + later[-1]} <= set(texts(found))
    assert (len(found.lines), found.lines[-1].service, found.routine) == (200, "gateway", 900)
    assert len(found.lines) + found.left_out == len(leaders) - 900
    assert f"-e spark_logs_lines={len(leaders) - 900} shows all" in "\n".join(logs.notes(found, parse({}).cluster))


@pytest.mark.parametrize("engine", ["", "(EngineCore pid=8) ERROR 01-01 06:00:00 [core.py:1] "])
def test_an_error_that_ray_raises_again_on_the_leader_is_shown_as_the_followers(merged, setup, engine):
    again = (
        f"ray.exceptions.RayTaskError(KeyError): ray::RayWorkerProc.init() (pid=7, ip={setup.nodes[1].address}, a=1)"
    )
    crash = traceback(engine, "KeyError: 'x'")[1:]
    rows = [*traceback(engine, again), *crash[:-1], f"{engine}    ~~~^^^", crash[-1], f"{engine}the leader's own"]
    assert texts(merged([*entries(rows), *restart(10)], []), FOLLOWER) == [crash[0], *crash[-15:]]
    assert texts(merged(entries(rows), [], spark_logs_lines=999), FOLLOWER) == crash


def test_the_first_error_of_a_loop_of_restarts_is_kept(merged):
    first, loop = traceback(WORKER, "KeyError: 'first'"), (f"RuntimeError: rank {n} at 0x{n}f" for n in range(30))
    found = merged([], entries([*first, *(row for error in loop for row in traceback(WORKER, error))]))
    assert first[-1] in texts(found)


def test_all_gives_the_newest_lines_as_they_are(merged):
    found = merged(restart(0), spark_logs_all=True, spark_logs_lines=400)
    assert (sum("200 OK" in text for text in texts(found)), found.left_out, found.routine) == (100, 1101, 0)


def test_a_line_that_only_the_leader_has_twice_is_not_lost(merged, relayed):
    found = merged(entries(relayed(["same", "same", "other"])), entries(["same"], 5))
    assert [(line.host, line.text) for line in found.lines] == [(FOLLOWER, one) for one in ("same", "other", "same")]


@pytest.mark.parametrize("ahead", [0, 3600, -90])
def test_lines_merge_by_the_leaders_clock(merged, ahead):
    found = merged([*entries(["a"]), *entries(["c"], 20)], entries(["b"], 10 + ahead), ahead)
    assert (texts(found), found.ahead) == (["a", "b", "c"], {FOLLOWER: ahead} if ahead else {})
    assert len(list(logs.warnings(found, HOSTS))) == bool(ahead)


def test_a_node_that_is_down_is_named_and_an_empty_log_is_no_error(merged):
    found = merged([])
    assert list(logs.warnings(found, HOSTS)) == ["spark-02: its log is missing, since it does not answer."]
    assert next(logs.notes(found, parse({}).cluster)) == "The services have logged nothing in the last day."
    assert json.loads(json.dumps(found.public()))["missing"] == {FOLLOWER: "it does not answer"}


def test_no_secret_leaves_the_node_nor_one_that_was_replaced(layout, tmp_path):
    secrets.save(layout, Secrets("first/key", "a" * 64, Access({"guest": "revoked-key"})))
    secrets.save(layout, Secrets("second+key", "b" * 64, Access({"laptop": "named-key"})))
    (tmp_path / ".cache/huggingface").mkdir(parents=True)
    (tmp_path / ".cache/huggingface/token").write_text("saved-by-login\n")
    held = ["first/key", "second+key", "second%2Bkey", "a" * 64, "b" * 64, "revoked-key", "named-key", "in-the-set-up"]
    others = ["saved-by-login", "line-one", "line-two", f"sk-{'x' * 40}", "sec\x1b[0mond+key"]
    rows = [f"GET /?q={secret} harmless" for secret in (*held, *others)]
    found = read(layout, *rows, secrets=["line-one\nline-two"], home=str(tmp_path))
    assert found == ["GET /?q=[removed] harmless"] * len(rows)
    assert "first/key" not in (tmp_path / "etc/past-secrets.json").read_text()


def test_a_key_of_the_first_release_is_remembered_when_it_is_replaced(layout):
    secrets.path(layout, secrets.KEY).write_text("from-before")
    secrets.save(layout, Secrets("the-new-key"))
    assert read(layout, "from-before") == ["[removed]"]


def test_no_cut_shows_part_of_a_secret(layout):
    assert read(layout, "x" * 595 + "in-the-set-up") == ["x" * 595 + "[remo [...]"]
    start, rest, following = entries(["y" * 700 + "in-the", "-set-up", "next"])
    found = journal.excerpt(layout, JournalRequest(LEADER, 60), [following, rest, {**start, "_LINE_BREAK": "line-max"}])
    assert texts(found) == ["y" * 600 + " [...]", "next"]


def test_control_characters_and_bytes_are_spelt_out(layout):
    found = read(layout, "\x1b[2J\x1b]0;t\x07a\rb\x9bc\u202ed {{ x }} é", b"\xff\x00", "one\n\ttwo")
    assert found == [r"\x1b]0;t\x07a\rb\x9bc\u202ed {{ x }} é", "\ufffd\\x00", "one", "        two"]


def test_one_deployment_has_only_its_own_lines_of_the_gateway(layout):
    rows = [f"10.0.0.1 key=a POST /v1 500 server={name}:1 ms=1" for name in ("embed", "default")] + ["[ALERT] down"]
    found = journal.excerpt(
        layout, JournalRequest(LEADER, 60, ["embed"]), entries(rows, 0, "spark-gateway.service")[::-1]
    )
    assert texts(found) == [rows[0], rows[2]]


def test_an_endless_journal_is_read_only_so_far_and_says_so(layout):
    found = journal.excerpt(layout, JournalRequest(LEADER, 60, with_routine=True), itertools.cycle(entries(["again"])))
    assert (len(found.lines), found.read_back_to) == (10_000, NOW)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("spark_logs_since", one) for one in (5, "0h", "91d", "yesterday")),
        *(("spark_logs_lines", n) for n in (0, 10001)),
    ],
)
def test_a_bad_value_is_refused_and_holds_up_the_logs_alone(name, value):
    (problem,) = parse({name: value}).cluster.problems
    assert (problem.part, problem.message.startswith(f"{name} is ")) == ("logs", True)


@pytest.mark.parametrize("tag", ["logs", "models"])
def test_the_reports_take_no_lease_and_send_nothing_over_the_cable(tag):
    assert (selection.changes_nodes([tag]), "fabric" in selection.parts([tag])) == (False, False)
    assert selection.operations([tag]) == [tag]
