"""Garnet as its maintainers would look at it: a server that we did not write, with very long generic names."""

import contextlib
import re
import socket

import pytest

from harness import Lab, wait_until
from harness.garnet import Garnet

pytestmark = pytest.mark.large

SESSION = "Garnet.server.RespServerSession"


@pytest.fixture(scope="module")
def garnet(module_lab: Lab) -> Garnet:
    return Garnet(module_lab)


def connect(garnet: Garnet) -> socket.socket:
    return socket.create_connection(("127.0.0.1", garnet.port), timeout=60)


def command(*words: object) -> bytes:
    return (f"*{len(words)}\r\n" + "".join(f"${len(str(word))}\r\n{word}\r\n" for word in words)).encode()


def test_each_malformed_command_is_one_exception_under_the_parser(lab, garnet):
    recording = lab.record(garnet.pid, "-t", "exceptions", "--lines")
    for _ in range(50):
        with connect(garnet) as client:
            client.sendall(b"*1\r\n:x\r\n")
            assert client.recv(200).startswith(b"-ERR")
    thrown = recording.stop().profile().under("throw Garnet.common.Parsing.RespParsingException")
    in_session = thrown.where(lambda stack: any(frame.startswith(f"{SESSION}.ProcessMessages (") for frame in stack))
    assert in_session.total == 50


def test_blocked_clients_are_shown_at_their_command(lab, garnet):
    def blocked() -> int:
        groups = re.findall(r"^(\d+) threads?:\n((?:.+\n)+)", lab.dotprof("stacks", garnet.pid).stdout, re.M)
        return sum(int(count) for count, text in groups if f"at {SESSION}.ListBlockingPop (ListCommands.cs:" in text)

    with contextlib.ExitStack() as clients:
        for _ in range(3):
            clients.enter_context(connect(garnet)).sendall(command("BLPOP", "absent", 0))
        wait_until(lambda: blocked() == 3, "three blocked threads", interval=0.5)


def test_a_snapshot_counts_a_lists_items_and_shortens_names_only_in_its_table(lab, garnet):
    with connect(garnet) as client:
        client.sendall(command("RPUSH", "orders", *range(30_000)))
        assert client.recv(200) == b":30000\r\n"
    table = lab.dotprof("snapshot", garnet.pid, "--force", "-o", "heap.dotheap").stdout
    assert re.search(r" 30,000  System\.Collections\.Generic\.LinkedListNode<Byte\[\]>  <- Tsavorite\.", table), table
    assert "Tsavorite.core.TsavoriteKV<StoreFunctions<...>, ObjectAllocator<...>>" in table
    lab.dotprof("snapshot", "heap.dotheap", "-o", "heap.folded")
    folded = (lab.folder / "heap.folded").read_text()
    assert "Tsavorite.core.TsavoriteKV<StoreFunctions<GarnetKeyComparer, GarnetRecordTriggers>, " in folded
