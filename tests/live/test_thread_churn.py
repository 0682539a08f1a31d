"""The runtime leaks memory for each thread that writes to a long session and ends. The soak measures how much."""


def test_listening_moves_to_bursts_once_too_many_threads_have_written(lab, runtime):
    app = lab.start_app(runtime, "Soak")
    daemon = lab.start_daemon("-t", "exceptions,locks", "--max-traced-threads", 100, "--burst-interval", "500ms",
                              "--overhead", "50%", targets=[app.pid], window="300ms")
    assert daemon.wait_until_attached(app.pid)["observed"] == {"exceptions": 1, "locks": 1}
    app.call("ChurnThreads", 200)
    row = daemon.wait_for(app.pid, lambda row: max(row["observed"].values()) < 1, "bursts")
    assert any("max_traced_threads" in note for note in row["notes"])

    # Calm bursts would bring a storming type back, but the leaked memory does not come back.
    app.call("Stop")
    sessions = row["sessions_started"]
    row = daemon.wait_for(app.pid, lambda row: row["sessions_started"] >= sessions + 7, "more bursts")
    assert max(row["observed"].values()) < 1
