"""The pages in a real browser, at the widths of a phone and of a desk."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]

# The pages hold no script, so another page frames them and takes their measurements.
MEASURE = """<script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, box = element => element.getBoundingClientRect();
    const all = (selector, within = page) => [...within.querySelectorAll(selector)];
    return {
      name: frame.getAttribute("src"),
      width: frame.contentWindow.innerWidth,
      scroll: page.documentElement.scrollWidth,
      scripts: page.scripts.length,
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
      verdict: box(page.querySelector(".verdict")).top,
      plots: all(".plot").map(plot => ({
        letters: 12 * box(plot).width / plot.viewBox.baseVal.width,
        drawn: Math.max(...all("svg > *", plot.querySelector("svg")).map(x => box(x).width)),
        spilt: all("text", plot).filter(
          x => Math.max(box(plot).left - box(x).left, box(x).right - box(plot).right) > 14
        ).map(x => x.textContent).join(""),
      })),
    };
  });
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(found);
};
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on PATH")
def test_pages_fit_the_screen_and_draw_their_plots(tmp_path, numbers, classes, labelled):
    frames = []
    for name, result in {"numbers": numbers, "classes": classes, "score": labelled}.items():
        result.to_html(tmp_path / f"{name}.html")
        frames += [f'<iframe src="{name}.html" width="{w}"></iframe>' for w in (360, 1100)]
    (outer := tmp_path / "outer.html").write_text(f"<!doctype html>{''.join(frames)}{MEASURE}")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--hide-scrollbars"]
    done = subprocess.run(
        [*command, "--dump-dom", outer.as_uri()], capture_output=True, check=True, timeout=120
    )
    pages = json.loads(html.unescape(re.search("<pre>(\\[.*)</pre>", done.stdout.decode())[1]))
    assert len(pages) == len(frames)
    for page in pages:
        assert page["scroll"] <= page["width"], page
        assert page["scripts"] == page["fetched"] == 0, page
        assert page["verdict"] < 640, page
        assert len(page["plots"]) >= 3, page
        for plot in page["plots"]:
            assert plot["letters"] > 9, page
            assert plot["drawn"] > 20, page
            assert not plot["spilt"], page["name"]
