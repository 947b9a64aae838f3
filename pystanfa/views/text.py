"""A result's page, as plain text and as HTML, and the number formats that pages share."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from pystanfa.posterior.distribution import Distribution

_WIDTH = 96


@dataclass(frozen=True)
class Table:
    """Cells of text under a header. The first `labels` columns align left, the others right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def text(self) -> str:
        """The table in columns of spaces."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if i < self.labels else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )

    def html(self) -> str:
        """The table as HTML, with every cell escaped."""

        def row(cells: Sequence[str], tag: str) -> str:
            sides = ["left"] * self.labels + ["right"] * len(cells)
            items = zip(cells, sides, strict=False)
            tagged = (f'<{tag} style="text-align:{side}">{_html(c)}</{tag}>' for c, side in items)
            return f"<tr>{''.join(tagged)}</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        return f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"


@dataclass(frozen=True)
class Page:
    """A title over paragraphs and tables. Line breaks are kept, and empty blocks are left out."""

    title: str
    blocks: Sequence[str | Table]

    def text(self) -> str:
        """The page for a terminal."""
        parts = [_wrap(b) if isinstance(b, str) else b.text() for b in self.blocks if b]
        return "\n\n".join([self.title, *parts])

    def html(self) -> str:
        """The page for a notebook."""
        parts = [f"<p>{_html(b)}</p>" if isinstance(b, str) else b.html() for b in self.blocks if b]
        # The classes stop notebooks from typesetting text between dollar signs.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p><strong>{_html(self.title)}</strong></p>{''.join(parts)}</div>"


def _wrap(paragraph: str) -> str:
    lines = paragraph.split("\n")
    return "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)


def _html(text: str) -> str:
    return escape(text).replace("\n", "<br>")


def number(value: float, spread: float | None = None) -> str:
    """`value` to the place of the second digit of `spread`, or else to three significant digits.

    >>> number(1.0237, 0.44), number(1_000_000_001.37, 2.5), number(1.0237e-12, 4.4e-13)
    ('1.02', '1000000001.4', '1.02e-12')
    """
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    known = spread is not None and 0 < spread < math.inf
    place = math.floor(math.log10(spread)) - 1 if spread and known else magnitude - 2
    if place > 3 or (place < -6 and magnitude < -3):
        return f"{value:.{min(max(magnitude - place, 0), 16)}e}"
    return f"{value:z.{max(-place, 0)}f}"


def exact(value: float) -> str:
    """A number that the user gave, as they would write it."""
    return f"{value:.12g}"


def percent(share: float) -> str:
    """A probability in percent. An estimate is never rounded to 0% or 100%."""
    if share < 0.001:
        return "< 0.1%"
    return "> 99.9%" if share > 0.999 else f"{share:.1%}"


def percent_in_words(share: float) -> str:
    """`percent` for use in a sentence."""
    return percent(share).replace("<", "under").replace(">", "over")


def mass_label(mass: float) -> str:
    """A credible mass such as "95%"."""
    return f"{100 * mass:.6g}%"


def plural(count: float, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def clip(label: str, room: int) -> str:
    """A label cut in the middle, since long labels often differ only at their ends."""
    return label if len(label) <= room else f"{label[: room // 2]}…{label[1 - room // 2 :]}"


def notes_block(notes: Iterable[str]) -> str:
    """What was decided for the user, a line each."""
    return "\n".join(f"Note: {note}" for note in notes)


def dropped_note(n_dropped: int) -> tuple[str, ...]:
    """The note on rows with missing values, if there were any."""
    return (f"Dropped {plural(n_dropped, 'row')} with missing values.",) if n_dropped else ()


def heading(one: Distribution) -> str:
    """A quantity's label with a capital, or else its name."""
    return one.label[:1].upper() + one.label[1:] or one.name


def subject(one: Distribution) -> str:
    """A quantity as a sentence names it."""
    return f"the {one.label}" if one.label else one.name


def estimate(one: Distribution, interval: tuple[float, float] | None = None) -> tuple[str, str]:
    """The median and an interval, by default the HDI, to the digits that their spread supports."""
    low, high = interval or one.hdi()
    if low == high == one.median():
        return exact(low), f"[{exact(low)}, {exact(high)}]"
    spread = min(high - low, 3 * one.iqr() or math.inf) / 4
    return number(one.median(), spread), f"[{number(low, spread)}, {number(high, spread)}]"


def estimate_phrase(one: Distribution) -> str:
    """Such as "1.02, 95% HDI [0.16, 1.88]"."""
    median, interval = estimate(one)
    return f"{median}, {mass_label(one.cred_mass)} HDI {interval}"


def estimates_table(posteriors: Sequence[Distribution]) -> Table:
    """A row for each posterior: its name and meaning, median and HDI."""
    header = ["", "", "median", f"{mass_label(posteriors[0].cred_mass)} HDI"]
    return Table(header, [[one.name, one.label, *estimate(one)] for one in posteriors], labels=2)


def sides_sentence(one: Distribution) -> str:
    """The probability of each side of the comparison value, in words."""
    if one.comp is None:
        return ""
    opening = f"The {one.label}" if one.label else one.name
    above, below = map(percent_in_words, (one.prob(above=one.comp), one.prob(below=one.comp)))
    return (
        f"{opening} is above {exact(one.comp)} with probability {above}, "
        f"and below it with probability {below}."
    )
