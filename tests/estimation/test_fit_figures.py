"""Every figure draws without a warning, with hostile labels, and keeps its text on the page."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import pystanfa as sfa

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
LONG = "$5_\\x$ {0} <b>Größe</b> and then a label that goes on for far longer than it should"
TABLE = pd.DataFrame(
    {
        "y (ms)": 1e9 + RNG.normal(size=40),
        LONG: RNG.normal(size=40) * 1e-12,
        "g": [LONG, "1/0"] * 20,
    }
)
FITS = {
    "two samples": lambda: sfa.t_test("`y (ms)` ~ g", data=TABLE, draws=2000),
    "ties": lambda: sfa.t_test([0] * 60 + [-1] * 30 + [-2] * 10, draws=2000),
    "correlation": lambda: sfa.cor_test("y (ms)", LONG, data=TABLE, draws=2000),
    "spike": lambda: sfa.binom_test(8, 10, prior=sfa.Point(0.5)),
    "three chances": lambda: sfa.prop_test(pd.Series([0, 5, 9], [LONG, "b", "c"]), 9, draws=2000),
    "ten chances": lambda: sfa.prop_test(range(10), 12, draws=2000),
    "rates": lambda: sfa.poisson_test([0, 10**6], [1, 3], draws=2000),
}


def texts_on_page(plot):
    figure = plot.draw()
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    texts = [
        text for text in figure.findobj(Text) if text.get_visible() and text.get_text().strip()
    ]
    page = figure.bbox.padded(2)
    for text in texts:
        box = text.get_window_extent(renderer)
        assert page.contains(*box.p0) and page.contains(*box.p1), text.get_text()
    return " ".join(text.get_text() for text in texts)


@pytest.mark.parametrize("view", ["plot", "plot_predictive"])
@pytest.mark.parametrize("name", FITS)
def test_each_analysis(name, view):
    shown = texts_on_page(getattr(FITS[name](), view)())
    assert ("Größe" in shown) == (name in ("two samples", "correlation", "three chances"))


@pytest.mark.parametrize("name", ["two samples", "spike", "rates"])
def test_shared_figures(name):
    fit = FITS[name]()
    first = fit.parameters[0]
    assert "trace" in texts_on_page(fit.plot_diagnostics(first))
    assert "prior" in texts_on_page(fit.plot_prior(first))
    assert "ETI" in texts_on_page(fit[first].plot("eti", 0.8))
    assert "Observed" in texts_on_page(fit.ppc(np.max, 100).plot())


def test_priors():
    priors = sfa.Cauchy(0, 1), sfa.Gamma(0.5, 1), sfa.Point(2), sfa.Normal(0, 1, upper=0)
    assert "Normal(0, 1, upper=0)" in texts_on_page(sfa.plot_priors(*priors))


def test_html_is_escaped():
    html = FITS["two samples"]()._repr_html_()
    assert "&lt;b&gt;Größe" in html and "<b>" not in html
