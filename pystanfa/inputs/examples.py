"""The example data sets."""

from importlib.resources import files

import pandas as pd

from pystanfa.inputs.options import check_choice

_NAMES = ("mtcars", "prepost", "puzzles", "sleep", "sleepstudy", "smartdrug", "toothgrowth")


def load_example(name: str) -> pd.DataFrame:
    """One of the published data sets that come with pystanfa.

    | name | what | source |
    |---|---|---|
    | `mtcars` | fuel use and design of 32 cars | Motor Trend 1974; Henderson and Velleman 1981 |
    | `prepost` | invented scores before and after a treatment | Andrew Ellis, course notes |
    | `puzzles` | times to solve puzzles, 2 x 2 within | Hays 1994, *Statistics*, 5th edition |
    | `sleep` | extra sleep under two drugs | Cushny and Peebles 1905; Student 1908 |
    | `sleepstudy` | reaction times over days of short sleep | Belenky et al. 2003 |
    | `smartdrug` | invented IQ scores, drug and placebo | Kruschke 2013 |
    | `toothgrowth` | tooth growth by dose of vitamin C | Crampton 1947; Bliss 1952 |

    Examples
    --------
    >>> load_example("sleep").shape
    (20, 3)
    """
    check_choice("name", name, _NAMES)
    with (files("pystanfa") / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
