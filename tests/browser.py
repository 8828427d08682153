"""What Chromium makes of a page."""

import html
import json
import os
import re
import subprocess

from support import write


def in_a_browser(page, width, scratch):
    """The height is that of the page as it opens. All else is with everything unfolded."""
    probe = """<script>onload = () => { const page = frames[0].document;
      const height = page.documentElement.scrollHeight;
      page.querySelectorAll("details").forEach(fold => fold.open = true);
      document.body.textContent = JSON.stringify({
      height, title: page.title, scripts: page.scripts.length, text: page.body.innerText,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      answer: page.querySelector(".answer").getBoundingClientRect(),
      key: page.querySelector(".lead img").getBoundingClientRect(),
      images: [...page.images].map(image => image.naturalWidth && image.clientWidth / image.naturalWidth),
    }) }</script>"""
    frame = write(
        scratch / "frame.html",
        f'<meta charset="utf-8"><iframe width="{width}" height="800" src="{page.as_uri()}"></iframe>{probe}',
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        f"--user-data-dir={scratch / 'profile'}",
    ]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    dom = subprocess.run(
        ["chromium", *flags, "--dump-dom", frame.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
