"""Text, HTML and figures."""

import numpy as np
import pytest
from matplotlib.text import Text

import pystanfa as sfa
from tests.anova.anova_reference import simulate


@pytest.fixture(scope="module")
def teeth():
    return sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth"))


@pytest.fixture(scope="module")
def awkward():
    data = simulate((2, 3), 6, within=1).replace({"L0": "<b>$5_\\x$</b>", "L1": "Größe {0} 1/0"})
    data = data.rename(columns={"a": "a $group$", "b": "<i>", "y": "y (ms)"})
    return sfa.anova("`y (ms)` ~ `a $group$` * `<i>`", data, subject="id")


def words(figure):
    """All text of a rendered figure, once it is known that none is cut off."""
    drawn = figure.draw()
    drawn.draw_without_rendering()
    ticks = [t for ax in drawn.axes for t in ax.get_xticklabels() + ax.get_yticklabels()]
    inside = [t for ax in drawn.axes for t in ax.findobj(Text) if t not in ticks]
    texts = [t for t in drawn.findobj(Text) if t.get_visible() and t.get_text().strip()]
    for text in texts:
        if text in ticks or text not in inside or any(text in ax.texts for ax in drawn.axes):
            box = text.get_window_extent()
            assert drawn.bbox.padded(1).contains(*box.min), text
            assert drawn.bbox.padded(1).contains(*box.max), text
    return " | ".join(text.get_text() for text in texts)


def test_print_and_report(teeth):
    row = next(line for line in str(teeth).splitlines() if line.startswith("supp + dose + supp"))
    assert row.split()[-4:] == ["0.200", "0.728", "10.7", "1.00"]
    report = teeth.report()
    assert "2.73 over the next best" in report and "3.26 × 10^14 for dose" in report
    assert (
        "mean[OJ,0.5]" in str(teeth.posterior()) and "dose 0.5 = -8." in teeth.posterior().report()
    )


def test_the_design_is_stated():
    page = str(sfa.anova("y ~ a * b * c", simulate((2, 2, 3), 4, within=2), subject="id"))
    assert "between-subjects factor was a (2 levels)" in page
    assert "random effects of id, id:b and id:c" in page and "10 best of 19" in page


def test_a_bayes_factor_beyond_floats_prints():
    result = sfa.anova("y ~ a", simulate((2,), 500, effect=50))
    exponent = int(result.bf("a").log_bf10 / np.log(10))
    assert result.effects().bf_incl["a"] == np.inf
    assert f"× 10^{exponent}" in str(result) and "inf" not in str(result) + result.report()


def test_users_text_stays_text(awkward):
    posterior = awkward.posterior(draws=400)
    for html in (awkward._repr_html_(), posterior._repr_html_()):
        assert "&lt;i&gt;" in html and "<i>" not in html and "<b>" not in html
    table = awkward.models
    assert [awkward.bf(label, table.index[0]).bf10 for label in table.index] == list(table.bf10)
    assert "Größe {0} 1/0" in words(posterior.plot())
    assert "$5_\\x\\$" in words(awkward.plot_descriptives("<i>", "a $group$", subjects=True))
    assert "a \\$group\\$:<i>" in words(awkward.plot_robustness())


def test_effects_figure(teeth):
    assert "supp:dose   (inclusion BF 10.7)" in words(teeth.plot())
    assert "OJ" not in words(teeth.plot("dose"))


def test_long_labels_and_many_levels_fit():
    data = simulate((12, 9), 2)
    data = data.assign(
        a="the first of two factors, at its " + data.a, b="the other one, at " + data.b
    )
    result = sfa.anova("y ~ a * b", data)
    assert "108 more effects did not fit" in words(result.posterior(draws=400).plot())
    assert "at its L11" in words(result.plot_descriptives("a", "b"))


def test_cells_of_one_observation_have_no_interval():
    result = sfa.anova("y ~ a + b", simulate((3, 3), 1))
    assert result.descriptives().low.isna().all()
    assert "L2" in words(result.plot_descriptives("a", "b"))
