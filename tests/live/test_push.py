"""`--push`, against a local receiver. The application's own count of throws is what must arrive."""

import base64
import ssl
import subprocess

import pytest

from harness import wait_until
from harness.receiver import HANG, Receiver

THROWN = "throw System.InvalidOperationException"


def start_pushing(lab, app, receiver, window="300ms", state_dir=None, **config):
    config = {"types": "exceptions", "overhead": "100%", "push": receiver.url, "push_timeout": "1m", **config}
    daemon = lab.start_daemon(targets=[app.pid], config=config, window=window, state_dir=state_dir)
    daemon.wait_for(app.pid, lambda row: row["state"] == "profiling" and row["events"] > 0)
    return daemon


def wait_for_push(daemon, condition, what):
    return wait_until(lambda: (lambda push: condition(push) and push)(daemon.status()["push"]), what, interval=0.1)


def wait_for_total(receiver, total):
    wait_until(lambda: receiver.total_of(THROWN) >= total, f"{total} throws to arrive")
    assert receiver.total_of(THROWN) == total


def test_every_type_arrives_with_its_labels(lab, runtime):
    service = 'caf\u00e9 "\U0001F600" </script>{a=b}\\'
    app = lab.start_app(runtime, "Served", env={"DOTPROF_SERVICE": service})
    waiter = lab.start_app(runtime, "LockWaits")
    with Receiver(prefix="/behind/proxy") as receiver:
        daemon = lab.start_daemon("-t", "all", "--push", receiver.url + "/", targets=[app.pid, waiter.pid], config={
            "labels": {"region": "north", "service_name": "other"}, "push_tenant": "team-a", "overhead": "100%"})
        daemon.wait_for_windows(app.pid)
        daemon.wait_for_windows(waiter.pid)
        app.call("Keep", 20_000_000)
        app.call("Collect")
        waiter.call("ForMonitor", 2, 20)
        app.call("Throw", 5)
        expected = {"process_cpu:cpu:nanoseconds:cpu:nanoseconds", "wall:wall:nanoseconds:wall:nanoseconds",
                    "memory:alloc_space:bytes:space:bytes", "memory:inuse_space:bytes:space:bytes",
                    "exception:exceptions:count:exceptions:count", "mutex:delay:nanoseconds:contentions:count",
                    "memory:native_space:bytes:space:bytes"}
        wait_until(lambda: {each.type_id for each in list(receiver.taken)} == expected, "every type")
        daemon.stop()
    ours = [each for each in receiver.taken if each.labels["pid"] == str(app.pid)]
    assert {(each.labels["service_name"], each.labels["region"], each.headers["X-Scope-OrgID"]) for each in ours} == {
        (service, "north", "team-a")}
    assert ours[0].labels["runtime"].startswith(f"{runtime.major}.") and ours[0].labels["host"]


def test_nothing_is_lost_or_doubled_through_failures_and_restarts(lab, runtime):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        daemon = start_pushing(lab, app, receiver)
        receiver.script.extend([429, 500, 503])
        app.call("Throw", 10)
        wait_for_total(receiver, 10)
        (first, _), (second, _), (third, _), (fourth, _) = receiver.attempts[:4]
        assert second - first >= 1, "Retry-After was ignored"
        assert third - second >= 0.75 and fourth - third >= 1.5, "the pauses did not grow"

        receiver.stop()
        app.call("Throw", 200)
        daemon.wait_for_windows(app.pid, 2)
        wait_for_push(daemon, lambda push: push["backlog"] > 0 and "connect" in (push["problem"] or ""), "the outage")
        wait_until(lambda: daemon.report("-t", "exceptions").total == 210, "the throws to be stored")
        daemon.kill()

        receiver.start()
        receiver.script.append(HANG)
        daemon = start_pushing(lab, app, receiver, state_dir=daemon.state_dir, push_timeout="3s")
        wait_for_total(receiver, 210)
        app.call("Throw", 50)
        wait_for_total(receiver, 260)
        push = wait_for_push(daemon, lambda push: push["backlog"] == 0, "an empty backlog")
        assert (push["retries"], push["refused"], push["expired"], push["problem"]) == (1, 0, 0, None)
        daemon.stop()
    assert receiver.total_of(THROWN) == 260


def test_stopping_sends_the_last_window_but_does_not_wait_for_a_hung_server(lab, runtime):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        daemon = start_pushing(lab, app, receiver, window="10m")
        app.call("Throw", 7)
        daemon.stop()
        wait_for_total(receiver, 7)

        receiver.judge = lambda pushed: HANG
        daemon = start_pushing(lab, app, receiver, window="10m", state_dir=daemon.state_dir, push_timeout="10m")
        app.call("Throw", 30)
        daemon.stop()

        receiver.judge = lambda pushed: 200
        start_pushing(lab, app, receiver, state_dir=daemon.state_dir)
        wait_for_total(receiver, 37)


@pytest.mark.parametrize("limits, stacks, largest", [
    pytest.param({}, 17_000, 1 << 20, id="samples"),
    pytest.param({"push_max_profile_size": "8KiB"}, 2000, 8192, id="bytes")])
