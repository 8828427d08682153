"""The mathematics in the config's words, as small images, since the page runs no script."""

import base64
import io
import re
from collections.abc import Iterable, Mapping

from markupsafe import Markup

FORMULA = re.compile(r"((?<!\\)\$.+?(?<!\\)\$)")
_POINTS = 10


def formula_images(texts: Iterable[str]) -> dict[str, str]:
    """Return an SVG image, in base64, for each formula in these texts. One that cannot be drawn stays text."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.mathtext import math_to_image

    images = {}
    for formula in dict.fromkeys(found for text in texts for found in FORMULA.findall(text)):
        file = io.BytesIO()
        try:
            math_to_image(formula, file, FontProperties(size=_POINTS), format="svg")
        except ValueError:
            continue
        undated = re.sub(rb"<metadata>.*</metadata>", b"", file.getvalue(), flags=re.DOTALL)
        images[formula] = base64.b64encode(undated).decode()
    return images


def with_formulas(text: str, images: Mapping[str, str]) -> Markup:
    image = Markup('<img class="formula" alt="%s" src="data:image/svg+xml;base64,%s">')
    return Markup().join(image % (piece, images[piece]) if piece in images else piece for piece in FORMULA.split(text))
