"""What a stranger and a key's holder cannot do to the others."""

import json
import select
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest

from lab import crowd, wait_for
from lab.gateway import HOST, KEYS

CHAT, COMPLETIONS, GUEST = "/v1/chat/completions", "/v1/completions", KEYS["guest"]


def connect(site, source=HOST):
    return socket.create_connection((HOST, site.gateway.port), 30, (source, 0))


def read_to_the_end(connection):
    received = b""
    with connection, suppress(ConnectionError):
        while piece := connection.recv(65536):
            received += piece
    return received


def are_open(connections):
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    return len(connections) - len(poll.poll(0))


@pytest.mark.parametrize(("path", "status"), [(b"/health", b"200"), (b"/v1/models", b"401")])
def test_a_connection_without_a_key_is_closed_after_its_answer(site, path, status):
    connection = connect(site)
    connection.sendall(b"GET %s HTTP/1.1\r\nHost: x\r\n\r\n" % path)
    assert read_to_the_end(connection)[9:12] == status


def test_a_connection_with_a_key_is_kept(site):
    connection = site.send(CHAT, {})
    first, _ = connection.sock, connection.getresponse().read()
    connection.request("GET", "/health", headers={"X-Api-Key": GUEST})
    assert (connection.getresponse().status, connection.sock) == (200, first)


def test_headers_have_a_small_limit(site):
    assert site.ask(CHAT, {}, headers={"Cookie": "a" * 12_000}).status == 200
    connection = connect(site)
    with suppress(ConnectionError):
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: x\r\nCookie: " + b"a" * 20_000)
    assert read_to_the_end(connection)[9:12] in (b"400", b"431")


def upload(site, size, key, source=HOST):
    """Return the refusal, as a client sees it that reads only once it has sent all."""
    with closing(HTTPConnection(HOST, site.gateway.port, 30, (source, 0))) as connection:
        connection.request("POST", CHAT, bytes(size), {"X-Api-Key": key})
        return json.load(connection.getresponse())["error"]["message"]


@pytest.mark.parametrize(("key", "words"), [("gone", "revoked"), ("", "Send the API key")])
def test_a_refusal_arrives_although_the_body_is_large(site, key, words):
    for size in [20_000, 100_000, 1_000_000] * 30 + [32 << 20]:
        assert words in upload(site, size, key)


def test_a_refused_client_that_waits_for_leave_to_send_is_answered(site):
    connection = connect(site)
    connection.sendall(b"POST /v1/completions HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    assert connection.recv(999)[9:12] == b"100"
    connection.sendall(b"{}")
    assert read_to_the_end(connection)[9:12] == b"401"


def test_refused_uploads_that_stall_are_sent_away_and_hold_up_nobody_else(site):
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(site)) for _ in range(100)]
        for connection in stalled:
            connection.sendall(b"POST /v1/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n{")
        wait_for(lambda: are_open(stalled) <= 64, "those past the limit to be sent away", 30, 0.05)
        assert (site.ask(CHAT, {}).status, site.ask("/health", key="").status) == (200, 200)
        assert {read_to_the_end(connection) for connection in stalled} == {b""}
    assert "revoked" in upload(site, 100_000, "gone")


def test_an_address_keeps_few_keyless_connections_and_those_with_a_key_do_not_count(empty):
    model = empty.add("default", ["m"])
    empty.start()
    with ExitStack() as stack:
        streams = [empty.send("/stream", {}, source="127.0.0.2").getresponse() for _ in range(300)]
        patient = [stack.enter_context(connect(empty, "127.0.0.2")) for _ in range(20)]
        strangers = [stack.enter_context(connect(empty, "127.0.0.3")) for _ in range(400)]
        assert empty.ask(CHAT, {}, source="127.0.0.3").status == 200
        wait_for(lambda: are_open(strangers) <= 256, "the crowd to be sent away", 30, 0.05)
        assert are_open(patient) == 20
        wait_for(lambda: are_open([*strangers, *patient]) == 0, "the rest to be sent away", 30, 0.05)
        model.release.set()
        assert {stream.read() for stream in streams} == {b"first\nlast\n"}


@pytest.mark.parametrize("has_tls", [False, True])
def test_streams_and_new_requests_get_through_a_crowd_and_large_uploads(empty, has_tls):
    seen = crowd.siege(empty, has_tls=has_tls, strangers=5000, uploads=12)
    assert (seen.streams, seen.uploads, seen.failed_requests) == (64, 12, 0)
    assert seen.megabytes < 512


def test_a_body_of_many_values_is_refused_in_little_memory(empty):
    empty.add("default", ["m"])
    answer = empty.start().ask(CHAT, b'{"model":"m","x":[%s0]}' % (b"[[[]]]," * 4_600_000))
    assert (answer.status, "1,000,000 commas" in answer.json["error"]["message"]) == (413, True)
    assert empty.ask(CHAT, b'{"model":"m","x":%s}' % (b"[" * 900_000 + b"]" * 900_000)).status == 400
    assert empty.ask(CHAT, {"prompt": [50_000] * 900_000}).status == 200
    assert empty.peak_megabytes() < 256


def test_large_bodies_that_are_refused_or_broken_off_leave_no_memory_behind(empty):
    empty.add("default", ["m"])
    empty.start()
    for more, status in ((b'"model":"none"', 404), (b'"n":9999', 400), (b'"n', 200)):
        body = b'{"prompt":"%s",%s}' % (b"x" * (31 << 20), more)
        assert {empty.ask(CHAT, body).status for _ in range(6)} == {status}
    for _ in range(12):
        empty.send(CHAT, body, headers={"Content-Length": str(32 << 20)}).close()
    assert (empty.ask(CHAT, body).status, empty.log.read_text().count("Traceback")) == (200, 0)
    assert empty.peak_megabytes() < 256


