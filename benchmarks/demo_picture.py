"""Redraw the README's picture, from the viewer in the demo's report.

python benchmarks/demo_picture.py results/report.html docs/images/demo.png
"""

import argparse
import io
import sys
from pathlib import Path

from browser import chromium, opened, settle
from PIL import Image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("report", type=Path)
parser.add_argument("picture", type=Path)
report, picture = vars(parser.parse_args()).values()
window = {"width": 1240, "height": 900}
with chromium() as browser, opened(browser, report, viewport=window) as page:
    if not page.is_visible("#viewer .synthetic"):
        sys.exit(f"{report} is not the demo's, and real scans stay out of the docs")
    page.select_option("#subject", index=1)
    page.select_option("#region", index=0)
    page.locator("#cases label", has_text="affine_high").click()
    settle(page)
    page.add_style_tag(content="#viewer {border-radius: 0} #viewer .options {display: none}")
    shot = Image.open(io.BytesIO(page.locator("#viewer").screenshot())).convert("RGB")
picture.parent.mkdir(parents=True, exist_ok=True)
shot.crop((0, 2, shot.width, shot.height - 2)).save(picture, optimize=True)
print(f"{picture}: {picture.stat().st_size / 1000:.0f} kB")