def test_a_large_profile_is_split_and_resumed_where_it_stopped(lab, runtime, limits, stacks, largest):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        receiver.judge = lambda pushed: 503 if receiver.taken else 200
        daemon = start_pushing(lab, app, receiver, window="10m", buffer_size="128MB", **limits)
        app.call("Throw", stacks)
        daemon.run("set", "types=none")
        wait_for_push(daemon, lambda push: push["retries"] > 0, "the second part to fail")
        daemon.kill()
        receiver.judge = lambda pushed: 200
        start_pushing(lab, app, receiver, state_dir=daemon.state_dir, **limits)
        wait_for_total(receiver, stacks)
    parts = [each.pprof for each in receiver.taken]
    assert len({stack for part in parts for stack, _ in part.samples}) == stacks
    assert len({part.message.time_nanos // 1_000_000 for part in parts}) == len(parts) > 1
    assert max(part.size for part in parts) <= largest


@pytest.mark.parametrize("status", [400, 500])
def test_a_profile_that_is_never_taken_is_counted_and_holds_up_no_other(lab, runtime, status):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        daemon = start_pushing(lab, app, receiver)
        bad_times = []

        def judge(pushed):
            bad_times.append(pushed.pprof.message.time_nanos)
            return status if bad_times[-1] == bad_times[0] else 200
        receiver.judge = judge
        app.call("Throw", 1)
        wait_until(lambda: receiver.attempts, "the first request")
        app.call("KeepThrowing")
        wait_for_push(daemon, lambda push: push["refused"] == 1, "the refusal")
        app.call("Stop")
        wait_for_total(receiver, app.call("Rounds"))
        assert (bad_times.count(bad_times[0]) == 1) == (status == 400)
        assert f"answered {status} (as the test asked)" in daemon.log()


@pytest.mark.parametrize("status", [401, 403, 404, 308])
def test_the_backlog_outlasts_a_server_that_refuses_us_for_a_while(lab, runtime, status):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        receiver.judge = lambda pushed: status
        daemon = start_pushing(lab, app, receiver)
        for _ in range(2):
            app.call("Throw", 5)
            daemon.wait_for_windows(app.pid, 2)
        wait_for_push(daemon, lambda push: push["retries"] >= 2, "retries")
        receiver.judge = lambda pushed: 200
        wait_for_total(receiver, 10)
        assert daemon.status()["push"]["refused"] == 0


def test_a_series_that_is_always_limited_holds_up_no_other_and_is_kept(lab, runtime):
    good, bad = (lab.start_app(runtime, "Served", env={"DOTPROF_SERVICE": name}) for name in ("good", "bad"))
    with Receiver() as receiver:
        receiver.retry_after = None
        receiver.judge = lambda pushed: 429 if pushed.labels["service_name"] == "bad" else 200
        daemon = lab.start_daemon("-t", "exceptions", "--push", receiver.url, targets=[good.pid, bad.pid],
                                  window="300ms")
        daemon.wait_until_attached(good.pid)
        daemon.wait_until_attached(bad.pid)
        for round_number in range(1, 13):
            bad.call("Throw", 100)
            good.call("Throw", 1)
            wait_until(lambda: receiver.total_of(THROWN) == round_number, "the others to go on", timeout=20)
        daemon.stop()
        receiver.judge = lambda pushed: 200
        start_pushing(lab, good, receiver, state_dir=daemon.state_dir)
        wait_for_total(receiver, 1212)


def test_old_profiles_expire_and_are_counted(lab, runtime):
    app = lab.start_app(runtime, "Served")
    with Receiver() as receiver:
        receiver.judge = lambda pushed: 503
        daemon = start_pushing(lab, app, receiver, push_max_age="2s")
        app.call("Throw", 5)
        daemon.run("set", "types=none")
        wait_for_push(daemon, lambda push: push["expired"] > 0 and push["backlog"] == 0, "the expiry")
        assert "push_max_age" in daemon.log()


def make_certificate(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-subj", "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out",
                    certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


@pytest.mark.parametrize("setting, user", [("push_token_file", ""), ("push_basic_auth_file", "12345:")])
def test_tls_is_verified_and_secrets_stay_out_of_the_log(lab, runtime, setting, user):
    def header(secret):
        return f"Basic {base64.b64encode((user + secret).encode()).decode()}" if user else f"Bearer {secret}"
    app = lab.start_app(runtime, "Served")
    context, certificate = make_certificate(lab.folder)
    secret_file = lab.folder / "secret"
    secret_file.write_text(f"\ufeff{user}first:kumquat\r\n", encoding="utf-8")
    with Receiver(tls=context) as receiver:
        doubting = start_pushing(lab, app, receiver, **{setting: str(secret_file)})
        app.call("Throw", 1)
        wait_for_push(doubting, lambda push: "push_ca_file" in (push["problem"] or ""), "the certificate to be refused")
        doubting.stop()
        assert not receiver.attempts

        receiver.error_message = lambda pushed: f"bad credentials {pushed.headers['Authorization'][-14:]}"
        receiver.judge = lambda pushed: 200 if pushed.headers["Authorization"] == header("second-tangerine") else 401
        daemon = start_pushing(lab, app, receiver, state_dir=doubting.state_dir, push_ca_file=str(certificate),
                               **{setting: str(secret_file)})
        push = wait_for_push(daemon, lambda push: push["problem"], "the failure")
        assert push["problem"].startswith("the server answered 401; check")
        secret_file.write_text(f"{user}second-tangerine")
        wait_for_total(receiver, 1)
    assert header("first:kumquat")[-14:] not in doubting.log() + daemon.log()


@pytest.mark.parametrize("content, cause", [(None, "No such file"), ("kumquat", "USER:PASSWORD"), ("", "is empty")])
def test_bad_credentials_files_stop_the_start(lab, content, cause):
    path = lab.folder / "secret"
    if content is not None:
        path.write_text(content)
    with Receiver() as receiver:
        daemon = lab.start_daemon("--push", receiver.url, wait=False,
                                  config={"include": [f"{lab.folder.name}"], "push_basic_auth_file": str(path)})
        assert daemon.wait() == 1
    assert cause in daemon.log() and "kumquat" not in daemon.log()