def test_a_keys_stalled_uploads_hold_up_neither_another_key_nor_its_own_usual_requests(site):
    with ExitStack() as stack:
        for _ in range(5):
            stalled = site.send(CHAT, b" " * 100_000, key=GUEST, headers={"Content-Length": str(32 << 20)})
            stack.callback(stalled.close)
        assert site.ask(CHAT, {"prompt": "x" * 1_000_000}, key=GUEST).status == 200
        assert site.ask(CHAT, {"prompt": "x" * 30_000_000}).status == 200


FORM = b'--b\r\nContent-Disposition: form-data; name="n"\r\n\r\n16384\r\n--b--\r\n'


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        (COMPLETIONS, {"prompt": ["A"] * 1024, "n": 16384}, 400),
        (COMPLETIONS, {"prompt": [[1]] * 1024, "n": " 3.0"}, 400),
        (COMPLETIONS, json.dumps({"prompt": "A", "n": 2049}).encode("utf-16"), 400),
        (COMPLETIONS, b'{"n": 1, "\\u006e": 2049}', 400),
        (CHAT, b'{"messages": [], "n": 1, "\\u006e": 2049, "messages": []}', 400),
        (CHAT, json.dumps({"messages": [], "n": 2049}).encode("utf-16-le"), 400),
        (CHAT, b'{"top_p": NaN, "n": 2049}', 400),
        ("/invocations", {"input": ["A"] * 2049}, 400),
        ("/v1/chat/completions/batch", {"messages": [[{}]] * 1024, "n": 3}, 400),
        ("/inference/v1/generate", {"token_ids": [1], "sampling_params": {"n": 16384}}, 400),
        ("/v1/audio/transcriptions", FORM, 400),
        (COMPLETIONS, {"prompt": ["A"] * 1024, "n": 2}, 200),
        (COMPLETIONS, {"prompt": [1] * 5000, "n": 8}, 200),
        (CHAT, {"messages": [{}] * 5000, "n": None}, 200),
        ("/v1/responses", {"input": [{}] * 5000}, 200),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_request_may_ask_for_2048_sequences(site, path, body, status):
    headers = {"Content-Type": "multipart/form-data; boundary=b"} if body is FORM else {}
    answer = site.ask(path, body, key=GUEST, headers=headers)
    assert (answer.status, "more than 2048 sequences" in str(answer.json)) == (status, status == 400)


def test_a_keys_further_sequences_wait_for_its_earlier_ones(empty):
    model = empty.add("default", ["m"])
    first = empty.start().send(f"{COMPLETIONS}?hold", {"n": 2000}, key=GUEST)
    assert model.holding.wait(10)
    second = empty.send(COMPLETIONS, {"n": 2000}, key=GUEST)
    assert empty.ask(COMPLETIONS, {"n": 2000}).status == 200
    assert not select.select([second.sock], [], [], 0.5)[0]
    first.close()
    assert second.getresponse().status == 200


def test_a_key_may_have_1024_requests_open(empty):
    empty.add("default", ["m"])
    empty.start()
    with ExitStack() as stack:
        for _ in range(1024):
            stack.callback(empty.send(CHAT, b"", key=GUEST, headers={"Content-Length": "2"}).close)
        assert "1024 requests open" in empty.wait_for_status(429, CHAT, {}, key=GUEST)["error"]["message"]
        assert empty.ask(CHAT, {}).status == 200
    empty.wait_for_status(200, CHAT, {}, key=GUEST)


@pytest.mark.parametrize(
    "path",
    [
        *("/scale_elastic_ep", "/sleep", "/collective_rpc", "/v1/load_lora_adapter", "/metrics", "/a_later_route"),
        *("/v1/completions/../../sleep", "/v1/responses/..%2F..%2Fsleep", "/v1/completions/render"),
    ],
)
def test_a_named_key_reaches_only_the_routes_for_using_a_model(site, path):
    refused = site.ask(path, {}, key=GUEST)
    assert (refused.status, "main key" in refused.json["error"]["message"]) == (403, True)
    assert site.ask(path, {}).status != 403


@pytest.fixture
def public():
    """More addresses on loopback: two from the ranges that are kept for examples, and one of Tailscale's."""
    addresses = "198.51.100.7", "203.0.113.7", "100.100.7.7"
    with ExitStack() as stack:
        for address in addresses:
            subprocess.run(["ip", "address", "replace", f"{address}/32", "dev", "lo"], check=True)
            stack.callback(subprocess.run, ["ip", "address", "del", f"{address}/32", "dev", "lo"], check=True)
        yield addresses


def test_plain_http_answers_only_private_addresses_and_the_leaders_networks_unless_told(empty, public):
    empty.add("default", ["m"])
    empty.start(own_networks=["198.51.100.0/24"])
    neighbour, far, tailscale = public
    assert {empty.ask(CHAT, {}, source=one).status for one in (HOST, neighbour, tailscale)} == {200}
    for key in (GUEST, ""):
        refused = empty.ask("/health", key=key, source=far)
        assert (refused.status, "vllm_serve_tls" in refused.json["error"]["message"]) == (403, True)
        assert "vllm_serve_tls" in upload(empty, 32 << 20, key, far)
    empty.reload(KEYS, own_networks=None)
    assert empty.ask(CHAT, {}, source=far).status == 200
