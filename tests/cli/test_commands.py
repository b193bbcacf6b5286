import json
import shutil

import pytest

from tests.sandbox import BIN, GOOD_EDIT, VIBEFILE, vibefile


def test_check_takes_files_folders_or_all(box):
    box.start(files={".vibe/changes/deep/bad.vibe": vibefile('alow "a"', title="bad")})
    box.vibe("check", VIBEFILE)
    assert "bad.vibe:3:11" in box.vibe("check", ".vibe/changes/deep", status=1).err
    errors = [
        d for d in box.vibe("check", "--json", cwd="docs", status=1).json["diagnostics"] if d["severity"] == "error"
    ]
    assert [(d["file"], d["line"], d["code"]) for d in errors] == [
        ("../.vibe/changes/deep/bad.vibe", 3, "misspelt-keyword")
    ]


def test_check_and_compile_need_no_repository(box):
    box.write({"c.vibe": b"\xef\xbb\xbf" + vibefile().replace("\n", "\r\n").encode()})
    box.vibe("check", "c.vibe")
    box.vibe("compile", "c.vibe", "--out", "built")
    assert json.loads(box.read("built/tidy/plan.json"))["plan"]["goal"] == "A tidier app"


def test_output_is_never_written_through_a_link(box):
    box.start().sh('ln -s "$OUT" .vibe/build')
    assert "not a plain folder" in box.vibe("compile", VIBEFILE, status=2).err and not list(box.outside.iterdir())


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('{"maxAtempts": 3}', "Did you mean `maxAttempts`"),
        ('{"maxAttempts": 0}', "$.maxAttempts"),
        ('{"agentTimeout": "1h"}', "$.agentTimeout"),
        ('{"executor": a}', "config.json:1:14"),
        ("[]", "Expected `object`"),
        ("", "not JSON"),
    ],
)
def test_a_broken_configuration(box, config, said):
    box.start(files={".vibe/config.json": config})
    assert said in box.run(GOOD_EDIT, status=2).err and said in box.vibe("check", status=2).err


def test_a_configuration_with_a_byte_order_mark(box):
    box.start(files={".vibe/config.json": "\ufeff" + json.dumps({"executor": GOOD_EDIT, "$schema": "x"}) + "\r\n"})
    assert box.vibe("run", VIBEFILE, "--json").json["passed"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["verify", "missing.vibe"], "no file"),
        (["verify", "docs"], "is a folder"),
        (["verify", "README.md"], "README.md:1:1"),
        (["verify", "--base=--output=x"], "names no commit"),
        (["verify", "--repo", "nowhere"], "no folder"),
        (["verify", "--bogus"], "--bogus"),
        (["verify", "--strict-on", "nothing"], "is not one of"),
        (["run", "docs"], "no change in docs"),
        (["verfy"], "did you mean `verify`"),
    ],
)
def test_no_verdict_is_exit_2_and_one_json_document(box, arguments, said):
    answer = box.start().vibe(*arguments, "--json", status=2)
    assert said in answer.json.pop("error") and answer.json["outcome"] == "error" and not answer.json["passed"]


def test_without_a_repository_or_git(box):
    box.write({VIBEFILE: vibefile()})
    assert "git init" in box.vibe("verify", VIBEFILE, status=2).err
    box.env["PATH"] = str(BIN)
    assert "Install git" in box.vibe("run", VIBEFILE, status=2).err
    box.vibe("check")


def test_a_full_output_is_no_pass(box):
    box.start().sh(GOOD_EDIT)
    assert box.sh(f"vibe verify {VIBEFILE} --json 2> /dev/null > /dev/full || echo $?") == "2"


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("when", ["before the run", "during the run"])
def test_a_full_disk_loses_nothing(box, when):
    box.start(vibefile(more="rollback revert")).sh("echo mine >> README.md")
    fill = "cat /dev/zero > ../filler 2> /dev/null"
    script = f"""
        cp -a {box.root} "$OUT/disk/p"; cd "$OUT/disk/p"
        {fill if when == "before the run" else ""}
        vibe run {VIBEFILE} --allow-dirty --executor 'echo theirs > README.md; {fill}' 2> "$OUT/said"; echo $?
        rm ../filler; vibe undo > /dev/null 2>&1; cat README.md; git status --porcelain
    """
    (box.outside / "script").write_text(script)
    (box.outside / "disk").mkdir()
    printed = box.sh('bwrap --dev-bind / / --size 3000000 --tmpfs "$OUT/disk" bash "$OUT/script"')
    assert printed == "2\n# Sample\nmine\n M README.md"
    assert "disk space" in box.noted("said") and "Traceback" not in box.noted("said")


def test_help_names_every_command_with_the_main_job_first(box):
    from vibelang.cli.main import vibe

    listed = [
        line.split()[0]
        for line in box.vibe("--help").out.partition("Make a change:")[2].splitlines()
        if line[:2] == "  " and line[2] != " "
    ]
    assert listed[0] == "run" and sorted(listed) == vibe.list_commands(None)


def test_completion_in_bash(box):
    typed = "COMP_WORDS=(vibe run --allow); COMP_CWORD=2; _vibe_completion vibe; echo $COMPREPLY"
    assert box.sh(f'eval "$(vibe completion bash)"; {typed}') == "--allow-dirty"


@pytest.mark.needs("fish", "zsh")
def test_completion_in_fish_and_zsh(box):
    assert box.sh("""fish -c 'vibe completion fish | source; complete -C "vibe veri"'""").startswith("verify")
    zsh = 'autoload -U compinit; compinit -u; eval "$(vibe completion zsh)"; echo $_comps[vibe]'
    assert box.sh(f"{shutil.which('zsh')} -c '{zsh}'") == "_vibe_completion"
