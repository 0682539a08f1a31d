"""The command line and the configuration as a user meets them, and the texts that are generated from their tables."""

import json
import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT

COMMANDS = ["ps", "record", "convert", "events", "daemon", "status", "set", "report", "top"]


def checked_settings(lab, *arguments, env=None):
    return json.loads(lab.dotprof("daemon", "--check-config", *arguments, env=env).stdout)


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=["overview", *COMMANDS])
def test_help_ends_in_examples(lab, command):
    result = lab.dotprof(*command, "--help", env={"DOTPROF_CONFIG": "/nonexistent"})
    lines = result.stdout.splitlines()
    assert "Examples:" in lines and lines[-1].startswith(f"  dotprof {''.join(command)}")
    assert max(map(len, lines)) <= 100 and result.stderr == ""


def test_the_version_is_the_packages(lab):
    version = re.match(r"dotprof \((.*)\)", (ROOT / "debian" / "changelog").read_text())[1]
    assert lab.dotprof("--version").stdout == f"dotprof {version}\n"


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "Usage: dotprof COMMAND"),
    (["reprot"], 2, "did you mean 'report'?"),
    (["daemon", "--check-config", "--window", "soon"], 2, "--window: 'soon' is not a duration"),
    (["daemon", "--check-config", "--config", "absent.json"], 1, "absent.json: No such file"),
    (["daemon", "--check-config", "--push-ca-file", "absent.pem"], 1, "cannot read absent.pem"),
    (["record", "--\x1b[31m"], 2, "unknown option --?[31m"),
])
def test_exit_status_and_message(lab, arguments, status, message):
    result = lab.dotprof(*arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_output_that_cannot_be_written_is_a_failure(lab):
    with open("/dev/full", "w") as full:
        result = lab.dotprof("--version", stdout=full, check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_flags_override_variables_which_override_the_file(lab):
    (lab.folder / "c.json").write_text('{"window": "1s", "overhead": "1%", "history_age": "1d"}')
    env = {"DOTPROF_CONFIG": "c.json", "DOTPROF_WINDOW": "2s", "DOTPROF_OVERHEAD": "2%"}
    settings = checked_settings(lab, "--window", "3s", env=env)
    assert (settings["window"], settings["overhead"], settings["history_age"]) == ("3s", "2%", "1d")


def test_only_a_misspelt_variable_gets_a_warning(lab):
    others = ["SERVICE", "SERVICE_HOST", "SERVICE_PORT", "PORT", "PORT_6060_TCP"]
    env = {f"DOTPROF_{name}": "x" for name in [*others, "WINDOWS"]}
    (warning,) = lab.dotprof("daemon", "--check-config", env=env).stderr.splitlines()
    assert warning.endswith("DOTPROF_WINDOWS; did you mean DOTPROF_WINDOW?")


def test_the_shipped_file_spells_out_the_defaults(lab):
    shipped = ROOT / "systemd" / "config.json"
    assert checked_settings(lab, "--config", shipped) == checked_settings(lab)
    (lab.folder / "all.json").write_text(shipped.read_text().replace('// "', '"'))
    assert checked_settings(lab, "--config", "all.json")["labels"] == {"env": "production"}


def test_a_users_state_folder_follows_xdg(lab):
    def state_dir(**env):
        as_user = ["unshare", "--map-user=1000"] if os.geteuid() == 0 else []
        env["DOTPROF_STATE_DIR"] = ""
        return json.loads(lab.dotprof("daemon", "--check-config", env=env, wrapper=as_user).stdout)["state_dir"]
    assert state_dir(XDG_STATE_HOME="/x") == "/x/dotprof"
    assert state_dir(XDG_STATE_HOME="", HOME="/home/a") == "/home/a/.local/state/dotprof"


def test_the_reference_page_is_in_step_with_the_tables():
    generated = subprocess.check_output([BUILD / "reference", "markdown"], text=True)
    assert "`history_age`" in generated
    assert (ROOT / "docs" / "commands.md").read_text().endswith("-->\n" + generated), "run `make docs`"


def test_the_man_page_renders_every_flag(lab):
    page = subprocess.run(["man", "--warnings", "--local-file", BUILD / "dotprof.1"], capture_output=True, text=True,
                          env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"}, check=True)
    assert page.stderr == ""
    for command in COMMANDS:
        flags = set(re.findall(r"--[a-z][a-z-]+", lab.dotprof(command, "--help-all").stdout))
        assert {flag for flag in flags if flag not in page.stdout} == set()


@pytest.mark.parametrize("line, offered", [
    ("re", ["record", "report"]),
    ("report --base", ["--base-since", "--base-until", "--base-where"]),
    ("record -t cpu,h", ["cpu,heap"]),
    ("daemon --cpu-source ", ["auto", "kernel", "runtime"]),
    ("convert sh", []),
    ("record -o ", []),
])
def test_bash_completes(line, offered):
    script = """. "$0"; COMP_WORDS=(dotprof "$@"); COMP_CWORD=$#
        _dotprof dotprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    words = subprocess.check_output(["bash", "-c", script, BUILD / "dotprof.bash", *line.split(" ")], text=True)
    assert words.split() == offered


def test_troubleshooting_is_headed_by_real_messages():
    paths = [path for pattern in ("config/*.c", "daemon/**/*.c", "ipc/*.c", "nettrace/*.c", "mk/*.mk", "scripts/*.sh")
             for path in ROOT.glob(pattern)]
    source = re.sub(r'"\s+"', "", "".join(path.read_text() for path in paths))
    headings = re.findall(r"^### (.*)", (ROOT / "docs" / "troubleshooting.md").read_text(), re.MULTILINE)
    assert headings
    assert [part for heading in headings for part in heading.split("…") if part.strip() not in source] == []
