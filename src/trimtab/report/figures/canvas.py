"""The canvas of the report's own figures, of which one process draws many."""

from typing import ClassVar, Literal

from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.font_manager import FontProperties


class _Renderer(RendererAgg):
    """matplotlib measures a text anew for each figure, size and resolution, though ticks and labels mostly repeat."""

    _sizes: ClassVar[dict[object, tuple[float, float, float]]] = {}

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: bool | Literal["TeX"]
    ) -> tuple[float, float, float]:
        key = (s, prop.copy(), ismath, self.dpi)
        if key not in self._sizes:
            self._sizes[key] = super().get_text_width_height_descent(s, prop, ismath)
        return self._sizes[key]


class ReportCanvas(FigureCanvasAgg):
    """Only for the plain house style: under other settings, the same text in the same font may have another size."""

    _renderer: _Renderer | None = None

    def get_renderer(self) -> RendererAgg:
        shape = (*self.get_width_height(physical=True), self.figure.dpi)
        if self._renderer is None or shape != (self._renderer.width, self._renderer.height, self._renderer.dpi):
            self._renderer = _Renderer(*shape)
        return self._renderer
