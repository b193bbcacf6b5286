import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.sandbox import GOOD_EDIT, VIBEFILE, is_alive, vibefile, wait_until
from vibelang.diagnostics import VibeError
from vibelang.verifier.acceptance.chromium import find_chromium, require_browser

SERVE = f'serve "python3 -P {Path(__file__).with_name("app.py")}" {{ name "site" }}'
PAGES = {
    "form.html": """<!doctype html><meta charset=utf-8><p hidden>Secret</p><p>Plain <span hidden>Folded</span></p>
        <h1 style="text-transform: uppercase">Order (it's "new")</h1><p>Save your order below</p><div id=host></div>
        <form><label>Name of the firm <input name=firm></label><label>Name <input name=name></label>
        <input name=town placeholder=Town><label>Size <select name=size><option>S<option value=l>Large</select></label>
        <label><input type=checkbox name=gift> Gift</label><input type=submit value=Save></form>
        <script>host.attachShadow({mode: 'open'}).innerHTML = '<b>Shadowed</b>'</script>""",
    "store.html": """<!doctype html><p id=n></p>
        <button onclick="confirm('Sure?') && fetch('/', {method: 'POST', body: 1})">
        Keep</button><script>n.textContent = 'Visit ' + (localStorage.n = +(localStorage.n ?? 0) + 1)</script>""",
    "late.html": "<body><script>fetch('/slow').then(r => r.text()).then(t => document.body.append(t))</script>",
    "broken.html": "<p>Oops</p><button disabled>Pay</button><script>console.error('no cart'); missing()</script>",
    "hung.html": "<!doctype html><button onclick='for (;;);'>Spin</button>",
}


@pytest.fixture
def launches(box):
    """The browser, by way of the setting, behind a script that notes each process."""
    script = box.outside / "browser"
    script.write_text(f'#!/bin/sh\necho $$ >> "$OUT/browsers"\nexec {shutil.which("chromium")} "$@"\n')
    script.chmod(0o755)
    box.env["VIBE_BROWSER"] = str(script)
    return lambda: box.noted("browsers").split()


@pytest.mark.needs("chromium")
def test_steps_in_one_browser_with_a_profile_each(judge, box, launches):
    box.env["http_proxy"] = "http://127.0.0.1:0"
    form = (
        'test "form" { visit "/form.html" see \'Order (it\\\'s "new")\' see "Shadowed" not see "Secret"'
        ' not see "Folded" fill "Name" "Zoë B" fill "town" "Ulm" fill "Size" "Large" click "Gift" click "Save"'
        ' url "firm=&name=Zoë B&town=Ulm&size=l&gift=on" }'
    )
    stored = 'test "{}" {{ visit "/store.html" see "Visit 1" reload see "Visit 2" }}'
    kept = 'test "kept" { visit "/store.html" click "Keep" visit "/saved" see "1 saved" }'
    error_page = 'test "error page" { visit "/gone" see "404" }'
    more = f"acceptance parallel {{ {stored.format('a')} {stored.format('b')} }}"
    judge(SERVE + form + kept + error_page, more=more, files=PAGES, status=0)
    assert [is_alive(pid) for pid in launches()] == [False]


@pytest.mark.needs("chromium")
def test_failures_show_the_step_the_page_and_its_console(judge):
    steps = {
        "hung": 'visit "/hung.html" click "Spin" see "Done"',
        "text": 'visit "/broken.html" see "Oops" see "Cart"',
        "disabled": 'visit "/broken.html" click "Pay"',
        "late": 'visit "/late.html" not see "Late news"',
        "missing": 'visit "/gone" not see "Chair"',
        "key": 'visit "/form.html" press "Entr"',
        "address": 'visit "form.html"',
    }
    items = "".join(f'test "{name}" {{ timeout 10s {each} }}' for name, each in steps.items())
    checks = judge(SERVE, more=f"acceptance parallel {{ {items} }}", files=PAGES)
    checks.fails("text", 'step 3, see "Cart"', "shows: Oops Pay", "console error: no cart", "missing is not defined")
    assert Path(checks["text"]["screenshot"]).read_bytes().startswith(b"\x89PNG")
    checks.fails("hung", "step 2", "timed out", "no screenshot")
    checks.fails("disabled", "not enabled")
    checks.fails("late", "the page shows it")
    checks.fails("missing", "status 404")
    checks.fails("key", "Unknown key")
    checks.fails("address", "neither a path")


@pytest.mark.needs("chromium")
def test_an_interrupt_leaves_no_browser(box, launches):
    box.start(vibefile(acceptance=f'{SERVE} test "t" {{ timeout 1h visit "/" see "never" }}')).sh(GOOD_EDIT)
    process = box.spawn("verify", VIBEFILE)
    wait_until(launches)
    started = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    box.finish(process, 130)
    assert [each for each in started if is_alive(each.pid)] == []


def test_a_missing_browser_stops_a_run_before_the_agent(box):
    box.start(vibefile(acceptance=f'{SERVE} test "t" {{ visit "/" }}'))
    box.env["VIBE_BROWSER"] = "no-such-browser"
    assert "VIBE_BROWSER is no-such-browser" in box.run(GOOD_EDIT, status=2).err
    assert box.calls == 0


def test_a_browser_that_does_not_start_gives_no_verdict(box):
    box.start(vibefile(acceptance=f'{SERVE} test "t" {{ visit "/" }}')).sh(GOOD_EDIT)
    box.env["VIBE_BROWSER"] = shutil.which("false")
    assert "the browser did not start" in box.verify(status=2).json["error"]
    assert not is_alive(box.noted("server"))


def test_what_is_missing_comes_with_its_install_command(inside, monkeypatch):
    monkeypatch.setenv("PATH", str(inside.outside))
    monkeypatch.setattr("vibelang.verifier.acceptance.chromium._MACOS", "none")
    with pytest.raises(VibeError, match="-m playwright install chromium"):
        require_browser()
    assert find_chromium(sys.executable) == sys.executable
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(VibeError, match="-m pip install playwright"):
        require_browser()
