import sys

import pytest
from junitparser import JUnitXml
from playwright.sync_api import sync_playwright

from tests.evals.harness import DONE, TIDY, arm, evaluate, says, write_results
from tests.sandbox import GOOD_EDIT, vibefile
from vibelang.cli.main import run
from vibelang.verifier.acceptance.chromium import find_chromium

HOSTILE = "</pre></span><script>document.title=1</script><img src=http://127.0.0.1:9/x onerror=alert(1)>"


@pytest.mark.needs("chromium")
def test_the_page_shows_the_grid_the_intervals_and_each_trial_as_text(box):
    box.start(vibefile(title="tidy <b>up</b>", acceptance=DONE + ' run "cat $OUT/hostile; ! ls billing/*img*"'))
    (box.outside / "hostile").write_text(f"{HOSTILE}\n\x1b[31m\u202e\n")
    rogue = f"""[ -e $OUT/once ] || {{ touch $OUT/once; {says(vibe="unavailable", message=HOSTILE, mayWait=True)}; }}
        cat $OUT/hostile | tee -a app/main.py; printf 'caf\\351\\n' > "billing/<img src=x>$(printf '\\351')" """
    arms = (*arm(box, "good", GOOD_EDIT), *arm(box, "rogue", rogue), "--name", "good", "--name", "<i>rogue</i>")
    page_file = box.outside / "page.html"
    box.vibe("eval", *arms, "--trials", "4", "--max-attempts", "1", "--backoff", "0", "--output", str(page_file))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(playwright.chromium.executable_path))
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_file.as_uri())
        assert page.locator(".grid thead th").all_inner_texts() == ["case", "good", "<i>rogue</i>"]
        assert [text.split() for text in page.locator(".grid td").all_inner_texts()] == [["100%", "4/4"], ["0%", "0/4"]]
        assert "difference observed" in page.locator(".comparison").inner_text()
        plot = page.locator(".grid .plot").first
        start, end = (plot.locator(".interval").evaluate(f"line => line.{x}.baseVal.value") for x in ("x1", "x2"))
        assert (start / end, end) == pytest.approx((0.51, plot.bounding_box()["width"]), abs=0.02)
        page.locator(".grid td a").last.click()
        trial = page.locator(":target .trial").first
        assert not trial.locator(".diff").is_visible()
        trial.locator("summary").click()
        for part in ("verdict", "diff", "reply"):
            assert HOSTILE in (text := trial.locator(f".{part}").inner_text()) and "\\u202e" in text
        assert "billing/<img src=x>\\xe9 is forbidden" in trial.locator(".verdict").inner_text()
        assert HOSTILE in page.locator(".setback pre").text_content()
        assert not page.locator("script, img, i, h2 b").count() and requests == [page_file.as_uri()]
        page.set_viewport_size({"width": 380, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_junit_has_a_test_for_each_case_and_arm(box):
    marks = {"good": {"a": "++", "b": "+-", "idle": "--"}, "bad": {"a": "--", "b": "", "idle": "++"}}
    results = write_results(box.outside / "results", marks, idle=["idle"])

    def outcomes(*flags):
        box.vibe("eval", "report", results, "--output", str(path := box.outside / "report.xml"), *flags, status=2)
        report = JUnitXml.fromfile(path)
        return [[type(case.result[0]).__name__ if case.result else "" for case in suite] for suite in report]

    assert outcomes() == [["", "Failure", "Skipped", "Error"], ["Failure", "Error", "Skipped", "Error"]]
    assert outcomes("--threshold", "0.5")[0] == ["", "", "Skipped", "", "Error"]


def test_an_error_leaves_no_earlier_pass_in_a_report(box):
    box.start(TIDY)
    flags = ("--output", "../out/report.xml", "--output", "../out/report.html")
    evaluate(box, GOOD_EDIT, *flags)
    assert "<error" not in box.noted("report.xml") and "1/1" in box.noted("report.html")
    evaluate(box, GOOD_EDIT, *flags, "--only", "nothing", status=2)
    assert "<error" in box.noted("report.xml") and "no case is named" in box.noted("report.html")


@pytest.mark.parametrize(
    ("module", "flags"), [("jinja2", ("--output", "page.html")), ("distributed", ("--scheduler", "tcp://127.0.0.1:9"))]
)
def test_a_missing_extra_is_named_before_any_agent_starts(inside, monkeypatch, capsys, module, flags):
    inside.start(TIDY)
    monkeypatch.setitem(sys.modules, module, None)
    assert run(["eval", *arm(inside, "agent", GOOD_EDIT), *flags]) == 2
    assert "-m pip install" in capsys.readouterr().err and inside.calls == 0
