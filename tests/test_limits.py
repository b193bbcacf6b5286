"""Just below each limit and past it, with memory and CPU time capped well above what linear work needs."""

import shlex

import pytest

from tests.sandbox import GOOD_EDIT, VIBEFILE, vibefile

MIB = 2**20


def many(piece, size=MIB // 4):
    return "".join(piece.format(n=n) for n in range(size // len(piece.format(n=size))))


def capped(box, command):
    *said, status = box.sh(f"ulimit -v 1000000 -t 60; set +e; {command} 2>&1; echo $?").splitlines()
    return int(status), "\n".join(said)


FILES = {
    "exactly 1 MiB": (lambda: vibefile().ljust(MIB), 0, "no errors"),
    "one byte more": (lambda: vibefile().ljust(MIB + 1), 1, "1 MiB"),
    "a long pattern": (lambda: vibefile(f'allow "{"a" * 4097}"'), 1, "4,096"),
    "many braces": (lambda: vibefile(many('allow "{n}/' + "{{a,b}}" * 10 + '" ')), 1, "20,000"),
    "many rules": (lambda: vibefile(many('allow "a{n}/*" forbid "**/b{n}" ')), 0, "no errors"),
    "many options": (
        lambda: vibefile(more="constraints { no secrets { " + many('except "{n}" ') + "} }"),
        0,
        "no errors",
    ),
    "many unknown names": (
        lambda: vibefile(acceptance=many('run "x" {{ name "n{n}" needs "q{n}" }} ')),
        1,
        "more problems",
    ),
    "nested repeats": (lambda: vibefile(more='constraints { no added "((a{999}){999}){999}" }'), 1, "100,000"),
    "repeats side by side": (
        lambda: vibefile(more='constraints { no added "[(]{999}b{999}(c{40}){40}" }'),
        0,
        "no errors",
    ),
    "open quotes": (lambda: '"' + '\\"' * (MIB // 3), 1, "never closed"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_vibefile(box, name):
    text, status, said = FILES[name]
    box.write({"c.vibe": text()})
    found, printed = capped(box, "vibe check c.vibe")
    assert found == status and said in printed, printed[-500:]


def test_an_endless_file(box):
    assert "1 MiB" in capped(box.start(), "vibe verify /dev/zero")[1]


def test_floods_of_output_and_a_huge_file(box):
    flood = "head -c 1500000000 /dev/zero"
    box.start(vibefile(acceptance=f'run "{flood}"'))
    executor = shlex.quote(f"{GOOD_EDIT}; truncate -s 5G app/huge; {flood}")
    status, printed = capped(box, f"vibe run {VIBEFILE} --executor {executor}")
    assert status == 0 and len(printed) < 100_000, printed[-500:]
